//! Following an open incident's evidence, and settling it.

use std::collections::{HashMap, HashSet};

use jobset_api::{Action, CauseKind, Incident, IncidentState, Scope};
use jobset_policy::OutOfWork;
use jobset_retry::{Attempt, Outcome, Ruling, Slot};

use super::{from_stored, late_evidence, to_stored};
use crate::cache::{Existence, JobPods};
use crate::pass::decide::cause::{Cause, Judge, Member, Timeline};
use crate::pass::decide::decision::Decision;
use crate::pass::decide::failures::{FailedJob, Why};
use crate::pass::decide::verdict::{self, Begun};
use crate::pass::decide::{charge, history, keep};
use crate::pass::draft::Draft;
use crate::pass::incidents::covers;
use crate::pass::inputs::Inputs;
use crate::pass::pending::Wait;
use crate::pass::state::{IndexJob, SetState};
use crate::pass::supervisor::{self, restart::KeptJobs};
use crate::time::whole_second;
use crate::{Origin, Pod, Uid};

/// Whether this failure has its incident already, which keeps the Job as it is until it closes.
pub(super) fn is_awaiting_verdict(incidents: &[Incident], job: &FailedJob<'_>) -> bool {
    incidents.iter().any(|incident| {
        incident.state == IncidentState::Failing
            && incident.first.job == *job.cached.job.id.name
            && job.cached.job.origin.as_ref().is_some_and(|origin| is_first_attempt(incident, origin))
    })
}

fn is_first_attempt(incident: &Incident, origin: &Origin) -> bool {
    let first = &incident.first;
    origin.attempt.map(i64::from) == Some(first.attempt) && i64::from(origin.job_attempt) == first.job_attempt
}

pub(super) fn follow_up<'a>(
    inputs: &Inputs<'a>,
    decision: &mut Decision<'_, 'a>,
    judge: &mut Judge<'_, 'a>,
) -> Result<(), OutOfWork> {
    let mut all_members = find_members(inputs, &decision.state, &decision.draft).into_iter();
    let (mut needed, mut position, mut result) = (HashSet::new(), 0, Ok(()));
    while let Some((members, jobs)) = all_members.next().filter(|_| !decision.is_finished() && result.is_ok())
    {
        needed.extend(jobs);
        let mut incident = decision.draft.extensions.incidents.remove(position);
        let others = decision.draft.extensions.incidents.len();
        let is_open = follow(inputs, decision, judge, &mut incident, &members);
        if decision.draft.extensions.incidents.len() < others {
            // Its verdict has absorbed some, so the rest are followed in the next pass.
            break;
        }
        if is_open != Ok(false) {
            decision.draft.extensions.incidents.insert(position, incident);
            position += 1;
        }
        result = is_open.map(drop);
    }
    if !decision.verdicts.is_empty() {
        decision.ledger_changed(inputs);
    }
    decision.evidence_needed = result.is_ok().then_some(needed);
    result
}

/// For each incident, the Jobs of its attempt that have pods in the cache, and their UIDs.
fn find_members<'a>(
    inputs: &Inputs<'a>,
    state: &SetState<'a>,
    draft: &Draft,
) -> Vec<(Vec<Member<'a>>, Vec<Uid>)> {
    let (status, incidents) = (&draft.extensions, &draft.extensions.incidents);
    // A restart reopens the indexes that had failed for good, and then only their records tell of them.
    let final_action = Action::FailJob.to_string();
    let records = draft.status.failures.iter().filter(|record| record.action == final_action);
    let judged: HashSet<_> = records.filter_map(|record| record.pod.as_deref()).collect();
    let of_processes: Vec<_> =
        incidents.iter().map(|incident| KeptJobs::of(inputs, state, status, incident)).collect();
    let mut found: Vec<_> = incidents.iter().map(|_| (Vec::new(), Vec::new())).collect();
    // A sweep may have many incidents, of one Job each.
    let (mut by_job, mut wider) = (HashMap::<Slot, Vec<_>>::new(), Vec::new());
    for (position, incident) in incidents.iter().enumerate() {
        match state.slot_named(inputs.name, &incident.first.job) {
            Some(first) if Scope::from(incident.scope) == Scope::Index => {
                by_job.entry(first).or_default().push((position, first));
            }
            Some(first) => wider.push((position, first)),
            None => {}
        }
    }
    for (uid, pods) in inputs.children.pods.iter().take(if incidents.is_empty() { 0 } else { usize::MAX }) {
        let Some(origin) = &pods.origin else { continue };
        let Some(slot) = state.slot(origin) else { continue };
        let is_judged = !judged.is_empty() && pods.with_deleted().any(|pod| judged.contains(&*pod.id.name));
        for (position, first) in by_job.get(&slot).into_iter().flatten().chain(&wider) {
            let is_in = match &of_processes[*position] {
                Some(kept) => kept.had(state, origin, slot),
                None => is_member(state, &incidents[*position], *first, origin, slot),
            };
            if is_in && (!is_judged || slot == *first) {
                found[*position].0.push(member(inputs, state, slot, uid, pods));
                found[*position].1.push(uid.clone());
            }
        }
    }
    for (members, _) in &mut found {
        members.sort_by_key(|member| member.slot);
    }
    found
}

