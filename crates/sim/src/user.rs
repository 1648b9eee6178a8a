//! What people and queues do to a set.

use std::rc::Rc;

use jobset_memory_api::{Object, Propagation};
use serde_json::{Value, json};

use crate::cluster::Job;
use crate::history::log;
use crate::manifest::{self, NAMESPACE};
use crate::oracle::{Checked, Invariant};
use crate::time::{MILLI, SECOND};
use crate::world::{Step, World};

impl World {
    pub(crate) fn create_set(&mut self) -> Checked {
        let manifest = manifest::generate(&mut self.random);
        let set = self
            .store
            .write(|server| server.put(manifest))
            .map_err(|error| Invariant::Model.broken(error))?;
        log!(self, Story, "USER creates set {}: {}", set.uid, without_pods(&set.spec));
        if set.spec["suspend"] == true {
            self.resume_later();
        }
        Ok(())
    }

    pub(crate) fn edit(&mut self) -> Checked {
        let Some(left) = self.scenario.edits.checked_sub(1) else { return Ok(()) };
        self.scenario.edits = left;
        self.oracle.edited = true;
        match self.random.below(25) {
            0..8 => self.edit_spec(Self::suspend),
            8..11 => self.edit_spec(Self::change_limits),
            11 => self.edit_spec(Self::scale),
            12..15 => self.delete_a_job(Propagation::Foreground),
            15..17 => self.delete_a_job(Propagation::Background),
            17..19 => self.delete_a_job(Propagation::Orphan),
            19 => self.copy_a_job(),
            20 => self.limit_the_namespace(),
            21 => self.take_a_job_name(),
            22 | 23 => self.steer(),
            _ => {
                if let Some(set) = self.store.set.clone() {
                    log!(self, Story, "USER deletes the set");
                    self.store.write(|server| server.remove(&set.stored));
                }
                return self.create_set();
            }
        }
        Ok(())
    }

    pub(crate) fn edit_spec(&mut self, edit: impl FnOnce(&mut Self, &mut Value)) {
        let Some(set) = self.store.set.clone() else { return };
        let mut spec = Value::clone(&set.stored.spec);
        edit(self, &mut spec);
        self.store.write(|server| server.edit(&set.stored, |set| set.spec = spec.into()));
    }

    /// A queue that evicts a set may move it to other nodes in the same request.
    fn suspend(&mut self, spec: &mut Value) {
        spec["suspend"] = true.into();
        match self.random.maybe(35, &["x", "y"]) {
            None => log!(self, Story, "USER suspends the set"),
            Some(pool) => {
                log!(self, Story, "USER suspends the set and moves it to pool {pool}");
                for replicated_job in spec["replicatedJobs"].as_array_mut().into_iter().flatten() {
                    replicated_job["template"]["spec"]["template"]["spec"]["nodeSelector"] =
                        json!({"pool": pool});
                }
            }
        }
        self.resume_later();
    }

    fn resume_later(&mut self) {
        if self.random.percent(85) {
            let delay = self.random.span(MILLI, 20 * SECOND);
            self.after(delay, Step::Resume);
        }
    }

    pub(crate) fn resume(&mut self) {
        if self.store.set.as_ref().is_some_and(|set| set.spec.is_suspended()) {
            log!(self, Story, "USER resumes the set");
            self.edit_spec(|_, spec| spec["suspend"] = false.into());
        }
    }

    fn change_limits(&mut self, spec: &mut Value) {
        let limit = self.random.pick(&[1, 2, 3, 5]);
        let has_policy = spec["failurePolicy"].is_object();
        let (parent, name) = match self.random.below(4) {
            0 if spec["indexPolicies"][0].is_object() => {
                (&mut spec["indexPolicies"][0], "maxRestartsPerIndex")
            }
            1 if has_policy => (&mut spec["failurePolicy"]["backoff"], "immediateRestarts"),
            0 | 2 if has_policy => (&mut spec["failurePolicy"], "maxRestarts"),
            _ => (spec, "ttlSecondsAfterFinished"),
        };
        log!(self, Story, "USER sets {name} to {limit}");
        parent[name] = limit.into();
    }

