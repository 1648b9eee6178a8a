//! Streaks of restarts and the waits between them.

use jiff::Timestamp;
use jobset_api::Backoff;

pub(crate) const MICROS: u64 = 1_000_000;

/// Restarts in a row, of the set, a replicated Job or an index.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Streak {
    pub(crate) count: u32,
    /// The end of the latest wait, in microseconds since 1970.
    pub(crate) until: u64,
}

impl Streak {
    /// How many restarts there have been in a row.
    pub fn count(self) -> u32 {
        self.count
    }

    /// When the latest wait ends or ended; 1970 if there has been none.
    pub fn not_before(self) -> Timestamp {
        let micros = i64::try_from(self.until).ok();
        micros.and_then(|micros| Timestamp::from_microsecond(micros).ok()).unwrap_or(Timestamp::MAX)
    }
}

pub(crate) fn micros(time: Timestamp) -> u64 {
    u64::try_from(time.as_microsecond()).unwrap_or(0)
}

/// How an attempt ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Attempt {
    /// When it failed.
    pub failed_at: Timestamp,
    /// When the failure is recorded, which is when the wait begins.
    pub recorded_at: Timestamp,
    /// Whether it ran into the startup deadline, in which case its length proves nothing.
    pub never_started: bool,
}

/// A backoff with its defaults filled in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Schedule {
    initial_seconds: u32,
    max_seconds: u32,
    immediate_restarts: u32,
    reset_after_seconds: u32,
}

impl Schedule {
    /// The longest wait, unless the cluster or the set says otherwise.
    pub const DEFAULT_MAX_SECONDS: u32 = 360;

    /// Fills in what `backoff` leaves out.
    pub fn new(backoff: Option<Backoff>, default_max_seconds: u32) -> Self {
        let backoff = backoff.unwrap_or_default();
        let or = |value: Option<i32>, default| value.map_or(default, crate::stored::count);
        Self {
            initial_seconds: or(backoff.initial_seconds, 10),
            max_seconds: or(backoff.max_seconds, default_max_seconds),
            immediate_restarts: or(backoff.immediate_restarts, 1),
            reset_after_seconds: or(backoff.reset_after_seconds, 600),
        }
    }

    /// The wait of a streak's restart number `nth`, from 1.
    fn wait_seconds(self, nth: u32) -> u64 {
        match nth.saturating_sub(self.immediate_restarts).checked_sub(1) {
            None => 0,
            Some(doublings) => {
                (u64::from(self.initial_seconds) << doublings.min(32)).min(self.max_seconds.into())
            }
        }
    }

    /// The streak after one more restart.
    pub(crate) fn extend(self, streak: Streak, attempt: Attempt) -> Streak {
        // Another machine's clock dates the failure, and it cannot lie in the future.
        let lasted = micros(attempt.failed_at.min(attempt.recorded_at)).saturating_sub(streak.until);
        let ended = !attempt.never_started && lasted >= u64::from(self.reset_after_seconds) * MICROS;
        let count = if ended { 1 } else { streak.count.saturating_add(1) };
        Streak { count, until: micros(attempt.recorded_at) + self.wait_seconds(count) * MICROS }
    }
}