/// Whether a Job was current when the incident was opened, and in its scope.
fn is_member(state: &SetState<'_>, incident: &Incident, first: Slot, origin: &Origin, slot: Slot) -> bool {
    if slot == first {
        return is_first_attempt(incident, origin);
    }
    // Since the incident opened, a member has been restarted only with its whole replicated Job.
    let of_job =
        state.ledger.entries[slot.entry].job_attempt(slot.index).saturating_sub(origin.job_attempt.into());
    let of_replicated_job = incident.first.replicated_job_restarts.map_or(0, |before| {
        u64::from(state.ledger.entries[first.entry].restarts()).saturating_sub(before.unsigned_abs())
    });
    covers(Scope::from(incident.scope), first, slot)
        && origin.attempt.map(i64::from) == Some(incident.first.attempt)
        && of_job == of_replicated_job
        && state.outcome(slot) != Outcome::Failed
}

fn member<'a>(
    inputs: &Inputs<'a>,
    state: &SetState<'a>,
    slot: Slot,
    uid: &Uid,
    pods: &'a JobPods,
) -> Member<'a> {
    let job = match state.job_at(slot) {
        IndexJob::Current(_, cached) | IndexJob::Stale(cached) => {
            Some(cached).filter(|cached| cached.job.id.uid == *uid)
        }
        IndexJob::None => None,
    };
    let why = job.and_then(|cached| Why::of(&cached.job, inputs.now));
    Member { slot, job, pods: Some(pods), why, counts_without_pod: false }
}

/// Returns whether the incident stays open.
fn follow<'a>(
    inputs: &Inputs<'a>,
    decision: &mut Decision<'_, 'a>,
    judge: &mut Judge<'_, 'a>,
    incident: &mut Incident,
    members: &[Member<'a>],
) -> Result<bool, OutOfWork> {
    let first = decision.state.slot_named(inputs.name, &incident.first.job);
    let (Some(first), Some(stored)) = (first, from_stored(inputs, &decision.state, incident)) else {
        return Ok(false);
    };
    if incident.state == IncidentState::ClearingUp {
        return Ok(true);
    }
    if is_overtaken(&decision.state, incident, first) {
        decision.must_save_first = true;
        return Ok(false);
    }
    let is_past_deadline = inputs.now >= incident.deadline.0;
    let awaited: Vec<_> =
        late_evidence::awaited_pods(inputs, members).filter(|_| !is_past_deadline).collect();
    let failed_at = incident.first.time.as_ref().map_or(incident.opened_at.0, |time| time.0);
    let timeline = Timeline {
        first_failure: incident.first.pod_time.as_ref().map_or(failed_at, |time| time.0),
        first_version: 0,
        opened_at: Some(incident.opened_at.0),
        is_last_look: awaited.is_empty(),
    };
    let why = Why {
        time: failed_at,
        reason: &incident.first.reason,
        message: incident.first.message.as_str().into(),
    };
    let found = judge.find_cause(&decision.state, (first, &why), members, &timeline)?;
    let cause = likelier(inputs, decision, (incident, members), stored, found);
    let has_failed = |member: &Member<'_>| {
        let mut pods = member.pods.into_iter().flat_map(JobPods::existing);
        member.why.is_some() || member.slot == first || pods.any(|pod| supervisor::has_crashed(inputs, pod))
    };
    let failed_after = members.iter().filter(|member| member.slot != cause.slot && has_failed(member));
    let failed_jobs =
        failed_after.count().saturating_add(1).max(incident.failed_jobs.try_into().unwrap_or(1));

    let action = cause.matched.action;
    let awaits_others = incident.state == IncidentState::Failing
        && !charge::can_pay(inputs, decision, action, cause.slot)
        && charge::reserved(inputs, decision, action, cause.slot) > 0;
    // No cause is likelier than a node's fault.
    let awaited_pod = awaited.iter().min_by_key(|pod| &pod.id.name).filter(|_| cause.kind != CauseKind::Node);
    if awaited_pod.is_none() && (!awaits_others || is_past_deadline) {
        settle(inputs, decision, incident, first, cause, failed_jobs);
        return Ok(false);
    }
    if let Some(pod) = awaited_pod {
        let failing = (incident.state == IncidentState::Failing).then_some(incident.scope.into());
        let job = incident.first.job.clone();
        decision.pending.wait_for(Wait::Evidence { pod, total: awaited.len(), job, failing });
    }
    decision.pending.set_timer(incident.deadline.0);
    let cause = to_stored(&cause);
    // The pod may be gone soon, and then the status is all that a new leader has of it.
    decision.must_save_first |= cause != incident.cause;
    (incident.cause, incident.failed_jobs) = (cause, failed_jobs.try_into().unwrap_or(i32::MAX));
    Ok(true)
}

