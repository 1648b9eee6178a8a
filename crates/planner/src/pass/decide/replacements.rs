//! Whether another pod has taken over from one that was in trouble, so that the trouble is no cause.
//!
//! A later pod is not always a successor. A Job controller that loses the answer to a create makes a
//! second pod for the index, a twin, and then deletes either of the two.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use jiff::{SignedDuration, Timestamp};

use crate::cache::JobPods;
use crate::{Pod, PodPhase};

/// A pod that holds its index for longer than this has got over whatever came before.
const RECOVERY: SignedDuration = SignedDuration::from_mins(5);

/// Bounds the work for an index that has had very many pods.
const PODS_PER_INDEX: usize = 8;

pub(super) struct Replacements<'a> {
    pods: &'a JobPods,
    /// When the Job failed, or else the present.
    judged_at: Timestamp,
    /// By index, the last pods to hold it, among those that have run or failed.
    holders: BTreeMap<u32, Vec<Holder<'a>>>,
    /// Among the pods without an index, when the newest healthy one was created.
    newest_healthy: Option<Timestamp>,
}

/// A pod holds its index from its creation until it fails or is told to stop.
struct Holder<'a> {
    pod: &'a Pod,
    until: Timestamp,
    /// A pod that fails soon after its creation may be a victim of the same fault as the one before it.
    was_healthy: bool,
}

impl<'a> Replacements<'a> {
    pub(super) fn of(pods: &'a JobPods, judged_at: Timestamp) -> Self {
        let mut found = Self { pods, judged_at, holders: BTreeMap::new(), newest_healthy: None };
        for pod in pods.with_deleted().filter(|pod| pod.ran || pod.failure.is_some()) {
            let until = found.held_until(pod);
            let was_healthy = pod.ran || found.is_long(pod.created, until);
            if let Some(index) = pod.index {
                found.holders.entry(index).or_default().push(Holder { pod, until, was_healthy });
            } else if pod.ran {
                found.newest_healthy = found.newest_healthy.max(Some(pod.created));
            }
        }
        for holders in found.holders.values_mut() {
            holders.sort_by_key(|holder| Reverse(holder.until));
            holders.truncate(PODS_PER_INDEX);
        }
        found
    }

    /// Whether its index has run healthily since its trouble at `time`.
    pub(super) fn has_replaced(&self, pod: &Pod, time: Timestamp) -> bool {
        if pod.index.is_none() {
            // Any pod that was created afterwards and ran has taken its place.
            return self.newest_healthy > Some(time.max(pod.created));
        }
        let vacated = self.held_until(pod);
        self.others(pod).filter(|other| other.was_healthy && other.until > vacated).any(|other| {
            let is_successor = other.pod.created >= vacated && other.pod.created > pod.created;
            is_successor || self.is_long(vacated, other.until)
        })
    }

    /// Whether another pod held its index when it gave that up.
    pub(super) fn had_twin(&self, pod: &Pod) -> bool {
        let vacated = self.held_until(pod);
        self.others(pod).any(|other| (other.pod.created..=other.until).contains(&vacated))
    }

    fn others(&self, pod: &Pod) -> impl Iterator<Item = &Holder<'a>> {
        let holders = pod.index.and_then(|index| self.holders.get(&index));
        holders.into_iter().flatten().filter(|holder| holder.pod.id.uid != pod.id.uid)
    }

    fn held_until(&self, pod: &Pod) -> Timestamp {
        let keeps_it = match pod.phase {
            PodPhase::Live => self.pods.present.contains_key(&pod.id.name),
            PodPhase::Succeeded => true,
            PodPhase::Failed => false,
        };
        let end = pod.told_to_stop_at().into_iter().chain(pod.ended_at()).min();
        end.unwrap_or(if keeps_it { Timestamp::MAX } else { pod.created })
    }

    fn is_long(&self, from: Timestamp, until: Timestamp) -> bool {
        until.min(self.judged_at).duration_since(from) > RECOVERY
    }
}
