//! One controller process: the engine that ships, with modelled watches and requests around it.

mod requests;
mod watch;

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use jobset_engine::{Engine, Now, Output, PassId, Watch};

pub(crate) use self::requests::InFlight;
use self::watch::Stream;
use crate::Sabotage;
use crate::cluster::{Id, Stored};
use crate::history::log;
use crate::oracle::{Checked, Invariant, Sender};
use crate::time::{MILLI, Micros, SECOND, timestamp};
use crate::world::{Step, World};

/// So that a controller that spins runs into the limit on steps.
const PASSES_PER_STEP: usize = 4;

pub(crate) struct Replica {
    engine: Engine,
    pub(crate) streams: BTreeMap<Watch, Stream>,
    /// How far its wall clock is ahead. Its timers run on true time.
    pub(crate) skew: Micros,
    pub(crate) elected: bool,
    /// It has the lease and has listed everything.
    leading: bool,
    /// The earliest alarm on the agenda.
    alarm: Option<Micros>,

    /// What it knew when it planned each pass that is under way. The rest is for the oracle too.
    passes: BTreeMap<PassId, Sender>,
    /// The latest version of each set that a watch or an answer has shown.
    sets_seen: BTreeMap<Id, u64>,
    /// The version that the watch on Jobs has reached.
    jobs_seen: u64,
    /// The server's version when it became the leader or last wrote a status.
    must_know: u64,
    /// The sets that it has made a plan for.
    planned: BTreeSet<Id>,

    /// For the sabotages: the set as its watch last showed it, and whether its last request failed.
    watched_set: Option<Stored>,
    is_retrying: bool,
}

impl Replica {
    fn now(&self, now: Micros) -> Now {
        Now::new(timestamp(now + self.skew), Duration::from_micros(now.unsigned_abs()))
    }

    fn note_set_version(&mut self, set: Id, version: u64) {
        let seen = self.sets_seen.entry(set).or_default();
        *seen = version.max(*seen);
    }
}

impl World {
    pub(crate) fn start_replica(&mut self) -> usize {
        let at = self.replicas.len();
        self.replicas.push(Some(Box::new(Replica {
            engine: Engine::new(self.config),
            streams: Watch::ALL.iter().map(|watch| (*watch, Stream::default())).collect(),
            skew: 0,
            elected: false,
            leading: false,
            alarm: None,
            passes: BTreeMap::new(),
            sets_seen: BTreeMap::new(),
            jobs_seen: 0,
            must_know: 0,
            planned: BTreeSet::new(),
            watched_set: None,
            is_retrying: false,
        })));
        for watch in Watch::ALL {
            let delay = self.latency();
            self.after(delay, Step::Relist(at, *watch));
        }
        at
    }

    pub(crate) fn standby(&self) -> Option<usize> {
        self.replicas.iter().position(|replica| replica.as_ref().is_some_and(|replica| !replica.elected))
    }

    /// Gives the lease to a standby, or else to a new process.
    pub(crate) fn elect(&mut self) {
        let standby = self.standby();
        let at = standby.unwrap_or_else(|| self.start_replica());
        log!(
            self,
            Story,
            "#{at} takes the lease{}",
            if standby.is_some() { ", with warm caches" } else { "" }
        );
        self.leader = Some(at);
        if let Some(replica) = &mut self.replicas[at] {
            replica.elected = true;
        }
        if self.scenario.standby {
            self.start_replica();
        }
        self.after(0, Step::Alarm(at));
    }

    pub(crate) fn wake(&mut self, at: usize) -> Checked {
        if let Some(replica) = &mut self.replicas[at] {
            replica.alarm.take_if(|time| *time <= self.now);
        }
        self.drive(at)
    }

    /// Starts the passes that are due, sends their requests, and sets the alarm for the next.
    fn drive(&mut self, at: usize) -> Checked {
        for _ in 0..PASSES_PER_STEP {
            let started = self.start_pass(at);
            self.take_outputs(at)?;
            if !started {
                self.set_alarm(at);
                return Ok(());
            }
        }
        self.after(0, Step::Alarm(at));
        Ok(())
    }

    fn start_pass(&mut self, at: usize) -> bool {
        let Some(replica) = &mut self.replicas[at] else { return false };
        let mut now = replica.now(self.now);
        if replica.elected && !replica.leading && replica.engine.is_synced() {
            replica.leading = true;
            // A set that shows later is told from a new one by its age, which a slow clock gets wrong.
            let is_unseen = self.store.set_id().is_some_and(|set| !replica.sets_seen.contains_key(&set));
            replica.must_know = if is_unseen && replica.skew < 0 { 0 } else { self.store.server().version() };
            replica.engine.take_over(now);
        }
        if self.sabotage == Some(Sabotage::PlannerClockRunsFast) && self.steps.is_multiple_of(2) {
            now.wall = timestamp(self.now + replica.skew + SECOND);
        }
        let Some(pass) = replica.engine.start_pass(now) else { return false };
        let set = Id::of(&pass.set);
        replica.planned.insert(set);
        let sender = Sender {
            replica: at,
            set,
            step: self.steps,
            clock: self.now + replica.skew,
            set_seen: replica.sets_seen.get(&set).copied().unwrap_or(0),
            must_know: replica.must_know,
            jobs_seen: replica.jobs_seen,
            is_deposed: self.leader != Some(at),
        };
        replica.passes.insert(pass.id, sender);
        true
    }

    fn take_outputs(&mut self, at: usize) -> Checked {
        while let Some(replica) = &mut self.replicas[at]
            && let Some(output) = replica.engine.next_output()
        {
            match output {
                Output::Send(outgoing) => {
                    let sender = replica.passes[&outgoing.pass];
                    self.send(outgoing, sender);
                }
                Output::PassEnded(end) => {
                    replica.passes.remove(&end.pass);
                    if let Some(message) = end.panic {
                        return Err(Invariant::Model.broken(format!("the planner panicked: {message}")));
                    }
                }
                Output::Ignored(watch, object) => {
                    return Err(Invariant::Model
                        .broken(format!("one of the {watch:?} is unreadable: {}", object.error)));
                }
                Output::Event(event) => {
                    log!(self, Everything, "#{at} reports {}: {}", event.reason, event.note)
                }
                _ => {}
            }
        }
        Ok(())
    }

    fn set_alarm(&mut self, at: usize) {
        let Some(replica) = self.replicas[at].as_mut().filter(|replica| replica.leading) else { return };
        let Some(next) = replica.engine.next_alarm() else { return };
        let next = next.as_nanos().div_ceil(1000) as Micros;
        let dropped_by =
            if replica.is_retrying { Sabotage::QueueNeverRetries } else { Sabotage::QueueDropsTimers };
        if self.sabotage == Some(dropped_by) && next - self.now > 10 * MILLI {
            return;
        }
        if replica.alarm.is_none_or(|set| next < set) {
            replica.alarm = Some(next);
            self.after((next - self.now).max(0), Step::Alarm(at));
        }
    }
}
