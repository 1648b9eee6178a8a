//! From failed Jobs to incidents.

use std::collections::BTreeSet;

use jobset_api::{FirstFailure, Incident, IncidentState, Scope};
use jobset_policy::{Failure, OutOfWork, select};
use jobset_retry::{Attempt, Outcome, Ruling, Slot};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{MicroTime, Time};

use super::{half_attempt, late_evidence, pod_lists, to_stored};
use crate::pass::decide::cause::{Cause, Judge, Member, Timeline};
use crate::pass::decide::decision::Decision;
use crate::pass::decide::failures::{FailedJob, STARTUP_REASON, Why};
use crate::pass::decide::verdict::{self, Begun};
use crate::pass::decide::{charge, explain, keep};
use crate::pass::incidents::{covers, set_is_failing};
use crate::pass::inputs::Inputs;
use crate::pass::state::{IndexJob, SetState};
use crate::text::{MAX_NOTE, plain};
use crate::time::whole_second;

const MAX_VERDICTS: usize = 2000;

/// So that the status stays small. Further incidents are settled with what is known at once.
const MAX_OPEN: usize = 100;

/// A failed Job, and the cause that its own pods give.
pub(super) struct OwnCause<'f, 'a> {
    pub(super) failed: &'f FailedJob<'a>,
    pub(super) cause: Cause<'a>,
    timeline: Timeline,
}

/// A new incident, before anything is done about it.
pub(super) struct Opening<'f, 'a> {
    pub(super) first: &'f FailedJob<'a>,
    pub(super) cause: Cause<'a>,
    pub(super) timeline: Timeline,
    pub(super) failed_jobs: usize,
    /// Whether some pod in its scope has yet to stop, and may have something to tell.
    awaits_pods: bool,
}

/// `failed` is in the order of the Jobs' places.
pub(super) fn open<'a>(
    inputs: &Inputs<'a>,
    decision: &mut Decision<'_, 'a>,
    judge: &mut Judge<'_, 'a>,
    failed: &[FailedJob<'a>],
) -> Result<(), OutOfWork> {
    let mut own_causes = Vec::new();
    for job in failed {
        let members = members(inputs, &decision.state, failed, Scope::Index, job.slot);
        let timeline = Timeline::of(&members, inputs.now);
        let cause = judge.find_cause(&decision.state, (job.slot, &job.why), &members, &timeline)?;
        own_causes.extend(cause.map(|cause| OwnCause { failed: job, cause, timeline }));
    }
    // A deadline can be the cause before its pods are listed. Any other failure has a pod to be found first.
    let mut podless: BTreeSet<_> =
        own_causes.iter().filter(|own| own.failed.why.is_deadline()).filter_map(slot_if_podless).collect();
    let own_causes = pod_lists::ready_to_judge(inputs, decision, own_causes);
    if own_causes.is_empty() {
        return Ok(());
    }
    podless.extend(own_causes.iter().filter_map(slot_if_podless));

    let mut openings = Vec::new();
    for position in first_failures(&decision.state, &own_causes).into_iter().take(MAX_VERDICTS) {
        let own = &own_causes[position];
        openings.push(search_scope(inputs, &decision.state, judge, (failed, &podless), &own_causes, own)?);
    }
    // A cause found further afield may reach further than the first failure did, and then covers the others.
    if let Some(widest) =
        openings.iter().position(|opening| opening.cause.matched.action.scope() == Scope::Set)
    {
        openings = vec![openings.swap_remove(widest)];
    }

    for (slot, cached) in decision.state.ahead.clone() {
        charge::catch_up_with_label(decision, slot, cached);
    }
    for opening in openings {
        if decision.is_finished() || set_is_failing(&decision.draft.extensions.incidents) {
            break;
        }
        if !half_attempt::start_over(inputs, decision, &opening) {
            begin(inputs, decision, opening);
        }
    }
    decision.ledger_changed(inputs);
    Ok(())
}

fn slot_if_podless(own: &OwnCause<'_, '_>) -> Option<Slot> {
    own.cause.pod.is_none().then_some(own.failed.slot)
}

