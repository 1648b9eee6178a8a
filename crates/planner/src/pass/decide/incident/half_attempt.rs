//! An attempt that could not be whole costs nothing.
//!
//! Under `Recreate`, a pod that will not stop keeps its Job from being replaced. The other Jobs start, time
//! out waiting for it, and fail. They then start once more, and this time only when the old pods have gone.

use jobset_api::{IncidentState, RestartStrategy, Scope};
use jobset_retry::Slot;

use super::open::{self, Opening};
use crate::pass::decide::decision::Decision;
use crate::pass::decide::{explain, verdict};
use crate::pass::incidents::covers;
use crate::pass::inputs::Inputs;
use crate::pass::stale::stale_pods;
use crate::pass::state::SetState;
use crate::{Event, Origin, Pod, PodPhase};

const REASON: &str = "IncompleteAttempt";

/// Returns whether the failure was one of half an attempt, and has been dealt with.
pub(super) fn start_over(
    inputs: &Inputs<'_>,
    decision: &mut Decision<'_, '_>,
    opening: &Opening<'_, '_>,
) -> bool {
    let (slot, scope) = (opening.first.slot, opening.cause.matched.action.scope());
    let applies = inputs.uses(RestartStrategy::Recreate) && inputs.stored_extensions.is_some();
    if !applies || scope == Scope::Index || fails_by_exit_or_output(inputs, opening) {
        return false;
    }
    let Some((scope, old_pod)) = missing_job(inputs, &decision.state, scope, slot) else { return false };
    if !decision.ledger_mut().restart_outside_streak(scope, slot) {
        return false;
    }
    let job = &opening.first.cached.job.id.name;
    let what = format!(
        "Job {job} failed while pod {} of the last attempt, on node {}, kept its own Job from being replaced.",
        old_pod.id.name,
        old_pod.node_name(),
    );
    let message =
        explain::message(&what, "The Jobs start again at no charge, once the old pods have gone.", job);
    if scope == Scope::Set {
        decision.note_set_restart(inputs, REASON, &message);
    } else {
        decision.draft.events.push(Event::warning(REASON, &message));
    }
    decision.draft.note_restart(Some(opening.cause.since));
    open::store(inputs, decision, opening, IncidentState::ClearingUp, scope);
    true
}

/// A program that says that it cannot go on is believed, with its peers or without.
fn fails_by_exit_or_output(inputs: &Inputs<'_>, opening: &Opening<'_, '_>) -> bool {
    let Some(rule) = verdict::rule_of(inputs, &opening.cause).filter(|rule| !rule.action.is_restart()) else {
        return false;
    };
    let mut outputs =
        inputs.extensions.failure_reasons.iter().filter(|reason| reason.output_pattern.is_some());
    // A podFailurePolicy is the reference's way to name an exit code.
    let record = &opening.cause.record;
    let by_job_reason = record.reason == "PodFailurePolicy"
        && record.exit_code.is_some()
        && rule.on_job_failure_reasons.contains(&record.reason);
    rule.on_exit_codes.is_some()
        || by_job_reason
        || outputs.any(|reason| rule.on_pod_failure_reasons.contains(&reason.name))
}

/// A pod that keeps a Job in the scope from being replaced, and how far the restart that wants it replaced
/// reaches within that scope.
fn missing_job<'a>(
    inputs: &Inputs<'a>,
    state: &SetState<'a>,
    scope: Scope,
    failed: Slot,
) -> Option<(Scope, &'a Pod)> {
    state.stale.iter().find_map(|cached| {
        let origin = cached.job.origin.as_ref()?;
        let slot = state.slot(origin).filter(|slot| state.is_open(*slot))?;
        let scope = restart_scope(state, origin, slot)?.min(scope);
        let mut pods = inputs.children.pods_of(&cached.job.id.uid);
        let pod = pods.find(|pod| pod.phase == PodPhase::Live && pod.deletion.is_some())?;
        covers(scope, failed, slot).then_some((scope, pod))
    })
}

/// `None` for a Job that may have been restarted alone, which makes no other Job's attempt incomplete.
fn restart_scope(state: &SetState<'_>, origin: &Origin, slot: Slot) -> Option<Scope> {
    if origin.attempt < Some(state.ledger.restarts()) {
        return Some(Scope::Set);
    }
    (state.ledger.entries[slot.entry].record(slot.index).restarts == 0).then_some(Scope::Entry)
}

/// Lets Jobs start again in the scopes where nothing old is left.
pub(super) fn end_clearing_up<'a>(inputs: &Inputs<'a>, decision: &mut Decision<'_, 'a>) {
    let incidents = &mut decision.draft.extensions.incidents;
    if incidents.iter().all(|incident| incident.state != IncidentState::ClearingUp) {
        return;
    }
    let state = &*decision.state;
    let with_pods = stale_pods(inputs, state);
    let with_pods = with_pods.iter().filter(|old| old.pods.existing().any(Pod::holds_up_restart));
    let jobs = state.stale.iter().map(|cached| cached.job.origin.as_ref());
    let origins = jobs.chain(with_pods.map(|old| old.pods.origin.as_ref())).flatten();
    let left: Vec<_> = origins.filter_map(|origin| state.slot(origin)).collect();
    let before = incidents.len();
    incidents.retain(|incident| {
        let first = state.slot_named(inputs.name, &incident.first.job);
        incident.state != IncidentState::ClearingUp
            || first.is_some_and(|first| left.iter().any(|slot| covers(incident.scope.into(), first, *slot)))
    });
    decision.must_save_first |= incidents.len() < before;
}
