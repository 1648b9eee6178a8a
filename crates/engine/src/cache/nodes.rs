//! Taking in the watch on Nodes.

use jobset_planner::{Change, Node};

use super::Cache;
use crate::{
    now::Now,
    output::Output,
    watch::{Decoded, Watch, WatchEvent},
};

const CAUSE: &str = Watch::Nodes.spec().label;

impl Cache {
    pub(crate) fn observe_node(&mut self, event: WatchEvent<Decoded<Node>>, now: Now) {
        let changed = match event {
            WatchEvent::ListStarted => return self.cluster.begin_relist(),
            WatchEvent::Applied(Ok(node)) => self.cluster.apply_node(node, now.wall),
            WatchEvent::Applied(Err(undecodable)) => {
                // It exists, so a relist must not take it for gone, and nothing is known against it.
                let bare = serde_json::from_value(serde_json::json!({"metadata": undecodable.identity}));
                self.emit(Output::Ignored(Watch::Nodes, undecodable));
                bare.map(|node| self.cluster.apply_node(node, now.wall)).unwrap_or_default()
            }
            WatchEvent::Deleted(Ok(node)) => self.cluster.remove_node(&node.name, now.wall),
            WatchEvent::Deleted(Err(node)) => self.cluster.remove_node(&node.identity.name, now.wall),
            WatchEvent::ListEnded => {
                self.reads_nodes = true;
                self.cluster.end_relist(now.wall)
            }
            WatchEvent::Unavailable => return self.forget_nodes(now),
        };
        for node in changed {
            for set in self.owners.sets_on(&node) {
                self.update(&set, CAUSE, now, |tracker| tracker.node_changed(&node));
            }
        }
    }

    /// A node that was lost when we last saw it may be back, and its pods must not be deleted by force.
    fn forget_nodes(&mut self, now: Now) {
        self.cluster.forget_nodes();
        if std::mem::take(&mut self.reads_nodes) {
            self.update_all(CAUSE, now, |_| Some(Change::Progress));
        }
    }
}
