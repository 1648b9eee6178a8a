//! `dependsOn` and `InOrder`: which replicated Jobs may start.

use jobset_api::DependencyStatus;

use super::inputs::Inputs;
use super::state::SetState;

/// Another replicated Job, and the state that it has yet to reach.
#[derive(Clone, Copy)]
pub(super) struct Blocker<'a> {
    pub(super) name: &'a str,
    /// `None` if the set has none of that name.
    pub(super) position: Option<usize>,
    pub(super) status: DependencyStatus,
}

fn has_reached(state: &SetState<'_>, position: usize, status: DependencyStatus) -> bool {
    let ready = match status {
        DependencyStatus::Ready => state.replicated_jobs[position].counts.ready,
        DependencyStatus::Complete => 0,
    };
    !state.is_past_tolerance(position) && ready >= state.ledger.entries[position].open()
}

pub(super) fn has_started(state: &SetState<'_>, position: usize) -> bool {
    has_reached(state, position, DependencyStatus::Ready)
}

/// Whether some of its indexes have yet to be created or resumed.
pub(super) fn has_jobs_to_start(state: &SetState<'_>, position: usize) -> bool {
    state.replicated_jobs[position].counts.running < state.ledger.entries[position].open()
}

fn unmet_dependencies<'a>(state: &SetState<'a>, position: usize) -> impl Iterator<Item = Blocker<'a>> {
    let blockers = state.replicated_jobs[position].spec.depends_on.iter().map(|dependency| Blocker {
        name: &dependency.name,
        position: state.position(&dependency.name),
        status: dependency.status,
    });
    blockers.filter(|blocker| blocker.position.is_none_or(|other| !has_reached(state, other, blocker.status)))
}

/// For each replicated Job, the first thing that keeps its Jobs from being created or resumed.
pub(super) fn blockers<'a>(inputs: &Inputs<'_>, state: &SetState<'a>) -> Vec<Option<Blocker<'a>>> {
    // A suspended set creates all of its Jobs, so that a queue can see what it needs.
    let in_order = inputs.set.spec.starts_in_order() && !inputs.is_suspended();
    let mut first_unstarted = None;
    let mut blockers = Vec::with_capacity(state.replicated_jobs.len());
    for (position, replicated_job) in state.replicated_jobs.iter().enumerate() {
        blockers.push(first_unstarted.or_else(|| unmet_dependencies(state, position).next()));
        if in_order && first_unstarted.is_none() && !has_started(state, position) {
            let name = &replicated_job.spec.name;
            first_unstarted =
                Some(Blocker { name, position: Some(position), status: DependencyStatus::Ready });
        }
    }
    blockers
}

/// For each replicated Job, whether it waits for something that failed indexes have put out of reach.
pub(super) fn blocked_for_good(inputs: &Inputs<'_>, state: &SetState<'_>) -> Vec<bool> {
    let (mut blocked, mut never_starts) = (Vec::new(), Vec::new());
    let mut earlier_failed_in_order = false;
    for position in 0..state.replicated_jobs.len() {
        let is_lost = |other: usize| state.is_past_tolerance(other) || never_starts.get(other) == Some(&true);
        let is_blocked = earlier_failed_in_order
            || unmet_dependencies(state, position).any(|blocker| blocker.position.is_some_and(is_lost));
        blocked.push(is_blocked);
        never_starts.push(is_blocked && has_jobs_to_start(state, position));
        earlier_failed_in_order |= inputs.set.spec.starts_in_order() && state.is_past_tolerance(position);
    }
    blocked
}
