//! The in-place restart agent in each pod, and the kubelet that restarts its container.

use jobset_api::keys;
use serde_json::json;

use super::{Id, Pod, PodPhase, PodStep, Set};
use crate::time::{MILLI, SECOND};
use crate::world::{Step, World};

/// What an agent is doing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Agent {
    Starting,
    /// It has announced this attempt.
    AtBarrier(i32),
    Working(i32),
}

impl World {
    pub(super) fn start_agent(&mut self, pod: Id) {
        self.agents.insert(pod, Agent::Starting);
        self.wake_agent(pod);
    }

    pub(super) fn notify_agents(&mut self, set: &Set) {
        self.agents.retain(|pod, _| self.store.pods.get(pod).is_some_and(|pod| pod.is_active()));
        for (pod, agent) in self.agents.clone() {
            if next_state(agent, set) != Some(agent) {
                self.wake_agent(pod);
            }
        }
    }

    fn wake_agent(&mut self, pod: Id) {
        let delay = self.random.span(MILLI, SECOND);
        self.after(delay, Step::Pod(pod, PodStep::Agent));
    }

    pub(super) fn run_agent(&mut self, pod: &Pod) {
        let (Some(set), Some(&agent)) = (self.store.set.clone(), self.agents.get(&pod.id)) else { return };
        let Some(next) = next_state(agent, &set) else { return self.restart_container(pod, 1) };
        self.agents.insert(pod.id, next);
        match next {
            _ if next == agent => {}
            Agent::Starting => {}
            Agent::AtBarrier(attempt) => {
                let annotations = json!({keys::IN_PLACE_RESTART_ATTEMPT: attempt.to_string()});
                self.store
                    .write(|server| server.edit(&pod.stored, |pod| pod.annotations = annotations.into()));
            }
            Agent::Working(_) => self.start_work(pod),
        }
    }

    pub(super) fn restart_container(&mut self, pod: &Pod, code: i32) {
        let now = self.now;
        self.store.edit_pod_status(pod.id, None, |status| {
            status.restarts += 1;
            (status.phase, status.last_exit) = (PodPhase::Running(now), Some((now, code)));
        });
        self.start_agent(pod.id);
    }
}

/// `None` if the agent exits, so that its container restarts.
fn next_state(agent: Agent, set: &Set) -> Option<Agent> {
    let (previous, current) =
        (set.status.previous_in_place_restart_attempt, set.status.current_in_place_restart_attempt);
    match agent {
        Agent::Starting => Some(Agent::AtBarrier(current.map_or(0, |current| current + 1))),
        Agent::AtBarrier(attempt) | Agent::Working(attempt) if Some(attempt) <= previous => None,
        Agent::AtBarrier(attempt) if Some(attempt) == current => Some(Agent::Working(attempt)),
        Agent::AtBarrier(_) | Agent::Working(_) => Some(agent),
    }
}
