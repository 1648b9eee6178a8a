# One Job per rack. The scheduler picks a free rack for pod 0 of each Job, and the other pods follow it.
#
# It needs three racks, each a value of the node label example.com/rack, and the webhooks.
apiVersion: jobset.x-k8s.io/v1alpha2
kind: JobSet
metadata:
  name: racks
  annotations:
    alpha.jobset.sigs.k8s.io/exclusive-topology: example.com/rack
spec:
  failurePolicy: {maxRestarts: 3}
  replicatedJobs:
  - name: slice
    replicas: 3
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
