//! The lanes, as indexes over the entries. Each call takes time logarithmic in the number of keys.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap};
use std::hash::Hash;
use std::time::Duration;

use crate::entry::Entry;
use crate::{Delays, Ending, Lane, Observer, Report, Turn, Urgency, Wake};

/// So that nothing starves, one turn in this many goes to the oldest active key, whatever its rank...
pub(crate) const TURNS_PER_OLDEST: u32 = 8;
/// ...once that key has waited this long.
pub(crate) const PATIENCE: Duration = Duration::from_secs(1);

type Rank = (Reverse<i32>, Urgency, u64);

/// Keys that wait for a worker. The same calls always give the same turns.
#[derive(Clone, Debug)]
pub struct Queue<K, O = ()> {
    entries: HashMap<K, Entry>,
    lanes: Lanes<K>,
    delays: Delays,
    observer: O,
    tickets: u64,
    turns_by_rank: u32,
}

#[derive(Clone, Debug)]
struct Lanes<K> {
    active: BTreeMap<Rank, K>,
    active_by_age: BTreeMap<u64, K>,
    backoff: BTreeMap<(Duration, Rank), K>,
    alarms: BTreeMap<(Duration, u64), K>,
    depths: [usize; Lane::ALL.len()],
}

impl<K: Clone + Eq + Hash, O: Observer> Queue<K, O> {
    /// An empty queue. Pass `()` for no observer.
    pub fn new(delays: Delays, observer: O) -> Self {
        let lanes = Lanes {
            active: BTreeMap::new(),
            active_by_age: BTreeMap::new(),
            backoff: BTreeMap::new(),
            alarms: BTreeMap::new(),
            depths: Default::default(),
        };
        Self { entries: HashMap::new(), lanes, delays, observer, tickets: 0, turns_by_rank: 0 }
    }

    /// Notes an event. If a worker holds the key, it gets another pass afterwards.
    pub fn wake(&mut self, key: &K, wake: Wake, now: Duration) {
        if !self.entries.contains_key(key) {
            self.entries.insert(key.clone(), Entry::default());
        }
        self.change(key, wake.event, |entry| entry.wake(wake, now));
    }

    /// Hands out the next key. Call it only for an idle worker, since with nothing active it takes
    /// a key out of the backoff lane early.
    pub fn pop(&mut self, now: Duration) -> Option<Turn<K>> {
        self.advance(now);
        let key = self.choose(now)?.clone();
        let work = self.change(&key, "pass", Entry::start)??;
        Some(Turn { key, urgency: work.urgency, waited: now.saturating_sub(work.since) })
    }

    /// Takes a key back from its worker.
    pub fn done(&mut self, key: &K, report: Report, now: Duration) {
        if self.entries.get(key).is_some_and(|entry| entry.removed) {
            self.entries.remove(key);
        }
        let event = match report.ending {
            Ending::Clean => "pass",
            Ending::Refused => "refusal",
            Ending::Errored => "error",
        };
        let delays = self.delays;
        self.change(key, event, |entry| {
            entry.finish(report, delays, now);
            entry.catch_up(now);
        });
    }

    /// Forgets a key, with its timers and delays.
    pub fn remove(&mut self, key: &K) {
        let Some(entry) = self.entries.get_mut(key) else { return };
        if entry.running.is_some() {
            // Kept, so that a new wake cannot hand the key to a second worker.
            entry.removed = true;
        } else {
            self.lanes.unlink(entry);
            self.entries.remove(key);
        }
    }

    /// Moves on the keys whose time has come. [`Self::pop`] does this too.
    pub fn advance(&mut self, now: Duration) {
        while let Some((_, key)) = self.lanes.alarms.first_key_value().filter(|((at, _), _)| *at <= now) {
            self.change(&key.clone(), "timer", |entry| entry.catch_up(now));
        }
    }

    /// The earliest time at which a key may move with no event.
    pub fn next_alarm(&self) -> Option<Duration> {
        self.lanes.alarms.keys().next().map(|(at, _)| *at)
    }

    /// How many keys a lane holds.
    pub fn depth(&self, lane: Lane) -> usize {
        self.lanes.depths[lane as usize]
    }

    /// The observer that it was given.
    pub fn observer_mut(&mut self) -> &mut O {
        &mut self.observer
    }

    fn choose(&mut self, now: Duration) -> Option<&K> {
        self.turns_by_rank = self.turns_by_rank.saturating_add(1);
        let has_waited = |key: &&K| {
            let work = self.entries.get(*key).and_then(|entry| entry.work);
            work.is_some_and(|work| now.saturating_sub(work.since) >= PATIENCE)
        };
        if self.turns_by_rank >= TURNS_PER_OLDEST
            && let Some(oldest) = self.lanes.active_by_age.values().next().filter(has_waited)
        {
            self.turns_by_rank = 0;
            return Some(oldest);
        }
        self.lanes.active.values().next().or_else(|| self.lanes.backoff.values().next())
    }

    /// The only way in which an entry changes, so the indexes always agree with it.
    fn change<T>(&mut self, key: &K, event: &'static str, edit: impl FnOnce(&mut Entry) -> T) -> Option<T> {
        let entry = self.entries.get_mut(key)?;
        // Tickets start at 1, so an entry without one is new and in no index yet.
        let before = entry.lane().filter(|_| entry.ticket != 0);
        if before.is_some() {
            self.lanes.unlink(entry);
        }
        let result = edit(entry);
        if let Some(lane) = entry.lane().filter(|lane| Some(*lane) != before) {
            self.tickets += 1;
            entry.ticket = self.tickets;
            self.observer.arrived(lane, event);
        }
        self.lanes.link(key, entry);
        Some(result)
    }
}

impl<K: Clone> Lanes<K> {
    fn link(&mut self, key: &K, entry: &Entry) {
        self.index(entry, Some(key));
    }

    fn unlink(&mut self, entry: &Entry) {
        self.index(entry, None);
    }

    fn index(&mut self, entry: &Entry, key: Option<&K>) {
        fn set<P: Ord, K: Clone>(index: &mut BTreeMap<P, K>, place: P, key: Option<&K>) {
            match key {
                Some(key) => index.insert(place, key.clone()),
                None => index.remove(&place),
            };
        }
        let Some(lane) = entry.lane() else { return };
        let depth = &mut self.depths[lane as usize];
        *depth = if key.is_some() { *depth + 1 } else { *depth - 1 };
        if let Some(at) = entry.alarm() {
            set(&mut self.alarms, (at, entry.ticket), key);
        }
        let Some(work) = entry.work else { return };
        let rank = (Reverse(entry.priority), work.urgency, entry.ticket);
        match (lane, entry.held_until()) {
            (Lane::Active, _) => {
                set(&mut self.active, rank, key);
                set(&mut self.active_by_age, entry.ticket, key);
            }
            (Lane::Backoff, Some(until)) => set(&mut self.backoff, (until, rank), key),
            _ => {}
        }
    }
}
