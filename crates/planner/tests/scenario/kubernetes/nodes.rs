//! The Nodes, their controller and the scheduler.

use std::{collections::BTreeMap, sync::Arc};

use jobset_memory_api::{Object, Server};
use serde_json::json;

use super::{has_condition, items, kubelet::is_live, set_condition};

const NODES: usize = 6;

pub(super) fn register(server: &mut Server) {
    for number in 0..NODES {
        let node = server.insert(Object::new("v1", "Node", "", &format!("n{number}")));
        mark_ready(server, &node);
    }
}

pub(crate) fn mark_ready(server: &mut Server, node: &Object) {
    set_condition(server, node, "Ready", "True", "KubeletReady", "");
    for pod in running_pods(server, node) {
        set_condition(server, &pod, "Ready", "True", "", "");
    }
}

/// What the node controller does when a kubelet has been silent for too long.
pub(crate) fn mark_lost(server: &mut Server, node: &Object) {
    set_condition(
        server,
        node,
        "Ready",
        "Unknown",
        "NodeStatusUnknown",
        "Kubelet stopped posting node status.",
    );
    for pod in running_pods(server, node) {
        set_condition(server, &pod, "Ready", "False", "", "");
    }
}

fn running_pods(server: &Server, node: &Object) -> Vec<Arc<Object>> {
    let on_node = server.list("Pod").filter(|pod| pod.spec["nodeName"] == *node.name);
    on_node.filter(|pod| pod.status["phase"] == "Running").cloned().collect()
}

/// Binds each new pod to the emptiest node that it may use, the lowest first.
pub(super) fn schedule(server: &mut Server) {
    let pods: Vec<_> = server.list("Pod").filter(|pod| is_live(pod)).cloned().collect();
    let mut load = BTreeMap::<String, usize>::new();
    for node in pods.iter().filter_map(|pod| pod.spec["nodeName"].as_str()) {
        *load.entry(node.into()).or_default() += 1;
    }
    for pod in pods.iter().filter(|pod| pod.spec["nodeName"].is_null() && pod.deletion.is_none()) {
        let usable = server.list("Node").filter(|node| fits(pod, node));
        match usable.min_by_key(|node| load.get(&*node.name)).map(|node| node.name.to_string()) {
            Some(node) => {
                server.patch(pod, json!({"spec": {"nodeName": node}})).unwrap();
                set_condition(server, pod, "PodScheduled", "True", "", "");
                *load.entry(node).or_default() += 1;
            }
            None => {
                let message = format!("0/{NODES} nodes are available.");
                set_condition(server, pod, "PodScheduled", "False", "Unschedulable", &message);
            }
        }
    }
}

fn fits(pod: &Object, node: &Object) -> bool {
    let required = &pod.spec["affinity"]["nodeAffinity"]["requiredDuringSchedulingIgnoredDuringExecution"];
    let is_avoided = items(&required["nodeSelectorTerms"])
        .iter()
        .flat_map(|term| items(&term["matchFields"]))
        .any(|field| field["operator"] == "NotIn" && items(&field["values"]).contains(&json!(*node.name)));
    has_condition(node, "Ready") && items(&node.spec["taints"]).is_empty() && !is_avoided
}
