//! Under `nodeFailurePolicy`, the pods whose agents have fallen silent. [`crate::pass::nodes`] takes each
//! for a pod on a lost node, most of a minute before Kubernetes would say so.

use std::collections::HashSet;

use jiff::{SignedDuration, Timestamp};
use jobset_api::SpecExtensions;

use crate::PodPhase;
use crate::cache::Children;
use crate::time::after;

const SHORTEST_SECONDS: u32 = 5;
/// As for Nodes: with fewer silent nodes than this, even a majority says nothing against our own network.
const MIN_SILENT_FOR_OUTAGE: usize = 3;

/// How long an agent may be silent, if there is a limit.
pub(super) fn limit_seconds(extensions: &SpecExtensions) -> Option<u32> {
    let seconds = extensions.node_failure_policy?.after_seconds?;
    Some(u32::try_from(seconds).unwrap_or(0).max(SHORTEST_SECONDS))
}

/// Renews the list of silent pods, and returns when time alone can add to it.
pub(crate) fn note_silence(
    children: &mut Children,
    extensions: &SpecExtensions,
    now: Timestamp,
) -> Option<Timestamp> {
    let agents = children.agents.as_mut()?;
    agents.silent.clear();
    let seconds = limit_seconds(extensions)?;
    let limit = SignedDuration::from_secs(seconds.into());
    let (mut silent, mut nodes, mut next) = (Vec::new(), HashSet::new(), None);
    for pod in children.pods.values().flat_map(|pods| pods.existing()) {
        let Some(agent) = agents.by_pod.get(&pod.id.uid) else { continue };
        let is_ending =
            agent.report.terminating.is_some() || agent.has_succeeded() || agent.told_to_exit.is_some();
        // One that has not been told to be heard this often is not late.
        if is_ending
            || agent.was_killed(pod)
            || pod.phase != PodPhase::Live
            || !pod.has_running_container
            || 2 * agent.heartbeat() > limit
        {
            continue;
        }
        nodes.insert(&pod.node);
        let since = agent.last_heard.max(agents.hearing_since);
        match after(since, seconds) {
            deadline if now < deadline => next = Some(next.map_or(deadline, |other| deadline.min(other))),
            _ => silent.push((pod, since)),
        }
    }
    let silent_nodes = silent.iter().map(|(pod, _)| &pod.node).collect::<HashSet<_>>().len();
    let is_outage = silent_nodes >= MIN_SILENT_FOR_OUTAGE && 2 * silent_nodes > nodes.len();
    // If nobody is heard, the next message ends a gap, and asks for a pass.
    let others_are_heard = now.duration_since(agents.last_heard) <= limit / 2;
    if others_are_heard && !is_outage {
        agents.silent = silent.into_iter().map(|(pod, since)| (pod.id.uid.clone(), since)).collect();
    }
    next
}
