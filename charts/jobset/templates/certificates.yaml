{{- $prefix := include "jobset.prefix" . }}
{{- $name := include "jobset.name" . }}
{{- if not .Values.certManager.enable }}
# The controller fills this in. It has no data here, so that an upgrade leaves the certificates alone.
apiVersion: v1
kind: Secret
{{ include "jobset.metadata" (list . "webhook-server-cert") }}
{{- else }}
{{- if not .Values.certManager.issuerRef }}
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  name: {{ $name }}-self-signed-issuer
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "jobset.labels" . | nindent 4 }}
spec:
  selfSigned: {}
{{- end }}
{{- $selfSigned := dict "kind" "Issuer" "name" (print $name "-self-signed-issuer") }}
{{- range $certificate, $server := dict "cert" "webhook" "metrics-cert" "metrics" }}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  name: {{ $name }}-{{ $certificate }}
  namespace: {{ $.Release.Namespace | quote }}
  labels:
    {{- include "jobset.labels" $ | nindent 4 }}
spec:
  secretName: {{ $prefix }}-{{ $server }}-server-cert
  {{- $service := ternary (include "jobset.metricsService" $) (print $prefix "-webhook-service") (eq $server "metrics") }}
  dnsNames:
  - {{ $service }}.{{ $.Release.Namespace }}.svc
  - {{ $service }}.{{ $.Release.Namespace }}.svc.{{ $.Values.kubernetesClusterDomain }}
  issuerRef:
    {{- default $selfSigned $.Values.certManager.issuerRef | toYaml | nindent 4 }}
{{- end }}
{{- end }}
