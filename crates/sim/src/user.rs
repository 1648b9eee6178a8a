//! What people and queues do to a set.

use jobset_api::{JobSet, JobTemplate};
use serde_json::{Value, json};

use crate::cluster::Job;
use crate::history::tell;
use crate::manifest;
use crate::oracle::{Checked, Invariant};
use crate::time::{MILLI, SECOND};
use crate::world::{Step, World};

impl World {
    pub(crate) fn create_set(&mut self) -> Checked {
        let manifest = manifest::generate(&mut self.dice);
        let id = self.store.new_id();
        tell!(self, Story, "USER creates set {id}: {}", without_pods(&manifest["spec"]));
        let mut set: JobSet =
            serde_json::from_value(manifest).map_err(|error| Invariant::Model.broken(error))?;
        (set.metadata.uid, set.metadata.generation) = (Some(id.to_string()), Some(1));
        if set.spec.is_suspended() {
            self.resume_later();
        }
        self.store.put_set(set, false);
        Ok(())
    }

    /// A foreign Job takes the name of one of the set's, until the calm.
    pub(crate) fn squat(&mut self) {
        let name = format!("{}-a-0", manifest::NAME);
        if self.store.job_named(&name).is_none() {
            let job =
                Job { id: self.store.new_id(), name: name.into(), suspend: true, size: 1, ..Job::default() };
            tell!(self, Story, "USER creates the foreign Job {} {}", job.name, job.id);
            self.store.put_job(job);
        }
    }

    fn resume_later(&mut self) {
        if self.dice.percent(85) {
            let delay = self.dice.span(MILLI, 20 * SECOND);
            self.after(delay, Step::Resume);
        }
    }

    pub(crate) fn resume(&mut self) {
        if self.store.set.as_ref().is_some_and(|set| set.spec.is_suspended()) {
            tell!(self, Story, "USER resumes the set");
            self.edit_set(|_, set| set.spec.suspend = Some(false));
        }
    }

    fn edit_set(&mut self, edit: impl FnOnce(&mut Self, &mut JobSet)) {
        let Some(mut set) = self.store.set.as_deref().cloned() else { return };
        edit(self, &mut set);
        set.metadata.generation = set.metadata.generation.map(|generation| generation + 1);
        self.store.put_set(set, false);
    }

    pub(crate) fn edit(&mut self) -> Checked {
        let Some(left) = self.weather.edits.checked_sub(1) else { return Ok(()) };
        self.weather.edits = left;
        match self.dice.below(20) {
            0..8 => self.edit_set(Self::suspend),
            8..11 => self.edit_set(Self::change_limits),
            11 => self.edit_set(Self::scale),
            12..17 => {
                let ours =
                    self.store.jobs.values().filter(|job| job.owner.is_some() && job.deleted.is_none());
                if let Some(job) = self.dice.one_of(ours).cloned() {
                    tell!(self, Story, "USER deletes {job}");
                    self.store.delete_job(&job, self.dice.percent(50), self.now);
                }
            }
            17 => {
                tell!(self, Story, "USER deletes the Service, and limits the namespace to 2 Jobs");
                self.store.remove_service();
                self.quota = 2;
                let delay = self.dice.span(SECOND, 8 * SECOND);
                self.after(delay, Step::MakeRoom);
            }
            18 => {
                self.squat();
                let delay = self.dice.span(SECOND, 8 * SECOND);
                self.after(delay, Step::MakeRoom);
            }
            _ => {
                if let Some(set) = self.store.set.as_deref().cloned() {
                    tell!(self, Story, "USER deletes the set");
                    self.store.put_set(set, true);
                }
                return self.create_set();
            }
        }
        Ok(())
    }

    /// Lifts the quota and frees the name.
    pub(crate) fn make_room(&mut self) {
        tell!(self, Story, "USER removes any quota and foreign Job");
        self.quota = usize::MAX;
        if let Some(job) = self.store.jobs.values().find(|job| job.owner.is_none()).cloned() {
            self.store.delete_job(&job, false, self.now);
        }
    }

    /// A queue that evicts a set may move it to other nodes in the same request.
    fn suspend(&mut self, set: &mut JobSet) {
        set.spec.suspend = Some(true);
        let pool = self.dice.maybe(35, &["x", "y"]);
        tell!(
            self,
            Story,
            "USER suspends the set{}",
            pool.map_or(String::new(), |pool| format!(" and moves it to pool {pool}"))
        );
        for entry in set.spec.replicated_jobs.iter_mut().filter(|_| pool.is_some()) {
            edit_template(&mut entry.template, |job| {
                job["template"]["spec"]["nodeSelector"] = json!({"pool": pool})
            });
        }
        self.resume_later();
    }

    fn change_limits(&mut self, set: &mut JobSet) {
        let limit = self.dice.pick(&[1, 2, 3, 5]);
        let (spec, which) = (&mut set.spec, self.dice.below(4));
        let (name, field) = match (which, &mut spec.failure_policy, spec.index_policies.first_mut()) {
            (0, _, Some(policy)) => ("maxRestartsPerIndex", &mut policy.max_restarts_per_index),
            (1, Some(policy), _) => {
                ("immediateRestarts", &mut policy.backoff.get_or_insert_default().immediate_restarts)
            }
            (0 | 2, Some(policy), _) => ("maxRestarts", &mut policy.max_restarts),
            _ => ("ttlSecondsAfterFinished", &mut spec.ttl_seconds_after_finished),
        };
        tell!(self, Story, "USER sets {name} to {limit}");
        *field = Some(limit);
    }

    fn scale(&mut self, set: &mut JobSet) {
        let size = self.dice.pick(&[1, 2]);
        let finished = set.status.as_ref().is_some_and(|status| status.terminal_state.is_some());
        if let Some(entry) = set.spec.replicated_jobs.first_mut().filter(|_| !finished) {
            tell!(self, Story, "USER scales the Jobs of {} to {size} pods", entry.name);
            edit_template(&mut entry.template, |job| {
                (job["parallelism"], job["completions"]) = (size.into(), size.into())
            });
        }
    }
}

fn edit_template(template: &mut JobTemplate, edit: impl FnOnce(&mut Value)) {
    let mut value = template.to_value();
    edit(&mut value["spec"]);
    *template = JobTemplate::new(&value);
}

/// A spec without what every set has alike.
fn without_pods(spec: &Value) -> Value {
    let mut spec = spec.clone();
    for entry in spec["replicatedJobs"].as_array_mut().into_iter().flatten() {
        let job = entry["template"]["spec"].take();
        entry["template"] = json!({"pods": job["parallelism"], "ttl": job["ttlSecondsAfterFinished"]});
    }
    spec
}
