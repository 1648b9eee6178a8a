# In-place restart with the agent as the worker's parent. When one worker fails, all start again in the
# pods that they have. Apply in-place-rbac.yaml first, and name your build of the controller's image below.
#
# Here one worker fails once, and the second try completes.
apiVersion: jobset.x-k8s.io/v1alpha2
kind: JobSet
metadata:
  name: in-place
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
            restartPolicy: OnFailure
            volumes:
            - {name: agent, emptyDir: {}}
            initContainers:
            - name: agent
              image: localhost/jobset-rs:0.2.0
              command: [/in-place-restart-agent, install, /agent]
              volumeMounts:
              - {name: agent, mountPath: /agent}
            containers:
            - name: main
              image: busybox:1.37
              command: [/agent/in-place-restart-agent]
              volumeMounts:
              - {name: agent, mountPath: /agent}
              env:
              - name: JOBSET_NAME
                valueFrom: {fieldRef: {fieldPath: "metadata.labels['jobset.sigs.k8s.io/jobset-name']"}}
              - name: POD_NAME
                valueFrom: {fieldRef: {fieldPath: metadata.name}}
              - {name: SHELL, value: /bin/sh}
              - name: WORKER_COMMAND
                value: |
                  if [ -e /agent/tried ]; then sleep 5; exit 0; fi
                  touch /agent/tried
                  case $POD_NAME in *-0-0-?????) sleep 5; exit 1; esac
                  sleep 600
