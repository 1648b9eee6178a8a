//! The engine: events and answers in, requests out.

use std::{
    collections::{BTreeMap, BTreeSet},
    panic::{AssertUnwindSafe, catch_unwind},
    time::Duration,
};

use jobset_planner::{Change, Child, Job, Next, Node, Pod, Reply, Service, Tracker, Uid};
use jobset_queue::Lane;

use crate::{
    cache::{Cache, CoschedulingPodGroup, Opening, PodGroup, VolcanoPodGroup, Workload},
    config::Config,
    now::Now,
    output::{Event, Outgoing, Output, PassEnd, PassId, SetRef, Started},
    pass::Pass,
    schedule::FollowUp,
    views::{PriorityClass, SlimSet, View},
    watch::{Decoded, Need, Watch, WatchEvent, decode},
};

/// All that one controller process knows, and the passes that it has under way.
pub struct Engine {
    config: Config,
    pub(crate) cache: Cache,
    /// The watches whose first list has ended, or which may be unavailable and are.
    synced: BTreeSet<Watch>,
    role: Role,
    passes: BTreeMap<PassId, Pass>,
    passes_started: u64,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Role {
    /// It keeps its caches warm.
    Standby,
    Leader,
    /// It finishes its passes, and starts no more.
    Stopping,
}

impl Engine {
    /// A standby that knows nothing yet.
    pub fn new(config: Config) -> Self {
        Self {
            cache: Cache::new(&config),
            config,
            synced: BTreeSet::new(),
            role: Role::Standby,
            passes: BTreeMap::new(),
            passes_started: 0,
        }
    }

    /// Takes in an event of `T`'s watch, and queues the sets that it gives work.
    pub fn observe<T: View>(&mut self, event: WatchEvent<Decoded<T>>, now: Now) {
        let is_synced = match event {
            WatchEvent::ListEnded => true,
            WatchEvent::Unavailable => T::WATCH.spec().need != Need::Required,
            WatchEvent::ListStarted | WatchEvent::Applied(_) | WatchEvent::Deleted(_) => false,
        };
        if is_synced {
            self.synced.insert(T::WATCH);
        }
        T::store(event, &mut self.cache, now);
    }

    /// Like [`Self::observe`], for an object as the API server sends it.
    pub fn observe_json(&mut self, watch: Watch, event: WatchEvent<&str>, now: Now) {
        match watch {
            Watch::JobSets => self.observe::<SlimSet>(event.map(decode), now),
            Watch::Jobs => self.observe::<Child<Job>>(event.map(decode), now),
            Watch::Pods => self.observe::<Child<Pod>>(event.map(decode), now),
            Watch::Services => self.observe::<Child<Service>>(event.map(decode), now),
            Watch::Nodes => self.observe::<Node>(event.map(decode), now),
            Watch::PriorityClasses => self.observe::<PriorityClass>(event.map(decode), now),
            Watch::Workloads => self.observe::<Workload>(event.map(decode), now),
            Watch::PodGroups => self.observe::<PodGroup>(event.map(decode), now),
            Watch::CoschedulingPodGroups => self.observe::<CoschedulingPodGroup>(event.map(decode), now),
            Watch::VolcanoPodGroups => self.observe::<VolcanoPodGroup>(event.map(decode), now),
        }
    }

    /// Whether every kind that a plan depends on has been listed. Once true, it stays so.
    pub fn is_synced(&self) -> bool {
        Watch::ALL.iter().all(|watch| watch.spec().need == Need::Optional || self.synced.contains(watch))
    }

    /// This process has become the leader, so every set gets a pass. Passes also wait for [`Self::is_synced`].
    pub fn take_over(&mut self, now: Now) {
        self.role = Role::Leader;
        self.cache.take_over(now);
    }

    /// Starts no further pass, and cuts those under way short at their next answer.
    pub fn stop(&mut self) {
        self.role = Role::Stopping;
    }

    /// Asks for a pass over a set though nothing has changed.
    pub fn wake(&mut self, set: &Uid, now: Now) {
        self.cache.changed(set, Some(Change::Spec), "wake", now);
    }

    /// Whether [`Self::start_pass`] would take a set that is due.
    pub fn has_room(&self) -> bool {
        self.role == Role::Leader && self.passes.len() < self.config.max_passes && self.is_synced()
    }

