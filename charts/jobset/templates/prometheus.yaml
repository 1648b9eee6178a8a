{{- if .Values.prometheus.enable }}
{{- $prefix := include "jobset.prefix" . }}
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
{{ include "jobset.metadata" (list . "metrics-service-monitor") }}
spec:
  selector:
    matchLabels:
      {{- include "jobset.selector" . | nindent 6 }}
  endpoints:
  - port: https
    scheme: https
    path: /metrics
    # Keeps a JobSet's own namespace in the label of that name.
    honorLabels: true
    bearerTokenFile: /var/run/secrets/kubernetes.io/serviceaccount/token
    tlsConfig:
      {{- if .Values.certManager.enable }}
      serverName: {{ include "jobset.metricsService" . }}.{{ .Release.Namespace }}.svc
      ca:
        secret: {name: {{ default (print $prefix "-metrics-server-cert") .Values.prometheus.prometheusClientCertSecretName | quote }}, key: ca.crt}
      {{- else }}
      # Each replica makes its own certificate for metrics, so there is nothing to check it against.
      insecureSkipVerify: true
      {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
{{ include "jobset.metadata" (list . "prometheus-k8s") }}
rules:
- {apiGroups: [""], resources: [services, endpoints, pods], verbs: [get, list, watch]}
- {apiGroups: [discovery.k8s.io], resources: [endpointslices], verbs: [get, list, watch]}
{{- range $kind, $role := dict "Role" "prometheus-k8s" "ClusterRole" "metrics-reader" }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
{{ include (ternary "jobset.metadata" "jobset.clusterMetadata" (eq $kind "Role")) (list $ $role) }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: {{ $kind }}, name: {{ $prefix }}-{{ $role }}}
subjects:
- kind: ServiceAccount
  name: {{ quote $.Values.prometheus.serviceAccountName }}
  namespace: {{ quote $.Values.prometheus.prometheusNamespace }}
{{- end }}
{{- if .Values.prometheus.alerts }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
{{ include "jobset.metadata" (list . "alerts") }}
spec:
  {{- .Files.Get "files/alerts.yaml" | replace "jobset-metrics-service" (include "jobset.metricsService" .) | nindent 2 }}
{{- end }}
{{- end }}
