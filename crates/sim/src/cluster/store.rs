//! The API server, and a typed view of each object in it.

use std::collections::BTreeMap;
use std::rc::Rc;

use jobset_api::keys;
use jobset_engine::{Watch, WatchEvent};
use jobset_memory_api::{Json, Propagation, Server};
use serde::de::DeserializeOwned;

use super::{Id, JOB_TRACKING, Job, JobAttempt, JobStatus, Object, Pod, PodStatus, Set, Stored};
use crate::manifest::REPLICATED_JOBS;
use crate::time::{Micros, timestamp};

/// There is at most one set at a time, but its children can outlast it.
#[derive(Default)]
pub(crate) struct Store {
    server: Server,
    now: Micros,
    pub(crate) set: Option<Rc<Set>>,
    pub(crate) jobs: BTreeMap<Id, Rc<Job>>,
    pub(crate) pods: BTreeMap<Id, Rc<Pod>>,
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
    /// The controller's watch that shows it, and what that shows.
    pub(crate) watched: Option<(Watch, WatchEvent<Stored>)>,
}

/// What the model itself knows of a status that it writes, which saves reading it back.
#[derive(Clone, Copy)]
enum Written {
    Nothing,
    Job(JobStatus),
    Pod(PodStatus),
    NewPod { index: u32 },
}

impl Store {
    pub(crate) fn set_time(&mut self, now: Micros) {
        (self.now, self.server.now) = (now, timestamp(now));
    }

    pub(crate) fn server(&self) -> &Server {
        &self.server
    }

    pub(crate) fn set_id(&self) -> Option<Id> {
        self.set.as_ref().map(|set| set.id)
    }

    pub(crate) fn service(&self) -> Option<Stored> {
        self.server.list("Service").next().cloned()
    }

    /// The pods that a Job controls.
    pub(crate) fn pods_of(&self, job: Id) -> impl Iterator<Item = &Rc<Pod>> {
        self.pods.values().filter(move |pod| pod.job == job && !pod.is_orphan())
    }

    /// The view of an object that the server holds now.
    pub(crate) fn view(&self, stored: &Stored) -> Object {
        let id = Id::of(&stored.uid);
        let set = self.set.clone().filter(|set| set.id == id).map(Object::Set);
        let job = || self.jobs.get(&id).cloned().map(Object::Job);
        let pod = || self.pods.get(&id).cloned().map(Object::Pod);
        set.or_else(job).or_else(pod).unwrap_or_else(|| Object::Other(stored.clone()))
    }

    /// Does anything to the server, and brings the views up to date.
    pub(crate) fn write<T>(&mut self, write: impl FnOnce(&mut Server) -> T) -> T {
        let result = write(&mut self.server);
        self.follow(Written::Nothing);
        result
    }

    pub(crate) fn delete(&mut self, stored: &Stored, propagation: Propagation) {
        self.write(|server| server.delete(stored, propagation, None));
    }

    pub(super) fn create_pod(&mut self, pod: jobset_memory_api::Object, index: u32) -> Id {
        let id = Id::of(&self.server.insert(pod).uid);
        self.follow(Written::NewPod { index });
        id
    }

    pub(super) fn set_job_status(&mut self, job: &Job, status: JobStatus) {
        if status != job.status {
            self.server.edit(&job.stored, |stored| stored.status = status.to_json());
            self.follow(Written::Job(status));
        }
    }

    /// `spec` is for a pod that is bound to its node in the same write.
    pub(super) fn edit_pod_status(&mut self, id: Id, spec: Option<Json>, edit: impl FnOnce(&mut PodStatus)) {
        let Some(pod) = self.pods.get(&id) else { return };
        let mut status = pod.status;
        edit(&mut status);
        self.server.edit(&pod.stored, |stored| {
            stored.status = status.to_json();
            if let Some(spec) = spec {
                stored.spec = spec;
            }
        });
        self.follow(Written::Pod(status));
    }

    /// Removes the Job controller's finalizer.
    pub(super) fn untrack(&mut self, pod: &Pod) {
        if pod.is_tracked() {
            self.write(|server| {
                server.edit(&pod.stored, |pod| pod.finalizers.retain(|name| name != JOB_TRACKING))
            });
        }
    }

