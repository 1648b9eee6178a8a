//! The in-place restart agents, one for each running Job.

use jobset_api::keys::IN_PLACE_RESTART_ATTEMPT;
use jobset_memory_api::{Object, Server};
use serde_json::{Value, json};

use super::objects::{ensure_pod, is_running, pod_of};

/// Starts the agents of new Jobs and those that the set's status tells to restart, and returns
/// whether there were any.
pub(super) fn follow(server: &mut Server, status: &Value) -> anyhow::Result<bool> {
    let previous = status["previousInPlaceRestartAttempt"].as_i64();
    let mut due = Vec::new();
    for job in server.list("Job").filter(|job| is_running(job)) {
        let attempt = pod_of(server, job)
            .and_then(|pod| pod.annotations[IN_PLACE_RESTART_ATTEMPT].as_str()?.parse().ok());
        if attempt.is_none() || attempt <= previous {
            due.push(job.clone());
        }
    }
    for job in &due {
        start(server, job, status, None)?;
    }
    Ok(!due.is_empty())
}

/// Has a Job's agent take the next attempt. `exit` is the name and the last state of the container
/// that ended the run before.
pub(super) fn start(
    server: &mut Server,
    job: &Object,
    status: &Value,
    exit: Option<(&str, Value)>,
) -> anyhow::Result<()> {
    let pod = ensure_pod(server, job)?;
    let mut containers = pod.status["containerStatuses"].clone();
    if pod.annotations[IN_PLACE_RESTART_ATTEMPT].is_string() {
        for container in containers.as_array_mut().into_iter().flatten() {
            container["restartCount"] = (container["restartCount"].as_i64().unwrap_or(0) + 1).into();
            container["state"] = json!({"running": {"startedAt": server.now}});
            container["lastState"] = match &exit {
                Some((name, state)) if container["name"] == *name => state.clone(),
                Some(_) | None => json!({}),
            };
        }
    }
    let attempt = status["currentInPlaceRestartAttempt"].as_i64().map_or(0, |current| current + 1);
    let annotations = json!({IN_PLACE_RESTART_ATTEMPT: attempt.to_string()});
    server.patch(
        &pod,
        json!({"metadata": {"annotations": annotations}, "status": {"containerStatuses": containers}}),
    )?;
    Ok(())
}
