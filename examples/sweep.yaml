# A sweep where exit code 2 stays failed and exit code 3 is retried.
#
# Shard 3 has bad input and runs once. Shard 6 meets a passing fault and succeeds on its second run. One
# failed shard in ten is tolerated, so the set completes.
apiVersion: jobset.x-k8s.io/v1alpha2
kind: JobSet
metadata:
  name: sweep
spec:
  network: {enableDNSHostnames: true}
  successPolicy: {operator: All}
  indexPolicies:
  - replicatedJob: shards
    maxActive: 5
    maxRestartsPerIndex: 2
    toleratedFailedIndexes: 10%
    maxFailedIndexes: 30%
  failurePolicy:
    rules:
    - name: badInput
      action: FailJob
      onExitCodes: {operator: In, values: [2]}
    - name: passingFault
      action: RestartJob
      onExitCodes: {operator: In, values: [3]}
    - name: anythingElse # without this, any other failure would concern the whole set
      action: RestartJob
  replicatedJobs:
  - name: shards
    replicas: 10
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
                sleep 3
                if [ "$INDEX" = 3 ]; then echo "shard 3 is not valid CSV"; exit 2; fi
                if [ "$INDEX" = 6 ] && [ "$JOB_ATTEMPT" = 0 ]; then echo "the object store is busy"; exit 3; fi
