{{- $prefix := include "jobset.prefix" . }}
{{- range $verb, $kind := dict "mutate" "Mutating" "validate" "Validating" }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: {{ $kind }}WebhookConfiguration
metadata:
  # The controller looks for this name to keep caBundle current.
  name: jobset-{{ lower $kind }}-webhook-configuration
  labels:
    {{- include "jobset.labels" $ | nindent 4 }}
  {{- if $.Values.certManager.enable }}
  annotations:
    cert-manager.io/inject-ca-from: {{ $.Release.Namespace }}/{{ include "jobset.name" $ }}-cert
  {{- end }}
webhooks:
{{- range $resource, $path := dict "jobsets" "jobset-x-k8s-io-v1alpha2-jobset" "pods" "-v1-pod" }}
{{- $inManifests := printf "%s%s.kb.io" (substr 0 1 $verb) (trimSuffix "s" $resource) }}
- name: {{ if $.Values.manifestNames }}{{ $inManifests }}{{ else }}{{ $verb }}-{{ $path }}.x-k8s.io{{ end }}
  admissionReviewVersions: [v1]
  failurePolicy: Fail
  sideEffects: None
  clientConfig:
    service:
      name: {{ $prefix }}-webhook-service
      namespace: {{ $.Release.Namespace | quote }}
      path: /{{ $verb }}-{{ $path }}
  {{- with $.Values.controller.watchNamespace }}
  namespaceSelector:
    matchLabels:
      kubernetes.io/metadata.name: {{ quote . }}
  {{- end }}
  {{- if eq $resource "jobsets" }}
  rules:
  - {apiGroups: [jobset.x-k8s.io], apiVersions: [v1alpha2], resources: [jobsets], operations: [CREATE, UPDATE]}
  {{- else }}
  rules:
  - {apiGroups: [""], apiVersions: [v1], resources: [pods], operations: [CREATE]}
  # No other pod, the controller's own above all, may depend on the controller being up.
  objectSelector:
    matchExpressions:
    - {key: jobset.sigs.k8s.io/jobset-name, operator: Exists}
  {{- end }}
{{- end }}
{{- end }}
