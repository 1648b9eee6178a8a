//! Nodes that die, are found to be lost, and come back.

use jobset_memory_api::Object;
use serde_json::json;

use super::{Id, PodStep};
use crate::history::log;
use crate::time::{MILLI, Micros, SECOND, timestamp, whole};
use crate::world::{Step, World};

/// Three of these make an outage.
pub(crate) const NODES: usize = 4;

/// Longer than any wait of the controller's, so that only `nodeFailurePolicy` ends it sooner.
const LONG_ABSENCE: Micros = 1000 * SECOND;

#[derive(Default)]
pub(crate) struct Node {
    /// Since when its kubelet has been silent.
    died: Option<Micros>,
    is_lost: bool,
    /// What its kubelet will report once it is back.
    backlog: Vec<(Id, PodStep)>,
}

#[derive(Clone, Copy)]
pub(crate) enum NodeStep {
    /// The node controller gives up on the kubelet, if that has been silent since this time.
    Lose(Micros),
    Return,
}

pub(crate) fn node_name(node: usize) -> String {
    format!("node-{node}")
}

impl World {
    pub(crate) fn register_nodes(&mut self) {
        (0..NODES).for_each(|node| self.write_node(node, "True"));
    }

    fn write_node(&mut self, node: usize, ready: &str) {
        let since = timestamp(whole(self.now)).to_string();
        let mut object = Object::new("v1", "Node", "", &node_name(node));
        object.status =
            json!({"conditions": [{"type": "Ready", "status": ready, "lastTransitionTime": since}]}).into();
        self.store.write(|server| server.insert(object));
    }

    fn living_nodes(&self) -> Vec<usize> {
        (0..NODES).filter(|node| self.nodes[*node].died.is_none()).collect()
    }

    pub(super) fn pick_a_node(&mut self) -> usize {
        let living = self.living_nodes();
        self.random.pick(&living)
    }

    /// Now and then all but one go together, as when the control plane is cut off. One always stays.
    pub(super) fn kill_node(&mut self, first: usize) -> bool {
        let mut others = self.living_nodes();
        others.retain(|node| *node != first);
        if others.pop().is_none() {
            return false;
        }
        if self.random.percent(85) {
            others.clear();
        }
        let noticed = self.random.span(2 * SECOND, 64 * SECOND);
        let back =
            if self.random.percent(30) { LONG_ABSENCE } else { self.random.span(SECOND, 256 * SECOND) };
        for node in others.into_iter().chain([first]) {
            log!(self, Story, "FAULT {} dies, for {} ms", node_name(node), back / MILLI);
            self.nodes[node].died = Some(self.now);
            self.oracle.note_node_dead(node, self.now);
            self.after(noticed, Step::Node(node, NodeStep::Lose(self.now)));
            self.after(back, Step::Node(node, NodeStep::Return));
        }
        true
    }

    /// Returns whether the step has to wait for the node.
    pub(super) fn hold_for_node(&mut self, node: Option<usize>, pod: Id, step: PodStep) -> bool {
        let dead = node.map(|node| &mut self.nodes[node]).filter(|node| node.died.is_some());
        dead.map(|node| node.backlog.push((pod, step))).is_some()
    }

    pub(crate) fn step_node(&mut self, node: usize, step: NodeStep) {
        match step {
            NodeStep::Lose(died) if self.nodes[node].died != Some(died) => {}
            NodeStep::Lose(_) => {
                log!(self, Story, "{} is lost", node_name(node));
                self.nodes[node].is_lost = true;
                self.oracle.note_node_lost(node, self.now);
                self.write_node(node, "Unknown");
            }
            NodeStep::Return => {
                log!(self, Story, "{} is back", node_name(node));
                let Node { is_lost, backlog, .. } = std::mem::take(&mut self.nodes[node]);
                self.oracle.note_node_back(node, self.now);
                if is_lost {
                    self.write_node(node, "True");
                }
                for (pod, step) in backlog {
                    let delay = self.random.span(MILLI, SECOND);
                    self.after(delay, Step::Pod(pod, step));
                }
            }
        }
    }
}
