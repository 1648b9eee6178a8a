# A set that waits, suspended, for someone to decide what it may use. This gives it less and starts it:
#
#   kubectl patch jobset resized --type json -p '
#   - {op: replace, path: /spec/replicatedJobs/0/template/spec/template/spec/containers/0/resources/requests/cpu, value: 500m}
#   - {op: replace, path: /spec/suspend, value: false}'
apiVersion: jobset.x-k8s.io/v1alpha2
kind: JobSet
metadata:
  name: resized
spec:
  suspend: true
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
              command: [sleep, "600"]
              resources:
                requests: {cpu: "2", memory: 64Mi}
