{{- $controller := .Values.controller }}
{{- /* Only false turns it off: after `helm upgrade --reuse-values`, a new value is absent. */}}
{{- if and (hasPrefix "system-" (default "" $controller.priorityClassName)) (ne (toString $controller.priorityQuota) "false") }}
---
# GKE admits pods of a system priority class only in a namespace that has a quota for them.
apiVersion: v1
kind: ResourceQuota
{{ include "jobset.metadata" (list . "critical-pods") }}
spec:
  hard:
    # It is there to exist, and must not limit a rollout or others who share the namespace.
    pods: "1000"
  scopeSelector:
    matchExpressions:
    - {scopeName: PriorityClass, operator: In, values: [{{ quote $controller.priorityClassName }}]}
{{- end }}
{{- if $controller.leaderElection.flowSchema }}
---
apiVersion: flowcontrol.apiserver.k8s.io/v1
kind: FlowSchema
{{ include "jobset.clusterMetadata" (list . "leader-election") }}
spec:
  priorityLevelConfiguration: {name: leader-election}
  # Beside Kubernetes' own schemas for Leases, and ahead of that for all service accounts, at 9000.
  matchingPrecedence: 210
  distinguisherMethod: {type: ByUser}
  rules:
  - subjects:
    - kind: ServiceAccount
      serviceAccount: {name: {{ include "jobset.serviceAccount" . }}, namespace: {{ quote .Release.Namespace }}}
    resourceRules:
    - apiGroups: [coordination.k8s.io]
      resources: [leases]
      verbs: [get, create, update]
      namespaces: [{{ quote .Release.Namespace }}]
{{- end }}
