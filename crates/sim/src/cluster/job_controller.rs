//! The Job controller and the TTL controller.

use std::rc::Rc;

use jobset_memory_api::{Object, Propagation};
use serde_json::json;

use super::{Cause, End, Id, JOB_TRACKING, Job, JobStatus, Pod, PodPhase, PodStatus};
use crate::manifest::NAMESPACE;
use crate::time::{MILLI, SECOND, seconds};
use crate::world::{Step, World};

impl World {
    pub(super) fn queue_job_sync(&mut self, job: Id) {
        if self.store.jobs.contains_key(&job) && self.syncs_due.insert(job) {
            let delay = self.random.span(4 * MILLI, SECOND);
            self.after(delay, Step::SyncJob(job));
        }
    }

    pub(crate) fn sync_job(&mut self, id: Id) {
        self.syncs_due.remove(&id);
        let Some(job) = self.store.jobs.get(&id).cloned() else { return };
        let pods: Vec<_> = self.store.pods_of(id).cloned().collect();
        if job.status.finished.is_some() {
            pods.iter().for_each(|pod| self.store.untrack(pod));
            return self.expire(&job);
        }
        let mut status = job.status;
        for pod in pods.iter().filter(|pod| pod.is_tracked() && pod.has_succeeded()) {
            status.done |= 1 << pod.index;
        }
        status.done &= (1 << job.size) - 1;
        status.end = status.end.or_else(|| self.ending(&job, &status, &pods));

        let runs = status.end.is_none() && !job.suspend;
        let is_wanted = |pod: &&Rc<Pod>| job.deleted.is_some() || (runs && pod.index < job.size);
        let (wanted, unwanted): (Vec<_>, Vec<_>) =
            pods.iter().filter(|pod| pod.is_active()).partition(is_wanted);
        status.active = wanted.len() as u32;
        status.ready = wanted.iter().filter(|pod| pod.status.phase != PodPhase::Pending).count() as u32;
        if status.end.is_none() && job.deleted.is_none() {
            status.suspension_confirmed = job.suspend;
        }
        if runs && job.deleted.is_none() {
            status.started = status.started.filter(|_| !job.status.suspension_confirmed).or(Some(self.now));
            // A Job that replaces pods has `podReplacementPolicy: Failed`, so it waits for the old one to stop.
            let holds_index = |pod: &Pod| pod.is_active() || (job.replaces_pods && !has_stopped(pod));
            for index in 0..job.size {
                if status.done & (1 << index) == 0
                    && !pods.iter().any(|pod| pod.index == index && holds_index(pod))
                {
                    self.create_pod(&job, index);
                    status.active += 1;
                }
            }
        }
        // The final condition comes a moment after the interim one, and once the pods have stopped.
        if job.status.end.is_some() && pods.iter().all(|pod| has_stopped(pod)) {
            status.finished = Some(self.now);
        }
        self.store.set_job_status(&job, status);
        for pod in unwanted {
            self.store.untrack(pod);
            self.store.delete(&pod.stored, Propagation::Background);
        }
        for pod in pods.iter().filter(|pod| !pod.is_active()) {
            self.store.untrack(pod);
        }
    }

    fn expire(&mut self, job: &Job) {
        let (Some(finished), Some(ttl), None) = (job.status.finished, job.ttl, job.deleted) else { return };
        match finished + seconds(ttl) - self.now {
            ..=0 => self.store.delete(&job.stored, Propagation::Foreground),
            left => self.after(left, Step::SyncJob(job.id)),
        }
    }

    /// With `backoffLimit: 0`, one pod's failure is the Job's.
    fn ending(&mut self, job: &Job, status: &JobStatus, pods: &[Rc<Pod>]) -> Option<End> {
        let mut counted = pods.iter().filter(|pod| pod.is_tracked() && !job.replaces_pods);
        let killed = !job.replaces_pods && pods.iter().any(|pod| pod.deleted.is_some());
        let is_suspended = job.suspend && status.suspension_confirmed;
        let cause = match counted.find_map(|pod| Some((pod.id, pod.status.failure?.1))) {
            Some((pod, failure)) => Cause::Pod(pod, failure),
            None if status.done.count_ones() == job.size => return Some(End::Succeeded),
            None if killed && job.deleted.is_some() && self.random.percent(20) => Cause::Deletion,
            None if killed && is_suspended && self.random.percent(35) && self.spend_failure() => {
                Cause::Suspension
            }
            None => return None,
        };
        Some(End::Failed(self.now, cause))
    }

    fn create_pod(&mut self, job: &Job, index: u32) {
        let prefix = format!("{}-{index}-", job.stored.name);
        let name = format!("{prefix}{:05x}", self.store.server().version());
        let mut labels = job.pod_template()["metadata"]["labels"].clone();
        labels["batch.kubernetes.io/job-completion-index"] = index.to_string().into();
        let mut pod = Object::new("v1", "Pod", NAMESPACE, &name);
        pod.labels = labels.into();
        pod.other_metadata = json!({"generateName": prefix}).into();
        pod.owners.push(job.stored.as_controller());
        pod.finalizers.push(JOB_TRACKING.into());
        pod.status = PodStatus::default().to_json();
        let id = self.store.create_pod(pod, index);
        self.schedule_pod(id);
    }
}

fn has_stopped(pod: &Pod) -> bool {
    pod.has_ended() || (pod.deleted.is_some() && !pod.is_in_grace_period())
}
