{{- if (.Values.grafana).enable }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "jobset.prefix" . }}-dashboard
  namespace: {{ default .Release.Namespace .Values.grafana.namespace | quote }}
  labels:
    {{- merge (include "jobset.labels" . | fromYaml) (default dict .Values.grafana.labels) | toYaml | nindent 4 }}
data:
  jobset.json: |
    {{- .Files.Get "files/dashboard.json" | nindent 4 }}
{{- end }}
