//! Arithmetic on times that cannot overflow.

use jiff::{SignedDuration, Timestamp};

pub(crate) fn after(start: Timestamp, seconds: impl Into<i64>) -> Timestamp {
    start.checked_add(SignedDuration::from_secs(seconds.into().max(0))).unwrap_or(Timestamp::MAX)
}

/// Drops the fraction, as the server does with most times.
pub(crate) fn whole_second(time: Timestamp) -> Timestamp {
    Timestamp::from_second(time.as_second()).unwrap_or(time)
}
