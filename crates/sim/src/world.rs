//! One run: an agenda of steps, taken in the order of their times.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use jobset_engine::{Config, Watch};
use jobset_memory_api::HttpRequest;
use jobset_planner::{Reply, Request};

use crate::cluster::{Agent, Id, NODES, Node, NodeStep, Object, PodStep, Store};
use crate::faults::Scenario;
use crate::history::{History, log};
use crate::oracle::{Checked, Invariant, Oracle, Sender};
use crate::random::Random;
use crate::replica::{InFlight, Replica};
use crate::time::{MILLI, Micros, SECOND};
use crate::{Detail, Sabotage};

/// When faults and edits stop.
const FAULTS_STOP: Micros = 120 * SECOND;
/// Many times what an ordinary run takes.
const MAX_STEPS: u64 = 20_000;
/// A clock that is ahead by more than a startup deadline can restart a set with no backoff hundreds of times.
const STEPS_PER_JOB: u64 = 20;
const MAX_JOBS: u64 = 5_000;

/// Replicas are given by position.
pub(crate) enum Step {
    SyncJob(Id),
    Pod(Id, PodStep),
    Node(usize, NodeStep),
    CollectGarbage,
    Relist(usize, Watch),
    Deliver(usize, Watch),
    Alarm(usize),
    Arrive(Box<InFlight>),
    /// A request that its sender has given up on.
    ArriveLate(Box<(HttpRequest, Request, Sender)>),
    Answer(Box<InFlight>, Box<Reply>),
    Elect,
    HandOver,
    Exit(usize),
    ProcessFault,
    CreateSet,
    Edit,
    Steer,
    Resume,
    MakeRoom,
    StopFaults,
}

pub(crate) struct World {
    pub(crate) now: Micros,
    pub(crate) steps: u64,
    /// By time, and then in the order of planning.
    agenda: BTreeMap<(Micros, u64), Step>,
    planned: u64,
    pub(crate) random: Random,
    pub(crate) scenario: Scenario,
    pub(crate) sabotage: Option<Sabotage>,

    pub(crate) store: Store,
    pub(crate) agents: BTreeMap<Id, Agent>,
    pub(crate) nodes: [Node; NODES],
    /// The pods that have left their peers, and have yet to exit.
    pub(crate) leaving: BTreeSet<Id>,
    pub(crate) syncs_due: BTreeSet<Id>,
    pub(crate) collection_due: bool,

    pub(crate) config: Config,
    /// `None` once it has died.
    pub(crate) replicas: Vec<Option<Box<Replica>>>,
    /// The holder of the lease.
    pub(crate) leader: Option<usize>,

    pub(crate) oracle: Oracle,
    pub(crate) history: History,
}

impl World {
    pub(crate) fn new(seed: u64, sabotage: Option<Sabotage>, detail: Detail) -> Self {
        let mut random = Random::new(seed);
        let mut config = Config::default();
        config.settings.direct_teardown = random.percent(75);
        config.settings.features.execution_attempts = random.percent(75);
        config.settings.features.in_place_restart = true;
        // With these, the small sets here get their passes cut short as large ones do.
        config.max_open_requests = random.pick(&[1, 2, 32, 32, 32]);
        config.time_slice = Duration::from_millis(random.pick(&[5, 500]));
        Self {
            now: 0,
            steps: 0,
            agenda: BTreeMap::new(),
            planned: 0,
            scenario: Scenario::new(&mut random),
            random,
            sabotage,
            store: Store::default(),
            agents: BTreeMap::new(),
            nodes: Default::default(),
            leaving: BTreeSet::new(),
            syncs_due: BTreeSet::new(),
            collection_due: false,
            config,
            replicas: Vec::new(),
            leader: None,
            oracle: Oracle::default(),
            history: History { detail, lines: Vec::new() },
        }
    }

    pub(crate) fn after(&mut self, delay: Micros, step: Step) {
        self.planned += 1;
        self.agenda.insert((self.now + delay, self.planned), step);
    }

    pub(crate) fn latency(&mut self) -> Micros {
        self.random.span(MILLI, self.scenario.max_latency)
    }

