//! Booking an action in the ledger.

use jobset_api::{Action, IncidentState, Scope};
use jobset_retry::{Attempt, Limit, Limits, Outcome, Ruling, Slot};

use super::decision::Decision;
use crate::cache::CachedJob;
use crate::pass::budget;
use crate::pass::inputs::Inputs;
use crate::pass::supervisor::restart::{self, Reach};

/// The limits of the spec, and the same with `maxRestarts` less what restarts in place have taken.
fn limits_left(inputs: &Inputs<'_>, decision: &Decision<'_, '_>, slot: Slot) -> (Limits, Limits) {
    let limits = budget::limits(inputs, &decision.state, slot.entry);
    let in_place = budget::charged_in_place(&decision.draft.status, &decision.state.ledger);
    let unbooked = u32::try_from(in_place.saturating_sub(decision.state.ledger.used())).unwrap_or(u32::MAX);
    (limits, Limits { max_restarts: limits.max_restarts.saturating_sub(unbooked), ..limits })
}

/// The user is told of the budget that the spec has.
fn in_terms_of_spec(mut ruling: Ruling, limits: Limits, left: Limits) -> Ruling {
    match &mut ruling {
        Ruling::Restart { balance, .. } if !balance.per_index => balance.of = limits.max_restarts,
        Ruling::FailSet(Some(Limit::MaxRestarts(max))) if left != limits => *max = limits.max_restarts,
        Ruling::Restart { .. } | Ruling::FailSet(_) | Ruling::FailIndex(_) => {}
    }
    ruling
}

/// Applies a rule's action, as far as the limits allow.
pub(super) fn apply_action<'a>(
    inputs: &Inputs<'a>,
    decision: &mut Decision<'_, 'a>,
    action: Action,
    slot: Slot,
    attempt: Attempt,
) -> Ruling {
    let (limits, left) = limits_left(inputs, decision, slot);
    let reach = Reach { scope: action.scope(), slot };
    let can_keep_pods =
        action.is_restart() && !attempt.never_started && restart::can_keep_pods(inputs, decision, reach);
    let ruling = apply_within(decision, action, slot, left, attempt);
    if can_keep_pods && let Ruling::Restart { streak, .. } = ruling {
        restart::keep_pods(inputs, decision, reach, streak.count());
    }
    in_terms_of_spec(ruling, limits, left)
}

/// Books the cost of a restart that has begun already. If the budget is spent, the index or the set fails.
pub(super) fn charge_late(
    inputs: &Inputs<'_>,
    decision: &mut Decision<'_, '_>,
    action: Action,
    slot: Slot,
) -> Ruling {
    let (limits, left) = limits_left(inputs, decision, slot);
    let ledger = decision.ledger_mut();
    let ruling = match ledger.charge(action, slot, left) {
        Ok(balance) => {
            let streak = match action.scope() {
                Scope::Set => ledger.streak(),
                Scope::Entry => ledger.entries[slot.entry].streak(),
                Scope::Index => ledger.entries[slot.entry].record(slot.index).streak,
            };
            Ruling::Restart { streak, balance }
        }
        Err(limit @ Limit::MaxRestartsPerIndex(_)) => {
            ledger.entries[slot.entry].finish(slot.index, Outcome::Failed);
            Ruling::FailIndex(Some(limit))
        }
        Err(limit @ (Limit::MaxRestarts(_) | Limit::MaxConsecutiveRestarts(_))) => {
            Ruling::FailSet(Some(limit))
        }
    };
    in_terms_of_spec(ruling, limits, left)
}

/// Whether the index's own budget pays for this action, and not `maxRestarts`.
pub(super) fn is_per_index(decision: &Decision<'_, '_>, action: Action, slot: Slot) -> bool {
    action.scope() == Scope::Index
        && decision.state.replicated_jobs[slot.entry].max_restarts_per_index.is_some()
}

/// How many open incidents expect to charge the budget that pays for this action.
pub(super) fn reserved(inputs: &Inputs<'_>, decision: &Decision<'_, '_>, action: Action, slot: Slot) -> u32 {
    let budget = |action, slot| is_per_index(decision, action, slot).then_some(slot);
    let owing = decision.draft.extensions.incidents.iter().filter(|incident| {
        incident.state == IncidentState::Restarting
            && incident.cause.action.is_charged()
            && decision
                .state
                .slot_named(inputs.name, &incident.first.job)
                .is_some_and(|other| budget(incident.cause.action, other) == budget(action, slot))
    });
    if action.is_charged() { owing.count().try_into().unwrap_or(u32::MAX) } else { 0 }
}

/// Whether the budget can pay for this restart, after those that are reserved.
pub(super) fn can_pay(inputs: &Inputs<'_>, decision: &Decision<'_, '_>, action: Action, slot: Slot) -> bool {
    let (_, left) = limits_left(inputs, decision, slot);
    let balance = decision.state.ledger.balance_after(action, slot, left);
    balance.is_ok_and(|balance| balance.left >= reserved(inputs, decision, action, slot))
}

/// The action that restarts this much.
pub(super) fn restart_of(scope: Scope, is_charged: bool) -> Action {
    match (scope, is_charged) {
        (Scope::Set, true) => Action::RestartJobSet,
        (Scope::Set, false) => Action::RestartJobSetAndIgnoreMaxRestarts,
        (Scope::Entry, true) => Action::RestartReplicatedJob,
        (Scope::Entry, false) => Action::RestartReplicatedJobAndIgnoreMaxRestarts,
        (Scope::Index, true) => Action::RestartJob,
        (Scope::Index, false) => Action::RestartJobAndIgnoreMaxRestarts,
    }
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
