{{- $read := list "get" "list" "watch" }}
{{- $write := concat $read (list "create" "update" "patch" "delete" "deletecollection") }}
{{- range $role, $builtin := dict "viewer" "view" "editor" "edit" }}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
{{ include "jobset.clusterMetadata" (list $ (printf "jobset-%s-role" $role)) }}
    rbac.authorization.k8s.io/aggregate-to-{{ $builtin }}: "true"
rules:
- {apiGroups: [jobset.x-k8s.io], resources: [jobsets], verbs: {{ ternary $write $read (eq $role "editor") | toJson }}}
- {apiGroups: [jobset.x-k8s.io], resources: [jobsets/status], verbs: [get]}
---
{{- end }}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
{{ include "jobset.clusterMetadata" (list . "metrics-reader") }}
rules:
- {nonResourceURLs: [/metrics], verbs: [get]}
