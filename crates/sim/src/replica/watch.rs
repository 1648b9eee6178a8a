//! A replica's watches: in order within a kind, late, and independent of each other.

use std::collections::VecDeque;
use std::fmt::Display;

use jobset_planner::{Child, Kind};
use serde::de::DeserializeOwned;

use super::Replica;
use crate::Sabotage;
use crate::cluster::{Change, Id, Object};
use crate::history::tell;
use crate::oracle::{Checked, Invariant};
use crate::time::{Micros, timestamp};
use crate::world::{Step, World};

pub(crate) const KINDS: [Kind; 4] = [Kind::JobSet, Kind::Job, Kind::Pod, Kind::Service];

/// How many events a watch can be made to repeat.
const REPEATS: usize = 3;

#[derive(Default)]
pub(crate) struct Watch {
    /// Each with the time from which it can arrive.
    pending: VecDeque<(Micros, Seen)>,
    recent: VecDeque<Change>,
    /// A delivery is on the agenda.
    busy: bool,
    pub(crate) stalled_until: Micros,
    /// False while events are being lost, until the next list.
    connected: bool,
    pub(super) listed: bool,
}

enum Seen {
    Listing,
    Item(Object),
    /// The list was made at this version.
    Listed(u64),
    Event(Change),
}

impl Watch {
    pub(crate) fn cut(&mut self) {
        self.connected = false;
        self.pending.clear();
        self.recent.clear();
    }

    pub(crate) fn rewind(&mut self) {
        self.recent.drain(..).rev().for_each(|change| self.pending.push_front((0, Seen::Event(change))));
    }
}

impl World {
    pub(crate) fn broadcast(&mut self, change: &Change) {
        let kind = match &change.after {
            Object::Set(_) => 0,
            // It has no label, so the watch does not select it.
            Object::Job(job) if job.owner.is_none() => return,
            Object::Job(_) => 1,
            Object::Pod(_) => 2,
            Object::Service(_) => 3,
        };
        for at in 0..self.replicas.len() {
            if self.replicas[at].as_ref().is_some_and(|replica| replica.watches[kind].connected) {
                self.enqueue(at, kind, Seen::Event(change.clone()));
            }
        }
    }

    pub(crate) fn relist(&mut self, at: usize, kind: usize) {
        let Some(replica) = &mut self.replicas[at] else { return };
        replica.watches[kind].cut();
        replica.watches[kind].connected = true;
        let store = &self.store;
        let items: Vec<_> = match KINDS[kind] {
            Kind::JobSet => store.set.iter().cloned().map(Object::Set).collect(),
            Kind::Job => {
                store.jobs.values().filter(|job| job.owner.is_some()).cloned().map(Object::Job).collect()
            }
            Kind::Pod => store.pods.values().cloned().map(Object::Pod).collect(),
            _ => store.service.iter().cloned().map(Object::Service).collect(),
        };
        let end = Seen::Listed(store.version);
        for seen in [Seen::Listing].into_iter().chain(items.into_iter().map(Seen::Item)).chain([end]) {
            self.enqueue(at, kind, seen);
        }
    }

    fn enqueue(&mut self, at: usize, kind: usize, seen: Seen) {
        let ready = self.now + self.latency();
        if let Some(replica) = &mut self.replicas[at] {
            replica.watches[kind].pending.push_back((ready, seen));
        }
        self.pump(at, kind);
    }

    pub(crate) fn pump(&mut self, at: usize, kind: usize) {
        let Some(watch) = self.replicas[at].as_mut().map(|replica| &mut replica.watches[kind]) else {
            return;
        };
        if let Some((ready, _)) = watch.pending.front().filter(|_| !watch.busy) {
            let delay = (watch.stalled_until.max(*ready) - self.now).max(0);
            watch.busy = true;
            self.after(delay, Step::Deliver(at, kind));
        }
    }

