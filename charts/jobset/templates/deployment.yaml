{{- $prefix := include "jobset.prefix" . }}
{{- $controller := .Values.controller }}
{{- if and (gt (int $controller.replicas) 1) (not $controller.leaderElection.enable) }}
{{- fail "controller.replicas: more than 1 needs controller.leaderElection.enable" }}
{{- end }}
apiVersion: v1
kind: ConfigMap
{{ include "jobset.metadata" (list . "controller-config" "manager-config") }}
data:
  controller_manager_config.yaml: |
    {{- include "jobset.config" . | nindent 4 }}
---
apiVersion: apps/v1
kind: Deployment
{{ include "jobset.metadata" (list . "controller" "controller-manager") }}
  {{- with $controller.annotations }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  replicas: {{ $controller.replicas }}
  strategy:
    {{- if not $controller.leaderElection.enable }}
    # Without a lease, only this keeps the old pod and the new from acting together.
    type: Recreate
    {{- else }}
    type: RollingUpdate
    rollingUpdate:
      maxSurge: 1
      # No JobSet pod can be created while the webhooks are down. But on the host's network, the new pod
      # may need the old one's ports.
      maxUnavailable: {{ ternary 1 0 $controller.hostNetwork }}
    {{- end }}
  selector:
    matchLabels:
      {{- include "jobset.selector" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "jobset.labels" . | nindent 8 }}
      annotations:
        checksum/config: {{ include "jobset.config" . | sha256sum }}
        {{- with $controller.podAnnotations }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
    spec:
      serviceAccountName: {{ include "jobset.serviceAccount" . }}
      {{- include "jobset.pod" . | nindent 6 }}
      {{- with $controller.priorityClassName }}
      priorityClassName: {{ quote . }}
      {{- end }}
      {{- with $controller.affinity }}
      affinity:
        {{- toYaml . | nindent 8 }}
      {{- end }}
      topologySpreadConstraints:
      - topologyKey: kubernetes.io/hostname
        maxSkew: 1
        whenUnsatisfiable: ScheduleAnyway
        labelSelector:
          matchLabels:
            {{- include "jobset.selector" . | nindent 12 }}
      {{- if $controller.hostNetwork }}
      hostNetwork: true
      dnsPolicy: ClusterFirstWithHostNet
      {{- end }}
      containers:
      - name: {{ if .Values.manifestNames }}manager{{ else }}controller{{ end }}
        {{- include "jobset.container" . | nindent 8 }}
        args:
        - --config=/controller_manager_config.yaml
        - --teardown={{ $controller.teardown }}
        - --default-backoff-max-seconds={{ int64 $controller.defaultBackoffMaxSeconds }}
        - --supervisor-image={{ (include "jobset.container" . | fromYaml).image }}
        - --supervisor-service={{ include "jobset.objectName" (list . "supervisor") }}
        - --zap-log-level={{ $controller.logLevel }}
        - --zap-encoder={{ $controller.logFormat }}
        {{- range $name, $kind := $controller.gangSchedulers }}
        - {{ printf "--gang-scheduler=%s=%s" $name $kind | quote }}
        {{- end }}
        {{- with $controller.watchNamespace }}
        - --watch-namespace={{ . }}
        {{- end }}
        {{- with $controller.env }}
        env:
          {{- toYaml . | nindent 8 }}
        {{- end }}
        {{- with $controller.envFrom }}
        envFrom:
          {{- toYaml . | nindent 8 }}
        {{- end }}
        ports:
        - {name: webhook, containerPort: 9443}
        - {name: metrics, containerPort: 8443}
        - {name: supervisor, containerPort: 9444}
        - {name: health, containerPort: 8081}
        livenessProbe:
          httpGet: {path: /healthz, port: health}
          periodSeconds: 20
          timeoutSeconds: 5
        readinessProbe:
          httpGet: {path: /readyz, port: health}
          periodSeconds: 2
          timeoutSeconds: 5
        # Admission requests keep coming until every node has heard that the pod is going.
        lifecycle:
          preStop:
            sleep: {seconds: 5}
        terminationMessagePolicy: FallbackToLogsOnError
        volumeMounts:
        - name: config
          mountPath: /controller_manager_config.yaml
          subPath: controller_manager_config.yaml
          readOnly: true
        {{- if .Values.certManager.enable }}
        - {name: webhook-cert, mountPath: /tmp/k8s-webhook-server/serving-certs, readOnly: true}
        - {name: metrics-cert, mountPath: /tmp/k8s-metrics-server/serving-certs, readOnly: true}
        {{- end }}
        {{- with $controller.volumeMounts }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
      volumes:
      - name: config
        configMap: {name: {{ include "jobset.objectName" (list . "controller-config" "manager-config") }}}
      {{- if .Values.certManager.enable }}
      - name: webhook-cert
        secret: {secretName: {{ $prefix }}-webhook-server-cert}
      - name: metrics-cert
        secret: {secretName: {{ $prefix }}-metrics-server-cert}
      {{- end }}
      {{- with $controller.volumes }}
      {{- toYaml . | nindent 6 }}
      {{- end }}
{{- with $controller.podDisruptionBudget }}
{{- if .enabled }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
{{ include "jobset.metadata" (list $ "controller-pdb") }}
spec:
  {{- /* 0 is a value too. */}}
  {{- if or (kindIs "invalid" .maxUnavailable) (eq (toString .maxUnavailable) "") }}
  minAvailable: {{ .minAvailable }}
  {{- else }}
  maxUnavailable: {{ .maxUnavailable }}
  {{- end }}
  selector:
    matchLabels:
      {{- include "jobset.selector" $ | nindent 6 }}
{{- end }}
{{- end }}
