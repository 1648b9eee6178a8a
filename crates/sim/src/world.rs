//! One run: an agenda of steps, taken in the order of their times.

use std::collections::{BTreeMap, BTreeSet};

use jobset_planner::{Reply, Request, Settings};

use crate::cluster::{Id, Object, PodStep, Store};
use crate::dice::Dice;
use crate::faults::Weather;
use crate::history::{History, tell};
use crate::oracle::{Checked, Invariant, Oracle, Sender};
use crate::replica::{Flight, Replica};
use crate::time::{MILLI, Micros, SECOND};
use crate::{Detail, Sabotage};

/// When faults and edits stop.
const CALM: Micros = 120 * SECOND;
/// Many times what an ordinary run takes.
const MAX_STEPS: u64 = 20_000;
/// A clock that is ahead by more than a startup deadline can restart a set with no backoff hundreds of times.
const STEPS_PER_JOB: u64 = 20;
const MAX_JOBS: u64 = 5_000;

/// Replicas and kinds are given by position.
pub(crate) enum Step {
    SyncJob(Id),
    Pod(Id, PodStep),
    Collect,
    Relist(usize, usize),
    Deliver(usize, usize),
    Alarm(usize),
    Arrive(Box<Flight>),
    Answer(Box<Flight>, Box<Reply>),
    Elect,
    HandOver,
    Exit(usize),
    Upset,
    CreateSet,
    Edit,
    Resume,
    MakeRoom,
    Calm,
}

pub(crate) struct World {
    pub(crate) now: Micros,
    pub(crate) steps: u64,
    /// By time, and then in the order of planning.
    agenda: BTreeMap<(Micros, u64), Step>,
    planned: u64,
    pub(crate) dice: Dice,
    pub(crate) weather: Weather,
    pub(crate) sabotage: Option<Sabotage>,

    pub(crate) store: Store,
    pub(crate) quota: usize,
    pub(crate) syncs_due: BTreeSet<Id>,
    pub(crate) collection_due: bool,

    pub(crate) settings: Settings,
    /// `None` once it has died.
    pub(crate) replicas: Vec<Option<Box<Replica>>>,
    /// The holder of the lease.
    pub(crate) leader: Option<usize>,

    pub(crate) oracle: Oracle,
    pub(crate) history: History,
}

impl World {
    pub(crate) fn new(seed: u64, sabotage: Option<Sabotage>, detail: Detail) -> Self {
        let mut dice = Dice::new(seed);
        let mut settings = Settings::default();
        settings.direct_teardown = dice.percent(75);
        settings.features.execution_attempts = dice.percent(75);
        Self {
            now: 0,
            steps: 0,
            agenda: BTreeMap::new(),
            planned: 0,
            weather: Weather::new(&mut dice),
            dice,
            sabotage,
            store: Store::default(),
            quota: usize::MAX,
            syncs_due: BTreeSet::new(),
            collection_due: false,
            settings,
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
        self.dice.span(MILLI, self.weather.pace)
    }

    pub(crate) fn run(&mut self) -> Checked {
        self.after(0, Step::Elect);
        let birth = self.dice.pick(&[0, SECOND, SECOND]);
        self.after(birth, Step::CreateSet);
        self.after(CALM, Step::Calm);
        if self.dice.percent(4) {
            self.squat();
            self.after(4 * SECOND, Step::MakeRoom);
        }
        self.run_out()?;
        self.oracle.check_rest(&self.store)?;

        // Nothing that only the old process knew may be what keeps the set quiet.
        self.now += 3600 * SECOND;
        tell!(self, Story, "all is at rest, and a new process starts");
        self.oracle.resting = true;
        self.weather.standby = false;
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
            Step::Collect => self.collect(),
            Step::Relist(replica, kind) => self.relist(replica, kind),
            Step::Deliver(replica, kind) => self.deliver(replica, kind)?,
            Step::Alarm(replica) => self.ring(replica),
            Step::Arrive(flight) => self.arrive(flight)?,
            Step::Answer(flight, reply) => self.answer(*flight, *reply),
            Step::Elect => self.elect(),
            Step::HandOver => self.hand_over(),
            Step::Exit(replica) => self.replicas[replica] = None,
            Step::Upset => self.upset(),
            Step::CreateSet if self.store.set.is_some() => {}
            Step::CreateSet => self.create_set()?,
            Step::Edit => self.edit()?,
            Step::Resume => self.resume(),
            Step::MakeRoom => self.make_room(),
            Step::Calm => {
                tell!(self, Story, "the faults stop, and every clock is right");
                (self.weather.faults, self.weather.edits) = (0, 0);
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
                (Some(Object::Job(old)), Object::Job(job)) if old.end != job.end => {
                    tell!(self, Story, "{job}")
                }
                (_, object @ Object::Job(_)) if change.removed => tell!(self, Story, "gone: {object}"),
                (_, object) => {
                    tell!(self, Everything, "{}: {object}", if change.removed { "gone" } else { "stored" })
                }
            }
            self.oracle.check(&change, cause, &self.store, self.now)?;
            self.broadcast(&change);
            self.stir(&change);
            self.tempt_fate(&change);
        }
        Ok(())
    }
}
