//! Booking an action in the ledger.

use jobset_api::{Action, Scope};
use jobset_retry::{Attempt, Limit, Limits, Ruling, Slot};

use super::decision::Decision;
use crate::cache::CachedJob;
use crate::pass::budget;
use crate::pass::inputs::Inputs;

/// Applies a rule's action, within what restarts in place have left of `maxRestarts`.
pub(super) fn apply_action(
    inputs: &Inputs<'_>,
    decision: &mut Decision<'_, '_>,
    action: Action,
    slot: Slot,
    attempt: Attempt,
) -> Ruling {
    let limits = budget::limits(inputs, &decision.state, slot.entry);
    let in_place = budget::charged_in_place(&decision.draft.status, &decision.state.ledger);
    let unbooked = u32::try_from(in_place.saturating_sub(decision.state.ledger.used())).unwrap_or(u32::MAX);
    let left = Limits { max_restarts: limits.max_restarts.saturating_sub(unbooked), ..limits };
    let mut ruling = apply_within(decision, action, slot, left, attempt);
    // The user is told of the budget that the spec has.
    match &mut ruling {
        Ruling::Restart { balance, .. } if !balance.per_index => balance.of = limits.max_restarts,
        Ruling::FailSet(Some(Limit::MaxRestarts(max))) if unbooked > 0 => *max = limits.max_restarts,
        Ruling::Restart { .. } | Ruling::FailSet(_) | Ruling::FailIndex(_) => {}
    }
    ruling
}

pub(super) fn apply_within(
    decision: &mut Decision<'_, '_>,
    action: Action,
    slot: Slot,
    limits: Limits,
    attempt: Attempt,
) -> Ruling {
    if action.scope() != Scope::Set {
        return decision.ledger_mut().apply(action, slot, limits, attempt);
    }
    // A Job whose label is ahead of the status would survive the restart, so the count passes it.
    let claimed =
        decision.state.ahead.iter().filter_map(|(_, cached)| cached.job.origin.as_ref()?.attempt).max();
    let mut ledger = decision.state.ledger.clone();
    ledger.catch_up(claimed.unwrap_or(0).into());
    let ruling = ledger.apply(action, slot, limits, attempt);
    if matches!(ruling, Ruling::Restart { .. }) {
        *decision.ledger_mut() = ledger;
    }
    ruling
}

/// A Job whose label is ahead of the status would survive its restart and be charged again.
pub(super) fn catch_up_with_label(decision: &mut Decision<'_, '_>, slot: Slot, cached: &CachedJob) {
    let claimed = cached.job.origin.as_ref().map_or(0, |origin| origin.job_attempt.into());
    if claimed > decision.state.ledger.entries[slot.entry].job_attempt(slot.index) {
        decision.ledger_mut().entries[slot.entry].catch_up(slot.index, claimed);
    }
}
