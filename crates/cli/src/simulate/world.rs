//! The controller's engine and an API server in memory, with as much of Kubernetes as a story needs.
//!
//! Jobs are ready as soon as they are made. They get a pod only when a fault needs one, or when
//! their agents do, so that a set of 100,000 Jobs stays cheap.

use std::collections::HashSet;
use std::sync::Arc;

use anyhow::Context;
use jiff::{SignedDuration, Timestamp};
use jobset_api::{ExtendedJobSet, RestartStrategy, keys};
use jobset_engine::Config;
use jobset_memory_api::{Activity, Cluster, Object, Server, WatchEvent};
use jobset_planner::{Settings, Verdict};
use serde_json::{Value, json};

use super::agents;
use super::objects::{self, is_running};
use crate::set::StoredSet;

pub(super) struct World {
    cluster: Cluster,
    /// The set as it was created.
    set: Arc<Object>,
    pub(super) restarts_in_place: bool,
    /// The UIDs of the pods that do not stop when they are deleted.
    pub(super) lingering: HashSet<Arc<str>>,
    /// What the controller has decided and deleted, for the caller to take.
    pub(super) verdicts: Vec<(Timestamp, Verdict)>,
    pub(super) deleted_jobs: Vec<Arc<str>>,
}

impl World {
    /// Starts a set that admission has passed.
    pub(super) fn start(set: &ExtendedJobSet, settings: Settings) -> anyhow::Result<Self> {
        let mut server = Server::new(Timestamp::constant(1_800_000_000, 0));
        let stored = server.put(serde_json::to_value(set)?)?;
        let mut config = Config::default();
        config.settings = settings;
        (config.settings.pace_progress, config.settings.direct_teardown) = (false, false);
        let strategy = set.base.spec.failure_policy.as_ref().map(|policy| policy.restart_strategy);
        let mut world = Self {
            cluster: Cluster::new(server, config),
            set: stored,
            restarts_in_place: strategy == Some(RestartStrategy::InPlaceRestart),
            lingering: HashSet::new(),
            verdicts: Vec::new(),
            deleted_jobs: Vec::new(),
        };
        world.settle()?;
        Ok(world)
    }

    pub(super) fn now(&self) -> Timestamp {
        self.cluster.server.now
    }

    /// The controller sees what is written here at the next [`Self::settle`].
    pub(super) fn server(&mut self) -> &mut Server {
        &mut self.cluster.server
    }

    pub(super) fn set(&self) -> anyhow::Result<StoredSet> {
        Ok(self.cluster.server.latest(&self.set).context("the set is gone")?.decode()?)
    }

    pub(super) fn status(&self) -> &Value {
        self.cluster.server.latest(&self.set).map_or(&Value::Null, |set| &set.status)
    }

    pub(super) fn is_over(&self) -> bool {
        self.status()["terminalState"].is_string()
    }

    pub(super) fn has_open_incident(&self) -> bool {
        self.status()["incidents"].as_array().is_some_and(|incidents| !incidents.is_empty())
    }

    pub(super) fn running_job(&self, name: &str) -> Option<Arc<Object>> {
        self.cluster.server.get("Job", &self.set.namespace, name).filter(|job| is_running(job)).cloned()
    }

    pub(super) fn has(&self, object: &Object) -> bool {
        self.cluster.server.latest(object).is_some()
    }

    /// Runs the controller and Kubernetes until neither has more to do at this moment.
    pub(super) fn settle(&mut self) -> anyhow::Result<()> {
        loop {
            let mut failure = None;
            let activities = self.cluster.settle(|server, writes| {
                let deleted =
                    writes.iter().filter(|write| *write.object.kind == *"Job" && begins_deletion(write));
                self.deleted_jobs.extend(deleted.map(|write| write.object.name.clone()));
                failure = failure.take().or(play_kubernetes(server, writes, &self.lingering).err());
            })?;
            if let Some(failure) = failure {
                return Err(failure);
            }
            for activity in activities {
                if let Activity::Saved(saved) = activity {
                    let now = self.now();
                    self.verdicts.extend(saved.verdicts.into_iter().map(|verdict| (now, verdict)));
                }
            }
            let status = self.status().clone();
            if !self.restarts_in_place || self.is_over() || !agents::follow(self.server(), &status)? {
                return Ok(());
            }
        }
    }