/// The positions of the failures that open an incident. The others are in the scope of one of them.
fn first_failures(state: &SetState<'_>, own_causes: &[OwnCause<'_, '_>]) -> Vec<usize> {
    let judged: Vec<_> = own_causes
        .iter()
        .map(|OwnCause { failed, cause, .. }| {
            let replicated_job = &state.replicated_jobs[failed.slot.entry];
            let failure = Failure {
                entry: &replicated_job.spec.name,
                global_index: replicated_job.first_global_index + u64::from(failed.slot.index),
                time: failed.why.time,
                ..Failure::default()
            };
            (failure, cause.matched.clone())
        })
        .collect();
    select(&judged)
}

/// The current Jobs in a scope. One that has failed for good has had its verdict, and explains no other.
fn members<'a>(
    inputs: &Inputs<'a>,
    state: &SetState<'a>,
    failed: &[FailedJob<'a>],
    scope: Scope,
    from: Slot,
) -> Vec<Member<'a>> {
    let (positions, only_index) = match scope {
        Scope::Set => (0..state.replicated_jobs.len(), None),
        Scope::Entry => (from.entry..from.entry + 1, None),
        Scope::Index => (from.entry..from.entry + 1, Some(from.index)),
    };
    let slots = positions.flat_map(|entry| {
        let indexes = only_index.map_or(0..state.ledger.entries[entry].replicas(), |index| index..index + 1);
        indexes.map(move |index| Slot { entry, index })
    });
    let members = slots.filter(|slot| state.outcome(*slot) != Outcome::Failed).filter_map(|slot| {
        let IndexJob::Current(_, cached) = state.job_at(slot) else { return None };
        let why =
            failed.binary_search_by_key(&slot, |job| job.slot).ok().map(|found| failed[found].why.clone());
        let pods = inputs.children.pods.get(&cached.job.id.uid);
        Some(Member { slot, job: Some(cached), pods, counts_without_pod: why.is_some(), why })
    });
    members.collect()
}

