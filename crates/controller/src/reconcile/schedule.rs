//! The queue, on the process's clock.

use std::{sync::Arc, time::Duration};

use jiff::Timestamp;
use jobset_planner::{Change, Next, Uid};
use jobset_queue::{Delays, Ending, Lane, Observer, Queue, Report, Urgency, Wake};
use tokio::time::Instant;

use crate::metrics::Metrics;

/// No sleep is longer, so that no timer can overflow the clock.
const LONGEST_SLEEP: Duration = Duration::from_secs(3600);

/// What the queue needs to know of a set.
#[derive(Clone, Copy, Default)]
pub(super) struct Weight {
    pub priority: i32,
    pub jobs: u32,
    /// How long its last plan took.
    pub plan_time: Duration,
}

pub(super) struct Schedule {
    queue: Queue<Uid, Arrivals>,
    origin: Instant,
    /// When the first key was asked for. Time spent as a standby is not time spent waiting for a worker.
    serving_since: Option<Duration>,
    metrics: Arc<Metrics>,
}

struct Arrivals(Arc<Metrics>);

impl Observer for Arrivals {
    fn arrived(&mut self, lane: Lane, event: &'static str) {
        self.0.queue_arrival(lane.name(), event);
    }
}

impl Schedule {
    pub(super) fn new(metrics: Arc<Metrics>) -> Self {
        let queue = Queue::new(Delays::default(), Arrivals(metrics.clone()));
        Self { queue, origin: Instant::now(), serving_since: None, metrics }
    }

    pub(super) fn wake(&mut self, set: &Uid, change: Change, event: &'static str, weight: Weight) {
        let urgency = match change {
            Change::Urgent => Urgency::Urgent,
            Change::Spec => Urgency::Change,
            Change::Progress => Urgency::Progress,
        };
        let debounce = debounce(change, weight.plan_time);
        self.queue.wake(
            set,
            Wake { event, urgency, priority: weight.priority, debounce },
            self.origin.elapsed(),
        );
    }

    pub(super) fn pop(&mut self) -> Option<Uid> {
        let now = self.origin.elapsed();
        let served = now - *self.serving_since.get_or_insert(now);
        let turn = self.queue.pop(now)?;
        self.metrics.queue_wait(turn.waited.min(served));
        Some(turn.key)
    }

    /// `unsent` says that the pass left requests for the next one.
    pub(super) fn done(
        &mut self,
        set: &Uid,
        next: Next,
        at: Option<Timestamp>,
        unsent: bool,
        weight: Weight,
    ) {
        if next == Next::Soon {
            self.wake(set, Change::Progress, "pass", weight);
        }
        let ending = match next {
            Next::Refused => Ending::Refused,
            Next::Error => Ending::Errored,
            Next::Idle | Next::Soon | Next::Now => Ending::Clean,
        };
        // The wall clock is read first, so that the timer cannot be early.
        let wait = at.map(|at| Duration::try_from(at.duration_since(Timestamp::now())).unwrap_or_default());
        let now = self.origin.elapsed();
        let timer = wait.map(|wait| now.saturating_add(wait));
        self.queue.done(
            set,
            Report { ending, again: unsent || next == Next::Now, timer, size: weight.jobs },
            now,
        );
    }

    pub(super) fn remove(&mut self, set: &Uid) {
        self.queue.remove(set);
    }

    /// While this stays the same, events give no reason to call [`Self::pop`] or [`Self::advance`].
    pub(super) fn outlook(&self) -> impl PartialEq + use<> {
        (self.queue.next_alarm(), Lane::ALL.map(|lane| self.queue.depth(lane)))
    }

    /// Brings the lanes and their gauges up to date, and says when that is next needed.
    pub(super) fn advance(&mut self) -> Instant {
        let now = self.origin.elapsed();
        self.queue.advance(now);
        for lane in Lane::ALL {
            self.metrics.queue_depth(lane.name(), self.queue.depth(lane));
        }
        self.origin + self.queue.next_alarm().unwrap_or(Duration::MAX).min(now + LONGEST_SLEEP)
    }
}

/// A plan takes time in proportion to its set, and so does the stream of that set's events. Waiting for a
/// multiple of that time keeps the two from multiplying, and costs a small set next to nothing.
fn debounce(change: Change, plan_time: Duration) -> Duration {
    let ms = Duration::from_millis;
    match change {
        Change::Progress => (plan_time * 200).clamp(ms(10), ms(500)),
        Change::Urgent if plan_time >= Duration::from_micros(200) => (plan_time * 10).min(ms(100)),
        Change::Urgent | Change::Spec => Duration::ZERO,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_progress_and_large_sets_wait() {
        for (plan_micros, millis) in
            [(0, [0, 0, 10]), (100, [0, 0, 20]), (1000, [10, 0, 200]), (90_000, [100, 0, 500])]
        {
            let wait = |change| debounce(change, Duration::from_micros(plan_micros)).as_millis();
            assert_eq!([Change::Urgent, Change::Spec, Change::Progress].map(wait), millis);
        }
    }
}
