//! Brings the engine's orders to the connections. An agent that is slow to read gets only the latest.

use std::collections::HashMap;

use jobset_planner::Uid;
use jobset_protocol::Order;
use parking_lot::Mutex;
use tokio::sync::watch;

pub(super) type Inbox = watch::Receiver<Option<Order>>;

/// One inbox for each pod, by its UID.
#[derive(Default)]
pub(in crate::reconcile) struct Orders(Mutex<HashMap<Uid, watch::Sender<Option<Order>>>>);

impl Orders {
    pub(in crate::reconcile) fn send(&self, pod: &Uid, order: Order) {
        if let Some(inbox) = self.0.lock().get(pod) {
            inbox.send_replace(Some(order));
        }
    }

    /// This closes the inbox of the pod's earlier connection, which then ends.
    pub(super) fn open(&self, pod: Uid) -> Inbox {
        let (sender, inbox) = watch::channel(None);
        self.0.lock().insert(pod, sender);
        inbox
    }

    pub(super) fn close(&self, pod: &Uid) {
        self.0.lock().remove(pod);
    }
}