    /// Lets time pass, but no further than until the set has finished or `enough` holds.
    pub(super) fn wait_until(
        &mut self,
        time: SignedDuration,
        enough: impl Fn(&Self) -> bool,
    ) -> anyhow::Result<()> {
        let end = self.now().checked_add(time).context("the simulation has run out of calendar")?;
        while self.now() < end && !self.is_over() && !enough(self) {
            let wake = self.cluster.next_wake().filter(|wake| *wake > self.now());
            self.server().now = wake.map_or(end, |wake| wake.min(end));
            self.settle()?;
        }
        Ok(())
    }

    /// Lets time pass, but no further than to a verdict or the end of the set.
    pub(super) fn wait(&mut self, time: SignedDuration) -> anyhow::Result<()> {
        let verdicts = self.verdicts.len();
        self.wait_until(time, |world| world.verdicts.len() > verdicts)
    }

    /// Lets the running Jobs of the chosen replicated Jobs succeed, and returns whether there were any.
    pub(super) fn succeed(&mut self, chosen: impl Fn(&str) -> bool) -> anyhow::Result<bool> {
        let is_chosen =
            |job: &&Arc<Object>| is_running(job) && job.label(keys::REPLICATED_JOB_NAME).is_some_and(&chosen);
        let jobs: Vec<_> = self.cluster.server.list("Job").filter(is_chosen).cloned().collect();
        for job in &jobs {
            objects::end_job(self.server(), job, "Complete", "CompletionsReached", "")?;
        }
        self.settle()?;
        Ok(!jobs.is_empty())
    }

    /// Lets a lingering pod stop.
    pub(super) fn release(&mut self, pod: &Object) {
        self.lingering.remove(&pod.uid);
        if self.server().latest(pod).is_some_and(|pod| pod.deletion.is_some()) {
            self.server().remove(pod);
        }
    }
}

fn begins_deletion(write: &WatchEvent) -> bool {
    let was_whole = write.previous.as_ref().is_some_and(|job| job.deletion.is_none());
    was_whole && (write.deleted || write.object.deletion.is_some())
}

/// What the Job controller, the kubelets and the garbage collector do about these writes.
fn play_kubernetes(
    server: &mut Server,
    writes: &[WatchEvent],
    lingering: &HashSet<Arc<str>>,
) -> anyhow::Result<()> {
    let mut has_garbage = false;
    for WatchEvent { object, previous, deleted, .. } in writes {
        has_garbage |= *deleted || object.deletion.is_some();
        let Some(object) = server.latest(object).cloned() else { continue };
        match (&*object.kind, object.deletion) {
            ("Pod", Some(_)) if !lingering.contains(&object.uid) => server.remove(&object),
            ("Job", None) if previous.is_none() && object.status["startTime"].is_null() => {
                let pods = object.spec["parallelism"].as_i64().unwrap_or(1);
                let pods = pods.min(object.spec["completions"].as_i64().unwrap_or(pods));
                let mut started = json!({"status": {"startTime": server.now, "active": pods, "ready": pods}});
                // It waits for a queue of its own, which admits it at once.
                if object.spec["suspend"] == true {
                    started["spec"] = json!({"suspend": false});
                }
                server.patch(&object, started)?;
            }
            ("Job", None) if object.spec["suspend"] == true && object.status["active"] != 0 => {
                objects::end_job(server, &object, "Suspended", "JobSuspended", "")?;
            }
            _ => {}
        }
    }
    if has_garbage {
        server.collect_garbage();
    }
    Ok(())
}
