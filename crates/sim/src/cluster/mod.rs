//! The modelled cluster: its objects, its API server and Kubernetes' own controllers.

mod api;
mod jobs;
mod objects;
mod pods;
mod wire;

use std::collections::BTreeMap;
use std::rc::Rc;

use jobset_api::JobSet;

pub(crate) use self::api::{Answer, Server};
pub(crate) use self::objects::*;
pub(crate) use self::pods::PodStep;
use crate::time::Micros;

/// What etcd holds. There is at most one set at a time, but its children can outlast it.
#[derive(Default)]
pub(crate) struct Store {
    pub(crate) version: u64,
    ids: u32,
    pub(crate) set: Option<Rc<JobSet>>,
    pub(crate) jobs: BTreeMap<Id, Rc<Job>>,
    pub(crate) pods: BTreeMap<Id, Rc<Pod>>,
    pub(crate) service: Option<Rc<Service>>,
    /// The writes of the present step.
    pub(crate) changes: Vec<Change>,
}

/// One write.
#[derive(Clone)]
pub(crate) struct Change {
    pub(crate) version: u64,
    pub(crate) before: Option<Object>,
    /// If it was removed, its last state.
    pub(crate) after: Object,
    pub(crate) removed: bool,
}

impl Store {
    pub(crate) fn new_id(&mut self) -> Id {
        self.ids += 1;
        Id(self.ids)
    }

    pub(crate) fn set_id(&self) -> Option<Id> {
        self.set.as_deref().map(Id::of_set)
    }

    pub(crate) fn job_named(&self, name: &str) -> Option<&Rc<Job>> {
        self.jobs.values().find(|job| *job.name == *name)
    }

    pub(crate) fn pods_of(&self, job: Id) -> impl Iterator<Item = &Rc<Pod>> {
        self.pods.values().filter(move |pod| pod.job == job)
    }

    fn log(&mut self, before: Option<Object>, after: Object, removed: bool) {
        self.version += 1;
        self.changes.push(Change { version: self.version, before, after, removed });
    }

    pub(crate) fn put_set(&mut self, mut set: JobSet, removed: bool) {
        set.metadata.resource_version = Some((self.version + 1).to_string());
        let set = Rc::new(set);
        let before = std::mem::replace(&mut self.set, (!removed).then(|| set.clone()));
        self.log(before.map(Object::Set), Object::Set(set), removed);
    }

    pub(crate) fn put_job(&mut self, job: Job) -> Rc<Job> {
        let removed = job.deleted.is_some() && !job.foreground;
        let job = Rc::new(Job { version: self.version + 1, ..job });
        let before = if removed { self.jobs.remove(&job.id) } else { self.jobs.insert(job.id, job.clone()) };
        self.log(before.map(Object::Job), Object::Job(job.clone()), removed);
        job
    }

    pub(crate) fn put_pod(&mut self, pod: Pod) {
        let removed = pod.deleted.is_some() && pod.grace == 0 && !pod.tracked;
        let pod = Rc::new(Pod { version: self.version + 1, ..pod });
        let before = if removed { self.pods.remove(&pod.id) } else { self.pods.insert(pod.id, pod.clone()) };
        self.log(before.map(Object::Pod), Object::Pod(pod), removed);
    }

    pub(crate) fn put_service(&mut self, service: Service) {
        let service = self.service.insert(Rc::new(service)).clone();
        self.log(None, Object::Service(service), false);
    }

    pub(crate) fn remove_service(&mut self) {
        if let Some(service) = self.service.take().map(Object::Service) {
            self.log(Some(service.clone()), service, true);
        }
    }

    /// As on a real server, an edit that changes nothing is no write.
    pub(crate) fn edit_job(&mut self, old: &Rc<Job>, edit: impl FnOnce(&mut Job)) -> Rc<Job> {
        let mut job = Job::clone(old);
        edit(&mut job);
        if job == **old { old.clone() } else { self.put_job(job) }
    }

    pub(crate) fn edit_pod(&mut self, id: Id, edit: impl FnOnce(&mut Pod)) {
        let Some(old) = self.pods.get(&id) else { return };
        let mut pod = Pod::clone(old);
        edit(&mut pod);
        if pod != **old {
            self.put_pod(pod);
        }
    }

    pub(crate) fn delete_job(&mut self, job: &Rc<Job>, foreground: bool, now: Micros) {
        self.edit_job(job, |job| (job.deleted, job.foreground) = (job.deleted.or(Some(now)), foreground));
    }

    pub(crate) fn delete_pod(&mut self, id: Id, by_force: bool, now: Micros) {
        self.edit_pod(id, |pod| {
            let graceful = pod.phase == PodPhase::Running && !by_force;
            let grace = if pod.deleted.is_some() { pod.grace } else { GRACE_SECONDS };
            (pod.deleted, pod.grace) = (pod.deleted.or(Some(now)), if graceful { grace } else { 0 });
        });
    }
}