    fn scale(&mut self, spec: &mut Value) {
        let size = self.random.pick(&[1, 2]);
        if self.store.set.as_ref().is_some_and(|set| set.status.terminal_state.is_none()) {
            log!(self, Story, "USER scales the Jobs of the first replicated Job to {size} pods");
            let job = &mut spec["replicatedJobs"][0]["template"]["spec"];
            (job["parallelism"], job["completions"]) = (size.into(), size.into());
        }
    }

    fn pick_a_job(&mut self) -> Option<Rc<Job>> {
        let ours = self.store.jobs.values().filter(|job| job.owner.is_some() && job.deleted.is_none());
        self.random.one_of(ours).cloned()
    }

    fn delete_a_job(&mut self, propagation: Propagation) {
        if let Some(job) = self.pick_a_job() {
            log!(self, Story, "USER deletes, with propagation {propagation:?}, {job}");
            self.oracle.note_disturbance(job.owner);
            self.store.delete(&job.stored, propagation);
        }
    }

    /// As people do to debug one. The copy and its pods have the set's labels, and are not the set's.
    fn copy_a_job(&mut self) {
        let Some(job) = self.pick_a_job() else { return };
        log!(self, Story, "USER copies, with no owner, {job}");
        let mut copy = json!({
            "apiVersion": "batch/v1",
            "kind": "Job",
            "metadata": {"name": format!("debug-{}", job.id), "labels": *job.stored.labels},
            "spec": *job.stored.spec,
        });
        copy["spec"]["ttlSecondsAfterFinished"] = Value::Null;
        let path = format!("/apis/batch/v1/namespaces/{NAMESPACE}/jobs");
        // Through the front door, so that it gets a selector of its own. A quota may refuse it.
        let request = jobset_memory_api::HttpRequest::new(jobset_planner::Verb::Post, path, copy);
        _ = self.store.write(|server| server.serve(request));
        let delay = self.random.span(4 * SECOND, 64 * SECOND);
        self.after(delay, Step::MakeRoom);
    }

    fn limit_the_namespace(&mut self) {
        log!(self, Story, "USER deletes the Service, and limits the namespace to 2 Jobs");
        if let Some(service) = self.store.service() {
            self.store.delete(&service, Propagation::Background);
        }
        self.store.write(|server| server.set_quota("Job", Some(2)));
        self.make_room_later();
    }

    /// A foreign Job takes the name of one of the set's for a while.
    pub(crate) fn take_a_job_name(&mut self) {
        let name = format!("{}-a-0", manifest::NAME);
        if self.store.server().get("Job", NAMESPACE, &name).is_none() {
            let mut job = Object::new("batch/v1", "Job", NAMESPACE, &name);
            job.spec = json!({"suspend": true}).into();
            let job = self.store.write(|server| server.insert(job));
            log!(self, Story, "USER creates the foreign Job {name} {}", job.uid);
        }
        self.make_room_later();
    }

    fn make_room_later(&mut self) {
        let delay = self.random.span(SECOND, 8 * SECOND);
        self.after(delay, Step::MakeRoom);
    }

    pub(crate) fn make_room(&mut self) {
        log!(self, Story, "USER removes any quota and foreign Jobs");
        self.store.write(|server| server.set_quota("Job", None));
        for job in self.store.jobs.clone().values().filter(|job| job.owner.is_none()) {
            self.store.delete(&job.stored, Propagation::Background);
        }
    }
}

/// A spec without what every set has alike.
fn without_pods(spec: &Value) -> Value {
    let mut spec = spec.clone();
    for replicated_job in spec["replicatedJobs"].as_array_mut().into_iter().flatten() {
        let job = replicated_job["template"]["spec"].take();
        replicated_job["template"] =
            json!({"pods": job["parallelism"], "ttl": job["ttlSecondsAfterFinished"]});
    }
    spec
}