/// Looks for a likelier cause among all the pods that the first failure's own action reaches.
/// `podless` are the failed Jobs whose own pods gave no cause.
fn search_scope<'f, 'a>(
    inputs: &Inputs<'a>,
    state: &SetState<'a>,
    judge: &mut Judge<'_, 'a>,
    (failed, podless): (&[FailedJob<'a>], &BTreeSet<Slot>),
    own_causes: &[OwnCause<'f, 'a>],
    own: &OwnCause<'f, 'a>,
) -> Result<Opening<'f, 'a>, OutOfWork> {
    let (first, scope) = (own.failed, own.cause.matched.action.scope());
    let mut members = members(inputs, state, failed, scope, first.slot);
    let awaits_pods = late_evidence::awaited_pods(inputs, &members).next().is_some();
    let mut opening = Opening {
        first,
        cause: own.cause.clone(),
        timeline: own.timeline,
        failed_jobs: 1,
        // No pod need be at fault for a deadline.
        awaits_pods: awaits_pods && !first.why.is_deadline(),
    };
    if scope == Scope::Index {
        return Ok(opening);
    }
    // A Job whose pod failed too late to be the cause must not be the cause in that pod's place.
    for member in &mut members {
        member.counts_without_pod = podless.contains(&member.slot);
    }
    // A failure with a narrower action is an accident of its own, and does not date this one.
    let alike = own_causes.iter().filter(|other| {
        covers(scope, first.slot, other.failed.slot) && other.cause.matched.action.scope() >= scope
    });
    opening.timeline = alike.fold(own.timeline, |timeline, other| timeline.with_earlier(&other.timeline));
    opening.timeline.is_last_look = !awaits_pods;
    if let Some(cause) = judge.find_cause(state, (first.slot, &first.why), &members, &opening.timeline)? {
        opening.cause = cause;
    }
    let (scope, cause_slot) = (opening.cause.matched.action.scope(), opening.cause.slot);
    let is_by_deadline = members
        .iter()
        .any(|member| member.slot == cause_slot && member.why.as_ref().is_some_and(Why::is_deadline));
    opening.awaits_pods |= awaits_pods && !is_by_deadline;
    opening.failed_jobs =
        1 + failed.iter().filter(|job| job.slot != cause_slot && covers(scope, cause_slot, job.slot)).count();
    Ok(opening)
}

/// Acts on the likeliest cause so far, and leaves the incident open if a likelier one may yet show.
fn begin<'a>(inputs: &Inputs<'a>, decision: &mut Decision<'_, 'a>, opening: Opening<'_, 'a>) {
    let (action, slot, why) = (opening.cause.matched.action, opening.cause.slot, &opening.first.why);
    let attempt =
        Attempt { failed_at: why.time, recorded_at: inputs.now, never_started: why.reason == STARTUP_REASON };
    let can_pay = action.is_restart() && charge::can_pay(inputs, decision, action, slot);
    // The last restart of the budget may be owed to an open incident, or turn out not to be.
    let awaits_others = !can_pay && charge::reserved(inputs, decision, action, slot) > 0;
    let awaits_pods = opening.awaits_pods && late_evidence::could_matter(inputs, &opening.cause);
    let has_room = decision.draft.extensions.incidents.len() < MAX_OPEN;
    if !(awaits_pods || awaits_others) || !has_room {
        let ruling = charge::apply_action(inputs, decision, action, slot, attempt);
        return verdict::announce(inputs, decision, opening.cause, ruling, opening.failed_jobs, Begun::Now);
    }

    let (state, scope) = if !can_pay {
        let fails_alone = action.scope() == Scope::Index
            && (!action.is_restart() || charge::is_per_index(decision, action, slot));
        (IncidentState::Failing, if fails_alone { Scope::Index } else { Scope::Set })
    } else {
        // No counter ever falls, so the restart is free until its cause is certain.
        match charge::apply_action(inputs, decision, charge::restart_of(action.scope(), false), slot, attempt)
        {
            Ruling::Restart { streak, .. } => {
                let replicated_job = &decision.state.replicated_jobs[slot.entry].spec.name;
                let restart = explain::restart(action.scope(), streak, replicated_job, inputs.now);
                let first = &opening.first.cached.job.id.name;
                let failure = format!("Job {first} failed ({}), so {restart}.", why.reason);
                let message =
                    explain::message(&failure, "The cause is settled when the old pods have stopped.", first);
                verdict::begin_restart(inputs, decision, &opening.cause, &message);
                (IncidentState::Restarting, action.scope())
            }
            Ruling::FailSet(_) => (IncidentState::Failing, Scope::Set),
            // `maxConsecutiveRestarts` holds for free restarts too, so no other cause would save it.
            ruling @ Ruling::FailIndex(_) => {
                return verdict::announce(
                    inputs,
                    decision,
                    opening.cause,
                    ruling,
                    opening.failed_jobs,
                    Begun::Now,
                );
            }
        }
    };
    keep::keep_pod(inputs, decision, &opening.cause, state == IncidentState::Restarting);
    store(inputs, decision, &opening, state, scope);
}

pub(super) fn store(
    inputs: &Inputs<'_>,
    decision: &mut Decision<'_, '_>,
    opening: &Opening<'_, '_>,
    state: IncidentState,
    scope: Scope,
) {
    let FailedJob { slot, cached, why } = opening.first;
    let origin = cached.job.origin.as_ref();
    let mut first = FirstFailure::default();
    first.job = cached.job.id.name.to_string();
    first.attempt = origin.and_then(|origin| origin.attempt).unwrap_or(0).into();
    first.job_attempt = origin.map_or(0, |origin| origin.job_attempt).into();
    let own_restarts = decision.state.ledger.entries[slot.entry].record(slot.index).restarts;
    first.replicated_job_restarts =
        (scope == Scope::Entry).then_some(first.job_attempt - i64::from(own_restarts));
    first.reason = why.reason.into();
    first.message = plain(&why.message, MAX_NOTE);
    first.time = Some(Time(whole_second(why.time)));
    first.pod_time = Some(Time(whole_second(opening.timeline.first_failure)));

    let in_scope = decision.state.replicated_jobs.iter().enumerate();
    let in_scope = in_scope.filter(|(position, _)| scope == Scope::Set || *position == slot.entry);
    let deadline = Time(whole_second(late_evidence::deadline(inputs.now, in_scope.map(|(_, job)| job))));
    let opened_at =
        MicroTime(jiff::Timestamp::from_microsecond(inputs.now.as_microsecond()).unwrap_or(inputs.now));
    let mut incident = Incident::new(state, scope, first, to_stored(&opening.cause), opened_at, deadline);
    incident.failed_jobs = opening.failed_jobs.try_into().unwrap_or(i32::MAX);
    decision.draft.extensions.incidents.push(incident);
}
