{{- /*
The CRD is a template, because Helm never upgrades what is in crds/. Deleting it would delete every
JobSet, so Helm is told to keep it.
*/}}
{{- $crd := .Files.Get "files/jobsets.yaml" | fromYaml }}
{{- $keep := dict "helm.sh/resource-policy" "keep" }}
{{- $_ := merge $crd.metadata (dict "annotations" $keep "labels" (include "jobset.labels" . | fromYaml)) }}
{{ toYaml $crd }}
