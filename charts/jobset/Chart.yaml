apiVersion: v2
name: jobset
description: jobset-rs, a controller for JobSet (jobset.x-k8s.io/v1alpha2)
type: application
version: 0.2.0
appVersion: 0.2.0
# The "-0" admits the versions of managed clusters, such as 1.30.4-gke.100.
kubeVersion: ">=1.30.0-0"
keywords: [jobset, batch, distributed-training]
