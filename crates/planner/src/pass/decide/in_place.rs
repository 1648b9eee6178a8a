//! In-place restart: the barrier that the pods' agents wait at, and its budget.

use std::cmp::Reverse;
use std::collections::HashMap;

use jiff::Timestamp;
use jobset_api::{Action, ExemptAttempts, Phase, RestartStrategy};
use jobset_retry::{Attempt, Limit, Limits, Ruling, Slot};

use super::decision::{Decision, Starts};
use super::{charge, explain, history};
use crate::pass::inputs::Inputs;
use crate::pass::job_updates::job_updates;
use crate::pass::pending::Wait;
use crate::pass::{budget, order};
use crate::{InPlaceAttempt, Job, Pod, PodPhase};

/// New pods take the next attempt, which restarts all the others through no fault of theirs.
pub(super) fn exempt_next_attempt(inputs: &Inputs<'_>, decision: &mut Decision<'_, '_>) {
    let status = &mut decision.draft.status;
    let Some(current) = status.current_in_place_restart_attempt else { return };
    let (next, exempt) = (current.saturating_add(1), status.exempt_in_place_restart_attempts);
    let crash_came_first = status.previous_in_place_restart_attempt >= Some(current);
    let is_exempt = exempt.is_some_and(|exempt| exempt.latest == next);
    if inputs.uses(RestartStrategy::InPlaceRestart) && !crash_came_first && !is_exempt {
        let count = exempt.map_or(0, |exempt| exempt.count).saturating_add(1);
        status.exempt_in_place_restart_attempts = Some(ExemptAttempts { count, latest: next });
        decision.must_save_first = true;
    }
}

/// A resume or a scale-up is about to start pods.
pub(super) fn exempt_attempt_of_new_pods<'a>(inputs: &Inputs<'a>, decision: &mut Decision<'_, 'a>) {
    if !inputs.uses(RestartStrategy::InPlaceRestart) {
        return;
    }
    let mut blockers = order::blockers(inputs, &decision.state).into_iter().enumerate();
    let starts_pods = blockers.any(|(position, blocker)| {
        let may_resume = blocker.is_none() && decision.starts == Starts::Allowed;
        job_updates(inputs, &decision.state, position, may_resume)
            .iter()
            .any(|(_, update)| update.starts_pods())
    });
    if starts_pods {
        exempt_next_attempt(inputs, decision);
    }
}

fn attempt_of(pod: &Pod) -> Option<i32> {
    match pod.in_place {
        InPlaceAttempt::At(attempt) => Some(attempt),
        InPlaceAttempt::Absent | InPlaceAttempt::Malformed => None,
    }
}

/// Of two pods at one index, the newer has replaced nothing until the Job controller deletes the older.
fn without_twins(pods: Vec<&Pod>) -> impl Iterator<Item = &Pod> {
    let mut oldest = HashMap::new();
    for pod in &pods {
        let created = oldest.entry(pod.index).or_insert(pod.created);
        *created = pod.created.min(*created);
    }
    pods.into_iter().filter(move |pod| pod.index.is_none() || oldest.get(&pod.index) == Some(&pod.created))
}

pub(super) fn advance_barrier<'a>(inputs: &Inputs<'a>, decision: &mut Decision<'_, 'a>) {
    let is_on = inputs.uses(RestartStrategy::InPlaceRestart) && inputs.settings.features.in_place_restart;
    if !is_on || decision.starts != Starts::Allowed {
        return;
    }
    let (state, status) = (&*decision.state, &decision.draft.status);
    let mut some_succeeded = state.ledger.entries.iter().any(|accounts| accounts.completed() > 0);
    let mut pods: Vec<(&Job, &Pod)> = Vec::new();
    let mut has_surplus_pods = false;
    for (slot, .., cached) in state.current_jobs().filter(|(slot, ..)| state.is_open(*slot)) {
        some_succeeded |= cached.job.succeeded > 0;
        let counted = inputs.children.pods_of(&cached.job.id.uid);
        let counted = counted.filter(|pod| match pod.phase {
            PodPhase::Live => pod.deletion.is_none(),
            PodPhase::Succeeded => pod.deletion.is_none() && !cached.job.has_dropped(pod),
            PodPhase::Failed => false,
        });
        let counted: Vec<_> = counted.collect();
        // After a scale-down, the pods that a Job still has to lose must not stand in for another Job's.
        let parallelism = state.replicated_jobs[slot.entry].spec.template.facts().parallelism.unwrap_or(1);
        has_surplus_pods |= counted.len() as i64 > i64::from(parallelism);
        pods.extend(without_twins(counted).map(|pod| (&cached.job, pod)));
    }

    let max_restarts = budget::max_restarts(inputs);
    let cost = |pod: &Pod| {
        let by_attempt = budget::charged_attempts(status, &state.ledger, attempt_of(pod).unwrap_or(0));
        by_attempt.max(i64::from(pod.restarts) - budget::exempt_attempts(status))
    };
    // The pod that crashed first is the one that has got furthest.
    let failed_at = |pod: &Pod| pod.failure.as_ref().map_or(Timestamp::MAX, |failure| failure.time);
    if let Some((job, pod)) = pods.iter().max_by_key(|(_, pod)| (cost(pod), Reverse(failed_at(pod))))
        && cost(pod) > i64::from(max_restarts)
    {
        return fail_for_restarts(inputs, decision, job, pod);
    }

    let attempts: Vec<_> = pods.iter().filter_map(|(_, pod)| attempt_of(pod)).collect();
    let Some(&newest) = attempts.iter().max() else { return };
    let current = status.current_in_place_restart_attempt;
    if some_succeeded && current.is_some_and(|current| newest > current) {
        return recreate_jobs(inputs, decision, newest);
    }
    let expected = state.with_accounts().map(|(replicated_job, accounts)| {
        i64::from(accounts.open()) * i64::from(replicated_job.spec.template.facts().parallelism.unwrap_or(1))
    });
    let expected: i64 = expected.sum();
    let status = &mut decision.draft.status;
    let all_arrived = attempts.len() as i64 == expected && !has_surplus_pods;
    if all_arrived && attempts.iter().all(|attempt| *attempt == newest) {
        status.current_in_place_restart_attempt = current.max(Some(newest));
        return;
    }
    if newest > 0 {
        status.previous_in_place_restart_attempt =
            status.previous_in_place_restart_attempt.max(Some(newest - 1));
    }
    if current < Some(newest) {
        decision.pending.wait_for(Wait::Barrier { pods: expected, attempt: newest });
    }
}

