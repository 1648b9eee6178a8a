//! The status's record of failures, and of the nodes behind them.

use std::collections::HashSet;

use jiff::Timestamp;
use jobset_api::{FailureRecord, JobSetStatus, NodeFailures, names};
use jobset_policy::PodEvidence;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;

use crate::text::{MAX_QUOTE, counted, plain};
use crate::time::whole_second;
use crate::{Event, Job};

const RECORDS_KEPT: usize = 10;
/// Each replicated Job's latest failure is kept, up to this many.
const MAX_RECORDS: usize = 100;
/// So that a bug, which fails on every node, cannot rule out the cluster.
const MAX_AVOIDED: usize = 16;
const MAX_SUSPECTS: usize = 64;

/// A record with no rule and no action yet. `culprit` is a pod and the position of one of its exits.
pub(super) fn record(
    job: &Job,
    time: Timestamp,
    reason: &str,
    message: &str,
    culprit: Option<(&PodEvidence, Option<usize>)>,
) -> FailureRecord {
    let pod = culprit.map(|(pod, _)| pod);
    let exit = culprit.and_then(|(pod, exit)| pod.exits.get(exit?));
    let mut message = plain(message, MAX_QUOTE);
    if let Some(failure) = job.failure().filter(|failure| !failure.failed_indexes.is_empty()) {
        message += &format!(" (failed pod indexes: {})", failure.failed_indexes);
    }
    let telling =
        exit.map(|exit| exit.reason.clone()).filter(|reason| !reason.is_empty() && reason != "Error");
    FailureRecord {
        time: Time(whole_second(time)),
        job: job.id.name.to_string(),
        reason: reason.into(),
        message,
        rule: String::new(),
        action: String::new(),
        pod: pod.map(|pod| pod.pod.clone()),
        node: pod.and_then(|pod| pod.node.clone()),
        container: exit.map(|exit| exit.container.clone()),
        exit_code: exit.map(|exit| exit.code),
        pod_reason: pod.and_then(|pod| pod.disruption.clone().or(telling).or_else(|| pod.obstacle.clone())),
        termination_message: exit.map(|exit| exit.message.clone()).filter(|message| !message.is_empty()),
    }
}

/// Adds records, and drops the oldest ones that are not the latest of their replicated Job.
pub(super) fn add_records(failures: &mut Vec<FailureRecord>, set: &str, records: Vec<FailureRecord>) {
    failures.extend(records);
    failures.sort_by_key(|record| record.time.0);
    let mut seen = HashSet::new();
    let mut is_latest = vec![false; failures.len()];
    for (place, record) in failures.iter().enumerate().rev() {
        is_latest[place] = seen.insert(names::split_job(set, &record.job).map(|(name, _)| name));
    }
    let mut excess = failures.len().saturating_sub(RECORDS_KEPT);
    let mut is_latest = is_latest.into_iter();
    failures.retain(|_| {
        let keep = is_latest.next() == Some(true) || excess == 0;
        excess -= usize::from(!keep);
        keep
    });
    failures.drain(..failures.len().saturating_sub(MAX_RECORDS));
}

/// Counts a failure against the pod's node, and returns an Event if the node is avoided from now on.
pub(super) fn blame_node(status: &mut JobSetStatus, pod: &PodEvidence, threshold: u32) -> Option<Event> {
    // The scheduler, an operator or we chose to move these pods, which says nothing against the node.
    let moved = matches!(
        pod.disruption.as_deref(),
        Some("PreemptionByScheduler" | "EvictionByEvictionAPI" | "ExclusivePlacementViolation")
    );
    let node = pod.node.as_ref().filter(|node| !moved && !status.avoided_nodes.contains(node))?;
    let earlier = status.node_failures.extract_if(.., |suspect| suspect.node == *node).last();
    let count = earlier.map_or(0, |suspect| suspect.count).saturating_add(1);
    if i64::from(count) < i64::from(threshold) {
        push_within(&mut status.node_failures, NodeFailures { node: node.clone(), count }, MAX_SUSPECTS);
        return None;
    }
    push_within(&mut status.avoided_nodes, node.clone(), MAX_AVOIDED);
    let note = format!(
        "New Jobs will keep off node {node}, which has been the cause of {}",
        counted(count, "failure")
    );
    Some(Event::warning("NodeAvoided", &note))
}

fn push_within<T>(list: &mut Vec<T>, item: T, most: usize) {
    list.push(item);
    list.drain(..list.len().saturating_sub(most));
}
