//! The queue, in the planner's terms.

use std::{collections::VecDeque, time::Duration};

use jiff::Timestamp;
use jobset_planner::{Change, Next, Uid};
use jobset_queue::{Ending, Lane, Observer, Queue, Report, Urgency, Wake};

use crate::{
    config::Config,
    now::Now,
    output::{Metric, Output},
};

const SLOW_PLAN: Duration = Duration::from_millis(50);

/// What the queue needs to know of a set.
#[derive(Clone, Copy, Default)]
pub(crate) struct Weight {
    pub priority: i32,
    pub jobs: u32,
    /// How long its last plan took.
    pub plan_time: Duration,
}

/// What a pass leaves for the next one.
#[derive(Clone, Copy)]
pub(crate) struct FollowUp {
    pub next: Next,
    pub timer: Option<Timestamp>,
    pub has_unsent_requests: bool,
}

/// What the driver has not taken yet. The queue holds it, because it reports its own arrivals there.
#[derive(Default)]
struct Outputs(VecDeque<Output>);

impl Observer for Outputs {
    fn arrived(&mut self, lane: Lane, event: &'static str) {
        self.0.push_back(Output::Metric(Metric::Queued(lane, event)));
    }
}

pub(crate) struct Schedule {
    queue: Queue<Uid, Outputs>,
    debounce: bool,
    /// When the first set was asked for. Time spent as a standby is not time spent waiting for a pass.
    serving_since: Option<Duration>,
}

impl Schedule {
    pub(crate) fn new(config: &Config) -> Self {
        let queue = Queue::new(config.delays, Outputs::default());
        Self { queue, debounce: config.debounce, serving_since: None }
    }

    pub(crate) fn outputs(&mut self) -> &mut VecDeque<Output> {
        &mut self.queue.observer_mut().0
    }

    pub(crate) fn wake(&mut self, set: &Uid, change: Change, event: &'static str, weight: Weight, now: Now) {
        let urgency = match change {
            Change::Urgent => Urgency::Urgent,
            Change::Spec => Urgency::Change,
            Change::Progress => Urgency::Progress,
        };
        let debounce = if self.debounce { debounce(change, weight.plan_time) } else { Duration::ZERO };
        self.queue.wake(set, Wake { event, urgency, priority: weight.priority, debounce }, now.uptime);
    }

    pub(crate) fn pop(&mut self, now: Now) -> Option<Uid> {
        let served = now.uptime.saturating_sub(*self.serving_since.get_or_insert(now.uptime));
        let turn = self.queue.pop(now.uptime)?;
        self.outputs().push_back(Output::Metric(Metric::Waited(turn.waited.min(served))));
        Some(turn.key)
    }

    pub(crate) fn done(&mut self, set: &Uid, follow_up: FollowUp, weight: Weight, now: Now) {
        let FollowUp { next, timer, has_unsent_requests } = follow_up;
        if next == Next::Soon {
            self.wake(set, Change::Progress, "pass", weight, now);
        }
        // Sets share one thread, and a small one needs several turns of it to get a Job. So a set whose plans
        // are slow leaves it free for as long again.
        let rests = next == Next::Now && !has_unsent_requests && weight.plan_time >= SLOW_PLAN;
        let rested = rests.then(|| now.uptime.saturating_add(weight.plan_time));
        let report = Report {
            ending: match next {
                Next::Refused => Ending::Refused,
                Next::Error => Ending::Errored,
                Next::Idle | Next::Soon | Next::Now => Ending::Clean,
            },
            again: has_unsent_requests || (next == Next::Now && !rests),
            timer: timer.map(|at| now.uptime_at(at)).into_iter().chain(rested).min(),
            size: weight.jobs,
        };
        self.queue.done(set, report, now.uptime);
    }

    pub(crate) fn remove(&mut self, set: &Uid) {
        self.queue.remove(set);
    }

    pub(crate) fn advance(&mut self, now: Now) {
        self.queue.advance(now.uptime);
    }

    pub(crate) fn next_alarm(&self) -> Option<Duration> {
        self.queue.next_alarm()
    }

    pub(crate) fn depth(&self, lane: Lane) -> usize {
        self.queue.depth(lane)
    }
}

/// A plan takes time in proportion to its set, and so does the stream of that set's events. Waiting for a
/// multiple of that time keeps the two from multiplying, and costs a small set next to nothing.
fn debounce(change: Change, plan_time: Duration) -> Duration {
    let ms = Duration::from_millis;
    match change {
        Change::Progress => plan_time.saturating_mul(200).clamp(ms(10), ms(500)),
        Change::Urgent if plan_time >= Duration::from_micros(200) => {
            plan_time.saturating_mul(10).min(ms(100).max(plan_time))
        }
        Change::Urgent | Change::Spec => Duration::ZERO,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_set_with_more_to_do_rests_after_a_slow_plan() {
        let at = |millis| Now::new(Timestamp::UNIX_EPOCH, Duration::from_millis(millis));
        for (plan_millis, due) in [(10, 0), (300, 300)] {
            let (mut schedule, set) = (Schedule::new(&Config::default()), Uid::from("set"));
            let weight = Weight { plan_time: Duration::from_millis(plan_millis), ..Weight::default() };
            schedule.wake(&set, Change::Spec, "set", weight, at(0));
            schedule.pop(at(0)).unwrap();
            schedule.done(
                &set,
                FollowUp { next: Next::Now, timer: None, has_unsent_requests: false },
                weight,
                at(0),
            );
            assert_eq!((0..1000).find(|millis| schedule.pop(at(*millis)).is_some()), Some(due));
        }
    }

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
