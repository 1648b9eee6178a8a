//! The limits on restarts, and the share of `maxRestarts` that restarts in place have taken.

use jobset_api::JobSetStatus;
use jobset_retry::{Ledger, Limits, Schedule};

use super::inputs::Inputs;
use super::state::{SetState, limit};

pub(super) fn max_restarts(inputs: &Inputs<'_>) -> u32 {
    limit(inputs.failure_policy().and_then(|policy| policy.max_restarts)).unwrap_or(0)
}

/// The limits for a failure in the replicated Job at `position`.
pub(super) fn limits(inputs: &Inputs<'_>, state: &SetState<'_>, position: usize) -> Limits {
    let policy = inputs.failure_policy();
    let backoff = policy.and_then(|policy| policy.backoff);
    Limits {
        max_restarts: max_restarts(inputs),
        max_consecutive: limit(policy.and_then(|policy| policy.max_consecutive_restarts)),
        max_per_index: state.replicated_jobs.get(position).and_then(|job| job.max_restarts_per_index),
        schedule: Schedule::new(backoff, inputs.settings.default_backoff_max_seconds),
    }
}

pub(super) fn exempt_attempts(status: &JobSetStatus) -> i64 {
    status.exempt_in_place_restart_attempts.map_or(0, |exempt| exempt.count.into())
}

/// How many of the in-place attempts up to `attempt` count against `maxRestarts`.
pub(super) fn charged_attempts(status: &JobSetStatus, ledger: &Ledger, attempt: i32) -> i64 {
    i64::from(attempt) - i64::from(ledger.free_restarts()) - exempt_attempts(status)
}

/// The same up to the current attempt. The ledger does not count restarts in place.
pub(super) fn charged_in_place(status: &JobSetStatus, ledger: &Ledger) -> u64 {
    let current = status.current_in_place_restart_attempt.unwrap_or(0);
    u64::try_from(charged_attempts(status, ledger, current)).unwrap_or(0)
}
