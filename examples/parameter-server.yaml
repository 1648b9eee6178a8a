# Separate policies for workers and a parameter server.
#
# Worker 2 crashes and is replaced alone, for free. Later the server crashes and takes the model with it,
# so the whole set restarts. The set completes when the workers do.
apiVersion: jobset.x-k8s.io/v1alpha2
kind: JobSet
metadata:
  name: parameter-server
spec:
  network: {enableDNSHostnames: true}
  successPolicy: {operator: All, targetReplicatedJobs: [workers]}
  failurePolicy:
    maxRestarts: 2
    maxConsecutiveRestarts: 5 # even free restarts stop after five in a row
    rules:
    - name: replaceWorker
      action: RestartJobAndIgnoreMaxRestarts
      targetReplicatedJobs: [workers]
    - name: serverLost
      action: RestartJobSet
      targetReplicatedJobs: [server]
  replicatedJobs:
  - name: server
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
              - name: ATTEMPT
                valueFrom: {fieldRef: {fieldPath: "metadata.labels['jobset.sigs.k8s.io/restart-attempt']"}}
              command:
              - sh
              - -c
              - |
                if [ "$ATTEMPT" = 0 ]; then sleep 25; echo "shard table is corrupt"; exit 1; fi
                sleep 3600
  - name: workers
    replicas: 3
    dependsOn: [{name: server, status: Ready}]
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
                if [ "$INDEX" = 2 ] && [ "$JOB_ATTEMPT" = 0 ]; then sleep 5; echo "GPU fell off the bus"; exit 1; fi
                sleep 40