    pub(crate) fn deliver(&mut self, at: usize, kind: usize) -> Checked {
        let Some(replica) = &mut self.replicas[at] else { return Ok(()) };
        let watch = &mut replica.watches[kind];
        watch.busy = false;
        let due = watch.pending.pop_front_if(|(ready, _)| watch.stalled_until.max(*ready) <= self.now);
        let shown = match due.map(|(_, seen)| seen) {
            None => None,
            Some(Seen::Listing) => {
                replica.begin_list(KINDS[kind]);
                None
            }
            Some(Seen::Listed(version)) => {
                tell!(self, Everything, "#{at} has listed every {:?}", KINDS[kind]);
                watch.listed = true;
                if KINDS[kind] == Kind::Job {
                    replica.reach(version);
                }
                if self.sabotage != Some(Sabotage::RelistForgetsNothing) {
                    replica.end_list(KINDS[kind], self.now);
                }
                None
            }
            Some(Seen::Item(object)) => Some((object, false)),
            Some(Seen::Event(change)) => {
                if watch.recent.len() == REPEATS {
                    watch.recent.pop_front();
                }
                watch.recent.push_back(change.clone());
                match &change.after {
                    // No watch shows a set again after its end, and the cache relies on that.
                    Object::Set(_) if change.removed => watch.recent.clear(),
                    Object::Job(_) => replica.reach(change.version),
                    _ => {}
                }
                Some((change.after, change.removed))
            }
        };
        if let Some((object, removed)) = shown {
            tell!(self, Everything, "#{at} sees {}{object}", if removed { "the removal of " } else { "" });
            if let Some(set) = replica.see(&object, removed, self.now)?
                && replica.slots.get(&set).is_some_and(|slot| slot.planned)
            {
                self.oracle.witness(at, &object, self.steps);
            }
        }
        self.pump(at, kind);
        self.dispatch(at);
        Ok(())
    }
}

fn decode<T>(json: impl Display) -> Checked<Child<T>>
where
    Child<T>: DeserializeOwned,
{
    use std::fmt::Write;
    let mut text = String::with_capacity(1024);
    _ = write!(text, "{json}");
    serde_json::from_str(&text).map_err(|error| Invariant::Model.broken(format!("{error} in {text}")))
}

impl Replica {
    fn reach(&mut self, version: u64) {
        self.slots.values_mut().for_each(|slot| slot.jobs_seen = slot.jobs_seen.max(version));
    }

    fn begin_list(&mut self, kind: Kind) {
        for slot in self.slots.values_mut() {
            slot.unlisted |= kind == Kind::JobSet && slot.tracker.set().is_some();
            slot.tracker.begin_relist(kind);
        }
    }

    fn end_list(&mut self, kind: Kind, now: Micros) {
        for set in self.slots.keys().copied().collect::<Vec<_>>() {
            if kind == Kind::JobSet && self.slots[&set].unlisted {
                self.forget(set);
            } else {
                self.change(set, now, |tracker| tracker.end_relist(kind));
            }
        }
    }

    /// Passes an event on to the tracker of its set, which it returns.
    fn see(&mut self, object: &Object, removed: bool, now: Micros) -> Checked<Option<Id>> {
        let clock = timestamp(now + self.skew);
        match object {
            Object::Set(set) => {
                let id = Id::of_set(set);
                if removed {
                    self.forget(id);
                } else {
                    let slot = self.slots.entry(id).or_default();
                    slot.unlisted = false;
                    slot.note_version(set.metadata.resource_version.as_deref());
                    self.change(id, now, |tracker| tracker.observe_set(set.as_ref().clone()));
                }
                Ok(Some(id))
            }
            Object::Job(job) => {
                for set in self.slots.keys().copied().filter(|_| removed).collect::<Vec<_>>() {
                    self.change(set, now, |tracker| {
                        let wanted = tracker.wanted_names().any(|name| name == (Kind::Job, &job.name));
                        wanted.then(|| tracker.name_freed(Kind::Job, &job.name))?
                    });
                }
                Ok(self.file(decode(job.json(false))?, now, |tracker, job| match removed {
                    true => tracker.job_deleted(job, clock),
                    false => tracker.observe_job(job, clock),
                }))
            }
            Object::Pod(pod) => Ok(self.file(decode(pod.json())?, now, |tracker, pod| match removed {
                true => tracker.pod_deleted(pod),
                false => tracker.observe_pod(pod),
            })),
            Object::Service(service) => {
                Ok(self.file(decode(service.json())?, now, |tracker, service| match removed {
                    true => tracker.service_deleted(&service),
                    false => tracker.observe_service(service),
                }))
            }
        }
    }
}
