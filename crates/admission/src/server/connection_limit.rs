//! The limit on connections. At the limit, the connection that has gone longest without a request is
//! closed. Refusing the new one instead would let idle connections lock out the API server.

use std::num::NonZeroUsize;

use lru::LruCache;
use parking_lot::Mutex;
use tokio_util::sync::{CancellationToken, DropGuard};

/// The open connections by number. Dropping a guard tells its connection to close.
pub(super) struct ConnectionLimit(Mutex<LruCache<u64, DropGuard>>);

impl ConnectionLimit {
    pub(super) fn new(limit: NonZeroUsize) -> Self {
        Self(Mutex::new(LruCache::new(limit)))
    }

    /// Returns a token that fires when this connection must close.
    pub(super) fn opened(&self, connection: u64) -> CancellationToken {
        let must_close = CancellationToken::new();
        self.0.lock().put(connection, must_close.clone().drop_guard());
        must_close
    }

    pub(super) fn used(&self, connection: u64) {
        self.0.lock().promote(&connection);
    }

    pub(super) fn closed(&self, connection: u64) {
        self.0.lock().pop(&connection);
    }

    pub(super) fn close_all(&self) {
        self.0.lock().clear();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_longest_unused_connection_is_closed() {
        let limit = ConnectionLimit::new(2.try_into().unwrap());
        let (busy, idle) = (limit.opened(1), limit.opened(2));
        limit.used(1);
        limit.opened(3);
        assert!(idle.is_cancelled() && !busy.is_cancelled());
        limit.closed(3);
        limit.opened(4);
        assert!(!busy.is_cancelled(), "a closed connection no longer counts");
    }
}
