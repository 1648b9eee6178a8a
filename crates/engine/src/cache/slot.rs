//! What the cache keeps for one set.

use std::time::Duration;

use jobset_api::Phase;
use jobset_planner::Tracker;

use super::{priorities::Priorities, wanted::Name};
use crate::{
    output::{Metric, Output},
    schedule::Weight,
    watch::Undecodable,
};

/// One set's place in the cache. It has nothing to do with an index's `jobset_retry::Slot`.
#[derive(Default)]
pub(super) struct Slot {
    pub tracker: Tracker,
    /// The set's latest version, if that does not decode. An older one must not be planned from.
    pub unreadable: Option<Box<Undecodable>>,
    /// The sets are being listed again, and this one has not come yet.
    pub unlisted: bool,
    /// What the user wants has changed since the plan under way was made.
    pub overtaken: bool,
    /// The phase under which the metrics count it.
    pub counted_as: Option<Phase>,
    pub plan_time: Duration,
}

impl Slot {
    pub(super) fn has_set(&self) -> bool {
        self.tracker.set().is_some() || self.unreadable.is_some()
    }

    pub(super) fn weight(&self, priorities: &Priorities) -> Weight {
        let Some(set) = self.tracker.set() else { return Weight::default() };
        let replicas = set.spec.replicated_jobs.iter().map(|job| job.replicas.try_into().unwrap_or(0));
        Weight {
            priority: priorities.of(set),
            jobs: replicas.fold(0, u32::saturating_add),
            plan_time: self.plan_time,
        }
    }

    /// Reports the set's phase, if it has changed since the last call.
    pub(super) fn phase_change(&mut self) -> Option<Output> {
        let phase = self.tracker.set().and_then(|set| set.status.as_ref()?.phase);
        let before = std::mem::replace(&mut self.counted_as, phase);
        (before != phase).then_some(Output::Metric(Metric::PhaseChanged(before, phase)))
    }

    pub(super) fn wanted_names(&self) -> Vec<Name> {
        let namespace = self.tracker.set().and_then(|set| set.metadata.namespace.as_deref());
        let wanted = self.tracker.wanted_names();
        wanted.map(|(kind, name)| Name::new(kind, namespace.unwrap_or_default(), name)).collect()
    }
}
