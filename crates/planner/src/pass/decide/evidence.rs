//! Which of a Job's pods stand for its failure.

use std::collections::BTreeMap;

use jiff::{SignedDuration, Timestamp};
use jobset_policy::PodEvidence;

use super::replacements::Replacements;
use crate::cache::JobPods;
use crate::{Obstacle, Pod, PodPhase};

/// How long the Job controller may take to count a container's restart, with room for two clocks.
pub(super) const REACTION: SignedDuration = SignedDuration::from_mins(5);

/// The latest failure at each pod index that has not run healthily since, earliest first.
pub(super) fn gather<'a>(
    pods: &'a JobPods,
    job_reason: &str,
    failed_at: Timestamp,
) -> Vec<(&'a Pod, PodEvidence)> {
    if pods.with_deleted().all(|pod| pod.failure.is_none()) {
        return Vec::new();
    }
    let replacements = Replacements::of(pods, failed_at);
    let mut failed: Vec<(&Pod, &PodEvidence)> = Vec::new();
    let mut by_index: BTreeMap<u32, Vec<(&Pod, &PodEvidence)>> = BTreeMap::new();
    for pod in pods.with_deleted() {
        let Some(failure) = pod.failure.as_deref() else { continue };
        if replacements.has_replaced(pod, failure.time) {
            continue;
        }
        match pod.index {
            Some(index) => by_index.entry(index).or_default().push((pod, failure)),
            None => failed.push((pod, failure)),
        }
    }
    for at_index in by_index.into_values() {
        // A node's clock may date a failure before its pod's creation.
        let latest = at_index
            .into_iter()
            .max_by_key(|(pod, failure)| (failure.time.max(pod.created), pod.created, pod.version));
        failed.extend(latest);
    }

    // Under `OnFailure` it is a container's restart that spends the backoff limit, so the culprit
    // is running again. Those that were running before the last fatal exit had recovered.
    let last_fatal_exit = failed.iter().filter_map(|(pod, failure)| {
        let fatal = failure.disruption.is_some() || (pod.phase == PodPhase::Failed && !pod.stopping);
        let restarted = failure.exits.iter().filter(|exit| exit.running_since.is_some());
        restarted.map(|exit| exit.time).chain(fatal.then_some(failure.time)).max()
    });
    let last_fatal_exit = last_fatal_exit.max();
    // The real cause may have left no trace, as when a pod is deleted by hand.
    let recent = |since| failed_at.duration_since(since) <= REACTION;
    let counts =
        |since| job_reason == "BackoffLimitExceeded" && Some(since) >= last_fatal_exit && recent(since);

    let mut evidence: Vec<_> = failed.into_iter().map(|(pod, failure)| (pod, failure.clone())).collect();
    evidence.retain_mut(|(_, pod)| {
        pod.exits.retain(|exit| exit.running_since.is_none_or(counts));
        !pod.exits.is_empty() || pod.disruption.is_some() || pod.obstacle.is_some()
    });
    evidence.sort_by(|(_, a), (_, b)| {
        (a.time, a.disruption.is_none(), &a.pod).cmp(&(b.time, b.disruption.is_none(), &b.pod))
    });
    evidence
}

/// The pods that cannot start, the most telling first.
pub(super) fn stuck_pods(pods: &JobPods) -> Vec<(&Pod, &Obstacle)> {
    let live = pods.existing().filter(|pod| pod.is_live());
    let mut stuck: Vec<_> = live.filter_map(|pod| Some((pod, pod.obstacle.as_deref()?))).collect();
    stuck.sort_by_key(|(pod, obstacle)| (obstacle.is_routine(), pod.index, &pod.id.name));
    stuck
}

/// Adds the pods that cannot start.
pub(super) fn add_obstacles<'a>(
    pods: &'a JobPods,
    evidence: &mut Vec<(&'a Pod, PodEvidence)>,
    time: Timestamp,
) {
    let failed = evidence.len();
    for (pod, obstacle) in stuck_pods(pods) {
        let obstacle = Some(obstacle.reason.clone());
        match evidence[..failed].iter_mut().find(|(known, _)| known.id == pod.id) {
            Some((_, known)) => known.obstacle = obstacle,
            None => evidence.push((pod, PodEvidence { obstacle, ..bare(pod, time) })),
        }
    }
}

/// Evidence that says no more than which pod, where and when.
pub(super) fn bare(pod: &Pod, time: Timestamp) -> PodEvidence {
    PodEvidence {
        pod: pod.id.name.to_string(),
        node: pod.node.as_deref().map(Into::into),
        time,
        ..PodEvidence::default()
    }
}
