//! Which of a Job's pods stand for its failure.

use std::collections::BTreeMap;

use jiff::{SignedDuration, Timestamp};
use jobset_policy::PodEvidence;

use crate::cache::JobPods;
use crate::{Obstacle, Pod, PodPhase, Uid};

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
    let mut by_index: BTreeMap<Option<u32>, Vec<&Pod>> = BTreeMap::new();
    for pod in pods.with_deleted() {
        by_index.entry(pod.index).or_default().push(pod);
    }

    let mut failed: Vec<(&Pod, &PodEvidence)> = Vec::new();
    for (index, pods) in by_index {
        let age = |pod: &Pod| (pod.created, pod.version);
        let healthy = pods.iter().filter(|pod| pod.ran).map(|pod| pod.created).max();
        let failures = pods.into_iter().filter_map(|pod| Some((pod, pod.failure.as_deref()?)));
        if index.is_some() {
            // A failed pod is replaced only after a backoff, so one of the same second came before it.
            failed.extend(
                failures.filter(|(pod, _)| Some(pod.created) >= healthy).max_by_key(|(pod, _)| age(pod)),
            );
        } else {
            // With no indexes, any pod that was created after a failure and ran has taken its place.
            failed.extend(
                failures.filter(|(_, failure)| healthy.is_none_or(|created| created <= failure.time)),
            );
        }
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

/// Tells the pods that a later one has replaced and that are therefore no cause.
pub(super) struct Replacements {
    /// By index, when the newest pod that has run was created.
    latest: BTreeMap<Option<u32>, Timestamp>,
    /// By index, a pod that runs now. The Job controller can create two, and then keeps either.
    running: BTreeMap<u32, Uid>,
}

impl Replacements {
    pub(super) fn of(pods: &JobPods) -> Self {
        let mut latest = BTreeMap::new();
        for pod in pods.with_deleted().filter(|pod| pod.ran) {
            let created = latest.entry(pod.index).or_insert(pod.created);
            *created = pod.created.max(*created);
        }
        let running = pods.existing().filter(|pod| pod.ran && pod.is_live());
        Self { latest, running: running.filter_map(|pod| Some((pod.index?, pod.id.uid.clone()))).collect() }
    }

    /// Whether its index has run healthily since its trouble at `time`.
    pub(super) fn has_replaced(&self, pod: &Pod, time: Timestamp) -> bool {
        let since = if pod.index.is_some() { pod.created } else { time.max(pod.created) };
        self.latest.get(&pod.index).is_some_and(|created| *created > since)
            || pod.index.and_then(|index| self.running.get(&index)).is_some_and(|uid| *uid != pod.id.uid)
    }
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
