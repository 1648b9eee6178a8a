//! One controller process: the real trackers and the real queue, wired as the controller wires them.

mod pass;
mod watch;

use std::collections::BTreeMap;
use std::time::Duration;

use jobset_planner::{Change, Child, Tracker};
use jobset_queue::{Delays, Queue, Urgency, Wake};

pub(crate) use self::pass::Flight;
pub(crate) use self::watch::KINDS;
use self::{pass::Pass, watch::Watch};

use crate::cluster::Id;
use crate::history::tell;
use crate::time::Micros;
use crate::world::{Step, World};

/// So that a controller that spins runs into the limit on steps.
const PASSES_PER_STEP: usize = 4;

pub(crate) struct Replica {
    slots: BTreeMap<Id, Slot>,
    queue: Queue<Id>,
    passes: BTreeMap<Id, Pass>,
    /// The earliest alarm on the agenda.
    alarm: Option<Micros>,
    /// In the order of [`KINDS`].
    pub(crate) watches: [Watch; 4],
    /// How far its wall clock is ahead. Its timers run on true time.
    pub(crate) skew: Micros,
    pub(crate) elected: bool,
    /// It has the lease and has listed everything.
    leading: bool,
}

#[derive(Default)]
struct Slot {
    tracker: Tracker,
    /// The latest version of the set that a watch or an answer has shown.
    told: u64,
    /// The server's version when this replica took the set over or last wrote its status.
    duty: u64,
    /// The version that the watch on Jobs has reached.
    jobs_seen: u64,
    unlisted: bool,
    planned: bool,
}

impl Slot {
    fn note_version(&mut self, version: Option<&str>) {
        self.told = self.told.max(version.and_then(|text| text.parse().ok()).unwrap_or(0));
    }
}

fn uptime(now: Micros) -> Duration {
    Duration::from_micros(now.max(0).unsigned_abs())
}

impl Replica {
    fn file<T>(
        &mut self,
        child: Child<T>,
        now: Micros,
        take: impl FnOnce(&mut Tracker, T) -> Option<Change>,
    ) -> Option<Id> {
        let set = Id::parse(&child.set?)?;
        self.slots.entry(set).or_default();
        self.change(set, now, |tracker| take(tracker, child.view));
        Some(set)
    }

    fn change(&mut self, set: Id, now: Micros, edit: impl FnOnce(&mut Tracker) -> Option<Change>) {
        let Some(Slot { tracker, .. }) = self.slots.get_mut(&set) else { return };
        match (edit(tracker), tracker.set()) {
            (Some(change), Some(_)) => {
                let (urgency, millis) = match change {
                    Change::Progress => (Urgency::Progress, 10),
                    Change::Spec => (Urgency::Change, 0),
                    Change::Urgent => (Urgency::Urgent, 0),
                };
                let wake = Wake { debounce: Duration::from_millis(millis), ..Wake::new("event", urgency) };
                self.queue.wake(&set, wake, uptime(now));
            }
            (_, None) if tracker.is_childless() => drop(self.slots.remove(&set)),
            _ => {}
        }
    }

    fn forget(&mut self, set: Id) {
        self.slots.remove(&set);
        self.queue.remove(&set);
    }
}

impl World {
    pub(crate) fn start_replica(&mut self) -> usize {
        let at = self.replicas.len();
        self.replicas.push(Some(Box::new(Replica {
            slots: BTreeMap::new(),
            queue: Queue::new(Delays::default(), ()),
            passes: BTreeMap::new(),
            alarm: None,
            watches: Default::default(),
            skew: 0,
            elected: false,
            leading: false,
        })));
        for kind in 0..KINDS.len() {
            let delay = self.latency();
            self.after(delay, Step::Relist(at, kind));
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
        tell!(
            self,
            Story,
            "#{at} takes the lease{}",
            if standby.is_some() { ", with warm caches" } else { "" }
        );
        self.leader = Some(at);
        self.replicas[at].iter_mut().for_each(|replica| replica.elected = true);
        if self.weather.standby {
            self.start_replica();
        }
        self.dispatch(at);
    }

    pub(crate) fn ring(&mut self, at: usize) {
        self.replicas[at].iter_mut().for_each(|replica| _ = replica.alarm.take_if(|time| *time <= self.now));
        self.dispatch(at);
    }

    /// Starts the passes that are due, and sets the alarm for the next.
    fn dispatch(&mut self, at: usize) {
        let now = self.now;
        for _ in 0..PASSES_PER_STEP {
            let Some(replica) = self.replicas[at].as_mut().filter(|replica| replica.elected) else { return };
            if !replica.leading {
                if !replica.watches.iter().all(|watch| watch.listed) {
                    return;
                }
                replica.leading = true;
                replica.slots.values_mut().for_each(|slot| slot.duty = self.store.version);
                for set in replica.slots.keys().copied().collect::<Vec<_>>() {
                    replica.change(set, now, Tracker::take_over);
                }
            }
            if let Some(turn) = replica.queue.pop(uptime(now)) {
                self.begin_pass(at, turn.key);
                continue;
            }
            let next = replica.queue.next_alarm().map(|time| time.as_nanos().div_ceil(1000) as Micros);
            if let Some(next) = next.filter(|next| replica.alarm.is_none_or(|set| *next < set)) {
                replica.alarm = Some(next);
                self.after(next - now, Step::Alarm(at));
            }
            return;
        }
        self.after(0, Step::Alarm(at));
    }
}
