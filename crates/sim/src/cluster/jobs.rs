//! The Job controller, the TTL controller and the garbage collector.

use std::rc::Rc;

use jobset_api::JobSet;

use super::{Cause, Change, End, Id, Job, Object, Pod, PodPhase};
use crate::time::{MILLI, SECOND, seconds};
use crate::world::{Step, World};

impl World {
    /// Has Kubernetes' own controllers react to a write, each in its own time.
    pub(crate) fn stir(&mut self, change: &Change) {
        let (job, garbage) = match &change.after {
            Object::Set(set) => (None, change.removed || set.metadata.deletion_timestamp.is_some()),
            Object::Job(job) => (Some(job.id), job.deleted.is_some() || self.is_orphan(job.owner)),
            Object::Pod(pod) => {
                self.stir_kubelet(change, pod);
                (Some(pod.job), self.store.jobs.get(&pod.job).is_none_or(|job| job.deleted.is_some()))
            }
            Object::Service(service) => (None, self.is_orphan(Some(service.owner))),
        };
        if let Some(job) = job.filter(|job| self.store.jobs.contains_key(job) && self.syncs_due.insert(*job))
        {
            let delay = self.dice.span(4 * MILLI, SECOND);
            self.after(delay, Step::SyncJob(job));
        }
        if garbage && !std::mem::replace(&mut self.collection_due, true) {
            let delay = self.dice.span(10 * MILLI, 4 * SECOND);
            self.after(delay, Step::Collect);
        }
    }

    fn is_orphan(&self, owner: Option<Id>) -> bool {
        let set = self.store.set.as_deref().filter(|set| set.metadata.deletion_timestamp.is_none());
        owner.is_some() && owner != set.map(Id::of_set)
    }

    /// Every template has `backoffLimit: 0`, so one pod's failure is the Job's.
    pub(crate) fn sync_job(&mut self, id: Id) {
        self.syncs_due.remove(&id);
        let Some(old) = self.store.jobs.get(&id).cloned() else { return };
        if let Some(finished) = old.finished {
            match old.ttl.map(|ttl| finished + seconds(ttl) - self.now).filter(|_| old.deleted.is_none()) {
                Some(..=0) => self.store.delete_job(&old, true, self.now),
                Some(left) => self.after(left, Step::SyncJob(id)),
                None => {}
            }
            return;
        }
        let pods: Vec<_> = self.store.pods_of(id).cloned().collect();
        let mut job = Job::clone(&old);
        for pod in pods.iter().filter(|pod| pod.tracked && matches!(pod.phase, PodPhase::Exited(_, 0))) {
            job.done |= 1 << pod.index;
        }
        job.done &= (1 << job.size) - 1;
        job.end = job.end.or_else(|| self.ending(&job, &pods));

        let runs = job.end.is_none() && !job.suspend;
        let (mut live, mut unwanted) = (Vec::new(), Vec::new());
        for pod in pods.iter().filter(|pod| !pod.has_ended() && pod.deleted.is_none()) {
            let wanted = job.deleted.is_some() || (runs && pod.index < job.size);
            if wanted { &mut live } else { &mut unwanted }.push(pod);
        }
        job.active = live.len() as u32;
        job.ready = live.iter().filter(|pod| pod.phase == PodPhase::Running).count() as u32;
        if job.end.is_none() && job.deleted.is_none() {
            job.halted = job.suspend;
        }
        if runs && job.deleted.is_none() {
            job.started = job.started.filter(|_| !old.halted).or(Some(self.now));
            for index in 0..job.size {
                if job.done & (1 << index) == 0 && live.iter().all(|pod| pod.index != index) {
                    self.create_pod(&job, index);
                    job.active += 1;
                }
            }
        }
        // The final condition comes a moment after the interim one, and once the pods have stopped.
        if old.end.is_some()
            && pods.iter().all(|pod| pod.has_ended() || pod.grace == 0 && pod.deleted.is_some())
        {
            job.finished = Some(self.now);
        }
        self.store.edit_job(&old, |stored| *stored = job);
        for pod in unwanted {
            self.store.edit_pod(pod.id, |pod| pod.tracked = false);
            self.store.delete_pod(pod.id, false, self.now);
        }
        for pod in pods.iter().filter(|pod| pod.has_ended() || pod.deleted.is_some()) {
            self.store.edit_pod(pod.id, |pod| pod.tracked = false);
        }
    }

    fn ending(&mut self, job: &Job, pods: &[Rc<Pod>]) -> Option<End> {
        let killed = pods.iter().any(|pod| pod.deleted.is_some());
        let cause = match pods.iter().filter(|pod| pod.tracked).find_map(|pod| Some((pod.id, pod.blow?))) {
            Some((pod, blow)) => Cause::Pod(pod, blow),
            None if job.done.count_ones() == job.size => return Some(End::Succeeded),
            None if killed && job.deleted.is_some() && self.dice.percent(20) => Cause::Deletion,
            None if killed && job.suspend && job.halted && self.dice.percent(35) && self.trouble() => {
                Cause::Suspension
            }
            None => return None,
        };
        Some(End::Failed(self.now, cause))
    }

    /// One round of the garbage collector, which takes each cascade a level further.
    pub(crate) fn collect(&mut self) {
        self.collection_due = false;
        let (jobs, pods) = (self.store.jobs.clone(), self.store.pods.clone());
        for job in jobs.values() {
            if job.foreground && pods.values().all(|pod| pod.job != job.id) {
                self.store.edit_job(job, |job| job.foreground = false);
            } else if job.deleted.is_none() && self.is_orphan(job.owner) {
                self.store.delete_job(job, false, self.now);
            }
        }
        for pod in pods.values().filter(|pod| jobs.get(&pod.job).is_none_or(|job| job.foreground)) {
            self.store.delete_pod(pod.id, false, self.now);
            if pod.deleted.is_some() {
                self.store.edit_pod(pod.id, |pod| pod.tracked = false);
            }
        }
        if self.is_orphan(self.store.service.as_ref().map(|service| service.owner)) {
            self.store.remove_service();
        }
        if let Some(set) = self.store.set.clone().filter(|set| set.metadata.deletion_timestamp.is_some())
            && jobs.values().all(|job| job.owner != Some(Id::of_set(&set)))
        {
            self.store.put_set(JobSet::clone(&set), true);
        }
    }
}
