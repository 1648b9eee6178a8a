//! How long a key waits after a refusal or an error.

use std::time::Duration;

/// Delays that double with each consecutive attempt.
#[derive(Clone, Copy, Debug)]
pub struct Delays {
    /// The first delay.
    pub initial: Duration,
    /// The longest delay for a key of size 1. It grows with the square root of the size, since a
    /// larger retry costs the server more. Zero turns delays off.
    pub cap: Duration,
}

impl Default for Delays {
    /// From 0.1 s up to 3 s for one Job, 30 s for 100 and 5 minutes for 10,000.
    fn default() -> Self {
        Self { initial: Duration::from_millis(100), cap: Duration::from_secs(3) }
    }
}

impl Delays {
    /// The delay after `attempts` consecutive attempts, counted from 1.
    pub(crate) fn after(self, attempts: u32, size: u32) -> Duration {
        let cap = self.cap.saturating_mul(size.max(1).isqrt());
        // 96 doublings take a nanosecond past the longest `Duration`.
        (1..attempts.min(97)).fold(self.initial, |delay, _| delay.saturating_mul(2)).min(cap)
    }
}
