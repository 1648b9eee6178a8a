//! Sharing one thread among the watches, the plans and the requests.

use std::time::Duration;

const LENGTH: Duration = Duration::from_millis(2);

/// The time that a task has worked since it last gave way.
///
/// tokio counts a task's reads, and not what they cost. One set's flood of events is always ready to be
/// read, and would keep the passes of other sets, and the answers to their requests, waiting.
#[derive(Default)]
pub(super) struct Turn {
    spent: Duration,
}

impl Turn {
    /// Once the turn is used up, lets every other task run and the sockets be polled.
    pub(super) async fn spend(&mut self, time: Duration) {
        self.spent += time;
        if self.spent >= LENGTH {
            self.spent = Duration::ZERO;
            tokio::task::yield_now().await;
        }
    }
}

#[cfg(test)]
mod tests {
    use futures::FutureExt;

    use super::*;

    #[tokio::test]
    async fn a_task_gives_way_once_in_each_turn() {
        let mut turn = Turn::default();
        let gave_way = [(); 4].map(|()| turn.spend(LENGTH / 2).now_or_never().is_none());
        assert_eq!(gave_way, [false, true, false, true]);
    }
}
