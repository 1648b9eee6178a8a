//! Whether another pod has taken over from one that was in trouble, so that the trouble is no cause.
//!
//! A later pod is not always a successor. A Job controller that loses the answer to a create makes a
//! second pod for the index, a twin, and then deletes either of the two.

use std::collections::BTreeMap;

use jiff::Timestamp;

use crate::cache::JobPods;
use crate::{Pod, PodPhase};

pub(super) struct Replacements<'a> {
    /// By index, the newest pod that has run.
    newest: BTreeMap<Option<u32>, Tenure<'a>>,
    /// By index, the last pod to hold it, among those that have run or failed.
    last: BTreeMap<u32, Tenure<'a>>,
}

/// A pod holds its index from its creation until it ends or is told to stop.
#[derive(Clone, Copy)]
struct Tenure<'a> {
    pod: &'a Pod,
    until: Timestamp,
}

impl<'a> Tenure<'a> {
    fn of(pod: &'a Pod, pods: &JobPods) -> Self {
        let is_there = pod.phase == PodPhase::Live && pods.present.contains_key(&pod.id.name);
        let undated = if is_there { Timestamp::MAX } else { pod.created };
        Self { pod, until: pod.told_to_stop_at().into_iter().chain(pod.ended_at()).min().unwrap_or(undated) }
    }

    /// Within one second, the pod that failed by itself is the one that had been kept.
    fn order(&self) -> (Timestamp, bool) {
        (self.until, self.pod.failure.is_some())
    }
}

impl<'a> Replacements<'a> {
    pub(super) fn of(pods: &'a JobPods) -> Self {
        let (mut newest, mut last) = (BTreeMap::new(), BTreeMap::new());
        for pod in pods.with_deleted() {
            let tenure = Tenure::of(pod, pods);
            if pod.ran {
                let known: &mut Tenure<'_> = newest.entry(pod.index).or_insert(tenure);
                if (pod.created, tenure.until) > (known.pod.created, known.until) {
                    *known = tenure;
                }
            }
            if let Some(index) = pod.index
                && (pod.ran || pod.failure.is_some())
            {
                let known: &mut Tenure<'_> = last.entry(index).or_insert(tenure);
                if tenure.order() > known.order() {
                    *known = tenure;
                }
            }
        }
        Self { newest, last }
    }

    /// Whether a pod that was created after its trouble at `time` has run in its place.
    pub(super) fn has_successor(&self, pod: &Pod, time: Timestamp) -> bool {
        let Some(newest) = self.newest.get(&pod.index) else { return false };
        let since = pod.told_to_stop_at().map_or(time, |stop| stop.min(time)).max(pod.created);
        // Times are whole seconds. Without indexes, a pod of the same second may be any peer.
        let came_at_once = pod.index.is_some() && newest.pod.created == since && newest.until > since;
        newest.pod.created > since || (came_at_once && since > pod.created)
    }

    /// If another pod held its index at `time` too, the end of that.
    pub(super) fn twin_until(&self, pod: &Pod, time: Timestamp) -> Option<Timestamp> {
        let last = self.last.get(&pod.index?).filter(|last| last.pod.id.uid != pod.id.uid)?;
        (last.pod.created..=last.until).contains(&time).then_some(last.until)
    }
}
