//! A replica's watches: in order within a kind, late, and independent of each other.

use std::collections::VecDeque;

use jobset_engine::{Watch, WatchEvent};

use crate::Sabotage;
use crate::cluster::{Change, Object, Stored};
use crate::history::log;
use crate::oracle::Checked;
use crate::time::Micros;
use crate::world::{Step, World};

/// How many events a watch can be made to repeat.
const REPEATS: usize = 3;

/// The events of one watch.
#[derive(Default)]
pub(crate) struct Stream {
    /// Each with the time from which it can arrive.
    pending: VecDeque<(Micros, Delivery)>,
    recent: VecDeque<Delivery>,
    /// A delivery is on the agenda.
    busy: bool,
    pub(crate) stalled_until: Micros,
    /// False while events are being lost, until the next list.
    connected: bool,
}

#[derive(Clone)]
struct Delivery {
    event: WatchEvent<Stored>,
    /// The view of the event's object.
    object: Option<Object>,
    /// The version that the watch has reached with it. The items of a list have none.
    version: Option<u64>,
}

impl Stream {
    pub(crate) fn cut(&mut self) {
        self.connected = false;
        self.pending.clear();
        self.recent.clear();
    }

    pub(crate) fn rewind(&mut self) {
        self.recent.drain(..).rev().for_each(|delivery| self.pending.push_front((0, delivery)));
    }

    fn take_due(&mut self, now: Micros) -> Option<Delivery> {
        self.busy = false;
        let (_, delivery) = self.pending.pop_front_if(|(ready, _)| self.stalled_until.max(*ready) <= now)?;
        match (&delivery.event, &delivery.object, delivery.version) {
            // No watch shows a set again after its end, and the cache relies on that.
            (WatchEvent::Deleted(_), Some(Object::Set(_)), _) => self.recent.clear(),
            (_, Some(_), Some(_)) => {
                if self.recent.len() == REPEATS {
                    self.recent.pop_front();
                }
                self.recent.push_back(delivery.clone());
            }
            _ => {}
        }
        Some(delivery)
    }
}

impl World {
    pub(crate) fn stream(&mut self, at: usize, watch: Watch) -> Option<&mut Stream> {
        self.replicas[at].as_mut()?.streams.get_mut(&watch)
    }

    pub(crate) fn broadcast(&mut self, change: &Change) {
        let Some((watch, event)) = &change.watched else { return };
        for at in 0..self.replicas.len() {
            if self.stream(at, *watch).is_some_and(|stream| stream.connected) {
                let (object, version) = (Some(change.after.clone()), Some(change.version));
                self.enqueue(at, *watch, Delivery { event: event.clone(), object, version });
            }
        }
    }

    pub(crate) fn relist(&mut self, at: usize, watch: Watch) {
        let Some(stream) = self.stream(at, watch) else { return };
        stream.cut();
        stream.connected = true;
        self.enqueue(at, watch, Delivery { event: WatchEvent::ListStarted, object: None, version: None });
        for stored in self.store.server().list_for(watch) {
            let object = Some(self.store.view(&stored));
            self.enqueue(at, watch, Delivery { event: WatchEvent::Applied(stored), object, version: None });
        }
        let version = Some(self.store.server().version());
        self.enqueue(at, watch, Delivery { event: WatchEvent::ListEnded, object: None, version });
    }

    fn enqueue(&mut self, at: usize, watch: Watch, delivery: Delivery) {
        let ready = self.now + self.latency();
        if let Some(stream) = self.stream(at, watch) {
            stream.pending.push_back((ready, delivery));
        }
        self.schedule_delivery(at, watch);
    }

    pub(crate) fn schedule_delivery(&mut self, at: usize, watch: Watch) {
        let now = self.now;
        let Some(stream) = self.stream(at, watch).filter(|stream| !stream.busy) else { return };
        if let Some((ready, _)) = stream.pending.front() {
            let delay = (stream.stalled_until.max(*ready) - now).max(0);
            stream.busy = true;
            self.after(delay, Step::Deliver(at, watch));
        }
    }

    pub(crate) fn deliver(&mut self, at: usize, watch: Watch) -> Checked {
        let now = self.now;
        if let Some(delivery) = self.stream(at, watch).and_then(|stream| stream.take_due(now)) {
            self.show(at, watch, delivery);
        }
        self.schedule_delivery(at, watch);
        self.drive(at)
    }

    fn show(&mut self, at: usize, watch: Watch, Delivery { event, object, version }: Delivery) {
        let Some(replica) = &mut self.replicas[at] else { return };
        match (&event, &object) {
            (WatchEvent::ListStarted, _) if self.sabotage == Some(Sabotage::RelistForgetsNothing) => return,
            (WatchEvent::ListEnded, _) => log!(self, Everything, "#{at} has listed the {watch:?}"),
            (WatchEvent::Deleted(_), Some(object)) => {
                log!(self, Everything, "#{at} sees the removal of {object}")
            }
            (_, Some(object)) => log!(self, Everything, "#{at} sees {object}"),
            (_, None) => {}
        }
        if watch == Watch::Jobs {
            replica.jobs_seen = replica.jobs_seen.max(version.unwrap_or(0));
        }
        if let Some(Object::Set(set)) = &object {
            replica.note_set_version(set.id, set.stored.version);
            replica.watched_set = Some(set.stored.clone());
        }
        if let Some(object) = &object
            && object.set().is_some_and(|set| replica.planned.contains(&set))
        {
            self.oracle.note_shown(at, object, self.steps);
        }
        let mut json = String::new();
        let event = event.map(|stored| json = stored.to_json());
        replica.engine.observe_json(watch, event.map(|()| json.as_str()), replica.now(self.now));
    }
}
