//! When the outcomes of its indexes complete or fail a set.

use jobset_api::{FailureRecord, Phase, SuccessOperator, names};
use jobset_retry::Outcome;

use super::decision::{Decision, Starts};
use super::explain::{self, describe_failed_indexes};
use super::{evidence, history};
use crate::JobEnd;
use crate::cache::CachedJob;
use crate::pass::inputs::Inputs;
use crate::pass::state::SetState;
use crate::pass::{incidents, order};
use crate::text::counted;

/// Records every outcome that is certain, since no verdict follows in a finished set. The write that
/// ends the set thus has its counts and its lists of indexes whole.
pub(super) fn record_last_outcomes<'a>(inputs: &Inputs<'a>, decision: &mut Decision<'_, 'a>) {
    let mut changed = false;
    for (slot, cached) in decision.state.unrecorded.clone() {
        let outcome = match &cached.job.end {
            Some(JobEnd::Succeeded) => Outcome::Completed,
            Some(JobEnd::Failed(_)) if cached.job.failure().is_some() => Outcome::Failed,
            Some(JobEnd::Failed(_)) | None => continue,
        };
        if decision.state.is_open(slot) {
            changed |= decision.ledger_mut().entries[slot.entry].finish(slot.index, outcome);
            decision.draft.causes.extend(unjudged_cause(inputs, cached).map(|cause| (slot, cause)));
        }
    }
    if changed {
        decision.ledger_changed(inputs);
    }
}

/// What the cache can tell of a failure that gets no verdict.
fn unjudged_cause(inputs: &Inputs<'_>, cached: &CachedJob) -> Option<FailureRecord> {
    let failure = cached.job.failure()?;
    let time = failure.time.unwrap_or(inputs.now);
    let pods = inputs.children.pods.get(&cached.job.id.uid);
    let evidence = pods.map(|pods| evidence::gather(pods, &failure.reason, time)).unwrap_or_default();
    let culprit = evidence.first().map(|(_, failure)| (failure, Some(0)));
    Some(history::record(
        &cached.job.id.name,
        Some(&cached.job),
        time,
        &failure.reason,
        &failure.message,
        culprit,
    ))
}

/// The positions of the replicated Jobs that count, and how many of their Jobs must succeed.
fn success_targets(inputs: &Inputs<'_>, state: &SetState<'_>) -> (Vec<usize>, SuccessOperator) {
    let all: Vec<_> = (0..state.replicated_jobs.len()).collect();
    let Some(policy) = &inputs.set.spec.success_policy else { return (all, SuccessOperator::All) };
    let targets = match policy.target_replicated_jobs.as_slice() {
        [] => all.clone(),
        names => names.iter().filter_map(|name| state.position(name)).collect(),
    };
    if targets.iter().all(|position| state.ledger.entries[*position].replicas() == 0) {
        // No Job could ever meet the policy, so the set ends when nothing is left to run.
        return (all, SuccessOperator::All);
    }
    let accounts = |position: &usize| &state.ledger.entries[*position];
    if targets.iter().map(accounts).all(|accounts| accounts.cancelled() == accounts.selected()) {
        // Success needs no cancelled index, so it cannot wait for one of them either.
        return (targets, SuccessOperator::All);
    }
    (targets, policy.operator)
}

pub(super) fn complete_if_succeeded<'a>(inputs: &Inputs<'a>, decision: &mut Decision<'_, 'a>) {
    // The Jobs of a failing set have been told to stop, and may answer that with exit 0.
    if incidents::set_is_failing(&decision.draft.extensions.incidents) {
        return;
    }
    let state = &*decision.state;
    let accounts = &state.ledger.entries;
    // For this verdict `SuccessCriteriaMet` is enough.
    let mut succeeding = vec![0; accounts.len()];
    for (slot, cached) in &state.unrecorded {
        succeeding[slot.entry] +=
            u32::from(cached.job.has_succeeded() && state.is_open(*slot) && !decision.doubted.contains(slot));
    }
    let succeeded = |position: usize| accounts[position].completed() + succeeding[position];
    let left = |position: usize| accounts[position].open() - succeeding[position];
    let (targets, operator) = success_targets(inputs, state);
    let is_met = match operator {
        SuccessOperator::Any => targets.iter().any(|position| succeeded(*position) > 0),
        SuccessOperator::All => {
            targets.iter().all(|position| left(*position) == 0 && !state.is_past_tolerance(*position))
        }
    };
    // A set with no Jobs is not done before a queue has admitted it.
    let is_unadmitted = inputs.is_suspended() && accounts.iter().all(|accounts| accounts.replicas() == 0);
    if !is_met || is_unadmitted {
        return;
    }
    let all_succeeded: u32 = (0..accounts.len()).map(succeeded).sum();
    let mut message = format!("The success policy is met: {} succeeded", counted(all_succeeded, "Job"));
    let all_left: u32 = (0..accounts.len()).map(left).sum();
    if all_left > 0 {
        message += &format!(", and the set stops without waiting for {all_left} more");
    }
    let cancelled: u32 = accounts.iter().map(|accounts| accounts.cancelled()).sum();
    if cancelled > 0 {
        message += &format!(", with {} cancelled", counted(cancelled, "index"));
    }
    for position in targets.into_iter().filter(|position| accounts[*position].failed() > 0) {
        message += &format!(". {}, which is tolerated", describe_failed_indexes(state, position));
    }
    decision.finish(Phase::Completed, "AllJobsCompleted", &message);
}

