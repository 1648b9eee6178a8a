//! `status.timeSpent`.

use jobset_api::{Phase, TimeSpent, TimeState};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;

use crate::pass::draft::Draft;
use crate::pass::inputs::Inputs;
use crate::time::whole_second;

#[derive(Clone, Copy)]
pub(super) struct Progress {
    pub(super) all_ready: bool,
    /// The Jobs of a sweep may never be ready all at once, but one that succeeds shows that work gets done.
    pub(super) job_succeeded: bool,
    /// The pods wait at the barrier of an in-place restart.
    pub(super) at_barrier: bool,
    pub(super) is_failing: bool,
}

/// Returns the state that has ended, if one has, and how many seconds it lasted.
pub(super) fn update(inputs: &Inputs<'_>, draft: &mut Draft, progress: Progress) -> Option<(TimeState, u64)> {
    inputs.stored_extensions?;
    let before = draft.extensions.time_spent.as_ref().and_then(|spent| spent.state);
    let state = present_state(inputs, draft, progress, before);
    if state == before {
        return None;
    }
    let now = whole_second(inputs.now);
    let halted_at = draft.restart.as_ref().and_then(|restart| restart.halted_at);
    let cause_at = draft.extensions.incidents.last().filter(|_| progress.is_failing);
    let fault = halted_at.or(cause_at.map(|incident| incident.cause.since.0));
    let spent = draft.extensions.time_spent.get_or_insert_with(TimeSpent::default);
    let Some((before, since)) = before.zip(spent.since.as_ref().map(|since| since.0)) else {
        // What a set did under a release that kept no account is not known.
        let created = inputs.set.metadata.creation_timestamp.as_ref().filter(|_| inputs.set.status.is_none());
        let since = created.map_or(now, |created| created.0.min(now));
        let is_starting_over = state == Some(TimeState::Running) && since < now;
        (spent.state, spent.since) = (state, Some(Time(if is_starting_over { now } else { since })));
        return is_starting_over
            .then(|| add(spent, TimeState::Starting, now.as_second() - since.as_second()));
    };
    let changed_at = match fault.filter(|_| state == Some(TimeState::Recovering)) {
        Some(fault) => whole_second(fault).min(now).max(since),
        None => now.max(since),
    };
    (spent.state, spent.since) = (state, Some(Time(changed_at)));
    Some(add(spent, before, changed_at.as_second() - since.as_second()))
}

/// `None` once the set has finished.
fn present_state(
    inputs: &Inputs<'_>,
    draft: &Draft,
    progress: Progress,
    before: Option<TimeState>,
) -> Option<TimeState> {
    let is_restarting = draft.status.phase == Some(Phase::Restarting);
    let has_halted = draft.restart.as_ref().is_some_and(|restart| restart.halted_at.is_some());
    let restarts_in_place = progress.at_barrier && before == Some(TimeState::Running);
    let is_working =
        !progress.at_barrier && (progress.all_ready || (progress.job_succeeded && !is_restarting));
    Some(if draft.is_finished() {
        return None;
    } else if inputs.is_suspended() {
        TimeState::Queued
    } else if has_halted || restarts_in_place || progress.is_failing {
        TimeState::Recovering
    } else if is_working {
        TimeState::Running
    } else {
        match before {
            None if is_restarting => TimeState::Recovering,
            None | Some(TimeState::Queued) => TimeState::Starting,
            Some(state) => state,
        }
    })
}

fn add(spent: &mut TimeSpent, state: TimeState, seconds: i64) -> (TimeState, u64) {
    let total = match state {
        TimeState::Queued => &mut spent.queued_seconds,
        TimeState::Starting => &mut spent.starting_seconds,
        TimeState::Recovering => &mut spent.recovering_seconds,
        _ => &mut spent.running_seconds,
    };
    *total = total.saturating_add(seconds);
    (state, seconds.unsigned_abs())
}
