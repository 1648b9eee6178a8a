//! What the supervisor's agents say against their pods. The containers run on, so the pods say nothing.

use jobset_api::CauseKind;
use jobset_api::pod_reasons::STALLED;
use jobset_policy::{Exit, PodEvidence};
use jobset_protocol::Progress;

use super::suspects::{CLOCK_SKEW, Suspect, by_failure};
use super::{Member, Timeline};
use crate::Pod;
use crate::cache::Agent;
use crate::pass::decide::evidence;
use crate::pass::inputs::Inputs;

/// The exit of the agent's process, unless that belongs to an earlier incident.
fn recent_exit<'a>(agent: &'a Agent, timeline: &Timeline) -> Option<&'a Exit> {
    let exit = &agent.exit.as_ref()?.exit;
    let is_recent = match timeline.opened_at {
        None => Some(agent.report.process.as_ref()?.attempt) >= agent.report.attempt,
        // After a change of leader, the agent of the rank that failed first may be the last to connect.
        Some(opened) if agent.unjudged_exit_at.is_some_and(|heard| heard >= opened) => true,
        Some(_) => timeline.first_failure.duration_since(exit.time) <= CLOCK_SKEW,
    };
    is_recent.then_some(exit)
}

pub(super) fn by_exit<'a>(inputs: &Inputs<'_>, pod: &'a Pod, timeline: &Timeline) -> Option<Suspect<'a>> {
    let agent = inputs.children.agent_of(pod).filter(|agent| agent.has_own_exit() && !agent.was_suspended)?;
    let exit = recent_exit(agent, timeline).filter(|exit| exit.code != 0)?;
    by_failure(pod, PodEvidence { exits: vec![exit.clone()], ..evidence::bare(pod, exit.time) }, timeline)
}

/// A pod that the Job controller puts in the place of such a pod does not make up for it: the peers of its
/// process have yet to restart.
pub(super) fn had_process(inputs: &Inputs<'_>, pod: &Pod) -> bool {
    match inputs.children.agent_of(pod) {
        Some(agent) => agent.report.process.is_some() && !agent.was_suspended,
        None => inputs.extensions.supervisor.is_some() && pod.was_stopped_while_running(),
    }
}

pub(super) fn by_loss<'a>(inputs: &Inputs<'_>, pod: &'a Pod, timeline: &Timeline) -> Option<Suspect<'a>> {
    let mut failure = pod.failure.as_deref().filter(|_| !pod.is_live() && had_process(inputs, pod))?.clone();
    failure.exits.retain(|exit| exit.running_since.is_none());
    by_failure(pod, failure, timeline)
}

/// All of a stalled Job's processes are stuck, so the one that stopped moving first stands for them.
pub(super) fn by_stall<'a>(inputs: &Inputs<'_>, member: &Member<'a>) -> Option<Suspect<'a>> {
    let why = member.why.as_ref().filter(|why| why.reason == STALLED)?;
    let pod = member.pods?.existing().filter(|pod| pod.is_live()).min_by_key(|pod| {
        let agent = inputs.children.agent_of(pod);
        let progress = agent.and_then(|agent| Some(agent.report.process.as_ref()?.progress));
        (progress != Some(Progress::Stalled), agent.map(|agent| agent.reported_at), &pod.id.name)
    })?;
    let suspect = Suspect::new(CauseKind::Exit, pod, evidence::bare(pod, why.time));
    Some(Suspect { reasons: vec![STALLED.into()], ..suspect })
}

/// How the process answered this incident's stop: with no exit while it has not. `None` if it was not stopped.
pub(super) fn exits_after_stop<'a>(agent: &'a Agent, timeline: &Timeline) -> Option<Vec<&'a Exit>> {
    let process = agent.report.process.as_ref().filter(|_| !agent.was_suspended)?;
    if process.exit.is_none() {
        return (process.told_to_stop.is_some() || timeline.opened_at.is_some()).then(Vec::new);
    }
    let exit = recent_exit(agent, timeline)?;
    (process.told_to_stop.is_some() || timeline.is_after_opening(exit)).then(|| vec![exit])
}
