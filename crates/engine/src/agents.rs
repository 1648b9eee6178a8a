//! The supervisor's agents: their reports in. Their orders leave as [`Output::Order`](crate::Output::Order).

use jobset_planner::{AgentSetup, Uid};
use jobset_protocol::Report;

use crate::{Engine, Now};

/// An agent whose pod is known to belong to a supervised set.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct AgentRef {
    /// The UID of its set.
    pub set: Uid,
    /// The UID of its pod.
    pub pod: Uid,
}

impl Engine {
    /// Turns the supervisor on. Until then, a set that asks for it gets no Jobs.
    pub fn set_agent_setup(&mut self, setup: AgentSetup, now: Now) {
        self.cache.set_agent_setup(setup, now);
    }

    /// Whether the supervisor is on.
    pub fn has_agent_setup(&self) -> bool {
        self.cache.has_agent_setup()
    }

    /// Whether any set has a pod with this UID.
    pub fn knows_pod(&self, pod: &str) -> bool {
        self.cache.set_of_pod(pod).is_some()
    }

    /// An agent has proved that it runs in this pod, and has made its first report. Its connection takes the
    /// place of any earlier one, of which the driver must tell nothing more. `None` if it is to be refused.
    pub fn agent_connected(
        &mut self,
        namespace: &str,
        pod: Uid,
        report: Report,
        now: Now,
    ) -> Option<AgentRef> {
        let set = self.cache.set_of_pod(&pod)?;
        if !self.tracker(&set)?.takes_agents_from(namespace) {
            return None;
        }
        self.cache.update(&set, CAUSE, now, |tracker| tracker.agent_connected(&pod, report, now.wall));
        Some(AgentRef { set, pod })
    }

    /// An agent has sent a report, or a heartbeat.
    pub fn agent_heard(&mut self, agent: &AgentRef, report: Option<Report>, now: Now) {
        self.cache
            .update(&agent.set, CAUSE, now, |tracker| tracker.agent_heard(&agent.pod, report, now.wall));
    }

    /// An agent's connection has ended.
    pub fn agent_disconnected(&mut self, agent: &AgentRef, now: Now) {
        self.cache.update(&agent.set, CAUSE, now, |tracker| tracker.agent_disconnected(&agent.pod));
    }
}

const CAUSE: &str = "agent";
