{{- define "jobset.name" -}}
{{ default .Chart.Name .Values.nameOverride | trunc 63 | trimSuffix "-" }}
{{- end }}

{{/* The prefix of object names, short enough for the longest suffix to fit in a Service's name. */}}
{{- define "jobset.prefix" -}}
{{- $name := include "jobset.name" . }}
{{- $prefix := ternary .Release.Name (printf "%s-%s" .Release.Name $name) (contains $name .Release.Name) }}
{{- default $prefix .Values.fullnameOverride | trunc (ternary 28 47 (eq (toString .Values.manifestNames) "true")) | trimSuffix "-" }}
{{- end }}

{{/*
An object's name. Takes (list $ SUFFIX), or (list $ SUFFIX OTHER) where the Go controller's manifests have
another suffix. With theirs, applying the rendered chart replaces their objects instead of adding to them.
*/}}
{{- define "jobset.objectName" -}}
{{- $root := first . -}}
{{ include "jobset.prefix" $root }}-{{ if $root.Values.manifestNames }}{{ last . }}{{ else }}{{ index . 1 }}{{ end }}
{{- end }}

{{- define "jobset.serviceAccount" -}}
{{ include "jobset.objectName" (list . "controller" "controller-manager") }}
{{- end }}

{{- define "jobset.metricsService" -}}
{{ include "jobset.objectName" (list . "metrics-service" "controller-manager-metrics-service") }}
{{- end }}

{{- define "jobset.selector" -}}
app.kubernetes.io/name: {{ include "jobset.name" . | quote }}
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- if .Values.manifestNames }}
{{- /* A Deployment's selector cannot change, so this is that of the Go controller's manifests. */}}
app.kubernetes.io/managed-by: kustomize
control-plane: controller-manager
{{- else }}
app.kubernetes.io/component: controller
{{- end }}
{{- end }}

{{- define "jobset.labels" -}}
{{- if hasKey .Values.commonLabels "jobset.sigs.k8s.io/jobset-name" }}
{{- fail "commonLabels: with jobset.sigs.k8s.io/jobset-name, the controller's pods would need its own webhook to start" }}
{{- end }}
{{- $own := include "jobset.selector" . | fromYaml }}
{{- $_ := set $own "app.kubernetes.io/version" .Chart.AppVersion }}
{{- $_ := set $own "app.kubernetes.io/component" "controller" }}
{{- if not .Values.manifestNames }}
{{- $_ := set $own "app.kubernetes.io/managed-by" .Release.Service }}
{{- $_ := set $own "helm.sh/chart" (printf "%s-%s" .Chart.Name .Chart.Version | replace "+" "_" | trunc 63) }}
{{- end }}
{{- merge $own .Values.commonLabels | toYaml }}
{{- end }}

{{/* The metadata of a cluster-wide object. Takes what "jobset.objectName" does. */}}
{{- define "jobset.clusterMetadata" -}}
{{- $root := first . -}}
metadata:
  name: {{ include "jobset.objectName" . }}
  labels:
    {{- include "jobset.labels" $root | nindent 4 }}
{{- end }}

{{/* The metadata of an object in the release's namespace. Takes what "jobset.objectName" does. */}}
{{- define "jobset.metadata" -}}
{{ include "jobset.clusterMetadata" . }}
  namespace: {{ (first .).Release.Namespace | quote }}
{{- end }}

{{/* Binds a role to the controller. Takes (list $ ROLE-KIND SUFFIX), and the role's other suffix if it has one. */}}
{{- define "jobset.grant" -}}
{{- $root := first . -}}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: {{ index . 1 }}
  name: {{ include "jobset.objectName" (prepend (slice . 2) $root) }}
subjects:
- kind: ServiceAccount
  name: {{ include "jobset.serviceAccount" $root }}
  namespace: {{ $root.Release.Namespace | quote }}
{{- end }}

{{/* What every container of the chart shares. */}}
{{- define "jobset.container" -}}
image: {{ printf "%s:%s" .Values.image.repository (default .Chart.AppVersion .Values.image.tag) | quote }}
imagePullPolicy: {{ .Values.image.pullPolicy }}
securityContext:
  {{- toYaml .Values.controller.securityContext | nindent 2 }}
resources:
  {{- toYaml .Values.controller.resources | nindent 2 }}
{{- end }}

{{/* What every pod of the chart shares. */}}
{{- define "jobset.pod" -}}
{{- $pod := pick .Values.controller "nodeSelector" "tolerations" }}
{{- $_ := set $pod "securityContext" .Values.controller.podSecurityContext }}
{{- $_ := set $pod "imagePullSecrets" .Values.image.pullSecrets }}
{{- toYaml $pod }}
{{- end }}

{{- define "jobset.config" -}}
apiVersion: config.jobset.x-k8s.io/v1alpha1
kind: Configuration
leaderElection:
  leaderElect: {{ .Values.controller.leaderElection.enable }}
internalCertManagement:
  enable: {{ not .Values.certManager.enable }}
  webhookServiceName: {{ include "jobset.prefix" . }}-webhook-service
  webhookSecretName: {{ include "jobset.prefix" . }}-webhook-server-cert
{{ pick .Values.controller "clientConnection" "featureGates" "tls" | toYaml }}
{{- end }}