/// Whether a Job that was about to fail alone has been replaced or cancelled meanwhile.
fn is_overtaken(state: &SetState<'_>, incident: &Incident, first: Slot) -> bool {
    let has_restarted = i64::from(state.ledger.restarts()) > incident.first.attempt
        || state.ledger.entries[first.entry].job_attempt(first.index)
            > incident.first.job_attempt.unsigned_abs();
    incident.state == IncidentState::Failing
        && Scope::from(incident.scope) == Scope::Index
        && (has_restarted || !state.is_open(first))
}

/// The stored cause stands unless another is likelier, since its pod may have left the cache.
fn likelier<'a>(
    inputs: &Inputs<'_>,
    decision: &mut Decision<'_, '_>,
    (incident, members): (&Incident, &[Member<'a>]),
    stored: Cause<'a>,
    found: Option<Cause<'a>>,
) -> Cause<'a> {
    let Some(found) = found else { return stored };
    // The status has whole seconds, and the supervisor knows which exit of one second came first.
    let is_timed_finer = found.since != stored.since
        && (found.rank().0, found.rank().1, whole_second(found.since)) == stored.rank()
        && found.record.pod != stored.record.pod
        && inputs.extensions.supervisor.is_some();
    // The pod watch also orders the failures of one second, for a leader that was watching by then.
    let came_first = inputs.cluster.leading_since().is_none_or(|since| since <= incident.opened_at.0)
        && failed_before(&found, &stored, members);
    let names_a_pod = stored.record.pod.is_none() && found.pod.is_some();
    let wins_tie = found.rank() == stored.rank() && (came_first || names_a_pod);
    if found.rank() < stored.rank() || is_timed_finer || wins_tie {
        if let Some(victim) = stored.record.pod.as_ref().filter(|_| stored.record.pod != found.record.pod) {
            keep::release_pod(decision, victim);
        }
        return found;
    }
    let is_same = found.record.pod == stored.record.pod && found.rank() == stored.rank();
    if is_same && found.matched.action == stored.matched.action {
        Cause { record: stored.record, ..found }
    } else {
        stored
    }
}

