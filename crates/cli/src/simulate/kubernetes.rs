//! What the kubelet and the Job controller write when a fault strikes.

use anyhow::{Context, ensure};
use jiff::Timestamp;
use serde_json::{Value, json};

use super::fault::{Fault, PodFault};

pub(super) const BACKOFF_MESSAGE: &str = "Job has reached the specified backoff limit";

/// What the Job controller does about a pod that keeps failing in one way.
#[derive(Clone, Debug)]
pub(super) enum Ending {
    /// It fails the Job, after trying the pod again this often.
    Failed { reason: &'static str, message: String, retries: i64 },
    /// The rule of `podFailurePolicy` at this position has it replace the pod for free.
    Ignored { rule: usize },
    /// Nothing, since the container or the pod comes back, and every other worker restarts with it.
    InPlace,
    /// Nothing, since a pod that never starts has not failed.
    Waiting,
}

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// The container that a fault strikes, and the status field that reports it.
fn container<'a>(job: &'a Value, fault: &Fault) -> anyhow::Result<(&'a str, &'static str)> {
    let pod = &job["spec"]["template"]["spec"];
    let kinds = [("containers", "containerStatuses"), ("initContainers", "initContainerStatuses")];
    let all: Vec<_> = kinds
        .iter()
        .flat_map(|(kind, field)| list(&pod[kind]).iter().filter_map(|c| Some((c["name"].as_str()?, *field))))
        .collect();
    ensure!(!all.is_empty(), "`{}` has no containers", fault.target.replicated_job);
    all.iter()
        .copied()
        .find(|(name, _)| fault.container.as_ref().is_none_or(|wanted| wanted == name))
        .with_context(|| {
            let names: Vec<_> = all.iter().map(|(name, _)| *name).collect();
            format!("`{}` has no such container; it has: {}", fault.target.replicated_job, names.join(", "))
        })
}

/// The first pod of a Job, as the fault leaves it.
pub(super) fn pod(job: &Value, fault: &Fault, now: Timestamp) -> anyhow::Result<Value> {
    let (container, field) = container(job, fault)?;
    let condition = |kind: &str, status: &str, reason: &str| json!([{"type": kind, "status": status, "reason": reason, "lastTransitionTime": now}]);
    let state = |state: Value| json!([{"name": container, "restartCount": 0, "state": state}]);
    let status = match fault.pod {
        PodFault::None => json!({"phase": "Running"}),
        PodFault::Exit { code, out_of_memory } => {
            let reason = if out_of_memory { "OOMKilled" } else { "Error" };
            json!({"phase": "Failed", field: state(json!({"terminated": {"exitCode": code, "reason": reason, "finishedAt": now}}))})
        }
        PodFault::Disrupted(reason) => {
            json!({"phase": "Failed", "conditions": condition("DisruptionTarget", "True", reason)})
        }
        PodFault::Stuck(reason @ "Unschedulable") => {
            json!({"phase": "Pending", "conditions": condition("PodScheduled", "False", reason)})
        }
        PodFault::Stuck(reason) => {
            json!({"phase": "Pending", field: state(json!({"waiting": {"reason": reason}}))})
        }
    };
    let mut pod = running_pod(job, now);
    (pod["spec"]["nodeName"], pod["status"]) = (fault.node.clone().into(), status);
    Ok(pod)
}

pub(super) fn running_pod(job: &Value, now: Timestamp) -> Value {
    let (name, uid) = (job["metadata"]["name"].as_str().unwrap_or_default(), &job["metadata"]["uid"]);
    let mut labels = job["spec"]["template"]["metadata"]["labels"].clone();
    labels["batch.kubernetes.io/job-name"] = name.into();
    labels["batch.kubernetes.io/controller-uid"] = uid.clone();
    labels["batch.kubernetes.io/job-completion-index"] = "0".into();
    json!({
        "metadata": {
            "name": format!("{name}-0"), "namespace": job["metadata"]["namespace"],
            "creationTimestamp": now, "labels": labels,
            "annotations": {"batch.kubernetes.io/job-completion-index": "0"},
            "ownerReferences": [{"apiVersion": "batch/v1", "kind": "Job", "name": name, "uid": uid, "controller": true}],
        },
        "spec": {},
        "status": {"phase": "Running"},
    })
}

