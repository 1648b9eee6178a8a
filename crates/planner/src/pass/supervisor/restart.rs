//! Beginning a restart of processes, and following it until they may start or their Jobs must go.

use std::collections::{BTreeSet, HashSet};

use jiff::Timestamp;
use jobset_api::{Incident, IncidentState, ProcessRestart, Scope, StatusExtensions, Supervisor, names};
use jobset_retry::{Outcome, Slot};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::MicroTime;

use super::barrier::{View, replaced_slots};
use super::counts::Counts;
pub(in crate::pass) use super::members::Reach;
use super::members::is_running;
use super::waits::SupervisorWait;
use crate::pass::decide::Decision;
use crate::pass::inputs::Inputs;
use crate::pass::order::{self, Blocker};
use crate::pass::pending::{Pending, Wait};
use crate::pass::state::{IndexJob, SetState};
use crate::text::and_more;
use crate::time::after;
use crate::{Event, Origin};

/// How long after its SIGKILL is due a process may take to die, and its agent to say so.
const KILL_SECONDS: i64 = 15;

/// With more Jobs to replace than this, keeping the others is not worth their names in the status.
const MAX_AWAITED: usize = 500;

/// Whether a restart that is about to be booked can be one of processes.
pub(in crate::pass) fn can_keep_pods<'a>(
    inputs: &Inputs<'a>,
    decision: &Decision<'_, 'a>,
    reach: Reach,
) -> bool {
    let state = &*decision.state;
    let is_supervised = inputs.extensions.supervisor.is_some() && inputs.stored_extensions.is_some();
    if !is_supervised || inputs.is_suspended() || !state.ahead.is_empty() {
        return false;
    }
    let counts = Counts::read(decision.draft.extensions.supervisor.as_deref(), state);
    let view = View { inputs, state, counts, avoided_nodes: &decision.draft.status.avoided_nodes };
    let (mut kept, mut broken) = (0, 0);
    for slot in reach.slots(state) {
        // The status has lost count, and only new pods can agree with it again.
        let is_ahead =
            view.members(slot).any(|pod| pod.process().is_some_and(|process| process.attempt > pod.attempt));
        if state.outcome(slot) != Outcome::Open || is_ahead {
            return false;
        }
        if view.is_broken(slot) {
            broken += 1;
        } else if is_running(state, slot)
            && view.members(slot).any(|pod| pod.is_usable() && pod.pod.node.is_some())
        {
            kept += 1;
        }
    }
    let can_wait = broken == 0 || (broken <= MAX_AWAITED && !view.lacks_room(reach, &HashSet::new()));
    kept > 0 && can_wait && !view.has_success(reach)
}

/// Makes the restart that the ledger has just booked one of processes, unless too many in its streak have
/// been. Its charge and its wait stand.
pub(in crate::pass) fn keep_pods(
    inputs: &Inputs<'_>,
    decision: &mut Decision<'_, '_>,
    reach: Reach,
    streak: u32,
) {
    let most = inputs.extensions.supervisor.as_deref().map_or(0, Supervisor::max_in_a_row);
    if streak.is_multiple_of(most.saturating_add(1)) {
        return;
    }
    decision.ledger_mut().keep_jobs(reach.scope, reach.slot);
    let (state, status) = (&decision.state, decision.draft.extensions.supervisor.get_or_insert_default());
    let mut counts = Counts::read(Some(status), state);
    counts.add(reach.scope, reach.slot, 1);
    counts.write(status, state);

    // Its incident is opened at the same time, by which the two know each other.
    let since = Timestamp::from_microsecond(inputs.now.as_microsecond()).unwrap_or(inputs.now);
    let mut restart = ProcessRestart::new(MicroTime(since));
    let name = &state.replicated_jobs[reach.slot.entry].spec.name;
    restart.replicated_job = (reach.scope != Scope::Set).then(|| name.clone());
    restart.index = i32::try_from(reach.slot.index).ok().filter(|_| reach.scope == Scope::Index);
    let is_within =
        |other: &mut ProcessRestart| Reach::of(other, state).is_none_or(|other| reach.contains(other));
    let earlier = status.restarting.extract_if(.., is_within).flat_map(|other| other.awaited_jobs);
    // One that is there again has to be looked at like any other.
    let is_missing = |job: &String| {
        state
            .slot_named(inputs.name, job)
            .is_some_and(|slot| !matches!(state.job_at(slot), IndexJob::Current(..)))
    };
    restart.awaited_jobs = earlier.filter(is_missing).collect();
    status.restarting.push(restart);
}

