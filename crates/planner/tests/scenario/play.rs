//! One case: a cluster, and what the controller has done in it.

use std::{cell::RefCell, rc::Rc, sync::Arc};

use anyhow::{Context, Result, ensure};
use jiff::{SignedDuration, Timestamp};
use jobset_api::JobSet;
use jobset_engine::Config;
use jobset_memory_api::{Activity, Cluster, Object, Server, Status};
use jobset_planner::Request;
use serde_json::Value;

use crate::{kubernetes::Kubernetes, transcript};

pub(crate) const START: Timestamp = Timestamp::constant(1_893_456_000, 0);
pub(crate) const NAMESPACE: &str = "ns";
pub(crate) const SET: &str = "js";

/// The server refuses the requests whose description starts with these words.
pub(crate) struct Refusal {
    pub words: String,
    pub status: Status,
    pub once: bool,
}

pub(crate) struct Case {
    pub cluster: Cluster,
    pub kubernetes: Kubernetes,
    pub refusals: Rc<RefCell<Vec<Refusal>>>,
    /// While this is false, no controller runs.
    pub controller_runs: bool,
    /// What the controller has done in the last step, or so far in this one.
    pub activities: Vec<(Timestamp, Activity)>,
    /// The reasons of all Events so far.
    pub events: Vec<String>,
    step_began: Option<Timestamp>,
    shown_status: Value,
}

impl Case {
    pub(crate) fn new() -> Self {
        let mut config = Config::default();
        config.settings.pace_progress = false;
        let mut server = Server::new(START);
        let kubernetes = Kubernetes::start(&mut server);
        let mut cluster = Cluster::new(server, config);
        let refusals = Rc::<RefCell<Vec<Refusal>>>::default();
        let shared = refusals.clone();
        cluster.interceptor = Some(Box::new(move |request| {
            let (mut refusals, description) = (shared.borrow_mut(), transcript::describe(request));
            let position = refusals.iter().position(|refusal| description.starts_with(&refusal.words))?;
            let reply = refusals[position].status.to_reply();
            if refusals[position].once {
                refusals.remove(position);
            }
            Some(reply)
        }));
        Self {
            cluster,
            kubernetes,
            refusals,
            controller_runs: true,
            activities: Vec::new(),
            events: Vec::new(),
            step_began: None,
            shown_status: Value::Null,
        }
    }

    pub(crate) fn set(&self) -> Option<Arc<Object>> {
        self.cluster.server.get("JobSet", NAMESPACE, SET).cloned()
    }

    pub(crate) fn status(&self) -> Value {
        self.set().map(|set| Value::clone(&set.status)).unwrap_or_default()
    }

    pub(crate) fn begin_step(&mut self) {
        if self.step_began.is_none() {
            self.step_began = Some(self.cluster.server.now);
            self.activities.clear();
        }
    }

    /// Lets Kubernetes and the controller do all that is due at this moment.
    pub(crate) fn settle(&mut self) -> Result<()> {
        self.kubernetes.run(&mut self.cluster.server);
        if !self.controller_runs {
            return Ok(());
        }
        for activity in self.cluster.settle(|server, _| self.kubernetes.run(server))? {
            if let Activity::Event(event) = &activity {
                self.events.push(event.reason.clone());
            }
            self.activities.push((self.cluster.server.now, activity));
        }
        Ok(())
    }

    /// Moves the clock on, and stops at each of the controller's alarms.
    pub(crate) fn wait(&mut self, seconds: i64) -> Result<()> {
        let end = self.cluster.server.now + SignedDuration::from_secs(seconds);
        self.settle()?;
        while self.cluster.server.now < end {
            let alarm = self.cluster.next_wake().filter(|_| self.controller_runs);
            ensure!(alarm != Some(self.cluster.server.now), "an alarm is due, and starts no pass");
            self.cluster.server.now = alarm.map_or(end, |alarm| alarm.min(end));
            self.settle()?;
        }
        Ok(())
    }

    /// Returns the step's output.
    pub(crate) fn finish_step(&mut self) -> Result<Vec<String>> {
        let began = self.step_began.take().context("no step has begun")?;
        self.settle()?;
        self.plan_again()?;
        let mut output = transcript::actions(&self.activities, began);
        if self.set().is_some() {
            let status = self.status();
            output.extend(transcript::status_changes(&self.shown_status, &status));
            self.shown_status = status;
        }
        Ok(output.iter().map(|line| abbreviate(line)).collect())
    }

    /// A pass that nothing has asked for must change nothing. It may only repeat what is being refused.
    fn plan_again(&mut self) -> Result<()> {
        let Some(set) = self.set().filter(|_| self.controller_runs) else { return Ok(()) };
        let (version, status) = (self.cluster.server.version(), self.status());
        let was_refused = self.activities.iter().any(|(_, activity)| transcript::is_refusal(activity));
        if was_refused && self.refusals.borrow().is_empty() {
            // The retry is still to come, and will go through.
            return Ok(());
        }
        self.cluster.engine.wake(&set.uid, self.cluster.now());
        let mut again = self.cluster.settle(|_, _| {})?;
        again.retain(|activity| match activity {
            Activity::Event(event) => !event.repeats,
            Activity::Request(request, _) => {
                !transcript::is_read(request) && !transcript::is_refusal(activity)
            }
            _ => false,
        });
        let again: Vec<_> = again.into_iter().map(|activity| (START, activity)).collect();
        ensure!(
            again.is_empty() && self.cluster.server.version() == version,
            "planning again changed something: {:?} {:?}",
            transcript::actions(&again, START),
            transcript::status_changes(&status, &self.status()),
        );
        Ok(())
    }

    /// How often the last step wrote the status.
    pub(crate) fn status_writes(&self) -> usize {
        let is_save = |activity: &Activity| matches!(activity, Activity::Request(Request::SaveStatus(_), _));
        self.activities.iter().filter(|(_, activity)| is_save(activity)).count()
    }
}

/// Enough of the set to spell out its requests.
pub(crate) fn bare_set() -> JobSet {
    let mut set = JobSet::default();
    (set.metadata.namespace, set.metadata.name) = (Some(NAMESPACE.into()), Some(SET.into()));
    set
}

/// A Job's or a pod's name without the set's.
pub(crate) fn short(name: &str) -> String {
    abbreviate(name.strip_prefix("js-").unwrap_or(name))
}

/// A pod's name ends in five characters, as a real one does. Scenarios write `-a` for `-aaaaa`.
pub(crate) fn abbreviate(text: &str) -> String {
    let mut text = text.to_owned();
    for letter in ('a'..='z').map(String::from) {
        text = text.replace(&format!("-{}", letter.repeat(5)), &format!("-{letter}"));
    }
    text
}
