//! All that is known of the cluster: a tracker for each set, by UID, and the queue of those with work.
//!
//! The hash maps are for look-ups. Where their order could show, the keys are sorted first, so that a
//! simulation plays the same way every time.

mod children;
mod gangs;
mod nodes;
mod owned;
mod owners;
mod priorities;
mod sets;
mod slim_set;
mod slot;
mod templates;
mod wanted;

use std::{collections::HashMap, sync::Arc, time::Duration};

use jiff::Timestamp;
use jobset_api::{Features, JobSet};
use jobset_planner::{Change, ClusterFacts, Next, Plan, Reply, Request, Settings, Settled, Tracker, Uid};

pub use self::gangs::{CoschedulingPodGroup, PodGroup, VolcanoPodGroup, Workload};
pub(crate) use self::owned::Owned;
use self::{
    owners::OwnerIndex, priorities::Priorities, slot::Slot, templates::Templates, wanted::WantedNames,
};
pub use self::{priorities::PriorityClass, slim_set::SlimSet};
use crate::{
    config::Config,
    now::Now,
    output::Output,
    schedule::{FollowUp, Schedule, Weight},
    watch::{Undecodable, Watch},
};

/// Public only because [`View`](crate::View) names it.
pub struct Cache {
    /// Children can come before their set or outlast it, so a slot may have no set.
    slots: HashMap<Uid, Box<Slot>>,
    owners: OwnerIndex,
    cluster: ClusterFacts,
    /// Whether Nodes have been listed, and not been unavailable since.
    reads_nodes: bool,
    /// The watches of [`Watch::ON_DEMAND`] that the driver has been told to start.
    demanded: Vec<Watch>,
    features: Features,
    templates: Templates,
    wanted: WantedNames,
    pub(crate) priorities: Priorities,
    pub(crate) schedule: Schedule,
}

/// How a pass begins.
pub(crate) enum Opening {
    Plan(Arc<JobSet>, Plan),
    Unreadable(Box<Undecodable>),
    Gone,
}

impl Cache {
    pub(crate) fn new(config: &Config) -> Self {
        Self {
            slots: HashMap::new(),
            owners: OwnerIndex::default(),
            cluster: ClusterFacts::default(),
            reads_nodes: false,
            demanded: Vec::new(),
            features: config.settings.features,
            templates: Templates::default(),
            wanted: WantedNames::default(),
            priorities: Priorities::default(),
            schedule: Schedule::new(config),
        }
    }

    pub(crate) fn emit(&mut self, output: Output) {
        self.schedule.outputs().push_back(output);
    }

    pub(crate) fn tracker(&self, set: &str) -> Option<&Tracker> {
        self.slots.get(set).map(|slot| &slot.tracker)
    }

    #[cfg(test)]
    pub(crate) fn sizes(&self) -> crate::tests::Sizes {
        crate::tests::Sizes {
            slots: self.slots.len(),
            children: self.owners.len(),
            templates: self.templates.known.len(),
            has_wanted_names: !self.wanted.is_empty(),
        }
    }

    /// Asks, for a new leader, for a pass over every set at its present priority.
    pub(crate) fn take_over(&mut self, now: Now) {
        self.cluster.take_over(now.wall);
        self.update_all("start", now, Tracker::take_over);
    }

    pub(crate) fn set_agent_setup(&mut self, setup: jobset_planner::AgentSetup, now: Now) {
        self.cluster.set_agent_setup(setup);
        self.update_all("start", now, |_| Some(Change::Progress));
    }

    pub(crate) fn has_agent_setup(&self) -> bool {
        self.cluster.agent_setup().is_some()
    }

    pub(crate) fn set_of_pod(&self, pod: &str) -> Option<Uid> {
        self.owners.set_of_pod(pod)
    }

