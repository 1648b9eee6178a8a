//! The watches on Workloads and PodGroups, each of which starts when a set first needs it.

use jiff::Timestamp;
use jobset_planner::{Availability, Change, Child, GangObjectOf, Kind, Tracker, Uid};

use super::{Cache, Owned};
use crate::{
    now::Now,
    output::Output,
    watch::{Need, Watch},
};

const KINDS: [(Watch, Kind); 4] = [
    (Watch::Workloads, Kind::Workload),
    (Watch::PodGroups, Kind::PodGroup),
    (Watch::CoschedulingPodGroups, Kind::CoschedulingPodGroup),
    (Watch::VolcanoPodGroups, Kind::VolcanoPodGroup),
];

/// A row of `KINDS` as a type, since the four kinds share one view and drivers tell watches apart by type.
#[derive(Clone, Debug)]
pub struct Row<const N: usize>;

/// The view of [`Watch::Workloads`].
pub type Workload = Child<GangObjectOf<Row<0>>>;
/// The view of [`Watch::PodGroups`].
pub type PodGroup = Child<GangObjectOf<Row<1>>>;
/// The view of [`Watch::CoschedulingPodGroups`].
pub type CoschedulingPodGroup = Child<GangObjectOf<Row<2>>>;
/// The view of [`Watch::VolcanoPodGroups`].
pub type VolcanoPodGroup = Child<GangObjectOf<Row<3>>>;

impl<const N: usize> Owned for GangObjectOf<Row<N>> {
    const WATCH: Watch = KINDS[N].0;
    const KIND: Kind = KINDS[N].1;

    fn name_and_uid(&self) -> (&str, &str) {
        (&self.0.name, &self.0.uid)
    }

    fn applied(self, tracker: &mut Tracker, _: Timestamp) -> Option<Change> {
        tracker.observe_gang_object(Self::KIND, self.0)
    }

    fn deleted(self, tracker: &mut Tracker, _: Timestamp) -> Option<Change> {
        tracker.gang_object_deleted(Self::KIND, &self.0)
    }

    fn version(&self) -> u64 {
        self.0.version
    }
}

impl Cache {
    /// A standby does this too, so that it has the objects when it takes over.
    pub(super) fn demand_gang_watches(&mut self, set: &Uid) {
        let needed = self.tracker(set).map(|tracker| tracker.gang_kinds(self.features)).unwrap_or_default();
        for (watch, kind) in KINDS {
            if needed.contains(&kind) && !self.demanded.contains(&watch) {
                self.demanded.push(watch);
                self.emit(Output::StartWatch(watch));
            }
        }
    }

    pub(super) fn note_availability<T: Owned>(&mut self, availability: Availability, now: Now) {
        let spec = T::WATCH.spec();
        if spec.need == Need::OnDemand && self.cluster.set_availability(T::KIND, availability) {
            self.update_all(spec.label, now, |tracker| tracker.gang_api_changed());
        }
    }
}
