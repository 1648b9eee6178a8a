# Free restarts for preemption, and counted ones for everything else.
#
# Worker 1 crashes in the first attempt, which costs one of the three restarts. Preempt or evict pods as
# often as you like: that costs none.
apiVersion: jobset.x-k8s.io/v1alpha2
kind: JobSet
metadata:
  name: preemption
spec:
  network: {enableDNSHostnames: true}
  successPolicy: {operator: All}
  failurePolicy:
    maxRestarts: 3
    rules:
    - name: preempted
      action: RestartJobSetAndIgnoreMaxRestarts
      onPodFailureReasons: [Disrupted]
    # A failure that no rule matches restarts the set, and is counted.
  replicatedJobs:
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
                sleep 10
                if [ "$INDEX" = 1 ] && [ "$ATTEMPT" = 0 ]; then echo "loss is NaN"; exit 1; fi
                sleep 30
