# MPI: workers run sshd, and a launcher starts once they are ready. The set completes when the launcher does.
#
# Use an image with Open MPI, sshd and your program, and make the key first:
#
#   ssh-keygen -q -t ed25519 -N '' -f id_ed25519
#   kubectl create secret generic mpi-ssh --from-file=id_ed25519 --from-file=authorized_keys=id_ed25519.pub
apiVersion: jobset.x-k8s.io/v1alpha2
kind: JobSet
metadata:
  name: mpi
spec:
  successPolicy: {operator: All, targetReplicatedJobs: [launcher]}
  failurePolicy: {maxRestarts: 3}
  replicatedJobs:
  - name: workers
    template:
      spec:
        completionMode: Indexed
        completions: 2
        parallelism: 2
        backoffLimit: 0
        template:
          spec:
            restartPolicy: Never
            volumes:
            - name: ssh
              secret: {secretName: mpi-ssh, defaultMode: 256}
            containers:
            - name: main
              image: example.com/my-mpi-program:1
              # A Secret's folder is writable by all, which sshd would otherwise refuse.
              command: [/usr/sbin/sshd, -De, -o, StrictModes=no]
              readinessProbe:
                tcpSocket: {port: 22}
              volumeMounts:
              - {name: ssh, mountPath: /root/.ssh}
  - name: launcher
    dependsOn:
    - {name: workers, status: Ready}
    template:
      spec:
        completionMode: Indexed
        completions: 1
        parallelism: 1
        backoffLimit: 0
        template:
          spec:
            restartPolicy: Never
            volumes:
            - name: ssh
              secret: {secretName: mpi-ssh, defaultMode: 256}
            containers:
            - name: main
              image: example.com/my-mpi-program:1
              env:
              # Open MPI 5 reads these two,
              - {name: PRTE_MCA_prte_keep_fqdn_hostnames, value: "true"}
              - {name: PRTE_MCA_plm_ssh_args, value: -o StrictHostKeyChecking=no -o ConnectionAttempts=30}
              # and Open MPI 4 these.
              - {name: OMPI_MCA_orte_keep_fqdn_hostnames, value: "true"}
              - {name: OMPI_MCA_plm_rsh_args, value: -o StrictHostKeyChecking=no -o ConnectionAttempts=30}
              command:
              - mpirun
              - --allow-run-as-root
              - --host
              - mpi-workers-0-0.mpi,mpi-workers-0-1.mpi
              - hostname
              volumeMounts:
              - {name: ssh, mountPath: /root/.ssh}
