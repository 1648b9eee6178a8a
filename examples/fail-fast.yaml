# Fail at once on a program error, but restart for maintenance.
#
# Drain a worker's node in the first minute, and the set restarts. After that minute worker 0 meets its
# bug, and the set fails without a retry.
apiVersion: jobset.x-k8s.io/v1alpha2
kind: JobSet
metadata:
  name: fail-fast
spec:
  network: {enableDNSHostnames: true}
  successPolicy: {operator: All}
  failurePolicy:
    rules:
    - name: maintenance
      action: RestartJobSetAndIgnoreMaxRestarts
      onJobFailureReasons: [PodFailurePolicy]
    - name: programError # no filters, so it takes every other failure
      action: FailJobSet
  replicatedJobs:
  - name: workers
    replicas: 2
    template:
      spec:
        completionMode: Indexed
        completions: 1
        parallelism: 1
        backoffLimit: 0
        # An evicted pod fails its Job with the reason PodFailurePolicy. Kubernetes stores that on the
        # Job, so the rule matches even if the JobSet controller never saw the pod. It also matches when
        # the pod's peers crash first, since rules see the cause.
        podFailurePolicy:
          rules:
          - action: FailJob
            onPodConditions: [{type: DisruptionTarget, status: "True"}]
        template:
          spec:
            restartPolicy: Never
            terminationGracePeriodSeconds: 2
            containers:
            - name: main
              image: busybox:1.37
              terminationMessagePolicy: FallbackToLogsOnError
              env:
              - name: INDEX
                valueFrom: {fieldRef: {fieldPath: "metadata.labels['jobset.sigs.k8s.io/job-index']"}}
              command:
              - sh
              - -c
              - |
                sleep 60
                if [ "$INDEX" = 0 ]; then echo "no such column: label"; exit 1; fi
