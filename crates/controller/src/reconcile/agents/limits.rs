//! What keeps one peer from using up the server.

use std::{collections::HashMap, net::IpAddr, sync::Arc, time::Duration};

use parking_lot::Mutex;
use tokio::time::Instant;

/// A pod needs one. Several can share an address, as on a node's own network.
const STRANGERS_PER_ADDRESS: usize = 32;
const MAX_STRANGERS: usize = 4096;

/// The time that a message costs its sender. Each KiB costs as much again.
const MESSAGE_COST: Duration = Duration::from_millis(50);
/// How much an agent may have sent ahead of that pace.
const BURST: Duration = Duration::from_secs(5);

/// The connections that have not proved who they are, counted by address.
#[derive(Clone, Default)]
pub(super) struct Strangers(Arc<Mutex<Counts>>);

#[derive(Default)]
struct Counts {
    total: usize,
    by_address: HashMap<IpAddr, usize>,
}

/// One stranger's place, which is free again when this is dropped.
pub(super) struct Place(pub Strangers, pub IpAddr);

impl Strangers {
    pub(super) fn admit(&self, address: IpAddr) -> Option<Place> {
        let mut counts = self.0.lock();
        let held = counts.by_address.get(&address).copied().unwrap_or(0);
        // The second half of the places is kept for addresses that have none.
        let share = if counts.total < MAX_STRANGERS / 2 { STRANGERS_PER_ADDRESS } else { 1 };
        if held >= share || counts.total >= MAX_STRANGERS {
            return None;
        }
        counts.total += 1;
        counts.by_address.insert(address, held + 1);
        Some(Place(self.clone(), address))
    }
}

impl Drop for Place {
    fn drop(&mut self) {
        let mut counts = self.0.0.lock();
        counts.total -= 1;
        if let Some(held @ 2..) = counts.by_address.remove(&self.1) {
            counts.by_address.insert(self.1, held - 1);
        }
    }
}

/// The rate at which one agent is read. What it sends faster waits in its own socket.
pub(super) struct Pace {
    paid_until: Instant,
}

impl Pace {
    pub(super) fn new(now: Instant) -> Self {
        Self { paid_until: now }
    }

    /// Books a message, and says how long to wait before the next.
    pub(super) fn spend(&mut self, bytes: usize, now: Instant) -> Duration {
        let units = u32::try_from(bytes / 1024).unwrap_or(u32::MAX).saturating_add(1);
        self.paid_until = self.paid_until.max(now) + MESSAGE_COST * units;
        (self.paid_until - now).saturating_sub(BURST)
    }
}

#[cfg(test)]
mod tests {
    use std::net::Ipv4Addr;

    use super::*;

    #[test]
    fn addresses_that_hold_all_they_can_leave_room_for_others() {
        let (strangers, address) = (Strangers::default(), |n: u32| IpAddr::from(Ipv4Addr::from(n)));
        let hoard = |n| std::iter::from_fn(|| strangers.admit(address(n))).collect::<Vec<_>>();
        let held: Vec<_> = (0..1000).map(hoard).collect();
        assert_eq!((held[0].len(), held[999].len()), (STRANGERS_PER_ADDRESS, 1));
        assert_eq!(
            (1000..9000).flat_map(hoard).collect::<Vec<_>>().len() + held.iter().flatten().count(),
            4096
        );
        drop(held);
        let counts = strangers.0.lock();
        assert_eq!((counts.total, counts.by_address.len()), (0, 0));
    }

    #[test]
    fn a_burst_is_free_and_a_flood_is_paced_by_its_size() {
        let now = Instant::now();
        for (bytes, free) in [(100, 100), (4500, 20)] {
            let mut pace = Pace::new(now);
            assert_eq!((0..).take_while(|_| pace.spend(bytes, now).is_zero()).count(), free);
            assert!(pace.spend(bytes, now + 2 * BURST).is_zero());
        }
    }
}
