//! Seeded runs of a supervised set. Reports and orders come late, twice or never, connections break and the
//! leader changes, and each fault must still cost exactly what the rules say.

mod agent;
mod cases;

use std::collections::BTreeMap;
use std::sync::Arc;

use fastrand::Rng;
use jiff::SignedDuration;
use jobset_memory_api::{Activity, Object, Propagation};
use jobset_planner::AgentSetup;
use serde_json::{Value, json};

use self::agent::Agent;
use crate::kubernetes::{kubelet, set_condition};
use crate::manifest::job_set;
use crate::play::Case;

const TICK: SignedDuration = SignedDuration::from_millis(250);
const PODS: usize = 6;

struct Run {
    case: Case,
    rng: Rng,
    /// By the UID of their pod.
    agents: BTreeMap<Arc<str>, Agent>,
    /// Whether the rules restart one Job, rather than the set.
    by_job: bool,
    /// The chance that any one thing goes wrong in a tick.
    trouble: f64,
}

impl Run {
    fn new(seed: u64) -> Self {
        let mut rng = Rng::with_seed(seed);
        let by_job = rng.bool();
        let action =
            if by_job { "RestartJob" } else { ["RestartJobSet", "RestartReplicatedJob"][rng.usize(..2)] };
        let rules = json!([
            {"name": "free", "action": format!("{action}AndIgnoreMaxRestarts"), "onPodFailureReasons": ["Disrupted"]},
            {"name": "charged", "action": action},
        ]);
        let spec = json!({
            "supervisor": {"maxProcessRestartsInARow": rng.u8(1..5)},
            "failurePolicy": {"maxRestarts": 100, "backoff": {"maxSeconds": rng.u8(..3)}, "rules": rules},
            "job": {"backoffLimit": if rng.bool() { 0 } else { 100 }},
        });
        Self::of("w=3x2", spec, by_job, rng)
    }

    fn of(sizes: &str, edits: Value, by_job: bool, rng: Rng) -> Self {
        let mut spec =
            json!({"pod": {"containers": [{"name": "main", "image": "trainer", "command": ["train"]}]}});
        json_patch::merge(&mut spec, &edits);
        let mut case = Case::new();
        case.cluster.server.put(job_set(&sizes.split(' ').collect::<Vec<_>>(), spec).unwrap()).unwrap();
        let mut run = Self { case, rng, agents: BTreeMap::new(), by_job, trouble: 0.0 };
        run.change_leader();
        run
    }

    fn change_leader(&mut self) {
        let cluster = &mut self.case.cluster;
        cluster.restart_controller();
        cluster
            .engine
            .set_agent_setup(AgentSetup::new("image".into(), "a:1".into(), String::new()), cluster.now());
        self.agents.values_mut().for_each(Agent::forget_connection);
    }

    fn tick(&mut self) {
        self.case.cluster.server.now += TICK;
        if self.rng.f64() < self.trouble / 4.0 {
            self.change_leader();
        }
        self.follow_pods();
        let (now, engine) = (self.case.cluster.now(), &mut self.case.cluster.engine);
        for agent in self.agents.values_mut() {
            agent.talk(engine, now, &mut self.rng, self.trouble);
        }
        self.settle();

        let status = self.case.status();
        let is_failing = status["incidents"][0]["state"] == "Failing" || status["terminalState"] == "Failed";
        let verdicts = status["totalRestarts"].as_u64().unwrap_or(0) + u64::from(is_failing);
        for uid in self.agents.keys().cloned().collect::<Vec<_>>() {
            let (now, agent) = (self.case.cluster.server.now, self.agents.get_mut(&uid).unwrap());
            if let Some(attempt) = agent.work(now, verdicts, &mut self.rng) {
                let started = &self.agents[&uid];
                let is_older = |peer: &&Agent| peer.running().is_some_and(|other| other < attempt);
                // Pods that are being replaced may overlap with new ones, as without a supervisor.
                let mut older = self.peers(started).filter(is_older).filter(|peer| self.is_kept(&peer.pod));
                assert!(
                    older.next().is_none(),
                    "{} started attempt {attempt} beside an older one",
                    started.pod.name
                );
            }
        }
    }

    fn settle(&mut self) {
        self.case.settle().unwrap();
        for (_, activity) in self.case.activities.drain(..) {
            if let Activity::Order(pod, order) = activity
                && let Some(agent) = self.agents.get_mut(&pod)
            {
                agent.post(order);
            }
        }
    }

    fn is_kept(&self, pod: &Object) -> bool {
        self.case
            .cluster
            .server
            .latest(pod)
            .is_some_and(|pod| pod.deletion.is_none() && kubelet::is_live(pod))
    }

