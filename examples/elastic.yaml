# Jobs that grow and shrink while they run. Change both numbers together:
#
#   kubectl patch jobset elastic --type json -p '
#   - {op: replace, path: /spec/replicatedJobs/0/template/spec/parallelism, value: 4}
#   - {op: replace, path: /spec/replicatedJobs/0/template/spec/completions, value: 4}'
apiVersion: jobset.x-k8s.io/v1alpha2
kind: JobSet
metadata:
  name: elastic
spec:
  failurePolicy: {maxRestarts: 3}
  replicatedJobs:
  - name: workers
    replicas: 2
    template:
      spec:
        completionMode: Indexed
        completions: 2
        parallelism: 2
        backoffLimit: 0
        template:
          spec:
            restartPolicy: Never
            containers:
            - name: main
              image: busybox:1.37
              command: [sleep, "600"]
