apiVersion: v1
kind: Service
{{ include "jobset.metadata" (list . "webhook-service") }}
spec:
  selector:
    {{- include "jobset.selector" . | nindent 4 }}
  ports:
  - {name: webhook, port: 443, targetPort: webhook}
---
apiVersion: v1
kind: Service
{{ include "jobset.metadata" (list . "metrics-service" "controller-manager-metrics-service") }}
spec:
  selector:
    {{- include "jobset.selector" . | nindent 4 }}
  ports:
  - {name: https, port: 8443, targetPort: metrics}
