//! Taking in the watch on JobSets.

use jobset_planner::{Change, Uid};

use super::{Cache, SlimSet};
use crate::{
    now::Now,
    output::{Metric, Output, SetRef},
    watch::{Decoded, Watch, WatchEvent},
};

impl Cache {
    pub(crate) fn observe_set(&mut self, event: WatchEvent<Decoded<SlimSet>>, now: Now) {
        match event {
            WatchEvent::ListStarted => {
                for slot in self.slots.values_mut() {
                    slot.unlisted = slot.has_set();
                }
            }
            WatchEvent::Applied(set) => self.apply_set(set, now),
            WatchEvent::Deleted(set) => self.remove_set(&uid(&set)),
            WatchEvent::ListEnded => {
                for set in self.sorted_sets(|slot| slot.unlisted) {
                    self.remove_set(&set);
                }
            }
            WatchEvent::Unavailable => {}
        }
    }

    fn apply_set(&mut self, set: Decoded<SlimSet>, now: Now) {
        let uid = uid(&set);
        let slot = self.slots.entry(uid.clone()).or_default();
        slot.unlisted = false;
        let change = match set {
            Ok(SlimSet(mut set)) => {
                self.templates.share(&mut set.base);
                let deleting = set.base.metadata.deletion_timestamp.is_some();
                let mended = slot.unreadable.take().map(|_| Change::Spec);
                // The watch was behind at the takeover, and the last leader may have run this set to its end.
                let created = set.base.metadata.creation_timestamp.as_ref().map(|time| time.0);
                if slot.tracker.set().is_none() && created.is_some() && created < self.cluster.leading_since()
                {
                    slot.tracker.take_over();
                }
                let change = slot.tracker.observe_extended_set(set).max(mended);
                slot.overtaken |= deleting || change > Some(Change::Progress);
                self.schedule.outputs().extend(slot.phase_change());
                change
            }
            Err(unreadable) => {
                (slot.unreadable, slot.overtaken) = (Some(unreadable), true);
                Some(Change::Spec)
            }
        };
        self.demand_gang_watches(&uid);
        self.changed(&uid, change, Watch::JobSets.spec().label, now);
    }

    /// Its children go with it. One that changes again gets a slot with no set, until it too is gone.
    fn remove_set(&mut self, uid: &Uid) {
        let Some(slot) = self.slots.remove(uid) else { return };
        self.schedule.remove(uid);
        self.wanted.replace(uid, Vec::new());
        if slot.counted_as.is_some() {
            self.emit(Output::Metric(Metric::PhaseChanged(slot.counted_as, None)));
        }
        if let Some(set) = slot.tracker.set() {
            self.emit(Output::Metric(Metric::SetDeleted(SetRef::of(set))));
        }
    }
}

fn uid(set: &Decoded<SlimSet>) -> Uid {
    match set {
        Ok(SlimSet(set)) => set.base.metadata.uid.as_deref().unwrap_or_default().into(),
        Err(unreadable) => unreadable.identity.uid.as_str().into(),
    }
}