/// What comes next for one restart.
enum Next {
    Wait,
    Start,
    ReplaceJobs(BTreeSet<Slot>),
    ReplaceAll(Reach, String),
}

/// Takes each restart of processes a step further. It comes before failures are looked for, because what
/// goes wrong with a pod between two attempts is part of the restart, and costs nothing more.
pub(in crate::pass) fn advance<'a>(inputs: &Inputs<'a>, decision: &mut Decision<'_, 'a>) {
    let is_finished = decision.draft.is_finished();
    let Decision { state, draft, pending, .. } = decision;
    let Some(mut status) =
        draft.extensions.supervisor.take_if(|status| !status.restarting.is_empty() && !is_finished)
    else {
        return;
    };
    let view = View {
        inputs,
        state,
        counts: Counts::read(Some(&status), state),
        avoided_nodes: &draft.status.avoided_nodes,
    };
    let blockers = order::blockers(inputs, state);
    let next = |restart| next(&view, &blockers, &draft.extensions.incidents, restart, pending);
    let steps: Vec<_> = status.restarting.iter().map(next).collect();
    let (mut counts, mut has_replaced) = (view.counts, false);

    for (mut restart, step) in std::mem::take(&mut status.restarting).into_iter().zip(steps) {
        match step {
            Next::Wait => status.restarting.push(restart),
            Next::Start => decision.must_save_first = true,
            // A new Job starts its pods at once, where the Job controller would wait 10 s, and twice that
            // each time.
            Next::ReplaceJobs(slots) => {
                for slot in slots {
                    if decision.ledger_mut().replace(slot) {
                        // Its processes must have the same attempt as their peers.
                        counts.add(Scope::Index, slot, -1);
                    }
                    let name = &decision.state.replicated_jobs[slot.entry].spec.name;
                    restart.awaited_jobs.push(names::job(inputs.name, name, slot.index));
                }
                status.restarting.push(restart);
                has_replaced = true;
            }
            Next::ReplaceAll(reach, why) => {
                decision.ledger_mut().restart_outside_streak(reach.scope, reach.slot);
                let note =
                    format!("The restart replaces its Jobs after all, at no further charge, because {why}");
                decision.draft.events.push(Event::warning("JobsReplaced", &note));
                has_replaced = true;
            }
        }
    }
    counts.write(&mut status, &decision.state);
    decision.draft.extensions.supervisor = Some(status);
    if has_replaced {
        decision.ledger_changed(inputs);
    }
}

