//! The supervisor's part in a pass. The policy decides what restarts, and this decides how.
//!
//! | File | In a pass |
//! |---|---|
//! | [`silence`] | Finds the pods that count as lost because their agents are not heard |
//! | [`faults`] | Turns what agents report into failures, which open incidents like any other |
//! | [`stalls`] | Finds, for those, the sets and Jobs that make no progress |
//! | [`restart`] | Makes a restart one of processes where it can, and follows it to its end |
//! | [`barrier`] | Says whether the processes of a restart may start |
//! | [`orders`] | Tells each agent what the stored status means for it |

mod barrier;
mod counts;
pub(super) mod faults;
mod members;
pub(super) mod orders;
pub(super) mod restart;
pub(super) mod silence;
mod stalls;
pub(super) mod waits;

use jobset_api::{JobSet, SpecExtensions, StatusExtensions};

pub(super) use self::counts::total_restarts;
use super::inputs::Inputs;
use super::state::SetState;
use crate::Pod;
use crate::build::supervised_container;

/// Whether the set asks for the supervisor, and this controller cannot provide it. No Job is created then.
pub(super) fn is_unavailable(inputs: &Inputs<'_>) -> bool {
    inputs.extensions.supervisor.is_some() && inputs.cluster.agent_setup().is_none()
}

/// What admission would have refused.
pub(super) fn find_problems(set: &JobSet, extensions: &SpecExtensions, problems: &mut Vec<String>) {
    let Some(supervisor) = &extensions.supervisor else { return };
    for replicated_job in &set.spec.replicated_jobs {
        let template = replicated_job.template.to_value();
        if supervised_container(supervisor, &template["spec"]["template"]["spec"]["containers"]).is_none() {
            let name = &replicated_job.name;
            problems.push(format!(
                "spec.supervisor finds no container with a command in {name}, which runs without it"
            ));
        }
    }
}

/// Whether processes wait to start again. Their pods stay ready meanwhile.
pub(super) fn is_restarting(inputs: &Inputs<'_>, state: &SetState<'_>, status: &StatusExtensions) -> bool {
    let Some(status) = &status.supervisor else { return false };
    !status.restarting.is_empty() || inputs.now < state.ledger.streak().not_before()
}

/// Whether a pod that stays has nothing more to tell an incident, because no process runs in it.
pub(super) fn has_stopped(inputs: &Inputs<'_>, pod: &Pod) -> bool {
    if inputs.extensions.supervisor.is_none() || pod.stopping {
        return false;
    }
    let Some(agent) = inputs.children.agent_of(pod) else { return !pod.has_running_container };
    agent.report.terminating.is_none() && (agent.report.process.is_none() || agent.exit.is_some())
}

/// Whether the pod's last process failed by itself.
pub(super) fn has_crashed(inputs: &Inputs<'_>, pod: &Pod) -> bool {
    inputs.children.agent_of(pod).is_some_and(|agent| agent.has_own_exit() && !agent.has_succeeded())
}
