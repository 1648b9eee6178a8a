//! Whether this replica's caches are filled.

use std::time::Duration;

use tokio::{sync::watch, time::timeout};
use tracing::warn;

const WARNING_PERIOD: Duration = Duration::from_secs(30);

/// The reconcile loop sets this and leader election reads it. A replica whose caches cannot fill would
/// do nothing as the leader, and would keep out one that can work.
#[derive(Clone, Default)]
pub(crate) struct CacheSync(watch::Sender<bool>);

impl CacheSync {
    pub(crate) fn set_synced(&self, is_synced: bool) {
        self.0.send_replace(is_synced);
    }

    pub(crate) fn is_synced(&self) -> bool {
        *self.0.borrow()
    }

    /// Waits until the caches are filled, and says so in the log while that takes long.
    pub(crate) async fn synced(&self) {
        let mut state = self.0.subscribe();
        while timeout(WARNING_PERIOD, state.wait_for(|is_synced| *is_synced)).await.is_err() {
            warn!("the caches are not filled yet, so this replica cannot lead; look for lists that fail");
        }
    }
}
