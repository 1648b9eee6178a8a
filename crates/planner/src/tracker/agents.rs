//! Taking in what the supervisor's agents say, and keeping track of what they have been told.

use std::collections::HashSet;

use jiff::Timestamp;
use jobset_api::keys;
use jobset_protocol::{Order, Progress, Report, Step};

use super::{Change, Tracker};
use crate::Uid;
use crate::cache::Agents;
use crate::pass::AgentOrder;

impl Tracker {
    /// Whether the set may be supervised, and is in this namespace. A pod anywhere can carry a set's labels.
    pub fn takes_agents_from(&self, namespace: &str) -> bool {
        let Some(set) = &self.set else { return false };
        let may_be_supervised = match &self.parsed {
            Some(parsed) => parsed.is_supervised,
            None => {
                self.spec_extensions.as_ref().is_some_and(|spec| spec.supervisor.is_some())
                    || set.metadata.annotations.as_ref().is_some_and(|all| all.contains_key(keys::POLICY))
            }
        };
        may_be_supervised && set.metadata.namespace.as_deref() == Some(namespace)
    }

    /// The agent of this pod has a new connection, and knows no order yet.
    pub fn agent_connected(&mut self, pod: &Uid, report: Report, now: Timestamp) -> Option<Change> {
        let agents = self.children.agents.get_or_insert_with(|| Box::new(Agents::new(now)));
        let agent = agents.by_pod.entry(pod.clone()).or_default();
        (agent.is_connected, agent.knows_order) = (true, false);
        self.agent_heard(pod, Some(report), now);
        Some(Change::Urgent)
    }

    /// Takes in a report, or a heartbeat.
    pub fn agent_heard(&mut self, pod: &Uid, report: Option<Report>, now: Timestamp) -> Option<Change> {
        let agents = self.children.agents.as_mut()?;
        let after_gap =
            (agents.hear(pod, now) || agents.silent.contains_key(pod)).then_some(Change::Progress);
        let agent = agents.by_pod.get_mut(pod)?;
        if !report.is_some_and(|report| agent.take_report(report, now)) {
            return after_gap;
        }
        let report = &agent.report;
        let runs_well = report.terminating.is_none()
            && report.process.as_ref().is_some_and(|process| {
                process.exit.is_none() && matches!(process.progress, Progress::NotYet | Progress::Moving)
            });
        Some(if runs_well { Change::Progress } else { Change::Urgent })
    }

    /// The connection of this pod's agent has ended.
    pub fn agent_disconnected(&mut self, pod: &Uid) -> Option<Change> {
        self.children.agents.as_mut()?.by_pod.get_mut(pod)?.is_connected = false;
        Some(Change::Progress)
    }

    /// Of a pass's orders, those that their agents do not know yet.
    pub(super) fn keep_new_orders(&mut self, orders: Vec<AgentOrder>, now: Timestamp) -> Vec<(Uid, Order)> {
        let Some(agents) = &mut self.children.agents else { return Vec::new() };
        let mut new = Vec::new();
        for AgentOrder { pod, order, is_suspended } in orders {
            let Some(agent) = agents.by_pod.get_mut(&pod) else { continue };
            agent.was_suspended |= is_suspended;
            if agent.is_connected && !(agent.knows_order && agent.order.as_ref() == Some(&order)) {
                if order.step == Step::Exit {
                    agent.told_to_exit.get_or_insert(now);
                }
                (agent.order, agent.knows_order) = (Some(order.clone()), true);
                new.push((pod, order));
            }
        }
        // Pruning at each doubling costs a constant for each agent, and bounds those that have gone.
        if agents.by_pod.len() >= agents.prune_at {
            let pods = self.children.pods.values().flat_map(|pods| pods.with_deleted());
            let known: HashSet<&Uid> = pods.map(|pod| &pod.id.uid).collect();
            agents.by_pod.retain(|pod, agent| agent.is_connected || known.contains(pod));
            agents.prune_at = 2 * agents.by_pod.len() + 16;
        }
        new
    }
}
