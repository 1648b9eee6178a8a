//! What a large cluster's Nodes cost the controller.

use futures::{StreamExt, stream};
use jiff::Timestamp;
use jobset_e2e::{JOBS, JOBSETS, NODES, PODS};
use serde_json::{Value, json};

use crate::manifests::{self, small_set};
use crate::results::Figure;
use crate::rig::{CONCURRENCY, Rig};

const SETS: u32 = 20;
const OWN_NODE: &str = "own";

pub(crate) async fn nodes(rig: &Rig<'_>, count: u32) -> Vec<Figure> {
    rig.api.create(NODES, &node(OWN_NODE)).await;
    for name in (0..SETS).map(|n| format!("placed-{n}")) {
        let mut set = small_set(&name);
        set["spec"]["nodeFailurePolicy"] = json!({"afterSeconds": 3600});
        rig.api.create(JOBSETS, &set).await;
        let job = rig.api.get(JOBS, &rig.jobs.until(&name, 0, 1).await.name).await;
        let mut pod = manifests::pod(&job, 0);
        pod["spec"]["nodeName"] = OWN_NODE.into();
        rig.api.create(PODS, &pod).await;
    }
    let peak_of_new_process = async |set| {
        rig.stop_controller().await;
        rig.restart_controller();
        rig.wait_of_new_set(set).await;
        rig.until_idle().await;
        rig.peak_memory()
    };
    let without = peak_of_new_process("before").await;
    let names = || (0..count).map(|n| format!("gpu-pool-a-{n:05}.us-central1-b.internal"));
    rig.submit(NODES, names().map(|name| node(&name))).await;
    rig.until_idle().await;
    let watched = rig.peak_memory();
    let listed = peak_of_new_process("after").await;

    // Every Node sends a heartbeat, and one in ten is lost.
    let report = async |name: &str, is_ready| {
        let status = json!({"status": {"conditions": conditions(is_ready)}});
        rig.api.patch(NODES, &format!("{name}/status"), status).await;
    };
    let at_start = rig.endpoints().passes().await;
    stream::iter(names().enumerate())
        .for_each_concurrent(CONCURRENCY, async |(n, name)| report(&name, n % 10 != 0).await)
        .await;
    rig.until_idle().await;
    let after_others = rig.endpoints().passes().await;
    // This shows that the controller does follow Nodes, without which the other figures would say nothing.
    report(OWN_NODE, false).await;
    rig.until_idle().await;
    let after_own = rig.endpoints().passes().await;
    vec![
        Figure::memory("Nodes", "the peak memory that they add", watched.max(listed) - without),
        Figure::count("Nodes", "passes when Nodes with no pod of a set change", after_others - at_start),
        Figure::count("Nodes", "passes when the Node of 20 sets is lost", after_own - after_others),
    ]
}

fn conditions(is_ready: bool) -> Value {
    let now = format!("{:.0}", Timestamp::now());
    let condition = |kind: &str, status: &str| {
        json!({
            "type": kind, "status": if is_ready { status } else { "Unknown" }, "reason": format!("Kubelet{kind}"),
            "message": format!("the kubelet has reported on {kind}"), "lastHeartbeatTime": now,
            "lastTransitionTime": if is_ready { "2025-01-01T00:00:00Z" } else { &now },
        })
    };
    let faults = ["MemoryPressure", "DiskPressure", "PIDPressure", "NetworkUnavailable", "KernelDeadlock"];
    faults.map(|kind| condition(kind, "False")).into_iter().chain([condition("Ready", "True")]).collect()
}

/// About 15 KB, like a cloud's GPU Node: 30 labels, a taint, 6 conditions and the 50 images that a kubelet lists.
fn node(name: &str) -> Value {
    let mut labels: Value =
        (0..29).map(|n| (format!("feature.node.example.com/property-{n}"), format!("value-{n}"))).collect();
    labels["kubernetes.io/hostname"] = name.into();
    let image = |n: u32| {
        let repository = format!("registry.example.com/machine-learning/training-image-{n}");
        let names = [format!("{repository}@sha256:{n:064x}"), format!("{repository}:v1.{n}.0")];
        json!({"names": names, "sizeBytes": 1_000_000_000 + n})
    };
    let resources = json!({
        "cpu": "208", "memory": "1872Gi", "ephemeral-storage": "6000Gi", "pods": "110", "example.com/gpu": "8",
    });
    json!({
        "metadata": {
            "name": name, "labels": labels,
            "annotations": {
                "csi.volume.kubernetes.io/nodeid": json!({"disk.csi.example.com": name}).to_string(),
                "node.alpha.kubernetes.io/ttl": "0",
                "volumes.kubernetes.io/controller-managed-attach-detach": "true",
            },
        },
        "spec": {
            "providerID": format!("example://project/us-central1-b/{name}"),
            "taints": [{"key": "example.com/gpu", "value": "present", "effect": "NoSchedule"}],
        },
        "status": {
            "capacity": resources, "allocatable": resources, "conditions": conditions(true),
            "addresses": [{"type": "Hostname", "address": name}],
            "nodeInfo": {
                "architecture": "amd64", "operatingSystem": "linux", "kernelVersion": "6.8.0",
                "osImage": "Ubuntu 24.04 LTS", "containerRuntimeVersion": "containerd://2.1.4",
                "kubeletVersion": "v1.34.3", "kubeProxyVersion": "",
                "bootID": name, "machineID": name, "systemUUID": name,
            },
            "images": (0..50).map(image).collect::<Value>(),
        },
    })
}