    fn follow(&mut self, written: Written) {
        for event in self.server.take_events() {
            let (stored, removed) = (event.object.clone(), event.deleted);
            let id = Id::of(&stored.uid);
            let (before, after) = match &*stored.kind {
                "JobSet" => {
                    let before = self.set.take();
                    let set = Rc::new(read_set(stored, before.as_deref()));
                    self.set = (!removed).then(|| set.clone());
                    (before.map(Object::Set), Object::Set(set))
                }
                "Job" => {
                    let job = Rc::new(self.read_job(stored, written));
                    let before =
                        if removed { self.jobs.remove(&id) } else { self.jobs.insert(id, job.clone()) };
                    (before.map(Object::Job), Object::Job(job))
                }
                "Pod" => {
                    let pod = Rc::new(self.read_pod(stored, written));
                    let before =
                        if removed { self.pods.remove(&id) } else { self.pods.insert(id, pod.clone()) };
                    (before.map(Object::Pod), Object::Pod(pod))
                }
                _ => (event.previous.clone().map(Object::Other), Object::Other(stored)),
            };
            let (version, watched) = (event.object.version, event.as_watched());
            self.changes.push(Change { version, before, after, removed, watched });
        }
    }

    fn read_job(&self, stored: Stored, written: Written) -> Job {
        let id = Id::of(&stored.uid);
        let mut job = match self.jobs.get(&id) {
            Some(old) => Job::clone(old),
            None => {
                let owner = stored.controller().map(|owner| Id::of(&owner.uid));
                Job { id, owner, attempt: read_attempt(&stored), ..Job::default() }
            }
        };
        if let Written::Job(status) = written {
            job.status = status;
        } else if !stored.status.is_shared_with(&job.stored.status) && stored.status["startTime"].is_null() {
            // The controller clears it to resume the Job with another template.
            job.status.started = None;
        }
        if !stored.spec.is_shared_with(&job.stored.spec) {
            job.suspend = stored.spec["suspend"] == true;
            job.size = stored.spec["parallelism"].as_u64().unwrap_or(1) as u32;
            job.ttl = stored.spec["ttlSecondsAfterFinished"].as_i64();
            job.replaces_pods = stored.spec["backoffLimit"] == i32::MAX;
        }
        job.deleted = job.deleted.or(stored.deletion.map(|_| self.now));
        Job { stored, ..job }
    }

    fn read_pod(&self, stored: Stored, written: Written) -> Pod {
        let id = Id::of(&stored.uid);
        let mut pod = self.pods.get(&id).map(|old| Pod::clone(old)).unwrap_or_default();
        match written {
            Written::NewPod { index } => {
                let job = stored.controller().and_then(|owner| self.jobs.get(&Id::of(&owner.uid)));
                if let Some(job) = job {
                    (pod.job, pod.owner, pod.attempt) = (job.id, job.owner, job.attempt);
                }
                (pod.id, pod.index, pod.created) = (id, index, self.now);
            }
            Written::Pod(status) => pod.status = status,
            Written::Job(_) | Written::Nothing => {}
        }
        pod.deleted = pod.deleted.or(stored.deletion.map(|_| self.now));
        Pod { stored, ..pod }
    }
}

/// A part that does not decode reads as empty, which the oracle then finds fault with.
fn decode<T: DeserializeOwned + Default>(part: &Json) -> T {
    serde_json::from_str(part.text()).unwrap_or_default()
}

fn read_set(stored: Stored, old: Option<&Set>) -> Set {
    let (spec, extensions) = match old.filter(|old| old.stored.spec.is_shared_with(&stored.spec)) {
        Some(old) => (old.spec.clone(), old.extensions.clone()),
        None => (decode(&stored.spec), decode(&stored.spec)),
    };
    let (status, status_extensions) = (decode(&stored.status), decode(&stored.status));
    Set { id: Id::of(&stored.uid), spec, extensions, status, status_extensions, stored }
}

fn read_attempt(job: &Stored) -> JobAttempt {
    let number = |key| job.label(key).and_then(|text| text.parse().ok()).unwrap_or(0);
    let name = job.label(keys::REPLICATED_JOB_NAME);
    JobAttempt {
        replicated_job: REPLICATED_JOBS.iter().position(|known| Some(*known) == name).unwrap_or(0),
        index: number(keys::JOB_INDEX) as usize,
        number: (number(keys::RESTART_ATTEMPT), number(keys::JOB_RESTART_ATTEMPT)),
    }
}
