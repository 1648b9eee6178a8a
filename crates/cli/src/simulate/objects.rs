//! Jobs, pods and Nodes as Kubernetes writes them.

use std::sync::Arc;

use jiff::Timestamp;
use jobset_memory_api::{Object, Propagation, Server};
use serde_json::{Value, json};

const COMPLETION_INDEX: &str = "batch.kubernetes.io/job-completion-index";

pub(super) fn condition(kind: &str, status: &str, reason: &str, now: Timestamp) -> Value {
    json!({"type": kind, "status": status, "reason": reason, "lastTransitionTime": now})
}

/// Whether a Job has started, and has neither ended nor got stuck.
pub(super) fn is_running(job: &Object) -> bool {
    let is_stuck = job.status["ready"] != job.status["active"];
    job.deletion.is_none() && job.status["conditions"].is_null() && !is_stuck
}

/// Gives a Job the condition `Complete`, `Failed` or `Suspended`, and deletes its pod if that still runs.
pub(super) fn end_job(
    server: &mut Server,
    job: &Object,
    kind: &str,
    reason: &str,
    message: &str,
) -> anyhow::Result<()> {
    let mut ended = condition(kind, "True", reason, server.now);
    ended["message"] = message.into();
    server.patch(job, json!({"status": {"active": 0, "ready": 0, "conditions": [ended]}}))?;
    if let Some(pod) = pod_of(server, job).filter(|pod| pod.status["phase"] != "Failed") {
        server.delete(&pod, Propagation::Background, None);
    }
    Ok(())
}

/// A kept pod keeps its name, so that of the next attempt needs another.
pub(super) fn pod_name(job: &Object) -> String {
    format!(
        "{}-0-{:05x}",
        job.name,
        job.uid.bytes().fold(0u32, |sum, byte| (sum * 31 + u32::from(byte)) % 0xfffff)
    )
}

pub(super) fn pod_of(server: &Server, job: &Object) -> Option<Arc<Object>> {
    server.get("Pod", &job.namespace, &pod_name(job)).cloned()
}

/// The first pod of a Job, which stands for all of them. It is made, running, if there is none.
pub(super) fn ensure_pod(server: &mut Server, job: &Object) -> anyhow::Result<Arc<Object>> {
    if let Some(pod) = pod_of(server, job) {
        return Ok(pod);
    }
    let (template, started) = (&job.spec["template"], &job.status["startTime"]);
    let containers = template["spec"]["containers"].as_array().into_iter().flatten();
    let running = |container: &Value| json!({"name": container["name"], "ready": true, "restartCount": 0, "state": {"running": {"startedAt": started}}});
    let mut pod = json!({
        "apiVersion": "v1", "kind": "Pod",
        "metadata": {
            "name": pod_name(job), "namespace": job.namespace, "creationTimestamp": started,
            "labels": template["metadata"]["labels"], "annotations": template["metadata"]["annotations"],
            "ownerReferences": [job.as_controller()],
        },
        "spec": template["spec"],
        "status": {"phase": "Running", "startTime": started, "containerStatuses": containers.map(running).collect::<Value>()},
    });
    for marks in ["labels", "annotations"] {
        pod["metadata"][marks][COMPLETION_INDEX] = "0".into();
    }
    if let Some(node) = template["spec"]["nodeName"].as_str() {
        ensure_node(server, node)?;
    }
    Ok(server.put(pod)?)
}

/// The controller takes a node that has no Node for lost.
pub(super) fn ensure_node(server: &mut Server, name: &str) -> anyhow::Result<()> {
    if server.get("Node", "", name).is_none() {
        report_node(server, name, true)?;
    }
    Ok(())
}

pub(super) fn report_node(server: &mut Server, name: &str, is_ready: bool) -> anyhow::Result<()> {
    let (status, reason) = if is_ready { ("True", "KubeletReady") } else { ("Unknown", "NodeStatusUnknown") };
    let status = json!({"conditions": [condition("Ready", status, reason, server.now)]});
    server.put(json!({"apiVersion": "v1", "kind": "Node", "metadata": {"name": name}, "status": status}))?;
    Ok(())
}
