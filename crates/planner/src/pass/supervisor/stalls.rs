//! Whether a set, or a Job, has stopped making progress.

use jiff::Timestamp;
use jobset_api::ProgressCheck;
use jobset_api::pod_reasons::STALLED;
use jobset_protocol::Progress;

use super::faults::Fault;
use super::members::{Member, Reach};
use crate::Pod;
use crate::pass::inputs::Inputs;
use crate::pass::pending::Pending;
use crate::pass::state::SetState;
use crate::time::after;

pub(super) fn of_job<'a>(
    inputs: &Inputs<'_>,
    check: &ProgressCheck,
    job: &[Member<'a>],
    pending: &mut Pending<'_>,
) -> Option<Fault<'a>> {
    let last_change = job.iter().filter_map(|member| last_change(inputs, member.pod));
    of_group(inputs, check, job, last_change, pending)
}

/// `running` are the pods of the Jobs that run. The rank that logs may be in one that has just ended.
pub(super) fn of_set<'a>(
    inputs: &Inputs<'_>,
    state: &SetState<'_>,
    check: &ProgressCheck,
    running: &[Member<'a>],
    pending: &mut Pending<'_>,
) -> Option<Fault<'a>> {
    let pods = inputs.children.pods.values().flat_map(|pods| pods.with_deleted());
    let backoffs = Reach::SET.slots(state).map(|slot| state.ledger.due(slot));
    of_group(inputs, check, running, pods.filter_map(|pod| last_change(inputs, pod)).chain(backoffs), pending)
}

/// The last time at which a pod came or went, or may have made progress, unless its process has stalled.
fn last_change(inputs: &Inputs<'_>, pod: &Pod) -> Option<Timestamp> {
    let Some(agent) = inputs.children.agent_of(pod) else {
        return Some(pod.ended_at().unwrap_or(pod.created));
    };
    let process = agent.report.process.as_ref().filter(|process| process.exit.is_none());
    match process.map(|process| process.progress) {
        Some(Progress::Stalled | Progress::Overdue) => None,
        Some(Progress::Moving) if agent.is_connected => Some(inputs.now),
        Some(Progress::Moving) => Some(agent.last_heard),
        Some(Progress::NotYet) | None => Some(agent.reported_at),
    }
}

/// A group has stalled when none of its processes moves, and one has stopped moving or all are overdue.
///
/// A rank that printed only a banner counts as stalled for the rest of its run. So when the rank that logs
/// ends or restarts, at one of the times in `changes`, the group gets `everySeconds` anew.
fn of_group<'a>(
    inputs: &Inputs<'_>,
    check: &ProgressCheck,
    group: &[Member<'a>],
    changes: impl Iterator<Item = Timestamp>,
    pending: &mut Pending<'_>,
) -> Option<Fault<'a>> {
    let (mut stalled, mut overdue, mut some_have_time) = (None, None, false);
    let mut unknown_since = None;
    for member in group.iter().filter(|member| member.is_usable() && !member.has_succeeded()) {
        let Some(agent) = member.agent.filter(|agent| agent.is_connected) else {
            // It may be the one that logs, so it gets the time that any process does.
            if member.pod.has_running_container {
                unknown_since = unknown_since.max(member.silent_since(inputs));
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
        (Some((_, member)), _) => {
            unknown_since = unknown_since.max(changes.max());
            (member, format!("There has been no progress for {}s", check.every()))
        }
        (None, Some((_, member))) => {
            let seconds = check.first_within_seconds.unwrap_or(0);
            (member, format!("There has been no progress within {seconds}s of the start"))
        }
        (None, None) => return None,
    };
    let unknown_until = unknown_since.map(|since| after(since, check.every()));
    if let Some(until) = unknown_until.filter(|until| inputs.now < *until) {
        pending.set_timer(until);
        return None;
    }
    Some(Fault::of(&member, inputs.now, STALLED, message))
}
