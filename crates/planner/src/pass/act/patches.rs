//! Small changes to Jobs that are neither starting nor being replaced.

use jobset_retry::Outcome;

use super::requests::Requests;
use crate::cache::{Existence, Source};
use crate::pass::inputs::Inputs;
use crate::pass::pending::Pending;
use crate::pass::state::Stored;
use crate::pass::supervisor::orders::ExitingJobs;
use crate::time::after;
use crate::{JobEdit, Request};

/// A Job that the watch has not shown for this long may have come and gone during a relist.
const CONFIRM_SECONDS: i64 = 60;

pub(super) fn suspend_jobs(inputs: &Inputs<'_>, state: &Stored<'_>, requests: &mut Requests<'_>) {
    if !inputs.is_suspended() {
        return;
    }
    for (slot, job, cached) in state.current_jobs() {
        if state.replicated_jobs[slot.entry].queued_by_job {
            if job.existence == Existence::Exists && !job.has_ended() {
                requests.add(Request::DeleteJob(cached.job.id.clone()));
            }
        } else if job.is_running() {
            requests.add(Request::EditJob(cached.job.id.clone(), JobEdit::Suspend));
        }
    }
}

pub(super) fn patch_jobs(
    inputs: &Inputs<'_>,
    state: &Stored<'_>,
    exiting: &ExitingJobs<'_>,
    requests: &mut Requests<'_>,
) {
    let is_finished = inputs.is_finished();
    let has_startup_deadline = !is_finished
        && inputs.failure_policy().is_some_and(|policy| policy.startup_deadline_seconds.is_some());
    let all_are_being_suspended = !is_finished && inputs.is_suspended();
    let unrecorded = state.unrecorded_slots();
    for (slot, job, cached) in state.current_jobs().filter(|(_, job, _)| job.existence == Existence::Exists) {
        if exiting.contains(&cached.job.id.uid) {
            continue;
        }
        let outcome = state.outcome(slot);
        let ttl = state.replicated_jobs[slot.entry].spec.template.facts().ttl_seconds_after_finished;
        if outcome == Outcome::Failed && !job.has_ended() && state.replicated_jobs[slot.entry].queued_by_job {
            // It missed the startup deadline, and Kueue would undo a suspension.
            if !all_are_being_suspended {
                requests.add(Request::DeleteJob(cached.job.id.clone()));
            }
            continue;
        }
        let edit = if job.unwatched {
            JobEdit::Relabel
        } else if outcome == Outcome::Failed && job.is_running() && !all_are_being_suspended {
            // It missed the startup deadline, and would otherwise hold its resources for good.
            JobEdit::Suspend
        } else if outcome == Outcome::Open
            && has_startup_deadline
            && job.needs_ready_annotation
            && !job.has_ended()
        {
            JobEdit::LatchReady
        } else if let Some(ttl) = ttl
            && outcome != Outcome::Open
            && job.is_finished()
            && !job.has_ttl
            && !unrecorded.contains(&slot)
        {
            JobEdit::Expire(ttl)
        } else {
            continue;
        };
        requests.add(Request::EditJob(cached.job.id.clone(), edit));
    }
}

/// Reads the Jobs that only an answer has shown, since no watch would show their deletion.
pub(super) fn confirm_unwatched_jobs(
    inputs: &Inputs<'_>,
    state: &Stored<'_>,
    requests: &mut Requests<'_>,
    pending: &mut Pending<'_>,
) {
    let current = state.current_jobs().filter(|(_, job, _)| job.only_in_reply).map(|(.., cached)| cached);
    let stale = state.stale.iter().copied().filter(|cached| cached.source == Source::Reply);
    for cached in current.chain(stale) {
        let due = after(cached.seen_at, CONFIRM_SECONDS);
        if inputs.now < due {
            pending.set_timer(due);
        } else {
            requests.add(Request::GetJob(cached.job.id.name.clone()));
        }
    }
}
