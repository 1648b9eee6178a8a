apiVersion: v1
kind: ServiceAccount
{{ include "jobset.metadata" (list . "controller" "controller-manager") }}
---
# JobSets and their children.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
{{ include "jobset.clusterMetadata" (list . "controller" "manager-role") }}
rules:
- {apiGroups: [jobset.x-k8s.io], resources: [jobsets], verbs: [get, list, watch, delete]}
- {apiGroups: [jobset.x-k8s.io], resources: [jobsets/status], verbs: [update]}
# Some clusters ask for this before a child may block its owner's deletion.
- {apiGroups: [jobset.x-k8s.io], resources: [jobsets/finalizers], verbs: [update]}
- {apiGroups: [batch], resources: [jobs], verbs: [get, list, watch, create, update, patch, delete]}
- {apiGroups: [batch], resources: [jobs/status], verbs: [patch]}
- {apiGroups: [""], resources: [services], verbs: [get, list, watch, create, patch]}
# For gangs. A right to a kind that the cluster does not serve does nothing.
- {apiGroups: [scheduling.k8s.io], resources: [workloads], verbs: [get, list, watch, create, patch, delete]}
- apiGroups: [scheduling.k8s.io, scheduling.x-k8s.io, scheduling.volcano.sh]
  resources: [podgroups]
  verbs: [get, list, watch, create, patch, delete]
- {apiGroups: [""], resources: [persistentvolumeclaims], verbs: [get, create]}
- {apiGroups: [""], resources: [pods], verbs: [get, list, watch, patch, delete]}
- {apiGroups: [""], resources: [pods/status], verbs: [patch]}
{{- if eq .Values.controller.teardown "direct" }}
- {apiGroups: [""], resources: [pods], verbs: [deletecollection]}
{{- end }}
# A Job's Events are the only place that says why its pods are refused.
- {apiGroups: [""], resources: [events], verbs: [list]}
- {apiGroups: [events.k8s.io], resources: [events], verbs: [create, patch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ if not .Values.controller.watchNamespace }}Cluster{{ end }}RoleBinding
{{ include "jobset.clusterMetadata" (list . "controller" "manager-rolebinding") }}
  {{- with .Values.controller.watchNamespace }}
  namespace: {{ quote . }}
  {{- end }}
{{ include "jobset.grant" (list . "ClusterRole" "controller" "manager-role") }}
---
# What belongs to no namespace.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
{{ include "jobset.clusterMetadata" (list . "controller-cluster" "proxy-role") }}
rules:
- {apiGroups: [""], resources: [nodes], verbs: [get, list, watch]}
- {apiGroups: [scheduling.k8s.io], resources: [priorityclasses], verbs: [list, watch]}
# To check who asks for metrics, and which pod an agent of the supervisor is in.
- {apiGroups: [authentication.k8s.io], resources: [tokenreviews], verbs: [create]}
- {apiGroups: [authorization.k8s.io], resources: [subjectaccessreviews], verbs: [create]}
{{- if not .Values.certManager.enable }}
- apiGroups: [admissionregistration.k8s.io]
  resources: [mutatingwebhookconfigurations, validatingwebhookconfigurations]
  resourceNames: [jobset-mutating-webhook-configuration, jobset-validating-webhook-configuration]
  verbs: [get, update]
{{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
{{ include "jobset.clusterMetadata" (list . "controller-cluster" "proxy-rolebinding") }}
{{ include "jobset.grant" (list . "ClusterRole" "controller-cluster" "proxy-role") }}
---
# The Lease.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
{{ include "jobset.metadata" (list . "controller-state" "leader-election-role") }}
rules:
- {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [create]}
- {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [6d4f6a47.jobset.x-k8s.io], verbs: [get, update]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
{{ include "jobset.metadata" (list . "controller-state" "leader-election-rolebinding") }}
{{ include "jobset.grant" (list . "Role" "controller-state" "leader-election-role") }}
{{- if not .Values.certManager.enable }}
---
# The certificates.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
{{ include "jobset.metadata" (list . "controller-secrets" "manager-secrets-role") }}
rules:
- apiGroups: [""]
  resources: [secrets]
  resourceNames: [{{ include "jobset.prefix" . }}-webhook-server-cert]
  verbs: [get, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
{{ include "jobset.metadata" (list . "controller-secrets" "manager-secrets-rolebinding") }}
{{ include "jobset.grant" (list . "Role" "controller-secrets" "manager-secrets-role") }}
{{- end }}
