//! All that is known of the cluster: a tracker for each set, by UID, and the queue of those with work.

mod children;
mod sets;
#[cfg(test)]
mod tests;

use std::{
    collections::{BTreeSet, HashMap},
    sync::Arc,
    time::{Duration, Instant},
};

use jiff::Timestamp;
use jobset_api::{JobSet, Phase};
use jobset_planner::{Change, Kind, Next, Plan, Reply, Request, Settings, Settled, Tracker, Uid};

pub(super) use self::children::Tracked;
use self::{children::Homes, sets::Templates};
use super::{
    priorities::Priorities,
    schedule::{Schedule, Weight},
    watch::Undecodable,
};
use crate::metrics::Metrics;

pub(super) struct Cache {
    /// Children can come before their set or outlast it, so a slot may have no set.
    slots: HashMap<Uid, Box<Slot>>,
    homes: Homes,
    templates: Templates,
    /// The sets that wait for a name that something else holds.
    waiting: HashMap<Name, BTreeSet<Uid>>,
    /// The kinds whose first list has ended.
    listed: Vec<Kind>,
    pub priorities: Priorities,
    pub schedule: Schedule,
    metrics: Arc<Metrics>,
}

/// A kind, a namespace and a name.
type Name = (Kind, String, String);

#[derive(Default)]
struct Slot {
    tracker: Tracker,
    /// The set's latest version, if that does not decode. An older one must not be planned from.
    unreadable: Option<Box<Undecodable>>,
    /// The sets are being listed again, and this one has not come yet.
    unlisted: bool,
    /// What the user wants has changed since the plan under way was made.
    overtaken: bool,
    /// The phase under which the metrics count it.
    counted_as: Option<&'static str>,
    waits_for: Vec<Name>,
    plan_time: Duration,
}

/// How a pass begins.
pub(super) enum Opening {
    Plan(Arc<JobSet>, Plan),
    Unreadable(Box<Undecodable>),
}

impl Cache {
    pub(super) fn new(metrics: Arc<Metrics>) -> Self {
        Self {
            slots: HashMap::new(),
            homes: Homes::default(),
            templates: Templates::default(),
            waiting: HashMap::new(),
            listed: Vec::new(),
            priorities: Priorities::default(),
            schedule: Schedule::new(metrics.clone()),
            metrics,
        }
    }

    /// Whether every kind that a plan depends on has been listed. Priorities only order the queue.
    pub(super) fn is_synced(&self) -> bool {
        [Kind::JobSet, Kind::Job, Kind::Pod, Kind::Service].iter().all(|kind| self.listed.contains(kind))
    }

    /// Asks, for a new leader, for a pass over every set at its present priority.
    pub(super) fn wake_all(&mut self) {
        for set in self.slots.keys().cloned().collect::<Vec<_>>() {
            let change = self.slots.get_mut(&set).and_then(|slot| slot.tracker.take_over());
            self.changed(&set, change, "start");
        }
    }

    /// Starts a pass, unless the set has gone.
    pub(super) fn open(&mut self, set: &Uid, settings: &Settings) -> Option<Opening> {
        let slot = self.slots.get_mut(set)?;
        if let Some(unreadable) = &slot.unreadable {
            return Some(Opening::Unreadable(unreadable.clone()));
        }
        let started = Instant::now();
        let plan = slot.tracker.plan(settings, Timestamp::now());
        (slot.plan_time, slot.overtaken) = (started.elapsed(), false);
        Some(Opening::Plan(slot.tracker.set()?.clone(), plan))
    }

    pub(super) fn is_overtaken(&self, set: &Uid) -> bool {
        self.slots.get(set).is_none_or(|slot| slot.overtaken || !slot.has_set())
    }

    pub(super) fn settle(&mut self, set: &Uid, request: Request, mut reply: Reply) -> Settled {
        if let Reply::Set(fresh) = &mut reply {
            self.templates.share(fresh);
        }
        let slot = self.slots.get_mut(set);
        slot.map(|slot| slot.tracker.settle(request, reply, Timestamp::now())).unwrap_or_default()
    }

    /// Ends a pass, and gives the set back to the queue. Returns whether the pass met an error.
    pub(super) fn close(&mut self, set: &Uid, end: End) -> bool {
        let (mut next, mut at, mut weight) = (Next::Idle, None, Weight::default());
        if let Some(slot) = self.slots.get_mut(set).filter(|slot| slot.has_set()) {
            (next, at) = slot.tracker.finish();
            weight = slot.weight(&self.priorities);
            slot.count(&self.metrics);
            let namespace = slot.tracker.set().and_then(|set| set.metadata.namespace.as_deref());
            let name = |(kind, name): (Kind, &str)| (kind, namespace.unwrap_or_default().into(), name.into());
            let wanted: Vec<Name> = slot.tracker.wanted_names().map(name).collect();
            let earlier = std::mem::replace(&mut slot.waits_for, wanted.clone());
            self.stop_waiting(set, earlier);
            for name in wanted {
                self.waiting.entry(name).or_default().insert(set.clone());
            }
        }
        let next = if end == End::Broken { Next::Error } else { next };
        self.schedule.done(set, next, at, end == End::Cut, weight);
        next == Next::Error
    }

    fn stop_waiting(&mut self, set: &Uid, names: Vec<Name>) {
        for name in names {
            if self.waiting.get_mut(&name).is_some_and(|sets| sets.remove(set) && sets.is_empty()) {
                self.waiting.remove(&name);
            }
        }
    }

    /// Follows every change to a slot: queues its set, or drops it if nothing is left in it.
    fn changed(&mut self, set: &Uid, change: Option<Change>, event: &'static str) {
        let Some((set, slot)) = self.slots.get_key_value(set) else { return };
        if slot.has_set() {
            if let Some(change) = change {
                self.schedule.wake(set, change, event, slot.weight(&self.priorities));
            }
        } else if slot.tracker.is_childless() {
            self.slots.remove(&set.clone());
        }
    }

    fn note_listed(&mut self, kind: Kind) {
        if !self.listed.contains(&kind) {
            self.listed.push(kind);
        }
    }
}

/// How far a pass got.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum End {
    /// Every request was sent.
    Whole,
    /// Some were left for the next pass.
    Cut,
    /// It panicked.
    Broken,
}

impl Slot {
    fn has_set(&self) -> bool {
        self.tracker.set().is_some() || self.unreadable.is_some()
    }

    fn weight(&self, priorities: &Priorities) -> Weight {
        let Some(set) = self.tracker.set() else { return Weight::default() };
        let replicas = set.spec.replicated_jobs.iter().map(|entry| entry.replicas.try_into().unwrap_or(0));
        Weight {
            priority: priorities.of(set),
            jobs: replicas.fold(0, u32::saturating_add),
            plan_time: self.plan_time,
        }
    }

    /// Brings the gauge of sets by phase up to date.
    fn count(&mut self, metrics: &Metrics) {
        let phase = self.tracker.set().and_then(|set| set.status.as_ref()?.phase).map(|phase| match phase {
            Phase::Pending => "Pending",
            Phase::Running => "Running",
            Phase::Restarting => "Restarting",
            Phase::Suspended => "Suspended",
            Phase::Completed => "Completed",
            Phase::Failed => "Failed",
        });
        if phase != self.counted_as {
            metrics.phase_changed(std::mem::replace(&mut self.counted_as, phase), phase);
        }
    }
}
