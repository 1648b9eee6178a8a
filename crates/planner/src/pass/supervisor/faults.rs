//! The failures that only the supervisor can see: exits, stalls, and the loss of a pod whose Job bears it.

use jiff::Timestamp;
use jobset_api::{ProgressScope, SupervisorStatus};
use jobset_retry::Slot;

use super::counts::Counts;
use super::members::{self, Member, Reach};
use super::stalls;
use crate::PodPhase;
use crate::cache::CachedJob;
use crate::pass::inputs::Inputs;
use crate::pass::pending::Pending;
use crate::pass::state::SetState;
use crate::time::after;

/// What Kubernetes says of a Job that may not lose a pod, so that the same rules serve with the supervisor.
pub(in crate::pass) const FAILED: &str = "BackoffLimitExceeded";

/// How long Kubernetes may take to show that a Job whose processes have all succeeded is complete.
const COMPLETION_SECONDS: i64 = 15;

/// A failure of a Job that Kubernetes keeps running.
pub(in crate::pass) struct Fault<'a> {
    pub(in crate::pass) slot: Slot,
    pub(in crate::pass) job: &'a CachedJob,
    pub(in crate::pass) time: Timestamp,
    pub(in crate::pass) reason: &'static str,
    pub(in crate::pass) message: String,
}

impl<'a> Fault<'a> {
    pub(super) fn of(member: &Member<'a>, time: Timestamp, reason: &'static str, message: String) -> Self {
        Self { slot: member.slot, job: member.job, time, reason, message }
    }
}

/// The first fault of each Job that has one.
pub(in crate::pass) fn find<'a>(
    inputs: &Inputs<'a>,
    state: &SetState<'a>,
    status: Option<&SupervisorStatus>,
    pending: &mut Pending<'a>,
) -> Vec<Fault<'a>> {
    let Some(supervisor) = inputs.extensions.supervisor.as_ref() else { return Vec::new() };
    if inputs.children.agents.is_none() || inputs.is_suspended() {
        return Vec::new();
    }
    let counts = Counts::read(status, state);
    let slots = Reach::SET.slots(state).filter(|slot| members::is_running(state, *slot));
    let all: Vec<_> = slots.flat_map(|slot| members::of_slot(inputs, state, &counts, slot)).collect();

    let mut faults: Vec<_> = all.iter().filter_map(|member| ended(inputs, member)).collect();
    let has_ended = !faults.is_empty();
    // Success comes first, so that workers that die because their launcher has finished do no harm. Their
    // exits reach us in milliseconds, and the launcher's Job is complete only seconds later.
    let last_success = all.iter().filter_map(succeeded_at).max();
    if let Some((success, first)) = last_success.zip(faults.iter().map(|fault| fault.time).min()) {
        // From the earlier of the two, because in a sweep some Job is always about to complete.
        let until = after(success.min(first), COMPLETION_SECONDS);
        if inputs.now < until {
            pending.set_timer(until);
            faults.clear();
        }
    }
    match supervisor.progress.as_ref() {
        Some(check) if check.per == Some(ProgressScope::Job) => {
            let jobs = all.chunk_by(|a, b| a.slot == b.slot);
            faults.extend(jobs.filter_map(|job| stalls::of_job(inputs, check, job, pending)));
        }
        // Peers that hang for a pod that has failed are part of its incident.
        Some(check) if !has_ended && status.is_none_or(|status| status.restarting.is_empty()) => {
            faults.extend(stalls::of_set(inputs, state, check, &all, pending));
        }
        Some(_) | None => {}
    }
    faults.sort_by_key(|fault| (fault.slot, fault.time));
    faults.dedup_by_key(|fault| fault.slot);
    faults
}

/// One pod's success can complete its Job, under the Job's own `successPolicy`.
fn succeeded_at(member: &Member<'_>) -> Option<Timestamp> {
    member.agent.filter(|_| member.exists && member.has_succeeded()).map(|agent| agent.reported_at)
}

fn ended<'a>(inputs: &Inputs<'_>, member: &Member<'a>) -> Option<Fault<'a>> {
    let pod = &member.pod.id.name;
    let lost_at = |time| Fault::of(member, time, FAILED, format!("Pod {pod} has been lost"));
    let Some(agent) = member.agent else {
        return member.is_lost().then(|| lost_at(member.pod.deleted_at.unwrap_or(inputs.now)));
    };
    if agent.was_suspended || agent.has_succeeded() || member.process().is_none() {
        return None;
    }
    if let Some(end) =
        agent.exit.as_ref().filter(|_| agent.has_own_exit() && (member.is_usable() || member.is_lost()))
    {
        let message = format!("The process in pod {pod} exited with code {}", end.exit.code);
        return Some(Fault::of(member, end.exit.time, FAILED, message));
    }
    // Its peers run on while it does, since they may be writing a checkpoint together.
    let has_ended =
        agent.exit.is_some() || !agent.is_connected || !member.exists || member.pod.phase != PodPhase::Live;
    let time = agent.report.terminating.map_or(inputs.now, |time| time.min(agent.reported_at));
    (member.is_lost() && has_ended).then(|| lost_at(time))
}
