{{- $prefix := include "jobset.prefix" . }}
# A JobSet of one pod. Completing it takes the CRD, all four webhooks, the Lease and the controller's rights.
apiVersion: jobset.x-k8s.io/v1alpha2
kind: JobSet
metadata:
  name: jobset-helm-test
  namespace: {{ default .Release.Namespace .Values.controller.watchNamespace | quote }}
  annotations:
    helm.sh/hook: test
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
spec:
  replicatedJobs:
  - name: main
    template:
      spec:
        template:
          spec:
            automountServiceAccountToken: false
            {{- include "jobset.pod" . | nindent 12 }}
            containers:
            - name: main
              args: [--version]
              {{- include "jobset.container" . | nindent 14 }}
---
# Helm can wait for a pod, but not for a JobSet.
apiVersion: v1
kind: Pod
metadata:
  name: {{ $prefix }}-test
  namespace: {{ .Release.Namespace | quote }}
  annotations:
    helm.sh/hook: test
    helm.sh/hook-weight: "1"
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
spec:
  restartPolicy: Never
  serviceAccountName: {{ include "jobset.serviceAccount" . }}
  {{- include "jobset.pod" . | nindent 2 }}
  containers:
  - name: wait
    args:
    - --await-jobset=jobset-helm-test
    - --watch-namespace={{ default .Release.Namespace .Values.controller.watchNamespace }}
    {{- include "jobset.container" . | nindent 4 }}
