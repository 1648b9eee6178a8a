# PyTorch: torchrun on four pods that meet at pod 0. A failure restarts them all, and a preemption is
# free. A worker that exits with 42 fails the set. training.yaml adds recovery from a lost node.
apiVersion: jobset.x-k8s.io/v1alpha2
kind: JobSet
metadata:
  name: pytorch
spec:
  coordinator: {replicatedJob: workers}
  # torchrun exits with 1 whatever its worker did, so onExitCodes would never see the 42.
  failureReasons:
  - {name: BadConfig, outputPattern: 'exitcode\s*: 42\b'}
  failurePolicy:
    maxRestarts: 3
    rules:
    - name: preempted
      action: RestartJobSetAndIgnoreMaxRestarts
      onPodFailureReasons: [Disrupted]
    - name: badConfig
      action: FailJobSet
      onPodFailureReasons: [BadConfig]
  replicatedJobs:
  - name: workers
    template:
      spec:
        completionMode: Indexed
        completions: 4
        parallelism: 4
        backoffLimit: 0
        template:
          spec:
            restartPolicy: Never
            containers:
            - name: main
              image: pytorch/pytorch:2.7.1-cuda12.8-cudnn9-runtime
              terminationMessagePolicy: FallbackToLogsOnError
              env:
              - name: COORDINATOR
                valueFrom: {fieldRef: {fieldPath: "metadata.labels['jobset.sigs.k8s.io/coordinator']"}}
              command:
              - torchrun
              - --nnodes=4
              - --node-rank=$(JOB_COMPLETION_INDEX)
              - --master-addr=$(COORDINATOR)
              - --master-port=29500
              - --no-python
              - python
              - -c
              - |
                import torch
                import torch.distributed as dist

                dist.init_process_group("gloo")
                total = torch.ones(1)
                dist.all_reduce(total)
                print(f"rank {dist.get_rank()} counts {total.item():.0f} workers")
                dist.destroy_process_group()
