# A number for each run, to name its logs or checkpoints. It rises with each resume and each restart of
# the whole set, where the restart-attempt label rises only with restarts.
apiVersion: jobset.x-k8s.io/v1alpha2
kind: JobSet
metadata:
  name: runs
spec:
  failurePolicy: {maxRestarts: 3}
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
            containers:
            - name: main
              image: busybox:1.37
              env:
              - name: RUN
                valueFrom: {fieldRef: {fieldPath: "metadata.annotations['jobset.sigs.k8s.io/execution-attempt']"}}
              command: [sh, -c, "echo run $RUN; sleep 600"]