    pub(crate) fn run(&mut self) -> Checked {
        self.store.set_time(0);
        self.register_nodes();
        self.after(0, Step::Elect);
        let birth = self.random.pick(&[0, SECOND, SECOND]);
        self.after(birth, Step::CreateSet);
        self.after(FAULTS_STOP, Step::StopFaults);
        if self.random.percent(4) {
            self.take_a_job_name();
        }
        self.run_out()?;
        self.oracle.check_rest(&self.store)?;
        self.oracle.check_agents(&self.store, &self.agents)?;

        // Nothing that only the old process knew may be what keeps the set quiet.
        self.now += 3600 * SECOND;
        log!(self, Story, "all is at rest, and a new process starts");
        self.oracle.resting = true;
        self.scenario.standby = false;
        self.replicas.fill_with(|| None);
        self.elect();
        self.run_out()
    }

    fn run_out(&mut self) -> Checked {
        while let Some(((time, _), step)) = self.agenda.pop_first() {
            if time - self.now > SECOND {
                self.oracle.check_pause(&self.store, self.now, time)?;
            }
            (self.now, self.steps) = (time, self.steps + 1);
            self.store.set_time(time);
            let limit = MAX_STEPS + STEPS_PER_JOB * self.oracle.jobs_under_a_wrong_clock().min(MAX_JOBS);
            if self.steps > limit {
                return Err(Invariant::Settles.broken(format!("it is still busy after {limit} steps")));
            }
            self.take(step)?;
            self.publish(None)?;
        }
        Ok(())
    }

    fn take(&mut self, step: Step) -> Checked {
        match step {
            Step::SyncJob(job) => self.sync_job(job),
            Step::Pod(pod, step) => self.step_pod(pod, step),
            Step::Node(node, step) => self.step_node(node, step),
            Step::CollectGarbage => self.collect_garbage(),
            Step::Relist(replica, watch) => self.relist(replica, watch),
            Step::Deliver(replica, watch) => self.deliver(replica, watch)?,
            Step::Alarm(replica) => self.wake(replica)?,
            Step::Arrive(flight) => self.arrive(flight)?,
            Step::Answer(flight, reply) => self.answer(*flight, *reply)?,
            Step::ArriveLate(late) => {
                let (call, request, sender) = *late;
                self.serve(call, &request, &sender, " (landing late)")?;
            }
            Step::Elect => self.elect(),
            Step::HandOver => self.hand_over(),
            Step::Exit(replica) => self.replicas[replica] = None,
            Step::ProcessFault => self.inject_process_fault(),
            Step::CreateSet if self.store.set.is_some() => {}
            Step::CreateSet => self.create_set()?,
            Step::Edit => self.edit()?,
            Step::Steer if self.scenario.requests == 0 => {}
            Step::Steer => {
                self.scenario.requests -= 1;
                self.steer();
            }
            Step::Resume => self.resume(),
            Step::MakeRoom => self.make_room(),
            Step::StopFaults => {
                log!(self, Story, "the faults stop, and every clock is right");
                (self.scenario.faults, self.scenario.edits, self.scenario.requests) = (0, 0, 0);
                self.replicas.iter_mut().flatten().for_each(|replica| replica.skew = 0);
            }
        }
        Ok(())
    }

    /// Has the latest writes checked, and lets everyone hear of them. `cause` is the controller's
    /// request, if they are its doing.
    pub(crate) fn publish(&mut self, cause: Option<(&Sender, &Request)>) -> Checked {
        for change in std::mem::take(&mut self.store.changes) {
            match (&change.before, &change.after) {
                (Some(Object::Job(old)), Object::Job(job)) if old.status.end != job.status.end => {
                    log!(self, Story, "{job}")
                }
                (_, object @ Object::Job(_)) if change.removed => log!(self, Story, "gone: {object}"),
                (_, object) => {
                    log!(self, Everything, "{}: {object}", if change.removed { "gone" } else { "stored" })
                }
            }
            self.oracle.check(&change, cause, &self.store, self.now)?;
            self.broadcast(&change);
            self.notify_kubernetes(&change);
            self.maybe_disturb(&change);
        }
        Ok(())
    }
}
