//! What is known of one key. Its lane follows from that, so it is never in two.

use std::time::Duration;

use crate::{Delays, Ending, Lane, Report, Urgency, Wake};

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Entry {
    pub(crate) priority: i32,
    /// Renewed on each change of lane. It orders a lane by age, and makes index keys unique.
    pub(crate) ticket: u64,
    pub(crate) work: Option<Work>,
    /// The urgency of the pass that a worker is making.
    pub(crate) running: Option<Urgency>,
    /// Removed during a pass: it goes when the worker gives it back.
    pub(crate) removed: bool,
    debounced: Option<(Duration, Urgency)>,
    timer: Option<Duration>,
    hold: Option<Hold>,
    refusals: u32,
    errors: u32,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Work {
    pub(crate) urgency: Urgency,
    pub(crate) since: Duration,
}

/// A delay before a retry.
#[derive(Clone, Copy, Debug)]
struct Hold {
    until: Duration,
    errored: bool,
    /// The retry is as pressing as the pass that it repeats.
    urgency: Urgency,
}

impl Entry {
    pub(crate) fn lane(&self) -> Option<Lane> {
        self.running.is_none().then_some(match (self.hold, self.work) {
            (Some(Hold { errored: true, .. }), _) => Lane::ErrorBackoff,
            (Some(_), Some(_)) => Lane::Backoff,
            (None, Some(_)) => Lane::Active,
            (_, None) => Lane::Parked,
        })
    }

    pub(crate) fn held_until(&self) -> Option<Duration> {
        self.hold.map(|hold| hold.until)
    }

    /// The next time at which [`Self::catch_up`] changes something.
    pub(crate) fn alarm(&self) -> Option<Duration> {
        let times = [self.timer, self.debounced.map(|(at, _)| at), self.held_until()];
        times.into_iter().flatten().min().filter(|_| self.running.is_none())
    }

    pub(crate) fn wake(&mut self, wake: Wake, now: Duration) {
        self.priority = wake.priority;
        self.removed = false;
        if wake.debounce.is_zero() {
            return self.add_work(wake.urgency, now);
        }
        let at = now.saturating_add(wake.debounce);
        let (earlier, urgency) = self.debounced.unwrap_or((at, wake.urgency));
        self.debounced = Some((earlier.min(at), urgency.min(wake.urgency)));
    }

    fn add_work(&mut self, urgency: Urgency, since: Duration) {
        let work = self.work.get_or_insert(Work { urgency, since });
        work.urgency = work.urgency.min(urgency);
    }

    /// Turns the times that have passed into work.
    pub(crate) fn catch_up(&mut self, now: Duration) {
        if let Some((at, urgency)) = self.debounced.take_if(|(at, _)| *at <= now) {
            self.add_work(urgency, at);
        }
        if let Some(at) = self.timer.take_if(|at| *at <= now) {
            // A timer is a promise to the user, so a refusal may not delay it.
            self.hold.take_if(|hold| !hold.errored);
            self.add_work(Urgency::Urgent, at);
        }
        if let Some(hold) = self.hold.take_if(|hold| hold.until <= now) {
            self.add_work(hold.urgency, hold.until);
        }
    }

    /// Starts a pass, which sees everything that has happened so far.
    pub(crate) fn start(&mut self) -> Option<Work> {
        let work = self.work.take()?;
        let retry = self.hold.take().map_or(work.urgency, |hold| hold.urgency);
        let urgency = work.urgency.min(retry);
        (self.running, self.debounced, self.timer) = (Some(urgency), None, None);
        Some(Work { urgency, ..work })
    }

    pub(crate) fn finish(&mut self, report: Report, delays: Delays, now: Duration) {
        let Some(urgency) = self.running.take() else { return };
        let count = |attempts: &mut u32| {
            *attempts = attempts.saturating_add(1);
            now.saturating_add(delays.after(*attempts, report.size))
        };
        self.hold = match report.ending {
            Ending::Clean => {
                (self.refusals, self.errors) = (0, 0);
                None
            }
            Ending::Refused => {
                self.errors = 0;
                let end = count(&mut self.refusals);
                let until = if end == now { now } else { next_whole_second(end) };
                Some(Hold { until, errored: false, urgency })
            }
            // An error says nothing of whether the refusal still stands, so that count is kept.
            Ending::Errored => Some(Hold { until: count(&mut self.errors), errored: true, urgency }),
        };
        self.timer = report.timer;
        if report.again {
            self.add_work(urgency, now);
        }
    }
}

/// Refused keys come back in whole windows, so that priority decides who gets a freed quota.
fn next_whole_second(time: Duration) -> Duration {
    Duration::from_secs(time.as_secs().saturating_add(u64::from(time.subsec_nanos() > 0))).max(time)
}