    /// Plans the next set that is due, if there is one and room for it. A pass with no request ends at once.
    pub fn start_pass(&mut self, now: Now) -> Option<Started> {
        if !self.has_room() {
            self.cache.schedule.advance(now);
            return None;
        }
        let uid = self.cache.schedule.pop(now)?;
        self.passes_started += 1;
        let (id, mut pass) = (PassId(self.passes_started), Pass::new(uid.clone(), now.uptime));
        match contain_panic(|| self.cache.plan(&pass.uid, &self.config.settings, now)) {
            Ok(Opening::Plan(set, plan)) => {
                for event in plan.events {
                    self.cache.emit(Output::Event(Event::planned(id, &set, event)));
                }
                for (pod, order) in plan.orders {
                    self.cache.emit(Output::Order(pod, order));
                }
                pass.planned(set, plan.requests);
            }
            Ok(Opening::Unreadable(set)) => self.cache.emit(Output::Event(Event::unreadable_set(id, &set))),
            Ok(Opening::Gone) => {}
            Err(message) => pass.panicked(message),
        }
        self.carry_on(id, pass, now);
        Some(Started { id, set: uid })
    }

    /// Tells how long [`Self::start_pass`] took. The events of a set whose plans are slow are gathered for
    /// longer. Without this call every plan counts as instant.
    pub fn plan_took(&mut self, pass: &Started, time: Duration) {
        self.cache.set_plan_time(&pass.set, time);
        if let Some(pass) = self.passes.get_mut(&pass.id) {
            pass.plan_time = time;
        }
    }

    /// Takes in the reply to a request.
    pub fn answer(&mut self, outgoing: Outgoing, reply: Reply, now: Now) {
        let Outgoing { pass: id, set, request } = outgoing;
        let Some(mut pass) = self.passes.remove(&id) else { return };
        pass.answered(&reply);
        match contain_panic(|| self.cache.settle(&pass.uid, request, reply, now)) {
            Ok(settled) => {
                for event in settled.events {
                    self.cache.emit(Output::Event(Event::planned(id, &set, event)));
                }
                if let Some(saved) = settled.saved {
                    self.cache.emit(Output::Saved(SetRef::of(&set), saved));
                }
                if self.role == Role::Stopping
                    || self.cache.is_overtaken(&pass.uid)
                    || pass.is_over_time(self.config.time_slice, now.uptime)
                {
                    pass.cut_short();
                }
                pass.follow_up(settled.requests);
            }
            Err(message) => pass.panicked(message),
        }
        self.carry_on(id, pass, now);
    }

    /// The oldest output that has not been taken. Take them all after each call, or they pile up.
    pub fn next_output(&mut self) -> Option<Output> {
        self.cache.schedule.outputs().pop_front()
    }

    /// The uptime at which [`Self::start_pass`] is next due with no event or answer.
    pub fn next_alarm(&self) -> Option<Duration> {
        self.cache.schedule.next_alarm()
    }

    /// How many passes wait for answers.
    pub fn passes_under_way(&self) -> usize {
        self.passes.len()
    }

    /// How many sets are in a lane of the queue.
    pub fn queue_depth(&self, lane: Lane) -> usize {
        self.cache.schedule.depth(lane)
    }

    /// What is known of the set with this UID.
    pub fn tracker(&self, set: &str) -> Option<&Tracker> {
        self.cache.tracker(set)
    }

    /// Sends as much of a pass as its share allows, or ends it. The pass is not in `self.passes` meanwhile.
    fn carry_on(&mut self, id: PassId, mut pass: Pass, now: Now) {
        let share = (self.config.max_open_requests / (self.passes.len() + 1)).max(1);
        while let Some((set, request)) = pass.open_next(share) {
            self.cache.emit(Output::Send(Outgoing { pass: id, set, request }));
        }
        if pass.is_over() {
            self.end(id, pass, now);
        } else {
            self.passes.insert(id, pass);
        }
    }

    fn end(&mut self, id: PassId, pass: Pass, now: Now) {
        let Pass { uid, started, was_cut_short, mut panic, .. } = pass;
        let (next, timer) = contain_panic(|| self.cache.finish(&uid)).unwrap_or_else(|message| {
            panic = Some(message);
            (Next::Error, None)
        });
        let next = if panic.is_some() { Next::Error } else { next };
        self.cache.requeue(&uid, FollowUp { next, timer, has_unsent_requests: was_cut_short }, now);
        let failed = next == Next::Error;
        self.cache.emit(Output::PassEnded(PassEnd {
            pass: id,
            set: uid,
            started,
            was_cut_short,
            failed,
            panic,
        }));
    }
}

/// A bug that one set trips must not stop the others. The error is the panic's message.
fn contain_panic<T>(work: impl FnOnce() -> T) -> Result<T, String> {
    catch_unwind(AssertUnwindSafe(work)).map_err(|payload| match payload.downcast::<String>() {
        Ok(message) => *message,
        Err(payload) => payload.downcast_ref::<&str>().copied().unwrap_or("no message").into(),
    })
}