/// Whether an `onExitCodes` or `exitCodes` filter takes this code.
fn takes(filter: &Value, code: i32) -> bool {
    filter["operator"] == if list(&filter["values"]).contains(&code.into()) { "In" } else { "NotIn" }
}

/// Whether the container has a restart rule or policy of its own that keeps this exit from its Job.
fn restarts_by_itself(job: &Value, name: &str, code: i32) -> bool {
    let pod = &job["spec"]["template"]["spec"];
    let mut containers = list(&pod["containers"]).iter().chain(list(&pod["initContainers"]));
    containers.find(|container| container["name"] == name).is_some_and(|container| {
        matches!(container["restartPolicy"].as_str(), Some("Always" | "OnFailure"))
            || list(&container["restartPolicyRules"]).iter().any(|rule| takes(&rule["exitCodes"], code))
    })
}

/// The messages are Kubernetes' own, because rules match on them.
pub(super) fn ending(job: &Value, fault: &Fault, in_place: bool) -> anyhow::Result<Ending> {
    let (spec, (container, _)) = (&job["spec"], container(job, fault)?);
    if let PodFault::Stuck(_) = fault.pod {
        return Ok(Ending::Waiting);
    }
    let text = |field: &str| job["metadata"][field].as_str().unwrap_or_default();
    let pod = format!("{}/{}-0", text("namespace"), text("name"));
    let matched = list(&spec["podFailurePolicy"]["rules"]).iter().enumerate().find_map(|(position, rule)| {
        let codes = &rule["onExitCodes"];
        let by_code = |code: i32| {
            codes["containerName"].as_str().is_none_or(|name| name == container) && takes(codes, code)
        };
        let by_disruption = list(&rule["onPodConditions"]).iter().any(|wanted| {
            wanted["type"] == "DisruptionTarget"
                && wanted["status"].as_str().is_none_or(|status| status == "True")
        });
        let what = match fault.pod {
            PodFault::Exit { code, .. } if by_code(code) => {
                format!("Container {container} for pod {pod} failed with exit code {code}")
            }
            PodFault::Disrupted(_) if by_disruption => format!("Pod {pod} has condition DisruptionTarget"),
            _ => return None,
        };
        Some((position, rule["action"].as_str()?, what))
    });
    let unseen = matches!(fault.pod, PodFault::Exit { code, .. } if restarts_by_itself(job, container, code));
    let fatal = matches!(matched, Some((_, "FailJob" | "FailIndex", _))) && !unseen;
    if in_place && fault.job_reason.is_none() && !fatal {
        return Ok(Ending::InPlace);
    }
    let per_index = spec["backoffLimitPerIndex"].as_i64();
    let index_reason =
        if spec["maxFailedIndexes"] == 0 { "MaxFailedIndexesExceeded" } else { "FailedIndexes" };
    let (reason, retries) = match (fault.job_reason, &matched, per_index) {
        (Some(reason), ..) => (reason, 0),
        (_, Some((position, "Ignore", _)), _) => return Ok(Ending::Ignored { rule: *position }),
        (_, Some((_, "FailJob", _)), _) => ("PodFailurePolicy", 0),
        (_, Some((_, "FailIndex", _)), _) => (index_reason, 0),
        (_, _, Some(limit)) if spec["backoffLimit"].as_i64().is_none_or(|all| all > limit) => {
            (index_reason, limit)
        }
        _ => ("BackoffLimitExceeded", spec["backoffLimit"].as_i64().unwrap_or(6)),
    };
    let message = fault.message.clone().unwrap_or_else(|| match (reason, matched) {
        ("PodFailurePolicy", Some((position, _, what))) => {
            format!("{what} matching FailJob rule at index {position}")
        }
        ("BackoffLimitExceeded", _) => BACKOFF_MESSAGE.into(),
        ("DeadlineExceeded", _) => "Job was active longer than specified deadline".into(),
        ("FailedIndexes", _) => "Job has failed indexes".into(),
        ("MaxFailedIndexesExceeded", _) => {
            "Job has exceeded the specified maximal number of failed indexes".into()
        }
        _ => String::new(),
    });
    Ok(Ending::Failed { reason, message, retries })
}
