# In-place restart with the agent as a sidecar, which leaves the worker's command as it is. It needs
# Kubernetes 1.36, or 1.35 with the gate RestartAllContainersOnContainerExits.
# Apply in-place-rbac.yaml first, and name your build of the controller's image below.
apiVersion: jobset.x-k8s.io/v1alpha2
kind: JobSet
metadata:
  name: in-place-sidecar
spec:
  failurePolicy:
    restartStrategy: InPlaceRestart
    maxRestarts: 3
  replicatedJobs:
  - name: workers
    replicas: 2
    template:
      spec:
        completionMode: Indexed
        completions: 2
        parallelism: 2
        backoffLimit: 2147483647
        podReplacementPolicy: Failed
        template:
          spec:
            serviceAccountName: in-place-restart
            restartPolicy: Never
            initContainers:
            - name: agent
              image: localhost/jobset-rs:0.2.0
              command: [/in-place-restart-agent]
              restartPolicy: Always
              restartPolicyRules:
              - action: RestartAllContainers
                exitCodes: {operator: NotIn, values: [0]}
              # The worker starts when this passes, so it must outlast the wait for the slowest pod.
              startupProbe:
                httpGet: {path: /barrier-is-down, port: 8081}
                periodSeconds: 1
                failureThreshold: 86400
              env:
              - name: JOBSET_NAME
                valueFrom: {fieldRef: {fieldPath: "metadata.labels['jobset.sigs.k8s.io/jobset-name']"}}
              - name: POD_NAME
                valueFrom: {fieldRef: {fieldPath: metadata.name}}
            containers:
            - name: main
              image: busybox:1.37
              command: [sleep, "600"]
              restartPolicy: Never
              restartPolicyRules:
              - action: RestartAllContainers
                exitCodes: {operator: NotIn, values: [0]}
