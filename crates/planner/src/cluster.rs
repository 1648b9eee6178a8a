//! What is known of the cluster beyond one set: its Nodes, and which kinds of PodGroup it serves.

use std::collections::{BTreeMap, BTreeSet, HashSet, VecDeque};
use std::sync::Arc;

use jiff::Timestamp;
use jobset_api::FailureReason;

use crate::observed::{Node, NodeSign};
use crate::time::after;
use crate::{AgentSetup, Availability, Kind};

/// Kubernetes removes the pods of a deleted Node within a minute or two, and then it explains nothing.
const DELETED_NODE_SECONDS: i64 = 3600;

/// With fewer lost nodes than this, even a majority says nothing against the control plane.
const MIN_LOST_FOR_OUTAGE: usize = 3;

/// Facts that every set's pass may read. It stays empty where Nodes cannot be read.
///
/// Each change returns the names of the nodes that it concerns. The driver calls
/// [`Tracker::node_changed`](crate::Tracker::node_changed) on the sets that have a pod on one of them.
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct ClusterFacts {
    availability: BTreeMap<Kind, Availability>,
    nodes: BTreeMap<Arc<str>, CachedNode>,
    not_ready: BTreeSet<Arc<str>>,
    /// Only a Node that was seen to go counts as gone: the Node watch may be behind a new node's pods.
    deleted: BTreeMap<Arc<str>, Timestamp>,
    deleted_in_order: VecDeque<(Timestamp, Arc<str>)>,
    /// One copy of each text, since all nodes have much the same conditions.
    texts: HashSet<Arc<str>>,
    sweep_texts_at: usize,
    agent_setup: Option<Arc<AgentSetup>>,
    leading_since: Option<Timestamp>,
    outage: bool,
    outage_ended: Option<Timestamp>,
}

#[derive(Debug)]
struct CachedNode {
    not_ready_since: Option<Timestamp>,
    signs: Box<[NodeSign]>,
    listed: bool,
}

impl ClusterFacts {
    /// Notes whether a kind of Workload or PodGroup is served, and returns whether that is news. If so, the
    /// driver calls [`Tracker::gang_api_changed`](crate::Tracker::gang_api_changed) on every set.
    pub fn set_availability(&mut self, kind: Kind, availability: Availability) -> bool {
        self.availability.insert(kind, availability).unwrap_or_default() != availability
    }

    pub(crate) fn availability(&self, kind: Kind) -> Availability {
        self.availability.get(&kind).copied().unwrap_or_default()
    }

    /// Turns the supervisor on. Until then, a set that asks for it gets no Jobs.
    pub fn set_agent_setup(&mut self, setup: AgentSetup) {
        self.agent_setup = Some(Arc::new(setup));
    }

    /// What [`Self::set_agent_setup`] was given.
    pub fn agent_setup(&self) -> Option<&Arc<AgentSetup>> {
        self.agent_setup.as_ref()
    }

    /// This process has become the leader. No agent could reach it before.
    pub fn take_over(&mut self, now: Timestamp) {
        self.leading_since = Some(now);
    }

    /// When this process became the leader.
    pub fn leading_since(&self) -> Option<Timestamp> {
        self.leading_since
    }

    /// Nodes can no longer be read. What is known of the rest of the cluster stays.
    pub fn forget_nodes(&mut self) {
        let Self { availability, agent_setup, leading_since, .. } = std::mem::take(self);
        *self = Self { availability, agent_setup, leading_since, ..Self::default() };
    }

    /// Takes in a version of a Node.
    pub fn apply_node(&mut self, node: Node, now: Timestamp) -> Vec<Arc<str>> {
        let Node { name, ready, mut signs, .. } = node;
        let earlier = self.nodes.remove(&name);
        let earlier_signs = earlier.as_ref().map_or(&[][..], |earlier| &earlier.signs);
        for sign in &mut signs {
            // Most taints carry no time, and a condition's may be missing or come from a wrong clock.
            let standing = earlier_signs.iter().find(|known| known.text == sign.text);
            sign.since = standing.map_or(sign.since.min(now), |known| known.since);
            sign.text = self.share(&sign.text);
        }
        let earlier_since = earlier.as_ref().and_then(|earlier| earlier.not_ready_since);
        let not_ready_since = ready.err().map(|since| earlier_since.unwrap_or(since.min(now)));

        let came_back = self.deleted.remove(&name).is_some();
        let changed = came_back || not_ready_since != earlier_since || signs != earlier_signs;
        if not_ready_since.is_some() {
            self.not_ready.insert(name.clone());
        } else {
            self.not_ready.remove(&name);
        }
        self.nodes.insert(name.clone(), CachedNode { not_ready_since, signs: signs.into(), listed: true });
        self.concerned(changed.then_some(name), now)
    }

