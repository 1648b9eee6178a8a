//! The time, as the driver tells it.

use std::time::Duration;

use jiff::Timestamp;

/// One moment on two clocks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Now {
    /// The wall clock, which may jump. Deadlines in a status are on this one.
    pub wall: Timestamp,
    /// The time since an origin of the driver's choice, which never goes back. Alarms are on this one.
    pub uptime: Duration,
}

impl Now {
    /// Read the wall clock first, so that no timer can be early.
    pub fn new(wall: Timestamp, uptime: Duration) -> Self {
        Self { wall, uptime }
    }

    /// For a driver with one simulated clock.
    pub fn at(wall: Timestamp) -> Self {
        Self { wall, uptime: wall.as_duration().try_into().unwrap_or_default() }
    }

    /// What the wall clock will show at this uptime, such as that of an alarm. It is never in the past.
    pub fn wall_at(self, uptime: Duration) -> Timestamp {
        self.wall.checked_add(uptime.saturating_sub(self.uptime)).unwrap_or(Timestamp::MAX)
    }

    pub(crate) fn uptime_at(self, wall: Timestamp) -> Duration {
        self.uptime.saturating_add(wall.duration_since(self.wall).try_into().unwrap_or_default())
    }
}
