# Restart the workers, but spare the driver.
#
# Worker 0 crashes, and all the workers start again together while the driver keeps its state. The set
# completes when the driver does, and fails if the driver fails.
apiVersion: jobset.x-k8s.io/v1alpha2
kind: JobSet
metadata:
  name: spare-driver
spec:
  network: {enableDNSHostnames: true}
  successPolicy: {operator: All, targetReplicatedJobs: [driver]}
  failurePolicy:
    maxRestarts: 3
    rules:
    - name: restartWorkers
      action: RestartReplicatedJob
      targetReplicatedJobs: [workers]
    - name: driverLost
      action: FailJobSet
      targetReplicatedJobs: [driver]
  replicatedJobs:
  - name: driver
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
              command:
              - sh
              - -c
              - |
                sleep 40
  - name: workers
    replicas: 3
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
              - name: INDEX
                valueFrom: {fieldRef: {fieldPath: "metadata.labels['jobset.sigs.k8s.io/job-index']"}}
              command:
              - sh
              - -c
              - |
                if [ "$INDEX" = 0 ] && [ "$JOB_ATTEMPT" = 0 ]; then sleep 5; echo "all-reduce timed out"; exit 1; fi
                sleep 3600
