//! The set's start time, its count of executions and its active deadline.

use jobset_api::Phase;

use super::decision::Decision;
use crate::conditions::{self, DEADLINE_EXCEEDED, SUSPENDED};
use crate::pass::inputs::Inputs;
use crate::time::after;

pub(super) fn update_start_time(inputs: &Inputs<'_>, decision: &mut Decision<'_, '_>) {
    let now = decision.draft.time();
    let status = &mut decision.draft.status;
    if inputs.failure_policy().is_some_and(|policy| policy.startup_deadline_seconds.is_some()) {
        status.startup_deadline_since.get_or_insert(now.clone());
    } else {
        status.startup_deadline_since = None;
    }

    if inputs.is_suspended() {
        status.start_time = None;
        return;
    }
    let mut resumed = conditions::find_true(status, SUSPENDED).is_some();
    if inputs.settings.features.active_deadline {
        // The time also shows a suspension that ended before its condition was written.
        resumed = status.start_time.is_none();
        status.start_time.get_or_insert(now);
    } else {
        status.start_time = None;
    }
    if inputs.settings.features.execution_attempts {
        status.execution_attempts = Some(match status.execution_attempts {
            Some(count) => count.saturating_add(resumed.into()),
            None => status.restarts.max(0),
        });
        // Jobs carry the count, so it is stored first, unless it is the 0 of a new set.
        decision.must_save_first |= inputs.set.status.is_some()
            && status.execution_attempts != inputs.stored_status.execution_attempts;
    }
}

pub(super) fn fail_if_past_deadline(inputs: &Inputs<'_>, decision: &mut Decision<'_, '_>) {
    let (Some(seconds), Some(start)) =
        (inputs.policy.active_deadline_seconds, &decision.draft.status.start_time)
    else {
        return;
    };
    let deadline = after(start.0, seconds);
    if inputs.now < deadline {
        decision.pending.set_timer(deadline);
    } else {
        let message = format!("The set has run for longer than its activeDeadlineSeconds of {seconds}");
        decision.finish(Phase::Failed, DEADLINE_EXCEEDED, &message);
    }
}
