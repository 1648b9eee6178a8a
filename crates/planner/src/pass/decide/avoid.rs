//! The nodes that new Jobs keep off: those that have caused failures, and those with a named fault.

use std::collections::BTreeSet;

use jobset_api::pod_reasons::{DELETED, NODE_LOST, STALLED};
use jobset_api::{FailureRecord, NodeFailures};

use super::charge;
use super::decision::Decision;
use crate::Event;
use crate::cache::JobPods;
use crate::pass::inputs::Inputs;
use crate::pass::nodes;
use crate::text::{and_more, counted};
use crate::time::after;

/// So that a bug, which fails on every node, cannot rule out the cluster.
const MAX_AVOIDED: usize = 16;
const MAX_SUSPECTS: usize = 64;
const MAX_FAULTY: usize = 64;

/// A set is told only of the nodes that it has pods on, so it has to look for a fault's end itself.
const FAULT_CHECK_SECONDS: i64 = 30;

/// The scheduler, a person or we chose to move these pods, which says nothing against the node. And a
/// lost node gets no pods anyway.
const BLAMELESS: &[&str] = &[
    "PreemptionByScheduler",
    "EvictionByEvictionAPI",
    "ExclusivePlacementViolation",
    DELETED,
    NODE_LOST,
    STALLED,
];

fn threshold(inputs: &Inputs<'_>) -> Option<i32> {
    inputs.failure_policy()?.avoid_node_after_failures
}

/// Counts a failure against the node of its cause.
pub(super) fn blame_node(inputs: &Inputs<'_>, decision: &mut Decision<'_, '_>, record: &FailureRecord) {
    let (Some(threshold), Some(node)) = (threshold(inputs), &record.node) else { return };
    let status = &mut decision.draft.status;
    let is_blameless = record.pod_reason.as_deref().is_some_and(|reason| BLAMELESS.contains(&reason))
        || inputs.cluster.lost_since(node).is_some();
    if is_blameless || status.avoided_nodes.contains(node) {
        return;
    }
    let earlier = status.node_failures.extract_if(.., |suspect| suspect.node == *node).last();
    let count = earlier.map_or(0, |suspect| suspect.count).saturating_add(1);
    let failures = NodeFailures { node: node.clone(), count };
    if count < threshold {
        return push_within(&mut status.node_failures, failures, MAX_SUSPECTS);
    }
    push_within(&mut status.avoided_nodes, node.clone(), MAX_AVOIDED);
    decision.draft.extensions.avoided_node_failures.push(failures);
    let note = format!(
        "New Jobs will keep off node {node}, which has been the cause of {}",
        counted(count, "failure")
    );
    decision.draft.events.push(Event::warning("NodeAvoided", &note));
}

fn push_within<T>(list: &mut Vec<T>, item: T, most: usize) {
    list.push(item);
    list.drain(..list.len().saturating_sub(most));
}

/// Follows the nodes' faults, and a raised `avoidNodeAfterFailures`.
pub(super) fn update_nodes<'a>(inputs: &Inputs<'a>, decision: &mut Decision<'_, 'a>) {
    if inputs.stored_extensions.is_none() {
        return;
    }
    let mut released = release_blamed(inputs, decision);
    released.extend(update_faulty(inputs, decision));
    if let Some(first) = released.first() {
        let note = format!("New Jobs may use node {first}{} again", and_more(released.len()));
        decision.draft.events.push(Event::new(false, "NodeReleased", &note));
        replace_unschedulable_jobs(inputs, decision);
    }
}

fn release_blamed(inputs: &Inputs<'_>, decision: &mut Decision<'_, '_>) -> Vec<String> {
    let (status, counts) = (&mut decision.draft.status, &mut decision.draft.extensions.avoided_node_failures);
    counts.retain(|failures| status.avoided_nodes.contains(&failures.node));
    let Some(threshold) = threshold(inputs) else { return Vec::new() };
    for node in &status.avoided_nodes {
        // 0.1.0 did not keep the count, which was at least the threshold.
        if !counts.iter().any(|failures| failures.node == *node) {
            counts.push(NodeFailures { node: node.clone(), count: threshold });
        }
    }
    let mut released = Vec::new();
    for failures in counts.extract_if(.., |failures| failures.count < threshold) {
        status.avoided_nodes.retain(|node| *node != failures.node);
        released.push(failures.node.clone());
        push_within(&mut status.node_failures, failures, MAX_SUSPECTS);
    }
    released
}

