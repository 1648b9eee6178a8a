//! What the kubelet and the Job controller write when a fault strikes.

use anyhow::{bail, ensure};
use jiff::Timestamp;
use jobset_memory_api::Object;
use serde_json::{Value, json};

use super::fault::{Fault, PodFault};
use super::objects::{condition, pod_name};

const SIGTERM_EXIT: i32 = 143;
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
pub(super) fn container<'a>(job: &'a Object, fault: &Fault) -> anyhow::Result<(&'a str, &'static str)> {
    let mut names = Vec::new();
    for (kind, field) in [("containers", "containerStatuses"), ("initContainers", "initContainerStatuses")] {
        for name in list(&job.spec["template"]["spec"][kind])
            .iter()
            .filter_map(|container| container["name"].as_str())
        {
            if fault.container.as_ref().is_none_or(|wanted| wanted == name) {
                return Ok((name, field));
            }
            names.push(name);
        }
    }
    ensure!(!names.is_empty(), "`{}` has no containers", fault.target.replicated_job);
    bail!("`{}` has no such container; it has: {}", fault.target.replicated_job, names.join(", "))
}

/// The state of the container that a fault has ended.
pub(super) fn terminated(fault: &Fault, now: Timestamp) -> Value {
    let (code, reason) = match fault.pod {
        PodFault::Exit { code, out_of_memory: true } => (code, "OOMKilled"),
        PodFault::Exit { code, out_of_memory: false } => (code, "Error"),
        PodFault::None | PodFault::Disrupted(_) | PodFault::Stuck(_) | PodFault::NodeLost => {
            (SIGTERM_EXIT, "Error")
        }
    };
    let message = fault.output.as_deref().unwrap_or_default();
    json!({"terminated": {"exitCode": code, "reason": reason, "message": message, "finishedAt": now}})
}

/// What a fault changes in the status of a Job's pod, as a merge patch.
pub(super) fn pod_status(job: &Object, pod: &Object, fault: &Fault, now: Timestamp) -> anyhow::Result<Value> {
    let (container, field) = container(job, fault)?;
    let with_state = |phase: &str, state: Value| {
        let mut status = json!({"phase": phase, "containerStatuses": null});
        status[field] = json!([{"name": container, "restartCount": 0, "state": state}]);
        status
    };
    Ok(match fault.pod {
        _ if pod.status["phase"] == "Failed" => json!({}),
        PodFault::None | PodFault::NodeLost => json!({}),
        PodFault::Exit { .. } => with_state("Failed", terminated(fault, now)),
        PodFault::Disrupted(reason) => {
            let mut status = with_state("Failed", terminated(fault, now));
            if pod.status["conditions"].is_null() {
                status["conditions"] = json!([condition("DisruptionTarget", "True", reason, now)]);
            }
            status
        }
        PodFault::Stuck(reason @ "Unschedulable") => {
            let unscheduled = condition("PodScheduled", "False", reason, now);
            json!({"phase": "Pending", "containerStatuses": null, "conditions": [unscheduled]})
        }
        PodFault::Stuck(reason) => with_state("Pending", json!({"waiting": {"reason": reason}})),
    })
}

/// Whether an `onExitCodes` or `exitCodes` filter takes this code.
fn takes(filter: &Value, code: i32) -> bool {
    filter["operator"] == if list(&filter["values"]).contains(&code.into()) { "In" } else { "NotIn" }
}

/// Whether the container has a restart rule or policy of its own that keeps this exit from its Job.
fn restarts_by_itself(job: &Object, name: &str, code: i32) -> bool {
    let pod = &job.spec["template"]["spec"];
    let mut containers = list(&pod["containers"]).iter().chain(list(&pod["initContainers"]));
    containers.find(|container| container["name"] == name).is_some_and(|container| {
        matches!(container["restartPolicy"].as_str(), Some("Always" | "OnFailure"))
            || list(&container["restartPolicyRules"]).iter().any(|rule| takes(&rule["exitCodes"], code))
    })
}

/// The messages are Kubernetes' own, because rules match on them.
pub(super) fn ending(job: &Object, fault: &Fault, in_place: bool) -> anyhow::Result<Ending> {
    let (spec, (container, _)) = (&job.spec, container(job, fault)?);
    if let PodFault::Stuck(_) = fault.pod {
        return Ok(Ending::Waiting);
    }
    let pod = format!("{}/{}", job.namespace, pod_name(job));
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