/// Like every limit, `maxFailedIndexes` applies from the next verdict after it changes.
pub(super) fn fail_if_too_many_failed<'a>(inputs: &Inputs<'a>, decision: &mut Decision<'_, 'a>) {
    if decision.verdicts.is_empty() {
        return;
    }
    for position in 0..decision.state.replicated_jobs.len() {
        if let Some(max) = decision.state.replicated_jobs[position].max_failed
            && decision.state.ledger.entries[position].failed() > max
        {
            let why = format!("and maxFailedIndexes is {max}");
            return fail_for_indexes(inputs, decision, position, "MaxFailedIndexesExceeded", &why);
        }
    }
}

pub(super) fn fail_if_success_unreachable<'a>(inputs: &Inputs<'a>, decision: &mut Decision<'_, 'a>) {
    let state = &*decision.state;
    let positions = 0..state.replicated_jobs.len();
    let Some(first_with_failures) =
        positions.clone().find(|position| state.ledger.entries[*position].failed() > 0)
    else {
        return;
    };
    let blocked = order::blocked_for_good(inputs, state);
    let can_go_on = |position: &usize| {
        let is_running = state.replicated_jobs[*position].counts.running > 0;
        state.ledger.entries[*position].open() > 0 && (is_running || !blocked[*position])
    };
    let is_failing = incidents::set_is_failing(&decision.draft.extensions.incidents);
    if decision.starts != Starts::Allowed
        || is_failing
        || success_targets(inputs, state).0.iter().any(can_go_on)
    {
        return;
    }
    let (position, why) = match positions.clone().find(|position| state.is_past_tolerance(*position)) {
        Some(position) => {
            (position, format!("and toleratedFailedIndexes is {}", state.replicated_jobs[position].tolerated))
        }
        None => (first_with_failures, "and no Job is left that could succeed".into()),
    };
    fail_for_indexes(inputs, decision, position, "FailedIndexes", &why);
}

fn fail_for_indexes(
    inputs: &Inputs<'_>,
    decision: &mut Decision<'_, '_>,
    position: usize,
    reason: &str,
    why: &str,
) {
    let state = &*decision.state;
    let (name, accounts) = (&state.replicated_jobs[position].spec.name, &state.ledger.entries[position]);
    let failures = &decision.draft.status.failures;
    // The records of an index's earlier runs, which were retried, may have other causes.
    let is_last_run = |(place, record): &(usize, &FailureRecord)| {
        let failed_for_good = names::split_job(inputs.name, &record.job)
            .is_some_and(|(other, index)| other == name && accounts.outcome(index) == Outcome::Failed);
        failed_for_good && failures[place + 1..].iter().all(|later| later.job != record.job)
    };
    let summary = format!("{}, {why}.", describe_failed_indexes(state, position));
    let message = if let Some((_, record)) = failures.iter().enumerate().find(is_last_run) {
        let cause = format!("{summary} {}", explain::cause(record));
        explain::message(&cause, &explain::matched_rule(&record.rule), &record.job)
    } else {
        let first = (0..accounts.replicas()).find(|index| accounts.outcome(*index) == Outcome::Failed);
        explain::message(&summary, "", &names::job(inputs.name, name, first.unwrap_or(0)))
    };
    decision.finish(Phase::Failed, reason, &message);
}
