//! Whether an incident has to stay open, and for how long at most.

use jiff::Timestamp;
use jobset_api::{Action, CauseKind, RestartStrategy, Rule, Scope};

use crate::Pod;
use crate::pass::decide::cause::{Cause, Member, running_pods};
use crate::pass::inputs::Inputs;
use crate::pass::state::ReplicatedJobState;
use crate::pass::{nodes, supervisor};
use crate::time::after;

/// Kubernetes' default for `terminationGracePeriodSeconds`.
const DEFAULT_GRACE_SECONDS: i64 = 30;

/// Time enough for the node controller to notice a dead node.
const NODE_SECONDS: i64 = 90;

/// The pods that have not stopped, and whose node is not lost.
pub(super) fn awaited_pods<'i, 'a>(
    inputs: &'i Inputs<'_>,
    members: &'i [Member<'a>],
) -> impl Iterator<Item = &'a Pod> + 'i {
    let pods = members.iter().flat_map(running_pods);
    pods.filter(|pod| !supervisor::has_stopped(inputs, pod) && nodes::lost_since(inputs, pod).is_none())
}

/// Whether what pods and nodes have yet to show could change the outcome.
pub(super) fn could_matter(inputs: &Inputs<'_>, cause: &Cause<'_>) -> bool {
    let Some(policy) = inputs.failure_policy() else { return false };
    let (action, scope) = (cause.matched.action, cause.matched.action.scope());
    // In-place restart has to know at once whether new pods cost an attempt.
    let restarts_in_place = inputs.uses(RestartStrategy::InPlaceRestart) && scope != Scope::Set;
    if inputs.stored_extensions.is_none() || cause.kind == CauseKind::Node || restarts_in_place {
        return false;
    }
    let has_pod_failure_policy =
        inputs.set.spec.replicated_jobs.iter().any(|job| job.template.facts().pod_failure_policy.is_some());
    let tells_pods_apart = |rule: &Rule| {
        // No `..`, so that a new filter cannot be left out.
        let Rule {
            name: _,
            action: _,
            target_replicated_jobs,
            on_job_failure_reasons,
            on_job_failure_message_patterns,
            on_exit_codes,
            on_pod_failure_reasons,
        } = rule;
        let reads_job = !on_job_failure_reasons.is_empty() || !on_job_failure_message_patterns.is_empty();
        on_exit_codes.is_some()
            || !on_pod_failure_reasons.is_empty()
            || (reads_job && has_pod_failure_policy)
            || (scope == Scope::Set && !target_replicated_jobs.is_empty())
    };
    let mut actions = policy.rules.iter().map(|rule| rule.action).chain([Action::default()]);
    // Agents' reports can overtake one another, and a restart of processes waits for all of them anyway.
    (inputs.extensions.supervisor.is_some() && action.is_restart())
        || policy.avoid_node_after_failures.is_some()
        || (policy.rules.iter().any(tells_pods_apart) && actions.any(|other| other != action))
}

pub(super) fn deadline<'s, 'a: 's>(
    opened_at: Timestamp,
    replicated_jobs: impl Iterator<Item = &'s ReplicatedJobState<'a>>,
) -> Timestamp {
    let grace = replicated_jobs
        .map(|job| job.spec.template.facts().termination_grace_seconds.unwrap_or(DEFAULT_GRACE_SECONDS))
        .max();
    // The last day that the API server and every client can read.
    let latest = Timestamp::from_second(253_402_200_000).unwrap_or(Timestamp::MAX);
    after(opened_at, grace.unwrap_or(0).saturating_add(NODE_SECONDS)).min(latest)
}
