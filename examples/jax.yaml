# JAX: two slices of two hosts, one Job per slice, numbered as one group of four processes.
# To give each slice a node pool of its own, add the annotation of exclusive-placement.yaml.
apiVersion: jobset.x-k8s.io/v1alpha2
kind: JobSet
metadata:
  name: jax
spec:
  coordinator: {replicatedJob: slice}
  failurePolicy:
    maxRestarts: 3
    # No process of the old attempt can then reach the new coordinator.
    restartStrategy: BlockingRecreate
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
              image: python:3.13-slim
              terminationMessagePolicy: FallbackToLogsOnError
              env:
              - name: COORDINATOR
                valueFrom: {fieldRef: {fieldPath: "metadata.labels['jobset.sigs.k8s.io/coordinator']"}}
              - name: SLICE
                valueFrom: {fieldRef: {fieldPath: "metadata.labels['jobset.sigs.k8s.io/job-global-index']"}}
              - name: SLICES
                valueFrom: {fieldRef: {fieldPath: "metadata.labels['jobset.sigs.k8s.io/global-replicas']"}}
              - {name: HOSTS_PER_SLICE, value: "2"}
              command:
              - sh
              - -ec
              - |
                pip install --quiet jax
                python - <<'END'
                from os import environ

                import jax

                hosts: int = int(environ["HOSTS_PER_SLICE"])
                jax.distributed.initialize(
                    coordinator_address=environ["COORDINATOR"] + ":8476",
                    num_processes=int(environ["SLICES"]) * hosts,
                    process_id=int(environ["SLICE"]) * hosts + int(environ["JOB_COMPLETION_INDEX"]),
                )
                print(f"process {jax.process_index()} sees {jax.device_count()} devices")
                END
