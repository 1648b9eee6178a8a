# Two claims that all pods share and that last across restarts. The claim checkpoints-claims also outlives
# the set, and the next set of this name takes it up. The claim scratch-claims is deleted with the set.
apiVersion: jobset.x-k8s.io/v1alpha2
kind: JobSet
metadata:
  name: claims
spec:
  failurePolicy: {maxRestarts: 3}
  volumeClaimPolicies:
  - retentionPolicy: {whenDeleted: Retain}
    templates:
    - metadata: {name: checkpoints}
      spec:
        accessModes: [ReadWriteMany]
        resources: {requests: {storage: 10Gi}}
  - retentionPolicy: {whenDeleted: Delete}
    templates:
    - metadata: {name: scratch}
      spec:
        accessModes: [ReadWriteMany]
        resources: {requests: {storage: 1Gi}}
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
              command: [sh, -c, "date | tee /scratch/$HOSTNAME >>/checkpoints/$HOSTNAME"]
              # Mounting a template's name is enough: the controller adds the volume.
              volumeMounts:
              - {name: checkpoints, mountPath: /checkpoints}
              - {name: scratch, mountPath: /scratch}
