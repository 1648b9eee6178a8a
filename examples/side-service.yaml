# A side service that restarts alone.
#
# The cache crashes and is replaced while the workers go on. Then worker 1 crashes, and the whole set
# restarts. The set completes when the workers do.
apiVersion: jobset.x-k8s.io/v1alpha2
kind: JobSet
metadata:
  name: side-service
spec:
  network: {enableDNSHostnames: true}
  successPolicy: {operator: All, targetReplicatedJobs: [workers]}
  failurePolicy:
    maxRestarts: 3
    rules:
    - name: restartCache
      action: RestartJobAndIgnoreMaxRestarts
      targetReplicatedJobs: [cache]
    - name: restartEverything
      action: RestartJobSet
      targetReplicatedJobs: [workers]
  replicatedJobs:
  - name: cache
    replicas: 1
    template:
      spec:
        completionMode: Indexed
        completions: 1
        parallelism: 1
        backoffLimit: 0
        template:
          spec:
            restartPolicy: Never
            terminationGracePeriodSeconds: 2
            containers:
            - name: main
              image: busybox:1.37
              terminationMessagePolicy: FallbackToLogsOnError
              env:
              - name: JOB_ATTEMPT
                valueFrom: {fieldRef: {fieldPath: "metadata.labels['jobset.sigs.k8s.io/job-restart-attempt']"}}
              command:
              - sh
              - -c
              - |
                if [ "$JOB_ATTEMPT" = 0 ]; then sleep 5; echo "out of file descriptors"; exit 1; fi
                sleep 3600
  - name: workers
    replicas: 2
    template:
      spec:
        completionMode: Indexed
        completions: 1
        parallelism: 1
        backoffLimit: 0
        template:
          spec:
            restartPolicy: Never
            terminationGracePeriodSeconds: 2
            containers:
            - name: main
              image: busybox:1.37
              terminationMessagePolicy: FallbackToLogsOnError
              env:
              - name: ATTEMPT
                valueFrom: {fieldRef: {fieldPath: "metadata.labels['jobset.sigs.k8s.io/restart-attempt']"}}
              - name: INDEX
                valueFrom: {fieldRef: {fieldPath: "metadata.labels['jobset.sigs.k8s.io/job-index']"}}
              command:
              - sh
              - -c
              - |
                if [ "$ATTEMPT" = 0 ]; then
                  sleep 25
                  if [ "$INDEX" = 1 ]; then echo "lost the connection to worker 0"; exit 1; fi
                  sleep 3600
                fi
                sleep 5
