//! Taking in the watch on JobSets.

use std::collections::HashSet;

use jobset_api::{JobSet, JobTemplate};
use jobset_planner::{Change, Kind, Uid};

use super::Cache;
use crate::reconcile::{
    views::Set,
    watch::{Decoded, Seen},
};

impl Cache {
    pub(in crate::reconcile) fn see_set(&mut self, seen: Seen<Set>) {
        match seen {
            Seen::Listing => self.slots.values_mut().for_each(|slot| slot.unlisted = slot.has_set()),
            Seen::Applied(set) => self.apply_set(set),
            Seen::Deleted(set) => self.remove_set(&uid(&set)),
            Seen::Listed => {
                let gone = self.slots.iter().filter(|(_, slot)| slot.unlisted).map(|(set, _)| set.clone());
                gone.collect::<Vec<_>>().iter().for_each(|set| self.remove_set(set));
                self.note_listed(Kind::JobSet);
            }
        }
    }

    fn apply_set(&mut self, set: Decoded<Set>) {
        let uid = uid(&set);
        let slot = self.slots.entry(uid.clone()).or_default();
        slot.unlisted = false;
        let change = match set {
            Ok(Set(mut set)) => {
                self.templates.share(&mut set);
                let deleting = set.metadata.deletion_timestamp.is_some();
                let mended = slot.unreadable.take().map(|_| Change::Spec);
                let change = slot.tracker.observe_set(set).max(mended);
                slot.overtaken |= deleting || change > Some(Change::Progress);
                slot.count(&self.metrics);
                change
            }
            Err(unreadable) => {
                (slot.unreadable, slot.overtaken) = (Some(unreadable), true);
                Some(Change::Spec)
            }
        };
        self.changed(&uid, change, "jobset");
    }

    /// Its children go with it. One that changes again gets a slot with no set, until it too is gone.
    fn remove_set(&mut self, uid: &Uid) {
        let Some(slot) = self.slots.remove(uid) else { return };
        self.schedule.remove(uid);
        self.metrics.phase_changed(slot.counted_as, None);
        if let Some(meta) = slot.tracker.set().map(|set| &set.metadata) {
            let [namespace, name] =
                [&meta.namespace, &meta.name].map(|text| text.as_deref().unwrap_or_default());
            self.metrics.deleted(namespace, name);
        }
        self.stop_waiting(uid, slot.waits_for);
    }
}

fn uid(set: &Decoded<Set>) -> Uid {
    match set {
        Ok(Set(set)) => set.metadata.uid.as_deref().unwrap_or_default().into(),
        Err(unreadable) => unreadable.identity.uid.as_str().into(),
    }
}

/// One copy of each Job template, since a queue of parked sets tends to repeat a few.
#[derive(Default)]
pub(super) struct Templates {
    pub(super) known: HashSet<JobTemplate>,
    sweep_at: usize,
}

impl Templates {
    pub(super) fn share(&mut self, set: &mut JobSet) {
        // Sweeping at each doubling costs a constant for each template, and bounds the unused ones.
        if self.known.len() >= self.sweep_at {
            self.known.retain(JobTemplate::is_shared);
            self.sweep_at = 2 * self.known.len() + 16;
        }
        for entry in &mut set.spec.replicated_jobs {
            match self.known.get(&entry.template) {
                Some(known) => entry.template = known.clone(),
                None => drop(self.known.insert(entry.template.clone())),
            }
        }
    }
}