    /// A Node has been deleted.
    pub fn remove_node(&mut self, name: &str, now: Timestamp) -> Vec<Arc<str>> {
        let Some((name, node)) = self.nodes.remove_entry(name) else { return Vec::new() };
        self.not_ready.remove(&name);
        let expired = |(at, _): &mut (Timestamp, Arc<str>)| after(*at, DELETED_NODE_SECONDS) <= now;
        while let Some((_, oldest)) = self.deleted_in_order.pop_front_if(expired) {
            self.deleted.remove(&oldest);
        }
        self.deleted.insert(name.clone(), node.not_ready_since.unwrap_or(now));
        self.deleted_in_order.push_back((now, name.clone()));
        self.concerned(Some(name), now)
    }

    /// The watch on Nodes starts to list them all again.
    pub fn begin_relist(&mut self) {
        for node in self.nodes.values_mut() {
            node.listed = false;
        }
    }

    /// That list has ended, so the Nodes that it did not show are gone.
    pub fn end_relist(&mut self, now: Timestamp) -> Vec<Arc<str>> {
        let unlisted = self.nodes.iter().filter(|(_, node)| !node.listed);
        let unlisted: Vec<_> = unlisted.map(|(name, _)| name.clone()).collect();
        let concerned = unlisted.iter().flat_map(|name| self.remove_node(name, now)).collect();
        self.outage_ended = self.outage_ended.max(self.unseen_outage_end());
        concerned
    }

    /// A fault of the control plane often restarts the controller too, so it may have missed the outage.
    /// That ended when the nodes that have turned ready since were still enough to make one.
    fn unseen_outage_end(&self) -> Option<Timestamp> {
        if self.outage || self.not_ready.is_empty() {
            return None;
        }
        let signs = self.nodes.values().flat_map(|node| &node.signs);
        let mut ready_since: Vec<_> =
            signs.filter(|sign| &*sign.text == "Ready=True").map(|sign| sign.since).collect();
        ready_since.sort_unstable();
        let lacking = self.lost_for_outage().checked_sub(self.not_ready.len() + 1)?;
        ready_since.into_iter().nth_back(lacking)
    }

    /// How many lost nodes make an outage.
    fn lost_for_outage(&self) -> usize {
        MIN_LOST_FOR_OUTAGE.max(self.nodes.len() / 2 + 1)
    }

    /// The node that changed, and all lost ones if an outage has begun or ended with that.
    fn concerned(&mut self, changed: Option<Arc<str>>, now: Timestamp) -> Vec<Arc<str>> {
        let outage = self.not_ready.len() >= self.lost_for_outage();
        let mut names = Vec::from_iter(changed);
        if outage != self.outage {
            self.outage = outage;
            self.outage_ended = (!outage).then_some(now);
            names.extend(self.not_ready.iter().chain(self.deleted.keys()).cloned());
        }
        names
    }

    fn share(&mut self, text: &Arc<str>) -> Arc<str> {
        if let Some(shared) = self.texts.get(text) {
            return shared.clone();
        }
        // Sweeping at each doubling costs a constant for each text, and bounds the unused ones.
        if self.texts.len() >= self.sweep_texts_at {
            self.texts.retain(|text| Arc::strong_count(text) > 1);
            self.sweep_texts_at = 2 * self.texts.len() + 64;
        }
        self.texts.insert(text.clone());
        text.clone()
    }

    /// Whether any node is not ready, or has gone.
    pub(crate) fn has_lost_nodes(&self) -> bool {
        !self.not_ready.is_empty() || !self.deleted.is_empty()
    }

    /// Since when a node has not been ready, or has been gone.
    pub(crate) fn lost_since(&self, node: &str) -> Option<Timestamp> {
        if self.not_ready.contains(node) {
            self.nodes.get(node)?.not_ready_since
        } else {
            self.deleted.get(node).copied()
        }
    }

    /// Since when a node has had the fault that `reason` names.
    pub(crate) fn faulty_since(&self, node: &str, reason: &FailureReason) -> Option<Timestamp> {
        self.nodes
            .get(node)?
            .signs
            .iter()
            .find(|sign| NodeSign::is_named_by(&sign.text, reason))
            .map(|sign| sign.since)
    }

    /// The nodes that have a fault that one of `reasons` names, in order.
    pub(crate) fn faulty_nodes<'a>(&'a self, reasons: &[FailureReason]) -> impl Iterator<Item = &'a str> {
        let is_fault = |text: &&Arc<str>| reasons.iter().any(|reason| NodeSign::is_named_by(text, reason));
        let faults: Vec<_> = self.texts.iter().filter(is_fault).collect();
        // As a rule no node has such a fault, and none has to be looked at.
        let nodes = self.nodes.iter().take(if faults.is_empty() { 0 } else { usize::MAX });
        nodes
            .filter(move |(_, node)| node.signs.iter().any(|sign| faults.contains(&&sign.text)))
            .map(|(name, _)| &**name)
    }

    /// Whether so many nodes are lost that the fault is probably the control plane's.
    pub(crate) fn has_outage(&self) -> bool {
        self.outage
    }

    pub(crate) fn outage_ended(&self) -> Option<Timestamp> {
        self.outage_ended
    }
}