fn next<'a>(
    view: &View<'_, 'a>,
    blockers: &[Option<Blocker<'_>>],
    incidents: &[Incident],
    restart: &ProcessRestart,
    pending: &mut Pending<'a>,
) -> Next {
    let View { inputs, state, .. } = *view;
    let (Some(reach), Some(supervisor)) = (Reach::of(restart, state), &inputs.extensions.supervisor) else {
        return Next::Start;
    };
    let replaced = replaced_slots(inputs, state, restart);
    let is_kept = |slot| !replaced.contains(&slot) && matches!(state.job_at(slot), IndexJob::Current(..));
    // New pods, after a resume or a restart of Jobs, wait for nothing.
    if inputs.is_suspended() || !reach.slots(state).any(is_kept) {
        return Next::Start;
    }
    if view.has_success(reach) {
        return Next::ReplaceAll(reach, "a pod has succeeded meanwhile".into());
    }

    let barrier = view.barrier(reach, &replaced, blockers);
    let is_stopping = !barrier.stopping.is_empty() || !barrier.unheard.is_empty();
    // While no agent is heard, the fault may be ours.
    let heard =
        inputs.children.agents.as_ref().filter(|agents| agents.last_heard >= restart.since.0 && is_stopping);
    let patience = i64::from(supervisor.stop_grace()) + KILL_SECONDS;
    let deadline = heard.map(|agents| after(agents.hearing_since.max(restart.since.0), patience));
    let mut lost = BTreeSet::from_iter(barrier.broken);
    match (deadline, barrier.stopping.first()) {
        (Some(deadline), _) if inputs.now < deadline => pending.set_timer(deadline),
        (Some(_), Some(first)) => {
            let pods = format!("{}{}", first.pod.id.name, and_more(barrier.stopping.len()));
            return Next::ReplaceAll(reach, format!("a process in pod {pods} will not die"));
        }
        (Some(_), None) => lost.extend(barrier.unheard.iter().map(|member| member.slot)),
        (None, _) => {}
    }
    if lost.len() + replaced.len() > MAX_AWAITED {
        return Next::ReplaceAll(reach, "too many have lost a pod".into());
    } else if !lost.is_empty() && view.lacks_room(reach, &replaced) {
        return Next::ReplaceAll(reach, "a pod is lost while others wait for a node".into());
    } else if !lost.is_empty() {
        return Next::ReplaceJobs(lost);
    }

    if let Some(time) = barrier.patient_until {
        pending.set_timer(time);
    }
    if is_stopping || barrier.awaits_jobs {
        let wait = if is_stopping { SupervisorWait::Stop } else { SupervisorWait::ReplacedJobs };
        pending.wait_for(Wait::Supervisor(wait));
        return Next::Wait;
    }
    // A pod that is lost during the backoff is still part of this restart.
    if let Some(due) =
        reach.slots(state).map(|slot| state.ledger.due(slot)).max().filter(|due| inputs.now < *due)
    {
        pending.set_timer(due);
        return Next::Wait;
    }
    // A new process would take the place of the evidence, and the verdict may yet be to fail.
    let is_open =
        |incident: &Incident| incident.opened_at == restart.since && is_of(inputs, state, incident, reach);
    if incidents.iter().any(is_open) { Next::Wait } else { Next::Start }
}

fn is_of(inputs: &Inputs<'_>, state: &SetState<'_>, incident: &Incident, reach: Reach) -> bool {
    let first = state.slot_named(inputs.name, &incident.first.job);
    incident.state == IncidentState::Restarting
        && first.is_some_and(|slot| reach.contains(Reach { scope: Scope::Index, slot }))
}

/// The Jobs of an incident whose restart is one of processes. Their attempts do not tell them from new ones.
pub(in crate::pass) struct KeptJobs {
    reach: Reach,
    replaced: HashSet<Slot>,
}

impl KeptJobs {
    pub(in crate::pass) fn of(
        inputs: &Inputs<'_>,
        state: &SetState<'_>,
        status: &StatusExtensions,
        incident: &Incident,
    ) -> Option<Self> {
        let restarts = status.supervisor.as_ref()?.restarting.iter();
        restarts.filter(|restart| restart.since == incident.opened_at).find_map(|restart| {
            let reach = Reach::of(restart, state).filter(|reach| is_of(inputs, state, incident, *reach))?;
            Some(Self { reach, replaced: replaced_slots(inputs, state, restart) })
        })
    }

    /// Whether this Job was current when the incident was opened, and in its scope.
    pub(in crate::pass) fn had(&self, state: &SetState<'_>, origin: &Origin, slot: Slot) -> bool {
        let replacements = state.ledger.entries[slot.entry]
            .job_attempt(slot.index)
            .saturating_sub(origin.job_attempt.into());
        self.reach.contains(Reach { scope: Scope::Index, slot })
            && origin.attempt == Some(state.ledger.restarts())
            && replacements == u64::from(self.replaced.contains(&slot))
    }
}
