//! Simulated time.

use jiff::Timestamp;

/// A time since the run began, or a length of time.
pub(crate) type Micros = i64;

pub(crate) const MILLI: Micros = 1000;
pub(crate) const SECOND: Micros = 1000 * MILLI;

/// 2027-01-15T08:00:00Z.
const ORIGIN: Micros = 1_800_000_000 * SECOND;

pub(crate) fn timestamp(time: Micros) -> Timestamp {
    Timestamp::from_microsecond(ORIGIN + time).unwrap_or(Timestamp::MAX)
}

/// Rounds up, so that a timer set for the result is not early.
pub(crate) fn micros(time: Timestamp) -> Micros {
    time.as_microsecond() + Micros::from(time.subsec_nanosecond() % 1000 > 0) - ORIGIN
}

/// Kubernetes stores most times to the second.
pub(crate) fn whole(time: Micros) -> Micros {
    time - time.rem_euclid(SECOND)
}

pub(crate) fn seconds(count: impl Into<i64>) -> Micros {
    count.into() * SECOND
}
