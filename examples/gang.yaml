# Three pods that start together or not at all. See docs/gang-scheduling.md.
#
# As written it needs Kubernetes 1.37 with the Workload API. On an older cluster, give the pods
# `schedulerName: volcano` or `schedulerName: scheduler-plugins-scheduler`.
apiVersion: jobset.x-k8s.io/v1alpha2
kind: JobSet
metadata:
  name: gang
spec:
  scheduling: {}
  failurePolicy: {maxRestarts: 3}
  replicatedJobs:
  - name: workers
    replicas: 3
    template:
      spec:
        backoffLimit: 0
        template:
          spec:
            restartPolicy: Never
            containers:
            - name: main
              image: busybox:1.37
              command: [sleep, "60"]
              resources:
                requests: {cpu: 100m}
