//! The cap on connections. When it is reached, the connection that has gone longest without a request
//! gives way: refusing the new one would let idle connections lock out the API server.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;

pub(super) struct Seats {
    capacity: usize,
    table: Arc<Mutex<Table>>,
}

#[derive(Default)]
struct Table {
    clock: u64,
    /// By the tick at which each was taken: the tick of its last use, and the way to end it.
    taken: HashMap<u64, (u64, CancellationToken)>,
}

/// One connection's place, given back when it is dropped.
pub(super) struct Seat {
    id: u64,
    table: Arc<Mutex<Table>>,
    /// Fires when the connection must close.
    pub lost: CancellationToken,
}

impl Seats {
    pub(super) fn new(capacity: usize) -> Self {
        Self { capacity, table: Arc::default() }
    }

    pub(super) fn take(&self) -> Seat {
        let mut table = self.table.lock();
        if table.taken.len() >= self.capacity
            && let Some((&id, (_, lost))) = table.taken.iter().min_by_key(|(_, (used, _))| *used)
        {
            lost.cancel();
            table.taken.remove(&id);
        }
        let (id, lost) = (table.tick(), CancellationToken::new());
        table.taken.insert(id, (id, lost.clone()));
        Seat { id, table: self.table.clone(), lost }
    }

    /// Ends every connection.
    pub(super) fn clear(&self) {
        self.table.lock().taken.drain().for_each(|(_, (_, lost))| lost.cancel());
    }
}

impl Table {
    fn tick(&mut self) -> u64 {
        self.clock += 1;
        self.clock
    }
}

impl Seat {
    /// Notes that a request has come.
    pub(super) fn touch(&self) {
        let mut table = self.table.lock();
        let now = table.tick();
        table.taken.entry(self.id).and_modify(|(used, _)| *used = now);
    }
}

impl Drop for Seat {
    fn drop(&mut self) {
        self.table.lock().taken.remove(&self.id);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_longest_unused_connection_gives_way() {
        let seats = Seats::new(2);
        let (busy, idle) = (seats.take(), seats.take());
        busy.touch();
        let third = seats.take();
        assert!(idle.lost.is_cancelled() && !busy.lost.is_cancelled());
        drop(third);
        let _fourth = seats.take();
        assert!(!busy.lost.is_cancelled(), "a closed connection frees its seat");
    }
}
