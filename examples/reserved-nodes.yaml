# Exclusive placement on nodes that you reserve for each Job beforehand. For Job 0 in namespace default:
#
#   kubectl label nodes -l example.com/rack=a alpha.jobset.sigs.k8s.io/namespaced-job=default_reserved-slice-0
#   kubectl taint nodes -l example.com/rack=a alpha.jobset.sigs.k8s.io/no-schedule=true:NoSchedule
apiVersion: jobset.x-k8s.io/v1alpha2
kind: JobSet
metadata:
  name: reserved
  annotations:
    alpha.jobset.sigs.k8s.io/exclusive-topology: example.com/rack
    alpha.jobset.sigs.k8s.io/node-selector: "true"
spec:
  replicatedJobs:
  - name: slice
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
