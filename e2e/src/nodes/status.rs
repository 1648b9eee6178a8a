//! Pod statuses as a kubelet writes them. Each function edits a pod in memory.

use jiff::Timestamp;
use serde_json::{Value, json};

use crate::object::Object;

/// How a container ends.
#[derive(Clone, Debug)]
pub struct Exit {
    /// The container, or the pod's first if absent.
    pub container: Option<String>,
    /// Its exit code.
    pub code: i32,
    /// The runtime's word for it: `Completed`, `Error` or `OOMKilled`.
    pub reason: &'static str,
    /// Its termination message.
    pub message: String,
}

impl Exit {
    /// The pod's first container exits with `code`.
    pub fn code(code: i32) -> Self {
        let reason = if code == 0 { "Completed" } else { "Error" };
        Self { container: None, code, reason, message: String::new() }
    }

    /// The same, with a termination message.
    #[must_use]
    pub fn saying(self, message: &str) -> Self {
        Self { message: message.to_owned(), ..self }
    }
}

/// Why a kubelet evicts a pod.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Eviction {
    /// The node is short of a resource.
    NodePressure,
    /// The pod has overfilled a volume of its own.
    OwnStorage,
}

pub(super) fn now() -> String {
    Timestamp::now().strftime("%Y-%m-%dT%H:%M:%SZ").to_string()
}

pub(super) fn set_condition(pod: &mut Value, kind: &str, holds: bool, reason: &str, message: &str) {
    let status = if holds { "True" } else { "False" };
    let old = pod.condition(kind);
    let since = if old["status"] == status { old["lastTransitionTime"].clone() } else { now().into() };
    let mut conditions = pod.items("/status/conditions").to_vec();
    conditions.retain(|condition| condition["type"] != kind);
    conditions
        .push(json!({"type": kind, "status": status, "reason": reason, "message": message, "lastTransitionTime": since}));
    pod["status"]["conditions"] = conditions.into();
}

/// The node has taken the pod, and its containers wait for `reason`.
pub(super) fn wait(pod: &mut Value, reason: &str, message: &str) {
    let statuses = pod.items("/spec/containers").iter().map(|container| {
        json!({
            "name": container["name"], "image": container["image"], "imageID": "", "restartCount": 0,
            "state": {"waiting": {"reason": reason, "message": message}},
        })
    });
    pod["status"]["containerStatuses"] = statuses.collect();
    pod["status"]["startTime"] = now().into();
    settle(pod, "Pending", false);
}

/// Starts every container that is waiting or has failed.
pub(super) fn run(pod: &mut Value, ready: bool) {
    if pod.items("/status/containerStatuses").is_empty() {
        wait(pod, "ContainerCreating", "");
    }
    for container in containers(pod) {
        if container.number("/state/terminated/exitCode") != 0 {
            container["lastState"] = container["state"].take();
            container["restartCount"] = (container.number("/restartCount") + 1).into();
        }
        if container["state"]["running"].is_null() && container["state"]["terminated"].is_null() {
            container["state"] = json!({"running": {"startedAt": now()}});
        }
    }
    settle(pod, "Running", ready);
}

/// Ends one container. Returns whether the kubelet will start it again; if not, the others succeed.
pub(super) fn exit(pod: &mut Value, exit: &Exit) -> bool {
    let name = exit.container.clone().unwrap_or_else(|| pod.text("/spec/containers/0/name").to_owned());
    let restarts = exit.code != 0 && pod["spec"]["restartPolicy"] == "OnFailure";
    assert!(containers(pod).any(|container| container["name"] == name), "no container {name}");
    for container in containers(pod) {
        if container["name"] == name {
            terminate(container, exit.code, exit.reason, &exit.message);
        } else if !restarts {
            terminate(container, 0, "Completed", "");
        }
    }
    let ended = if exit.code == 0 { "Succeeded" } else { "Failed" };
    settle(pod, if restarts { "Running" } else { ended }, false);
    restarts
}

