# The supervisor restarts processes, and keeps their pods.
#
# Worker 1 crashes in the first attempt, and every worker hangs in the second. The third succeeds. All three run
# in the same containers, so `kubectl logs` shows them all.
apiVersion: jobset.x-k8s.io/v1alpha2
kind: JobSet
metadata:
  name: supervised
spec:
  supervisor:
    progress: {outputPattern: 'step \d+', everySeconds: 10}
  failurePolicy:
    maxRestarts: 5
    backoff: {immediateRestarts: 2}
  replicatedJobs:
  - name: workers
    template:
      spec:
        completionMode: Indexed
        completions: 3
        parallelism: 3
        backoffLimit: 0
        template:
          spec:
            restartPolicy: Never
            containers:
            - name: main
              image: busybox
              command:
              - sh
              - -c
              - |
                for step in 1 2 3 4 5; do
                  echo "attempt $JOBSET_ATTEMPT, step $step"
                  case $JOBSET_ATTEMPT.$JOB_COMPLETION_INDEX.$step in
                  0.1.3) echo "loss is NaN"; exit 1 ;;
                  1.*.3) sleep 3600 ;;
                  esac
                  sleep 1
                done
