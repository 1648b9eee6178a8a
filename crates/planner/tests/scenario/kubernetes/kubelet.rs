//! The kubelets. A pod runs as soon as it is bound, and exits with 143 as soon as it is told to stop.

use std::{collections::BTreeSet, sync::Arc};

use jobset_memory_api::{Object, Propagation, Server};
use serde_json::{Value, json};

use super::{items, now, patch_status, set_condition};

#[derive(Default)]
pub(crate) struct Kubelets {
    /// New pods stay `Pending`.
    pub hold_new_pods: bool,
    /// The UIDs of the pods that run on when they are told to stop, until a step ends them.
    pub lingering: BTreeSet<Arc<str>>,
    /// The nodes whose kubelet does nothing.
    pub dead: BTreeSet<Arc<str>>,
}

pub(crate) fn is_live(pod: &Object) -> bool {
    !matches!(pod.status["phase"].as_str(), Some("Succeeded" | "Failed"))
}

impl Kubelets {
    pub(super) fn sync(&self, server: &mut Server) {
        for pod in server.list("Pod").cloned().collect::<Vec<_>>() {
            let Some(node) = pod.spec["nodeName"].as_str() else {
                if pod.deletion.is_some() {
                    // The pod garbage collector does this for a pod that no kubelet has.
                    patch_status(server, &pod, json!({"phase": "Failed"}));
                }
                continue;
            };
            if self.dead.contains(node) {
                continue;
            }
            match (pod.deletion, is_live(&pod)) {
                (None, true) if pod.status["phase"] == "Pending" && !self.hold_new_pods => {
                    start(server, &pod)
                }
                (Some(_), true) if !self.lingering.contains(&pod.uid) => exit(server, &pod, 143, &json!({})),
                (Some(deletion), false) if deletion.grace_seconds > 0 => {
                    server.delete(&pod, Propagation::Background, Some(0));
                }
                _ => {}
            }
        }
    }
}

pub(crate) fn start(server: &mut Server, pod: &Object) {
    let running = json!({"running": {"startedAt": now(server)}});
    let status = |container: &Value| json!({"name": container["name"], "restartCount": 0, "state": running});
    let containers: Value = items(&pod.spec["containers"]).iter().map(status).collect();
    patch_status(server, pod, json!({"phase": "Running", "containerStatuses": containers}));
    set_condition(server, pod, "Ready", "True", "", "");
}

/// Ends the container that `details` names, or all that run. The pod ends with the last.
pub(crate) fn exit(server: &mut Server, pod: &Object, code: i32, details: &Value) {
    let mut containers = containers(server, pod);
    for container in containers.iter_mut().filter(|container| is_chosen(container, details)) {
        container["state"] = terminated(server, container, code, details);
    }
    let ends: Vec<_> =
        containers.iter().map(|container| &container["state"]["terminated"]["exitCode"]).collect();
    let phase = if ends.iter().any(|code| code.is_null()) {
        "Running"
    } else if code == 0 && ends.iter().all(|code| **code == 0) {
        "Succeeded"
    } else {
        "Failed"
    };
    patch_status(server, pod, json!({"phase": phase, "containerStatuses": containers}));
    set_condition(server, pod, "Ready", "False", "", "");
}

/// The container ends, and is started again in the same pod.
pub(crate) fn restart_container(server: &mut Server, pod: &Object, code: i32, details: &Value) {
    let mut containers = containers(server, pod);
    for container in containers.iter_mut().filter(|container| is_chosen(container, details)) {
        container["lastState"] = terminated(server, container, code, details);
        container["state"] = json!({"running": {"startedAt": now(server)}});
        container["restartCount"] = (container["restartCount"].as_i64().unwrap_or(0) + 1).into();
    }
    patch_status(server, pod, json!({"containerStatuses": containers}));
}

fn containers(server: &Server, pod: &Object) -> Vec<Value> {
    server.latest(pod).map(|pod| items(&pod.status["containerStatuses"]).to_vec()).unwrap_or_default()
}

fn is_chosen(container: &Value, details: &Value) -> bool {
    container["state"]["terminated"].is_null()
        && (details["container"].is_null() || details["container"] == container["name"])
}

fn terminated(server: &Server, container: &Value, code: i32, details: &Value) -> Value {
    let reason = details["reason"].as_str().unwrap_or(if code == 0 { "Completed" } else { "Error" });
    json!({"terminated": {
        "exitCode": code,
        "reason": reason,
        "message": details["message"].as_str().unwrap_or_default(),
        "startedAt": container["state"]["running"]["startedAt"],
        "finishedAt": now(server),
    }})
}
