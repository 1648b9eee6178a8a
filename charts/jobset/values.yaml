# Replaces the chart's name in labels and object names.
nameOverride: ""
# Replaces the prefix of object names.
fullnameOverride: ""
# Name the objects as the Go controller's manifests do. hack/release sets it for manifests.yaml.
manifestNames: false
# Labels for every object.
commonLabels: {}
# Used in the names that cert-manager certifies.
kubernetesClusterDomain: cluster.local

image:
  # hack/release writes its registry here. From a checkout, build the image with hack/image or the Dockerfile.
  repository: localhost/jobset-rs
  # The chart's appVersion if empty.
  tag: ""
  pullPolicy: IfNotPresent
  # Secrets in the release's namespace, as `- name: NAME`.
  pullSecrets: []

controller:
  # One replica leads. All serve the webhooks.
  replicas: 1
  leaderElection:
    enable: true
    # Add a FlowSchema that gives requests for the Lease the API server's priority level leader-election, so
    # that they never queue behind the controller's other requests.
    flowSchema: false
  # The limit on requests to the API server.
  clientConnection:
    qps: 500
    burst: 500
  # Every gate is on unless set to false here: InPlaceRestart, RestartJob, ElasticJobSet,
  # MutablePodResourcesForSuspendedJobSets, ExecutionAttemptsTracking, JobSetActiveDeadlineSeconds,
  # JobSetWorkloadAwareSchedulingAPI.
  featureGates: {}
  # The gang scheduler behind a schedulerName, as `NAME: kubernetes|coscheduling|volcano`. The names volcano and
  # scheduler-plugins-scheduler are known, and any other gets Kubernetes' own PodGroups.
  gangSchedulers: {}
  # Who removes the pods of stale Jobs: direct (the controller) or garbage-collector.
  teardown: direct
  # The longest wait before a restart, for JobSets that set none. 0 turns the waits off.
  defaultBackoffMaxSeconds: 360
  # Serve this namespace only, and hold no rights over workloads in any other.
  watchNamespace: ""
  # error, warn, info, debug or trace.
  logLevel: info
  # console or json.
  logFormat: console
  # minVersion and cipherSuites, for the webhooks and metrics.
  tls: {}

  # Annotations of the Deployment.
  annotations: {}
  podAnnotations: {}
  # The OTEL_* variables go here.
  env: []
  envFrom: []
  volumes: []
  volumeMounts: []
  # 10,000 sets or 100,000 Jobs take about 70 MiB. See docs/performance.md.
  resources:
    requests:
      cpu: 100m
      memory: 128Mi
    limits:
      memory: 1Gi
  securityContext:
    allowPrivilegeEscalation: false
    readOnlyRootFilesystem: true
    capabilities:
      drop: [ALL]
  podSecurityContext:
    runAsNonRoot: true
    seccompProfile:
      type: RuntimeDefault
  priorityClassName: ""
  # With a system-* priority class, add the ResourceQuota without which GKE refuses such pods.
  priorityQuota: true
  nodeSelector: {}
  affinity: {}
  tolerations: []
  # For clusters whose API server cannot reach pods. The restricted Pod Security profile forbids it.
  hostNetwork: false
  podDisruptionBudget:
    enabled: false
    minAvailable: 1
    # Takes the place of minAvailable if set.
    maxUnavailable: null

certManager:
  # Take certificates from cert-manager. Otherwise the controller issues its own.
  enable: false
  # The issuer to use. The chart makes a self-signed one if this is empty.
  issuerRef: {}

prometheus:
  # Add a ServiceMonitor, and the rights that Prometheus needs to scrape it.
  enable: false
  # Add alert rules too.
  alerts: true
  # Where Prometheus runs, and as whom.
  prometheusNamespace: monitoring
  serviceAccountName: prometheus-k8s
  # With cert-manager: the Secret whose ca.crt Prometheus checks the metrics endpoint against. If empty,
  # the endpoint's own, which is jobset-metrics-server-cert for a release named jobset.
  prometheusClientCertSecretName: ""

grafana:
  # Add the dashboard as a ConfigMap, for Grafana's sidecar to load.
  enable: false
  # The labels that the sidecar looks for.
  labels:
    grafana_dashboard: "1"
  # Where the sidecar looks. The release's namespace if empty.
  namespace: ""
