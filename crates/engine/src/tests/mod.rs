//! A driver for the tests, which answers by hand.

mod caches;
mod gangs;
mod nodes;
mod passes;

use std::time::Duration;

use jobset_api::keys;
use jobset_planner::{Reply, Request};
use serde_json::{Value, json};

use crate::*;

/// The UIDs of sets that stand for a bug in the planner.
pub(crate) const PANICS_IN_PLAN: &str = "panics-in-plan";
pub(crate) const PANICS_IN_SETTLE: &str = "panics-in-settle";

/// What the cache holds.
#[derive(Debug, Default, PartialEq)]
pub(crate) struct Sizes {
    pub slots: usize,
    pub children: usize,
    pub templates: usize,
    pub has_wanted_names: bool,
}

struct Driver {
    engine: Engine,
    now: Now,
    /// The requests that wait for an answer, oldest first.
    open: Vec<Outgoing>,
    ended: Vec<PassEnd>,
    events: Vec<Event>,
    metrics: Vec<Metric>,
    version: u32,
}

impl Driver {
    /// A leader whose caches are synced and empty.
    fn new() -> Self {
        let mut driver = Self::standby();
        for &watch in Watch::ALL {
            driver.engine.observe_json(watch, WatchEvent::ListEnded, driver.now);
        }
        driver.engine.take_over(driver.now);
        driver
    }

    fn standby() -> Self {
        Self {
            engine: Engine::new(Config { debounce: false, ..Config::default() }),
            now: Now::new("2030-01-01T00:00:00Z".parse().unwrap(), Duration::from_secs(5)),
            open: Vec::new(),
            ended: Vec::new(),
            events: Vec::new(),
            metrics: Vec::new(),
            version: 100,
        }
    }

    fn see(&mut self, watch: Watch, event: WatchEvent<&Value>) {
        let event = event.map(Value::to_string);
        let mut text = String::new();
        let event = event.map(|json| text = json);
        self.engine.observe_json(watch, event.map(|()| text.as_str()), self.now);
    }

    fn apply(&mut self, watch: Watch, object: &Value) {
        self.see(watch, WatchEvent::Applied(object));
    }

    fn wait(&mut self, time: Duration) {
        self.now = Now::new(self.now.wall + time, self.now.uptime + time);
    }

    /// Starts every pass that is due, and returns the UIDs of their sets.
    fn start(&mut self) -> Vec<String> {
        let mut sets = Vec::new();
        while let Some(pass) = self.engine.start_pass(self.now) {
            sets.push(pass.set.to_string());
        }
        self.collect();
        sets
    }

    fn collect(&mut self) {
        while let Some(output) = self.engine.next_output() {
            match output {
                Output::Send(outgoing) => self.open.push(outgoing),
                Output::PassEnded(end) => self.ended.push(end),
                Output::Event(event) => self.events.push(event),
                Output::Metric(metric) => self.metrics.push(metric),
                Output::StartWatch(_) | Output::Saved(..) | Output::Ignored(..) | Output::Order(..) => {}
            }
        }
    }

    fn answer(&mut self, outgoing: Outgoing, reply: Reply) {
        self.engine.answer(outgoing, reply, self.now);
        self.collect();
    }

    /// What a server that takes every write would answer.
    fn success(&mut self, outgoing: &Outgoing) -> Reply {
        self.version += 1;
        let mut object = outgoing.call().body.unwrap_or_else(|| json!(&*outgoing.set));
        object["metadata"]["resourceVersion"] = self.version.to_string().into();
        if object["metadata"]["uid"].is_null() {
            object["metadata"]["uid"] = format!("uid-{}", self.version).into();
        }
        outgoing.request.decode(object.to_string().as_bytes())
    }

    fn accept_oldest(&mut self) {
        let outgoing = self.open.remove(0);
        let reply = self.success(&outgoing);
        self.answer(outgoing, reply);
    }

    /// Answers every request of the passes under way, and returns how many of them created a Job.
    fn accept_all(&mut self) -> usize {
        let mut created = 0;
        while let Some(oldest) = self.open.first() {
            created += usize::from(matches!(oldest.request, Request::CreateJob(_)));
            self.accept_oldest();
        }
        created
    }

    /// Runs until a pass has asked for a Job.
    fn run_until_jobs_are_created(&mut self) {
        while !self.open.iter().any(|outgoing| matches!(outgoing.request, Request::CreateJob(_))) {
            if self.open.is_empty() {
                assert!(!self.start().is_empty(), "no Job was asked for");
            } else {
                self.accept_oldest();
            }
        }
    }
}

fn metadata(name: &str, version: u32) -> Value {
    json!({"namespace": "ns", "name": name, "uid": name, "resourceVersion": version.to_string()})
}

/// A set of one replicated Job, whose UID is its name.
fn set(name: &str, version: u32, replicas: u32) -> Value {
    let template = json!({"spec": {"template": {"spec": {}}}});
    json!({
        "metadata": metadata(name, version),
        "spec": {
            "network": {"enableDNSHostnames": false},
            "replicatedJobs": [{"name": "w", "replicas": replicas, "template": template}],
        },
    })
}

/// Reads as a Job, a pod and a Service of `set`.
fn child(name: &str, version: u32, set: Option<&str>) -> Value {
    let spec = json!({"clusterIP": "None", "nodeName": "n1"});
    let mut child = json!({"metadata": metadata(name, version), "spec": spec});
    if let Some(set) = set {
        let owner = |kind, name| json!({"kind": kind, "name": name, "uid": set, "controller": true});
        child["metadata"]["ownerReferences"] =
            json!([owner("JobSet", set), owner("Job", &format!("{set}-w-0"))]);
        child["metadata"]["labels"] = json!({
            keys::JOBSET_NAME: set, keys::JOBSET_UID: set, keys::REPLICATED_JOB_NAME: "w", keys::JOB_INDEX: "0",
        });
    }
    child
}
