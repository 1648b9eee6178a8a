//! What the workloads submit. No webhook is registered, so the sets spell out admission's defaults.

use jiff::Timestamp;
use serde_json::{Value, json};

pub(crate) const RESTART_SET: &str = "RestartJobSet";
pub(crate) const RESTART_JOB: &str = "RestartJobAndIgnoreMaxRestarts";
const FAILURE_MESSAGE: &str = "Job has reached the specified backoff limit";

pub(crate) fn pod_spec() -> Value {
    json!({
        "restartPolicy": "Never",
        "containers": [{
            "name": "main", "image": "busybox", "command": ["sleep", "infinity"],
            "resources": {"requests": {"cpu": "1", "memory": "1Gi"}},
        }],
    })
}

/// A set of `jobs` Jobs named `<name>-w-<index>`, of `pods` pods each, that meets failures with `action`.
pub(crate) fn set(name: &str, jobs: u32, pods: u32, action: &str) -> Value {
    let job = json!({
        "completionMode": "Indexed", "completions": pods, "parallelism": pods, "backoffLimit": 0,
        "template": {"spec": pod_spec()},
    });
    json!({
        "apiVersion": "jobset.x-k8s.io/v1alpha2", "kind": "JobSet", "metadata": {"name": name},
        "spec": {
            "network": {"enableDNSHostnames": true, "publishNotReadyAddresses": true},
            "startupPolicy": {"startupPolicyOrder": "AnyOrder"},
            "successPolicy": {"operator": "All"},
            "failurePolicy": {"maxRestarts": 3, "rules": [{"name": "any", "action": action}]},
            "replicatedJobs": [{"name": "w", "replicas": jobs, "template": {"spec": job}}],
        },
    })
}

/// A set of one Job of one pod.
pub(crate) fn small_set(name: &str) -> Value {
    set(name, 1, 1, RESTART_SET)
}

/// A pod of `job`, as the Job controller would make it.
pub(crate) fn pod(job: &Value, index: u32) -> Value {
    let (name, mut pod) = (job["metadata"]["name"].as_str().unwrap(), job["spec"]["template"].clone());
    pod["metadata"]["name"] = format!("{name}-{index}-bench").into();
    pod["metadata"]["annotations"]["batch.kubernetes.io/job-completion-index"] = index.to_string().into();
    pod["metadata"]["ownerReferences"] = json!([{
        "apiVersion": "batch/v1", "kind": "Job", "name": name, "uid": job["metadata"]["uid"], "controller": true,
    }]);
    pod
}

/// Such a pod that a scheduling gate holds back.
pub(crate) fn gated_pod(job: &Value, index: u32) -> Value {
    let mut pod = pod(job, index);
    pod["spec"]["schedulingGates"] = json!([{"name": "example.com/quota"}]);
    pod
}

/// The status of a pod whose container has exited with code 1.
pub(crate) fn crashed_pod() -> Value {
    let container = json!({
        "name": "main", "image": "busybox", "imageID": "", "ready": false, "restartCount": 0,
        "state": {"terminated": {"exitCode": 1, "reason": "Error", "finishedAt": Timestamp::now()}},
    });
    json!({"status": {"phase": "Failed", "containerStatuses": [container]}})
}

/// A state that the Job controller would report for a Job of one pod.
#[derive(Clone, Copy)]
pub(crate) enum JobState {
    Ready,
    Complete,
    Failed,
}

impl JobState {
    /// The patch for a Job that started at `start`, which may never change.
    pub(crate) fn patch(self, start: Timestamp) -> Value {
        // The server stores whole seconds, and would take a fraction for a change.
        let (start, now) = (format!("{start:.0}"), Timestamp::now());
        let conditions = |types: [&str; 2], reason: &str, message: &str| {
            types.map(
                |kind| json!({"type": kind, "status": "True", "reason": reason, "message": message, "lastTransitionTime": now}),
            )
        };
        let status = match self {
            Self::Ready => json!({"startTime": start, "active": 1, "ready": 1}),
            Self::Complete => json!({
                "startTime": start, "completionTime": now, "active": 0, "ready": 0, "succeeded": 1,
                "completedIndexes": "0",
                "conditions": conditions(["SuccessCriteriaMet", "Complete"], "CompletionsReached", ""),
            }),
            Self::Failed => json!({
                "startTime": start, "active": 0, "ready": 0, "failed": 1,
                "conditions": conditions(["FailureTarget", "Failed"], "BackoffLimitExceeded", FAILURE_MESSAGE),
            }),
        };
        json!({"status": status})
    }
}