/// Ends the set because `pod` has come back once too often. Its log goes with it, so its last words are recorded.
fn fail_for_restarts(inputs: &Inputs<'_>, decision: &mut Decision<'_, '_>, job: &Job, pod: &Pod) {
    let culprit = pod.failure.as_deref().map(|failure| (failure, Some(0)));
    let time = culprit.map_or(inputs.now, |(failure, _)| failure.time);
    let event = if pod.restarts == 0 { "took the place of another" } else { "restarted" };
    let mut cause = format!("Pod {} {event}", pod.id.name);
    let mut record = history::record(&job.id.name, Some(job), time, "InPlaceRestart", &cause, culprit);
    record.action = Action::FailJobSet.to_string();

    if let Some(node) = &pod.node {
        cause += &format!(" on node {node}");
    }
    if let (Some(container), Some(code)) = (&record.container, record.exit_code) {
        cause += &format!(" after container {container} exited with code {code}");
        if let Some(reason) = &record.pod_reason {
            cause += &format!(" ({reason})");
        }
        if let Some(words) = &record.termination_message {
            cause += &format!(", saying \"{words}\"");
        }
    }
    let spent = explain::limit_reached(Limit::MaxRestarts(budget::max_restarts(inputs)));
    let consequence = format!("All workers would restart in place, but {spent}: the set fails.");
    history::add_records(&mut decision.draft.status.failures, inputs.name, vec![record]);
    let message = explain::message(&(cause + "."), &consequence, &job.id.name);
    decision.finish(Phase::Failed, "ReachedMaxRestarts", &message);
}

/// A pod that has succeeded will never come to the barrier, so all Jobs start over. Their pods
/// take the attempt that is already under way, which is thus charged once or not at all.
fn recreate_jobs<'a>(inputs: &Inputs<'a>, decision: &mut Decision<'_, 'a>, attempt: i32) {
    let (status, ledger) = (&mut decision.draft.status, &decision.state.ledger);
    // A rule has charged for replacing a Job, and that Job's new pods began this attempt.
    let is_paid =
        u64::try_from(budget::charged_attempts(status, ledger, attempt)).unwrap_or(0) <= ledger.used();
    let action = match &mut status.exempt_in_place_restart_attempts {
        Some(exempt) if exempt.latest == attempt && exempt.count > 0 => {
            exempt.count -= 1;
            Action::RestartJobSetAndIgnoreMaxRestarts
        }
        exempt if is_paid => {
            // A free restart of the set exempts one attempt, and this one must go on counting.
            let exempt = exempt.get_or_insert(ExemptAttempts { count: 0, latest: attempt });
            exempt.count = exempt.count.saturating_sub(1);
            Action::RestartJobSetAndIgnoreMaxRestarts
        }
        _ => Action::RestartJobSet,
    };
    let limits = Limits {
        max_restarts: u32::MAX,
        max_consecutive: None,
        ..budget::limits(inputs, &decision.state, 0)
    };
    let ended = Attempt { failed_at: inputs.now, recorded_at: inputs.now, never_started: false };
    match charge::apply_within(decision, action, Slot { entry: 0, index: 0 }, limits, ended) {
        Ruling::Restart { .. } => {
            let message =
                "An in-place restart began after some pods had succeeded, so all Jobs are recreated";
            decision.note_set_restart(inputs, "InPlaceRestartAfterSuccess", message);
        }
        Ruling::FailSet(_) | Ruling::FailIndex(_) => {
            decision.finish(Phase::Failed, "ReachedMaxRestarts", "The set cannot count another restart");
        }
    }
    decision.ledger_changed(inputs);
}
