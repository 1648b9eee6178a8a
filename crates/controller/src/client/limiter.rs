//! The limit on the rate of requests.

use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::{Instant, sleep_until};

/// One request per `interval`, of which `burst` can be saved up.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Rate {
    pub interval: Duration,
    pub burst: u32,
}

/// A token bucket that serves in order of arrival. A request within the limit sets no timer.
pub(super) struct Limiter {
    rate: Option<Rate>,
    state: Mutex<State>,
}

struct State {
    /// When the bucket will be full again.
    full_at: Instant,
    held_until: Instant,
}

impl Limiter {
    pub(super) fn new(rate: Option<Rate>) -> Self {
        let now = Instant::now();
        Self { rate, state: Mutex::new(State { full_at: now, held_until: now }) }
    }

    pub(super) async fn admit(&self) {
        let now = Instant::now();
        let turn = self.reserve(now);
        if turn > now {
            sleep_until(turn).await;
        }
    }

    /// Admits no new request for `delay`, because the server asked for that.
    pub(super) fn hold(&self, delay: Duration) {
        let mut state = self.state.lock();
        state.held_until = state.held_until.max(Instant::now() + delay);
    }

    fn reserve(&self, now: Instant) -> Instant {
        let mut state = self.state.lock();
        let earliest = now.max(state.held_until);
        let Some(Rate { interval, burst }) = self.rate else { return earliest };
        state.full_at = state.full_at.max(earliest) + interval;
        earliest + (state.full_at - earliest).saturating_sub(interval * burst)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn a_burst_goes_at_once_and_the_rest_at_the_rate() {
        let limiter = Limiter::new(Some(Rate { interval: Duration::from_millis(10), burst: 3 }));
        let waits = || {
            let now = Instant::now();
            [(); 5].map(|()| (limiter.reserve(now) - now).as_millis())
        };
        assert_eq!(waits(), [0, 0, 0, 10, 20]);
        tokio::time::advance(Duration::from_secs(60)).await;
        assert_eq!(waits(), [0, 0, 0, 10, 20], "idleness saves up no more than the burst");
        limiter.hold(Duration::from_secs(1));
        assert_eq!(waits(), [1000, 1000, 1000, 1010, 1020]);
    }
}
