# The policy that most training runs should copy.
#
# Worker 1 crashes in the first attempt, which costs one restart. Preempt or evict pods, or lose a node:
# that costs none of maxRestarts. In the end worker 0 meets a bad setting, and the set fails at once.
apiVersion: jobset.x-k8s.io/v1alpha2
kind: JobSet
metadata:
  name: training
spec:
  network: {enableDNSHostnames: true}
  successPolicy: {operator: All}
  failureReasons:
  - {name: BadConfig, outputPattern: 'exitcode\s*: 42\b'} # how torchrun reports a worker's exit 42
  # A pod on a lost node is deleted by force, and may still be running. Leave this out if that can do harm.
  nodeFailurePolicy: {afterSeconds: 20}
  failedPodsHistoryLimit: 3
  failurePolicy:
    maxRestarts: 20
    maxConsecutiveRestarts: 5
    rules:
    - {name: disrupted, action: RestartJobSetAndIgnoreMaxRestarts, onPodFailureReasons: [Disrupted]}
    - {name: badConfig, action: FailJobSet, onExitCodes: {operator: In, values: [42]}}
    - {name: badConfigUnderTorchrun, action: FailJobSet, onPodFailureReasons: [BadConfig]}
    # Any other failure restarts the set, and is charged.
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
              terminationMessagePolicy: FallbackToLogsOnError # outputPattern reads this message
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
                sleep 60
                if [ "$INDEX" = 0 ]; then echo "no such optimizer (exitcode  : 42)"; exit 1; fi
                sleep 3600