/// Returns the nodes whose fault has ended.
fn update_faulty(inputs: &Inputs<'_>, decision: &mut Decision<'_, '_>) -> Vec<String> {
    let is_on = nodes::after_seconds(inputs).is_some() && nodes::names_faults(inputs);
    let reasons = if is_on { inputs.extensions.failure_reasons.as_slice() } else { &[] };
    let listed = &mut decision.draft.extensions.faulty_nodes;
    let has_fault =
        |node: &str| reasons.iter().any(|reason| inputs.cluster.faulty_since(node, reason).is_some());
    let released: Vec<_> = listed.extract_if(.., |node| !has_fault(node)).collect();
    if is_on {
        let pods = inputs.children.pods.values().flat_map(JobPods::existing);
        let used = pods.filter_map(|pod| pod.node.as_deref());
        // Jobs are built from the stored list.
        decision.must_save_first |= add_faulty(listed, inputs.cluster.faulty_nodes(reasons), used);
    }
    if !listed.is_empty() {
        decision.pending.set_timer(after(inputs.now, FAULT_CHECK_SECONDS));
    }
    released
}

/// Returns whether any node was added. A full list makes room for the nodes that the set has pods on,
/// since the next attempt would otherwise land there and fail again.
fn add_faulty<'n>(
    listed: &mut Vec<String>,
    faulty: impl Iterator<Item = &'n str>,
    used: impl Iterator<Item = &'n str>,
) -> bool {
    let mut new: Vec<_> = faulty.filter(|node| !listed.iter().any(|known| known == node)).collect();
    let left_over = new.split_off(new.len().min(MAX_FAULTY.saturating_sub(listed.len())));
    let mut has_added = !new.is_empty();
    listed.extend(new.into_iter().map(String::from));
    if left_over.is_empty() {
        return has_added;
    }
    let used: BTreeSet<_> = used.collect();
    for node in left_over.into_iter().filter(|node| used.contains(node)) {
        let Some(unused) = listed.iter().position(|known| !used.contains(known.as_str())) else { break };
        listed.remove(unused);
        listed.push(node.into());
        has_added = true;
    }
    has_added
}

/// A Job's affinity cannot change, so one that waits for a node has to be made anew to get a released one.
fn replace_unschedulable_jobs<'a>(inputs: &Inputs<'a>, decision: &mut Decision<'_, 'a>) {
    let waiting: Vec<_> = decision
        .state
        .current_jobs()
        .filter(|(slot, job, cached)| {
            let mut obstacles =
                inputs.children.pods_of(&cached.job.id.uid).filter_map(|pod| pod.obstacle.as_ref());
            job.is_running()
                && decision.state.is_open(*slot)
                && obstacles.any(|obstacle| obstacle.reason == "Unschedulable")
        })
        .collect();
    for (slot, _, cached) in waiting {
        charge::catch_up_with_label(decision, slot, cached);
        decision.ledger_mut().replace(slot);
    }
    decision.ledger_changed(inputs);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_full_list_of_faulty_nodes_makes_room_for_those_in_use_and_then_rests() {
        let faulty: Vec<_> = (0..100).map(|number| format!("n{number}")).collect();
        let mut listed = Vec::new();
        let mut add =
            |used: &[&str]| add_faulty(&mut listed, faulty.iter().map(String::as_str), used.iter().copied());
        assert!(add(&[]));
        assert!(add(&["n0", "n99", "healthy"]));
        assert!(!add(&["n0", "n99", "healthy"]));
        assert!(!add(&[]));
        assert_eq!((listed.len(), &listed[..2]), (MAX_FAULTY, &["n0".into(), "n2".into()][..]));
        assert_eq!(listed[MAX_FAULTY - 1], "n99");
    }
}
