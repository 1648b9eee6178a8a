# A sweep to steer with the plugin, as docs/sweeps.md tells. Its shards come from a spreadsheet:
#
#   kubectl jobset sweep examples/steered-sweep.yaml --parameters examples/steered-sweep.csv | kubectl apply -f -
#
# A `.zst` input needs the image busybox:1.37. The store "busy" turns a shard away twice, which is
# one more than its budget allows. The store "stuck" never answers.
apiVersion: jobset.x-k8s.io/v1alpha2
kind: JobSet
metadata:
  name: steered
spec:
  sweeps:
  - replicatedJob: shards
  indexPolicies:
  - replicatedJob: shards
    maxActive: 5
    maxRestartsPerIndex: 1
  failurePolicy:
    backoff: {initialSeconds: 1}
    rules:
    - name: badInput
      action: FailJob
      onExitCodes: {operator: In, values: [2]}
    - name: anythingElse
      action: RestartJob
  replicatedJobs:
  - name: shards
    template:
      spec:
        backoffLimit: 0
        template:
          spec:
            restartPolicy: Never
            terminationGracePeriodSeconds: 2
            containers:
            - name: main
              image: busybox:1.36
              terminationMessagePolicy: FallbackToLogsOnError
              env:
              - name: JOB_ATTEMPT
                valueFrom: {fieldRef: {fieldPath: "metadata.labels['jobset.sigs.k8s.io/job-restart-attempt']"}}
              command:
              - sh
              - -c
              - |
                sleep 3
                case "$DATA" in
                *.zst) busybox | grep -q 'v1\.37' || { echo "this image cannot read .zst"; exit 2; } ;;
                s3://busy/*) [ "$JOB_ATTEMPT" -ge 2 ] || { echo "the object store is busy"; exit 3; } ;;
                s3://stuck/*) sleep 86400 ;;
                esac
                echo "shard $JOBSET_INDEX trained on $DATA with the rate $LR and the seed $SEED"
