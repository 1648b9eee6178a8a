//! When the garbage collector runs.

use jobset_memory_api::Server;

use super::{Change, Id, Object};
use crate::time::{MILLI, SECOND};
use crate::world::{Step, World};

impl World {
    pub(super) fn notify_garbage_collector(&mut self, change: &Change) {
        let stored = change.after.stored();
        let is_leaving = |owner: Id| match &self.store.set {
            Some(set) if set.id == owner => set.stored.deletion.is_some(),
            _ => self.store.jobs.get(&owner).is_none_or(|job| job.deleted.is_some()),
        };
        let may_have_dependents = matches!(change.after, Object::Set(_) | Object::Job(_));
        let has_work = (may_have_dependents && (change.removed || stored.deletion.is_some()))
            || stored.owners.iter().any(|owner| is_leaving(Id::of(&owner.uid)))
            || matches!(&change.after, Object::Pod(pod) if pod.is_orphan());
        if has_work && !self.collection_due {
            self.collection_due = true;
            let delay = self.random.span(10 * MILLI, 4 * SECOND);
            self.after(delay, Step::CollectGarbage);
        }
    }

    pub(crate) fn collect_garbage(&mut self) {
        self.collection_due = false;
        // The Job controller lets go of pods that no Job will count.
        for pod in self.store.pods.clone().values() {
            let job_is_leaving = self.store.jobs.get(&pod.job).is_none_or(|job| job.deleted.is_some());
            if pod.is_orphan() || (job_is_leaving && pod.deleted.is_some()) {
                self.store.untrack(pod);
            }
        }
        self.store.write(Server::collect_garbage);
    }
}
