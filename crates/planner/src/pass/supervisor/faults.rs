//! The failures that only the supervisor can see: exits, stalls, and the loss of a pod whose Job bears it.

use jiff::Timestamp;
use jobset_api::pod_reasons::STALLED;
use jobset_api::{ProgressCheck, ProgressScope, SupervisorStatus};
use jobset_protocol::Progress;
use jobset_retry::Slot;

use super::counts::Counts;
use super::members::{self, Member, Reach};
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
    fn of(member: &Member<'a>, time: Timestamp, reason: &'static str, message: String) -> Self {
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
    let jobs = || all.chunk_by(|a, b| a.slot == b.slot);

    let mut faults: Vec<_> = all.iter().filter_map(|member| ended(inputs, member)).collect();
    if let Some(progress) = supervisor.progress.as_ref() {
        match progress.per {
            Some(ProgressScope::Job) => {
                faults.extend(jobs().filter_map(|job| stall(inputs, progress, job, pending)))
            }
            // Peers that hang for a pod that has failed are part of its incident.
            _ if faults.is_empty() => faults.extend(stall(inputs, progress, &all, pending)),
            _ => {}
        }
    }
    // Success comes first, so that workers that die because their launcher has finished do no harm. Their
    // exits reach us in milliseconds, and the launcher's Job is complete only seconds later.
    let completing = jobs().filter_map(succeeded_at).map(|time| after(time, COMPLETION_SECONDS)).max();
    if let Some(until) = completing.filter(|until| inputs.now < *until && !faults.is_empty()) {
        let first = faults.iter().map(|fault| fault.time).min().unwrap_or(inputs.now);
        // In a sweep, some Job is always about to complete.
        let until = until.min(after(first, COMPLETION_SECONDS));
        if inputs.now < until {
            pending.set_timer(until);
            return Vec::new();
        }
    }
    faults.sort_by_key(|fault| (fault.slot, fault.time));
    faults.dedup_by_key(|fault| fault.slot);
    faults
}

/// When the last process of a Job succeeded, if all have.
fn succeeded_at(job: &[Member<'_>]) -> Option<Timestamp> {
    let mut pods = job.iter().filter(|member| member.exists);
    let last = pods.clone().filter_map(|member| Some(member.agent?.reported_at)).max();
    last.filter(|_| pods.all(Member::has_succeeded))
}

fn ended<'a>(inputs: &Inputs<'_>, member: &Member<'a>) -> Option<Fault<'a>> {
    let agent = member.agent.filter(|agent| !agent.was_suspended && !agent.has_succeeded())?;
    member.process()?;
    let pod = &member.pod.id.name;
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
    (member.is_lost() && has_ended)
        .then(|| Fault::of(member, time, FAILED, format!("Pod {pod} has been lost")))
}

/// A group has stalled when none of its processes moves, and one has stopped moving or all are overdue.
fn stall<'a>(
    inputs: &Inputs<'_>,
    check: &ProgressCheck,
    group: &[Member<'a>],
    pending: &mut Pending<'_>,
) -> Option<Fault<'a>> {
    let (mut stalled, mut overdue, mut some_have_time) = (None, None, false);
    let mut unknown_until = Timestamp::MIN;
    for member in group.iter().filter(|member| member.is_usable() && !member.has_succeeded()) {
        let Some(agent) = member.agent.filter(|agent| agent.is_connected) else {
            // It may be the one that logs, so it gets the time that any process does.
            if member.pod.has_running_container {
                unknown_until = unknown_until.max(after(member.silent_since(inputs)?, check.every()));
            }
            continue;
        };
        let earliest = |known: Option<(Timestamp, Member<'a>)>| match known {
            Some((time, _)) if time <= agent.reported_at => known,
            Some(_) | None => Some((agent.reported_at, *member)),
        };
        match member.process().filter(|process| process.exit.is_none()).map(|process| process.progress) {
            Some(Progress::Moving) => return None,
            Some(Progress::Stalled) => stalled = earliest(stalled),
            Some(Progress::Overdue) => overdue = earliest(overdue),
            Some(Progress::NotYet) | None => some_have_time = true,
        }
    }
    let (member, message) = match (stalled, overdue.filter(|_| !some_have_time)) {
        (Some((_, member)), _) => (member, format!("There has been no progress for {}s", check.every())),
        (None, Some((_, member))) => {
            let seconds = check.first_within_seconds.unwrap_or(0);
            (member, format!("There has been no progress within {seconds}s of the start"))
        }
        (None, None) => return None,
    };
    if inputs.now < unknown_until {
        pending.set_timer(unknown_until);
        return None;
    }
    Some(Fault::of(&member, inputs.now, STALLED, message))
}