/// Ends one container, and leaves the phase and the other containers as they are.
pub(super) fn exit_container(pod: &mut Value, exit: &Exit) {
    let name = exit.container.clone().unwrap_or_else(|| pod.text("/spec/containers/0/name").to_owned());
    let container = containers(pod).find(|container| container["name"] == name).expect("no such container");
    terminate(container, exit.code, exit.reason, &exit.message);
    settle(pod, "Running", false);
}

/// Whether every container has ended for good, and the phase does not say so yet.
pub(super) fn phase_is_due(pod: &Value) -> bool {
    let has_ended = |container: &Value| !container["state"]["terminated"].is_null();
    pod.phase() == "Running"
        && pod["spec"]["restartPolicy"] == "Never"
        && pod.items("/status/containerStatuses").iter().all(has_ended)
}

/// Sets the phase that follows from the exit codes.
pub(super) fn finish(pod: &mut Value) {
    let statuses = pod.items("/status/containerStatuses");
    let succeeded = !statuses.is_empty()
        && statuses.iter().all(|container| container["state"]["terminated"]["exitCode"] == 0);
    settle(pod, if succeeded { "Succeeded" } else { "Failed" }, false);
}

/// Says why the kubelet stopped the containers. A pod that answered with 0 succeeds, and gets no reason.
pub(super) fn finish_eviction(pod: &mut Value, why: Eviction) {
    finish(pod);
    let message = match why {
        Eviction::NodePressure => {
            let message = "The node was low on resource: ephemeral-storage.";
            set_condition(pod, "DisruptionTarget", true, "TerminationByKubelet", message);
            message
        }
        Eviction::OwnStorage => r#"Usage of EmptyDir volume "scratch" exceeds the limit "1Mi". "#,
    };
    if pod.phase() == "Failed" {
        pod["status"]["reason"] = "Evicted".into();
        pod["status"]["message"] = message.into();
    }
}

/// The kubelet does not admit the pod, which is left with no conditions and no container statuses.
pub(super) fn refuse(pod: &mut Value, reason: &str) {
    pod["status"] = json!({
        "phase": "Failed", "reason": reason, "message": "Pod was rejected: the node has no room for it",
        "startTime": now(), "qosClass": pod["status"]["qosClass"],
    });
}

/// The pod was told to stop, and its running containers end with `exit`.
pub(super) fn stop(pod: &mut Value, exit: &Exit) {
    for container in containers(pod) {
        if !container["state"]["running"].is_null() {
            terminate(container, exit.code, exit.reason, &exit.message);
        } else if !container["state"]["waiting"].is_null() {
            let message = "The container could not be located when the pod was terminated";
            container["state"] = json!({"terminated": {"exitCode": 137, "reason": "ContainerStatusUnknown", "message": message}});
        }
    }
    finish(pod);
}

fn containers(pod: &mut Value) -> impl Iterator<Item = &mut Value> {
    pod.pointer_mut("/status/containerStatuses").and_then(Value::as_array_mut).into_iter().flatten()
}

fn terminate(container: &mut Value, code: i32, reason: &str, message: &str) {
    let started = &container["state"]["running"]["startedAt"];
    container["state"] = json!({"terminated": {
        "exitCode": code, "reason": reason, "message": message, "startedAt": started, "finishedAt": now(),
    }});
}

fn settle(pod: &mut Value, phase: &str, ready: bool) {
    pod["status"]["phase"] = phase.into();
    for container in containers(pod) {
        let running = !container["state"]["running"].is_null();
        container["started"] = running.into();
        container["ready"] = (running && ready).into();
    }
    let reason = if ready { "" } else { "ContainersNotReady" };
    set_condition(pod, "Initialized", true, "", "");
    set_condition(pod, "ContainersReady", ready, reason, "");
    set_condition(pod, "Ready", ready, reason, "");
}
