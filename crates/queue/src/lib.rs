//! What to look at next: a work queue with priorities, timers and two kinds of backoff.
//!
//! The queue has no clock and never blocks. Every call is given `now`, the time since an origin of
//! the caller's choice, and [`Queue::next_alarm`] says when to call again.
//!
//! ```
//! use std::time::Duration;
//! use jobset_queue::{Delays, Queue, Report, Urgency, Wake};
//!
//! let (mut queue, now) = (Queue::new(Delays::default(), ()), Duration::ZERO);
//! queue.wake(&"ready", Wake::new("job", Urgency::Progress), now);
//! queue.wake(&"failed", Wake::new("job", Urgency::Urgent), now);
//! let turn = queue.pop(now).unwrap();
//! assert_eq!(turn.key, "failed");
//! queue.done(&turn.key, Report::default(), now);
//! ```

mod delays;
mod entry;
mod queue;
#[cfg(test)]
mod tests;

use std::time::Duration;

pub use delays::Delays;
pub use queue::Queue;

/// Where a key waits. A key that a worker holds is in no lane.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Lane {
    /// It has work, and leaves by priority, then urgency, then age.
    Active,
    /// A write was refused and an event has come since. It leaves when its delay ends, or sooner
    /// if a worker has nothing else to do.
    Backoff,
    /// Its last pass met an error. It leaves when its delay ends, never sooner.
    ErrorBackoff,
    /// It waits for an event of its own or for a time.
    Parked,
}

impl Lane {
    /// Every lane.
    pub const ALL: [Self; 4] = [Self::Active, Self::Backoff, Self::ErrorBackoff, Self::Parked];

    /// The lane's name, for a metric label.
    pub fn name(self) -> &'static str {
        match self {
            Self::Active => "active",
            Self::Backoff => "backoff",
            Self::ErrorBackoff => "error_backoff",
            Self::Parked => "parked",
        }
    }
}

/// The order among keys of one priority. The least goes first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Urgency {
    /// A failure, a suspension, or a timer that has run out.
    Urgent,
    /// Any other change of what is wanted.
    Change,
    /// Progress to report, or the first pass over something that is born suspended.
    Progress,
}

/// An event that concerns a key.
#[derive(Clone, Copy, Debug)]
pub struct Wake {
    /// What happened, for the [`Observer`].
    pub event: &'static str,
    /// How pressing it is. Of several events before one pass, the most pressing counts.
    pub urgency: Urgency,
    /// The key's priority from now on. The highest goes first.
    pub priority: i32,
    /// How long the event may wait for others to join it. Later events never lengthen the wait.
    pub debounce: Duration,
}

impl Wake {
    /// An event at priority 0 that takes effect at once.
    pub fn new(event: &'static str, urgency: Urgency) -> Self {
        Self { event, urgency, priority: 0, debounce: Duration::ZERO }
    }
}

/// A key that is handed to a worker, which must give it back with [`Queue::done`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Turn<K> {
    /// The key.
    pub key: K,
    /// The most pressing of the reasons for this pass.
    pub urgency: Urgency,
    /// How long ago the key got work.
    pub waited: Duration,
}

/// How a pass ended.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Ending {
    /// Every write was taken. Both delays start again from their initial value.
    #[default]
    Clean,
    /// The server understood a write and said no. The key is retried even if no event comes.
    Refused,
    /// A request met an error.
    Errored,
}

/// What a worker says when it gives a key back.
#[derive(Clone, Copy, Debug, Default)]
pub struct Report {
    /// How the pass ended.
    pub ending: Ending,
    /// Whether work is left over, so that the key needs another pass with no further event.
    pub again: bool,
    /// When to look again, in place of any earlier timer. A timer never fires early, and only the
    /// error backoff can make it late.
    pub timer: Option<Duration>,
    /// How much a retry costs, as a number of Jobs. It raises the cap on delays.
    pub size: u32,
}

/// Hears of each key that enters a lane.
pub trait Observer {
    /// `event` is that of the [`Wake`], or else `pass`, `refusal`, `error` or `timer`.
    fn arrived(&mut self, lane: Lane, event: &'static str);
}

impl Observer for () {
    fn arrived(&mut self, _: Lane, _: &'static str) {}
}
