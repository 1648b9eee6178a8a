//! The in-place restart agents, one for each running Job.

use anyhow::Context;
use jobset_api::RestartStrategy;
use jobset_planner::{Child, InPlaceAttempt, Pod};

use super::{Held, Model};
use crate::simulate::fault::{Fault, PodFault};
use crate::simulate::kubernetes;

impl Model {
    pub(in crate::simulate) fn restarts_in_place(&self) -> bool {
        let policy = self.tracker.set().and_then(|set| set.spec.failure_policy.as_ref());
        policy.is_some_and(|policy| policy.restart_strategy == RestartStrategy::InPlaceRestart)
    }

    /// Starts the agents of new Jobs and those that the status tells to restart, and returns whether there were any.
    pub(super) fn run_agents(&mut self) -> anyhow::Result<bool> {
        if !self.restarts_in_place() || self.is_over() {
            return Ok(false);
        }
        let previous =
            self.set()?.status.as_ref().and_then(|status| status.previous_in_place_restart_attempt);
        let is_behind = |pod: &Pod| matches!(pod.in_place, InPlaceAttempt::At(at) if Some(at) <= previous);
        let is_due = |held: &&Held| held.is_running() && held.worker.as_ref().is_none_or(is_behind);
        let due: Vec<_> = self.jobs.values().filter(is_due).map(|held| held.job.id.name.clone()).collect();
        for name in &due {
            self.start_agent(name, None)?;
        }
        Ok(!due.is_empty())
    }

    /// Has a Job's agent take the next attempt, after the fault that ended its last run.
    pub(super) fn start_agent(&mut self, name: &str, fault: Option<&Fault>) -> anyhow::Result<()> {
        let current = self.set()?.status.as_ref().and_then(|status| status.current_in_place_restart_attempt);
        let mut held = self.jobs.remove(name).context("the Job is not running")?;
        if fault.is_some_and(|fault| matches!(fault.pod, PodFault::Disrupted(_))) {
            self.remove_worker(&mut held);
        }
        let mut pod = match held.worker.take() {
            Some(mut pod) => {
                pod.restarts += 1;
                pod
            }
            None => self.store::<Child<Pod>>(kubernetes::running_pod(&held.body(), self.now))?.view,
        };
        pod.failure = None;
        if let Some(fault) = fault.filter(|_| pod.restarts > 0) {
            let ended = self.store::<Child<Pod>>(kubernetes::pod(&held.body(), fault, self.now)?)?.view;
            (pod.failure, pod.node) = (ended.failure, ended.node);
        }
        self.version += 1;
        pod.version = self.version;
        pod.in_place = InPlaceAttempt::At(current.map_or(0, |current| current.saturating_add(1)));
        self.tracker.observe_pod(pod.clone());
        held.worker = Some(pod);
        self.jobs.insert(name.into(), held);
        Ok(())
    }

    pub(super) fn remove_worker(&mut self, held: &mut Held) {
        held.worker.take().and_then(|pod| self.tracker.pod_deleted(pod));
    }
}