fn failed_before(found: &Cause<'_>, stored: &Cause<'_>, members: &[Member<'_>]) -> bool {
    let pods = members.iter().filter(|member| member.slot == stored.slot).filter_map(|member| member.pods);
    let stored_pod =
        pods.flat_map(JobPods::with_deleted).find(|pod| stored.record.pod.as_deref() == Some(&pod.id.name));
    let version = |pod: Option<&Pod>| pod?.end.as_ref()?.failed_version;
    version(found.pod).zip(version(stored_pod)).is_some_and(|(found, stored)| found < stored)
}

fn settle<'a>(
    inputs: &Inputs<'a>,
    decision: &mut Decision<'_, 'a>,
    incident: &Incident,
    first: Slot,
    cause: Cause<'_>,
    mut failed_jobs: usize,
) {
    let (action, scope) = (cause.matched.action, Scope::from(incident.scope));
    let has_restarted = incident.state == IncidentState::Restarting && action.is_restart();
    let set_has_restarted = i64::from(decision.state.ledger.restarts()) > incident.first.attempt;
    let (ruling, begun) = if has_restarted && (action.scope() <= scope || set_has_restarted) {
        let paid = charge::restart_of(action.scope().min(scope), action.is_charged());
        (charge::charge_late(inputs, decision, paid, cause.slot), Begun::Earlier(incident.opened_at.0))
    } else {
        let attempt =
            Attempt { failed_at: incident.opened_at.0, recorded_at: inputs.now, never_started: false };
        (charge::apply_action(inputs, decision, action, cause.slot, attempt), Begun::Now)
    };
    let goes_on = !matches!(ruling, Ruling::FailSet(_));
    if goes_on && incident.state == IncidentState::Failing && scope == Scope::Set {
        replace_stopped_jobs(decision, action.scope(), first);
    }
    if matches!((ruling, begun), (Ruling::Restart { .. }, Begun::Now)) && action.scope() > scope {
        failed_jobs += absorb_narrower(inputs, decision, action.scope(), cause.slot);
    }
    verdict::announce(inputs, decision, cause, ruling, failed_jobs, begun);
}

/// A cause that reaches further than its incident did makes consequences of the narrower incidents there,
/// so they close with no charge and no record. Returns how many Jobs had failed in them.
fn absorb_narrower(inputs: &Inputs<'_>, decision: &mut Decision<'_, '_>, scope: Scope, from: Slot) -> usize {
    let state = &*decision.state;
    let is_absorbed = |other: &mut Incident| {
        // One that only lacks the budget for a narrow restart has stopped the whole set.
        let lacks_budget = other.state == IncidentState::Failing && other.cause.action.scope() < scope;
        other.state != IncidentState::ClearingUp
            && (Scope::from(other.scope) < scope || (lacks_budget && scope == Scope::Set))
            && state.slot_named(inputs.name, &other.first.job).is_some_and(|slot| covers(scope, from, slot))
    };
    let absorbed: Vec<_> = decision.draft.extensions.incidents.extract_if(.., is_absorbed).collect();
    for victim in absorbed.iter().filter_map(|other| other.cause.record.pod.as_ref()) {
        keep::release_pod(decision, victim);
    }
    absorbed.iter().map(|other| usize::try_from(other.failed_jobs).unwrap_or(1)).sum()
}

/// The set goes on after all. The Jobs that were told to stop are replaced, however their pods have answered.
fn replace_stopped_jobs(decision: &mut Decision<'_, '_>, restarted: Scope, first: Slot) {
    let jobs = decision.state.current_jobs();
    let stopped = jobs
        .filter(|(slot, job, _)| job.existence == Existence::Terminating && !covers(restarted, first, *slot));
    for slot in stopped.map(|(slot, ..)| slot).collect::<Vec<_>>() {
        if decision.state.is_open(slot) {
            decision.ledger_mut().replace(slot);
        }
    }
}

/// A set that has finished waits for nothing, so its incidents close with the causes that they have.
pub(in crate::pass::decide) fn close_all<'a>(inputs: &Inputs<'a>, decision: &mut Decision<'_, 'a>) {
    let recorded = decision.verdicts.len();
    for incident in std::mem::take(&mut decision.draft.extensions.incidents) {
        let Some(cause) = from_stored(inputs, &decision.state, &incident) else { continue };
        let (action, begun) = (cause.matched.action, Begun::Earlier(incident.opened_at.0));
        let ruling = match incident.state {
            IncidentState::Restarting if action.is_restart() => {
                let paid = charge::restart_of(action.scope().min(incident.scope.into()), action.is_charged());
                charge::charge_late(inputs, decision, paid, cause.slot)
            }
            IncidentState::Restarting | IncidentState::Failing => {
                let records = vec![cause.record.clone()];
                history::add_records(&mut decision.draft.status.failures, inputs.name, records);
                decision.draft.causes.push((cause.slot, cause.record));
                continue;
            }
            _ => continue,
        };
        verdict::announce(
            inputs,
            decision,
            cause,
            ruling,
            incident.failed_jobs.try_into().unwrap_or(1),
            begun,
        );
    }
    verdict::record_from(inputs, decision, recorded);
}
