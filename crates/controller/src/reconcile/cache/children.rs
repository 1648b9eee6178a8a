//! Taking in the watches on Jobs, pods and Services.

use std::{
    collections::HashMap,
    hash::{BuildHasher, RandomState},
};

use jiff::Timestamp;
use jobset_planner::{Change, Child, Job, Kind, Pod, Service, Tracker, Uid};
use serde::de::DeserializeOwned;
use serde_json::json;
use tracing::warn;

use super::Cache;
use crate::reconcile::watch::{Seen, Undecodable};

/// A kind of object that a tracker holds.
pub(in crate::reconcile) trait Tracked: Clone {
    const KIND: Kind;
    /// The label of its events in the metrics.
    const EVENT: &'static str;

    fn name_and_uid(&self) -> (&str, &str);
    fn arrive(self, tracker: &mut Tracker) -> Option<Change>;
    fn leave(self, tracker: &mut Tracker) -> Option<Change>;

    /// What it is filed under within its set, or `None` if it has no place there.
    fn shelf(&self) -> Option<&str> {
        Some("")
    }

    /// The view by which its former tracker finds it, after it has changed hands.
    fn disowned(self) -> Self {
        self
    }
}

impl Tracked for Job {
    const KIND: Kind = Kind::Job;
    const EVENT: &'static str = "job";

    fn name_and_uid(&self) -> (&str, &str) {
        (&self.id.name, &self.id.uid)
    }

    fn arrive(self, tracker: &mut Tracker) -> Option<Change> {
        tracker.observe_job(self, Timestamp::now())
    }

    fn leave(self, tracker: &mut Tracker) -> Option<Change> {
        tracker.job_deleted(self, Timestamp::now())
    }
}

impl Tracked for Pod {
    const KIND: Kind = Kind::Pod;
    const EVENT: &'static str = "pod";

    fn name_and_uid(&self) -> (&str, &str) {
        (&self.id.name, &self.id.uid)
    }

    fn arrive(self, tracker: &mut Tracker) -> Option<Change> {
        tracker.observe_pod(self)
    }

    fn leave(self, tracker: &mut Tracker) -> Option<Change> {
        tracker.pod_deleted(self)
    }

    fn shelf(&self) -> Option<&str> {
        self.job.as_deref()
    }

    fn disowned(mut self) -> Self {
        self.job = None;
        self
    }
}

impl Tracked for Service {
    const KIND: Kind = Kind::Service;
    const EVENT: &'static str = "service";

    fn name_and_uid(&self) -> (&str, &str) {
        (&self.name, &self.uid)
    }

    fn arrive(self, tracker: &mut Tracker) -> Option<Change> {
        tracker.observe_service(self)
    }

    fn leave(self, tracker: &mut Tracker) -> Option<Change> {
        tracker.service_deleted(&self)
    }
}

/// Where each child is filed, since a child that is orphaned no longer says.
#[derive(Default)]
pub(super) struct Homes {
    /// By kind and a keyed hash of the child's UID, which is far smaller than that UID.
    pub(super) of: HashMap<Kind, HashMap<u64, Home>>,
    hasher: RandomState,
}

#[derive(Clone, PartialEq)]
pub(super) struct Home {
    set: Uid,
    /// A hash of [`Tracked::shelf`].
    shelf: u64,
}

impl Homes {
    fn find<T: Tracked>(&self, child: &T, set: Option<Uid>) -> Option<Home> {
        Some(Home { set: set?, shelf: self.hasher.hash_one(child.shelf()?) })
    }

    /// Files a child, and returns where it was before.
    fn refile<T: Tracked>(&mut self, child: &T, home: Option<Home>) -> Option<Home> {
        let (homes, key) =
            (self.of.entry(T::KIND).or_default(), self.hasher.hash_one(child.name_and_uid().1));
        match home {
            Some(home) => homes.insert(key, home),
            None => homes.remove(&key),
        }
    }
}

impl Cache {
    pub(in crate::reconcile) fn see_child<T: Tracked>(&mut self, seen: Seen<Child<T>>)
    where
        Child<T>: DeserializeOwned,
    {
        match seen {
            Seen::Listing => {
                self.homes.of.remove(&T::KIND);
                self.slots.values_mut().for_each(|slot| slot.tracker.begin_relist(T::KIND));
            }
            Seen::Applied(Ok(child)) => self.apply_child(child),
            Seen::Applied(Err(bad)) => {
                let (namespace, name) = (bad.identity.namespace, bad.identity.name);
                warn!(
                    kind = T::EVENT,
                    namespace,
                    name,
                    error = bad.error,
                    "ignoring a version that does not decode"
                );
            }
            Seen::Deleted(child) => {
                child.map_or_else(|bad| bare(&bad), Some).into_iter().for_each(|c| self.remove_child(c))
            }
            Seen::Listed => {
                let slots = self.slots.iter_mut();
                let changes: Vec<_> =
                    slots.map(|(set, slot)| (set.clone(), slot.tracker.end_relist(T::KIND))).collect();
                changes.into_iter().for_each(|(set, change)| self.changed(&set, change, "relist"));
                self.note_listed(T::KIND);
            }
        }
    }

    fn apply_child<T: Tracked>(&mut self, Child { set, view, .. }: Child<T>) {
        // The map's own copy of the UID, so that all children of a set share one.
        let shared = |set: Uid| self.slots.get_key_value(&set).map_or(set.clone(), |(set, _)| set.clone());
        let home = self.homes.find(&view, set.map(shared));
        let former = self.homes.refile(&view, home.clone());
        if let Some(former) = former.filter(|former| Some(former) != home.as_ref()) {
            self.evict(&former.set, view.clone().disowned());
        }
        if let Some(Home { set, .. }) = home {
            let change = view.arrive(&mut self.slots.entry(set.clone()).or_default().tracker);
            self.changed(&set, change, T::EVENT);
        }
    }

    fn remove_child<T: Tracked>(&mut self, Child { set, namespace, view }: Child<T>) {
        let name = view.name_and_uid().0;
        if !self.waiting.is_empty() {
            for set in self.waiting.remove(&(T::KIND, namespace, name.into())).unwrap_or_default() {
                let change = self.slots.get_mut(&set).and_then(|slot| slot.tracker.name_freed(T::KIND, name));
                self.changed(&set, change, "name_freed");
            }
        }
        match (self.homes.refile(&view, None), self.homes.find(&view, set)) {
            (Some(former), home) if Some(&former) != home.as_ref() => {
                self.evict(&former.set, view.disowned())
            }
            (_, Some(home)) => self.evict(&home.set, view),
            (_, None) => {}
        }
    }

    fn evict<T: Tracked>(&mut self, set: &Uid, child: T) {
        let change = self.slots.get_mut(set).and_then(|slot| child.leave(&mut slot.tracker));
        self.changed(set, change, T::EVENT);
    }
}

/// A view with nothing but the object's identity, which is enough to remove it.
fn bare<T: DeserializeOwned>(bad: &Undecodable) -> Option<T> {
    serde_json::from_value(json!({"metadata": bad.identity})).ok()
}
