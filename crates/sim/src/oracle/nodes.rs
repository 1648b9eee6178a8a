//! Lost nodes, and what `nodeFailurePolicy` may and must do about them.

use super::{Checked, Oracle, require};
use crate::Fault;
use crate::cluster::{NODES, Pod, PodPhase, Set, Store};
use crate::time::{Micros, SECOND, seconds, whole};

/// The time that news of a Node may take to be acted on, when nothing else goes wrong.
pub(super) const REACTION: Micros = 3 * SECOND;

/// A time during which a Node was not ready.
pub(super) struct Loss {
    node: usize,
    pub(super) from: Micros,
    /// `Micros::MAX` while it lasts.
    pub(super) until: Micros,
}

fn patience(set: &Set) -> Option<Micros> {
    set.extensions.node_failure_policy?.after_seconds.map(seconds)
}

impl Oracle {
    pub(crate) fn note_node_dead(&mut self, node: usize, now: Micros) {
        self.dead_nodes.insert(node, now);
    }

    pub(crate) fn note_node_lost(&mut self, node: usize, now: Micros) {
        self.losses.push(Loss { node, from: now, until: Micros::MAX });
    }

    pub(crate) fn note_node_back(&mut self, node: usize, now: Micros) {
        self.dead_nodes.remove(&node);
        if let Some(loss) = self.losses.iter_mut().rfind(|loss| loss.node == node) {
            loss.until = loss.until.min(now);
        }
    }

    /// The losses of a pod's node that began before the pod had ended. A controller whose watch is behind
    /// may still believe in one that is over, or that the pod runs.
    pub(super) fn losses_under(&self, pod: &Pod) -> impl Iterator<Item = &Loss> {
        let ended = match pod.status.phase {
            PodPhase::Exited(time, _) if self.is_undisturbed() => time + REACTION,
            _ => Micros::MAX,
        };
        let node = pod.status.node;
        self.losses.iter().filter(move |loss| Some(loss.node) == node && loss.from <= ended)
    }

    fn is_outage(&self, time: Micros) -> bool {
        let lost = self.losses.iter().filter(|loss| (loss.from..loss.until).contains(&time)).count();
        lost >= 3 && 2 * lost > NODES
    }

    /// Whether the policy lets a controller whose clock shows `now` give up on this pod.
    pub(super) fn may_give_up_on(&self, pod: &Pod, set: &Set, now: Micros) -> bool {
        let Some(patience) = patience(set) else { return false };
        let is_due = |loss: &Loss| whole(loss.from) + patience <= now;
        if !self.is_undisturbed() {
            // A controller whose clock is behind the Node's counts from when it saw the loss.
            let clock_jumped = self.tally.faults.contains_key(&Fault::ClockJump);
            return self.losses_under(pod).any(|loss| clock_jumped || is_due(loss));
        }
        let in_outage = self.is_outage(now - REACTION) && self.is_outage(now);
        !in_outage && self.losses_under(pod).any(|loss| is_due(loss) && now - REACTION < loss.until)
    }

    /// Nothing happens from `from` until `until`, so no pod may be overdue by then.
    pub(super) fn check_lost_pods(&self, set: &Set, store: &Store, from: Micros, until: Micros) -> Checked {
        let Some(patience) = patience(set).filter(|_| !self.is_outage(from)) else { return Ok(()) };
        if set.stored.deletion.is_some() {
            return Ok(());
        }
        // After a fault, a retry or a change of leader may take minutes.
        let slack = if self.is_undisturbed() && !self.refused { 2 * REACTION } else { 600 * SECOND };
        for pod in store.pods.values().filter(|pod| pod.owner == Some(set.id) && !pod.has_ended()) {
            if self.losses_under(pod).any(|loss| loss.until == Micros::MAX) {
                let name = &pod.stored.name;
                require!(LostNodes, until - from <= patience + slack, "pod {name} stays on its lost node");
            }
        }
        Ok(())
    }
}
