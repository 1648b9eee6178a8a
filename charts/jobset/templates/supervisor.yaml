{{- $name := include "jobset.objectName" (list . "supervisor") }}
# Running pods hold this Service's IP and this Secret's certificate, so neither may be replaced.
apiVersion: v1
kind: Service
{{ include "jobset.metadata" (list . "supervisor") }}
spec:
  selector:
    {{- include "jobset.selector" . | nindent 4 }}
  # Only the leader listens, and it leads until it exits.
  publishNotReadyAddresses: true
  ports:
  - {name: supervisor, port: 9444, targetPort: supervisor}
---
# The controller fills this in. It has no data here, so that an upgrade leaves the certificate alone.
apiVersion: v1
kind: Secret
{{ include "jobset.metadata" (list . "supervisor") }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
{{ include "jobset.metadata" (list . "supervisor") }}
rules:
- {apiGroups: [""], resources: [services], resourceNames: [{{ $name }}], verbs: [get]}
- {apiGroups: [""], resources: [secrets], resourceNames: [{{ $name }}], verbs: [get, update]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
{{ include "jobset.metadata" (list . "supervisor") }}
{{ include "jobset.grant" (list . "Role" "supervisor") }}