    pub(crate) fn plan(&mut self, set: &Uid, settings: &Settings, now: Now) -> Opening {
        let Some(slot) = self.slots.get_mut(set) else { return Opening::Gone };
        if let Some(unreadable) = &slot.unreadable {
            return Opening::Unreadable(unreadable.clone());
        }
        #[cfg(test)]
        assert_ne!(&**set, crate::tests::PANICS_IN_PLAN);
        slot.overtaken = false;
        let plan = slot.tracker.plan_with(settings, &self.cluster, now.wall);
        match slot.tracker.set() {
            Some(set) => Opening::Plan(set.clone(), plan),
            None => Opening::Gone,
        }
    }

    pub(crate) fn set_plan_time(&mut self, set: &Uid, time: Duration) {
        if let Some(slot) = self.slots.get_mut(set) {
            slot.plan_time = time;
        }
    }

    /// Whether the plan under way is for something that the user no longer wants.
    pub(crate) fn is_overtaken(&self, set: &Uid) -> bool {
        self.slots.get(set).is_none_or(|slot| slot.overtaken || !slot.has_set())
    }

    pub(crate) fn settle(&mut self, set: &Uid, request: Request, mut reply: Reply, now: Now) -> Settled {
        #[cfg(test)]
        assert_ne!(&**set, crate::tests::PANICS_IN_SETTLE);
        if let Reply::Set(fresh) = &mut reply {
            self.templates.share(fresh);
        } else if let Reply::ExtendedSet(fresh) = &mut reply {
            self.templates.share(&mut fresh.base);
        }
        match self.slots.get_mut(set) {
            Some(slot) => slot.tracker.settle(request, reply, now.wall),
            None => Settled::default(),
        }
    }

    /// Ends a pass, and says when the next is due.
    pub(crate) fn finish(&mut self, set: &Uid) -> (Next, Option<Timestamp>) {
        let Some(slot) = self.slots.get_mut(set).filter(|slot| slot.has_set()) else {
            return (Next::Idle, None);
        };
        let due = slot.tracker.finish();
        self.schedule.outputs().extend(slot.phase_change());
        self.wanted.replace(set, slot.wanted_names());
        due
    }

    /// Gives a set back to the queue after its pass.
    pub(crate) fn requeue(&mut self, set: &Uid, follow_up: FollowUp, now: Now) {
        let weight = self.slots.get(set).map_or_else(Weight::default, |slot| slot.weight(&self.priorities));
        self.schedule.done(set, follow_up, weight, now);
    }

    /// Follows every change to a slot: queues its set, or drops the slot if nothing is left in it.
    pub(crate) fn changed(&mut self, set: &Uid, change: Option<Change>, cause: &'static str, now: Now) {
        // The map's own copy of the UID, so that the queue keeps no second one.
        let Some((key, slot)) = self.slots.get_key_value(set) else { return };
        if slot.has_set() {
            if let Some(change) = change {
                self.schedule.wake(key, change, cause, slot.weight(&self.priorities), now);
            }
        } else if slot.tracker.is_childless() {
            self.slots.remove(set);
        }
    }

    /// Tells a set's tracker something, if there is one.
    pub(crate) fn update(
        &mut self,
        set: &Uid,
        cause: &'static str,
        now: Now,
        tell: impl FnOnce(&mut Tracker) -> Option<Change>,
    ) {
        if let Some(slot) = self.slots.get_mut(set) {
            let change = tell(&mut slot.tracker);
            self.changed(set, change, cause, now);
        }
    }

    fn update_all(&mut self, cause: &'static str, now: Now, tell: impl Fn(&mut Tracker) -> Option<Change>) {
        for set in self.sorted_sets(|_| true) {
            self.update(&set, cause, now, &tell);
        }
    }

    fn sorted_sets(&self, is_chosen: impl Fn(&Slot) -> bool) -> Vec<Uid> {
        let chosen = self.slots.iter().filter(|(_, slot)| is_chosen(slot));
        let mut sets: Vec<Uid> = chosen.map(|(set, _)| set.clone()).collect();
        sets.sort_unstable();
        sets
    }
}
