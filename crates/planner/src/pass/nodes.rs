//! What the cluster's Nodes mean for one set.

use jiff::Timestamp;
use jobset_api::FailureReason;

use super::inputs::Inputs;
use crate::cache::CachedPod;
use crate::time::after;
use crate::{Pod, PodPhase, Uid};

/// `None` if `nodeFailurePolicy` is off.
pub(super) fn after_seconds(inputs: &Inputs<'_>) -> Option<i32> {
    inputs.extensions.node_failure_policy?.after_seconds
}

pub(super) fn names_faults(inputs: &Inputs<'_>) -> bool {
    let is_of_node = |reason: &FailureReason| reason.node_condition.is_some() || reason.node_taint.is_some();
    inputs.extensions.failure_reasons.iter().any(is_of_node)
}

/// Whether any node may be lost or faulty. As a rule none is, and no pod's node has to be looked up.
pub(super) fn any_trouble(inputs: &Inputs<'_>) -> bool {
    any_lost(inputs) || names_faults(inputs)
}

fn any_lost(inputs: &Inputs<'_>) -> bool {
    inputs.cluster.has_lost_nodes()
        || inputs.children.agents.as_ref().is_some_and(|agents| !agents.silent.is_empty())
}

/// Since when the pod's node has been lost, or its agent of the supervisor has been silent.
pub(super) fn lost_since(inputs: &Inputs<'_>, pod: &Pod) -> Option<Timestamp> {
    let silent = inputs.children.agents.as_ref().and_then(|agents| agents.silent.get(&pod.id.uid).copied());
    inputs.cluster.lost_since(pod.node.as_deref()?).into_iter().chain(silent).min()
}

/// The faults of the pod's node, each with its position in `failureReasons` and its start.
pub(super) fn faults<'a>(
    inputs: &'a Inputs<'_>,
    pod: &'a Pod,
) -> impl Iterator<Item = (usize, Timestamp)> + 'a {
    let reasons = inputs.extensions.failure_reasons.iter().enumerate();
    reasons.filter_map(|(position, reason)| {
        Some((position, inputs.cluster.faulty_since(pod.node.as_deref()?, reason)?))
    })
}

/// When `nodeFailurePolicy` gives up on a pod whose node has had trouble since that time.
pub(super) fn give_up_at(inputs: &Inputs<'_>, pod: &Pod, since: Timestamp) -> Option<Timestamp> {
    let seconds = after_seconds(inputs).filter(|_| !inputs.cluster.has_outage())?;
    let start = since.max(pod.created);
    Some(after(inputs.cluster.outage_ended().map_or(start, |ended| ended.max(start)), seconds))
}

/// The pods on lost nodes that are not known to have ended, each with the UID of its Job.
pub(super) fn pods_on_lost_nodes<'i, 'a>(
    inputs: &'i Inputs<'a>,
) -> impl Iterator<Item = (&'a Uid, &'a CachedPod)> + 'i {
    let jobs = inputs.children.pods.iter().take(if any_lost(inputs) { usize::MAX } else { 0 });
    let pods = jobs.filter(|(_, pods)| pods.origin.is_some());
    pods.flat_map(|(job, pods)| pods.present.values().map(move |cached| (job, cached)))
        .filter(|(_, cached)| cached.pod.phase == PodPhase::Live && lost_since(inputs, &cached.pod).is_some())
}

/// The nodes that new Jobs keep off.
pub(super) fn avoided(inputs: &Inputs<'_>) -> Vec<String> {
    let blamed = &inputs.stored_status.avoided_nodes;
    let faulty = inputs.stored_extensions.into_iter().flat_map(|stored| &stored.faulty_nodes);
    blamed.iter().chain(faulty.filter(|node| !blamed.contains(node))).cloned().collect()
}
