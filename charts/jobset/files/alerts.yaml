groups:
- name: jobset
  rules:
  - alert: JobSetControllerDown
    expr: absent(up{job="jobset-metrics-service"} == 1)
    for: 5m
    labels: {severity: critical}
    annotations:
      summary: No replica of the JobSet controller answers, so no JobSet or JobSet pod can be created.
  - alert: JobSetNoLeader
    expr: max(jobset_leader{job="jobset-metrics-service"}) == 0
    for: 5m
    labels: {severity: critical}
    annotations:
      summary: No replica of the JobSet controller holds the Lease, so nothing starts or restarts.
  - alert: JobSetCachesNotSynced
    expr: jobset_caches_synced{job="jobset-metrics-service"} == 0
    for: 5m
    labels: {severity: warning}
    annotations:
      summary: A replica of the JobSet controller cannot fill its caches, so it cannot lead.
  - alert: JobSetReconcileErrors
    expr: >-
      sum(rate(controller_runtime_reconcile_errors_total{job="jobset-metrics-service"}[10m]))
      / sum(rate(controller_runtime_reconcile_time_seconds_count{job="jobset-metrics-service"}[10m])) > 0.1
    for: 15m
    labels: {severity: warning}
    annotations:
      summary: More than a tenth of the JobSet controller's passes meet an error.
  - alert: JobSetApiErrors
    expr: >-
      sum(rate(jobset_api_requests_total{job="jobset-metrics-service", code=~"0|429|5.."}[10m]))
      / sum(rate(jobset_api_requests_total{job="jobset-metrics-service"}[10m])) > 0.05
    for: 15m
    labels: {severity: warning}
    annotations:
      summary: The API server fails or throttles more than 5% of the JobSet controller's requests.
  - alert: JobSetQueueSlow
    expr: >-
      histogram_quantile(0.99,
        sum by (le) (rate(jobset_queue_wait_seconds_bucket{job="jobset-metrics-service"}[10m]))) > 30
    for: 15m
    labels: {severity: warning}
    annotations:
      summary: JobSets wait more than 30 s for the controller to look at them.