    /// An agent starts and ends with its container.
    fn follow_pods(&mut self) {
        let (now, cluster) = (self.case.cluster.now(), &mut self.case.cluster);
        let has_agent =
            |pod: &&Arc<Object>| pod.status["containerStatuses"][0]["state"]["running"].is_object();
        let running = cluster.server.list("Pod").filter(has_agent);
        let mut pods: BTreeMap<_, _> = running.map(|pod| (pod.uid.clone(), pod.clone())).collect();
        self.agents.retain(|uid, agent| {
            let runs = pods.remove(uid).is_some();
            if !runs {
                agent.disconnect(&mut cluster.engine, now);
            }
            runs
        });
        self.agents.extend(pods.into_iter().map(|(uid, pod)| (uid, Agent::new(pod))));
    }

    /// The agents that restart with this one.
    fn peers<'a>(&'a self, agent: &'a Agent) -> impl Iterator<Item = &'a Agent> {
        self.agents.values().filter(move |peer| !self.by_job || peer.job() == agent.job())
    }

    fn is_at_rest(&self) -> bool {
        let status = self.case.status();
        let agrees = |agent| {
            self.peers(agent).all(|peer| peer.running().is_some() && peer.running() == agent.running())
        };
        self.agents.len() == PODS
            && self.agents.values().all(|agent| agrees(agent) && agent.is_calm() && self.is_kept(&agent.pod))
            && status["incidents"].is_null()
            && status["supervisor"]["restarting"].is_null()
            && status["phase"] == "Running"
    }

    fn come_to_rest(&mut self) {
        self.trouble = 0.0;
        for _ in 0..400 {
            self.tick();
            if self.is_at_rest() {
                return;
            }
        }
        panic!("the set does not recover: {:#}\n{:#?}", self.case.status(), self.agents.values());
    }

    /// One fault, which some peers answer with a crash of their own. Returns whether it is to be charged.
    fn strike(&mut self, victim: &Arc<str>) -> bool {
        let (now, is_crash) = (self.case.cluster.server.now, self.rng.u8(..3) > 0);
        let peers: Vec<_> = self.peers(&self.agents[victim]).map(|peer| peer.pod.uid.clone()).collect();
        if is_crash {
            self.agents.get_mut(victim).unwrap().crash(now - SignedDuration::from_millis(5));
        } else {
            let (server, pod) = (&mut self.case.cluster.server, &self.agents[victim].pod);
            set_condition(server, pod, "DisruptionTarget", "True", "PreemptionByScheduler", "");
            server.delete(&server.latest(pod).unwrap().clone(), Propagation::Background, None);
            self.settle();
        }
        for peer in peers.iter().filter(|peer| *peer != victim && self.rng.bool()) {
            self.agents.get_mut(peer).unwrap().crash(now);
        }
        is_crash
    }
}

fn play(seed: u64) {
    let mut run = Run::new(seed);
    run.come_to_rest();
    let mut charged = 0;
    for round in 1..=4 {
        let victim = run.agents.keys().nth(run.rng.usize(..PODS)).unwrap().clone();
        let name = run.agents[&victim].pod.name.clone();
        let before: BTreeMap<_, _> =
            run.agents.values().map(|agent| (agent.job(), agent.running().unwrap())).collect();
        let struck = run.agents[&victim].job();
        let is_crash = run.strike(&victim);
        charged += u64::from(is_crash);
        run.trouble = run.rng.f64() * 0.4;
        (0..run.rng.u8(..24)).for_each(|_| run.tick());
        run.come_to_rest();

        let status = run.case.status();
        let counts = [&status["totalRestarts"], &status["restartsRemaining"]];
        assert_eq!(counts, [&json!(round), &json!(100 - charged)], "round {round}: {status:#}");
        // A pod that is replaced can take a report with it that never got through.
        if !is_crash || run.agents.contains_key(&victim) {
            assert_eq!(status["failures"][round - 1]["pod"], *name, "round {round}: {status:#}");
        }
        for agent in run.agents.values() {
            let rise = u64::from(!run.by_job || agent.job() == struck);
            assert_eq!(
                agent.running(),
                Some(before[&agent.job()] + rise),
                "round {round}: {}",
                agent.pod.name
            );
        }
    }
}

/// `SUPERVISOR_SEEDS=2000` plays more.
#[test]
fn each_fault_is_judged_once_whatever_happens_to_the_messages() {
    let seeds = std::env::var("SUPERVISOR_SEEDS").map_or(16, |count| count.parse().unwrap());
    for seed in 0..seeds {
        println!("seed {seed}");
        play(seed);
    }
}
