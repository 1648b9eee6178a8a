//! The scheduler and the kubelet, and the luck of the work that they run.

use jobset_memory_api::Propagation;
use serde_json::json;

use super::{Cause, Change, End, GRACE_SECONDS, Id, JobStatus, Object, Pod, PodFailure, PodPhase};
use crate::time::{MILLI, SECOND, seconds};
use crate::world::{Step, World};

#[derive(Clone, Copy)]
pub(crate) enum PodStep {
    Start,
    /// Its in-place restart agent reads the set.
    Agent,
    /// The work ends, well or badly, unless the container has restarted more often than this by now.
    Finish {
        restarts: i32,
    },
    /// It has obeyed its deletion.
    Stop,
}

impl World {
    /// Spends one of the run's failures. They are few, so that free restarts end too.
    pub(super) fn spend_failure(&mut self) -> bool {
        let any_left = self.scenario.failures > 0;
        self.scenario.failures -= u32::from(any_left);
        any_left
    }

    pub(super) fn schedule_pod(&mut self, pod: Id) {
        let stuck = self.random.percent(10) && self.spend_failure();
        let delay = if stuck { 40 * SECOND } else { self.random.span(10 * MILLI, 2 * SECOND) };
        self.after(delay, Step::Pod(pod, PodStep::Start));
    }

    pub(super) fn notify_kubelet(&mut self, change: &Change, pod: &Pod) {
        if pod.is_in_grace_period()
            && matches!(&change.before, Some(Object::Pod(old)) if old.deleted.is_none())
        {
            let unreachable = self.random.percent(5);
            let delay =
                if unreachable { 50 * SECOND } else { self.random.span(MILLI, seconds(GRACE_SECONDS)) };
            self.after(delay, Step::Pod(pod.id, PodStep::Stop));
        }
    }

    pub(crate) fn step_pod(&mut self, id: Id, step: PodStep) {
        let (Some(pod), now) = (self.store.pods.get(&id).cloned(), self.now) else { return };
        match step {
            PodStep::Stop => {
                self.store.edit_pod_status(id, None, |status| status.phase = PodPhase::Exited(now, 143));
                self.store.write(|server| server.delete(&pod.stored, Propagation::Background, Some(0)));
            }
            _ if !pod.is_active() => {}
            PodStep::Start => self.start_pod(&pod),
            PodStep::Agent => self.run_agent(&pod),
            PodStep::Finish { restarts } if restarts < pod.status.restarts => {}
            // Only the first pod of a Job fails, so that there is no doubt about the cause.
            PodStep::Finish { .. } if pod.index == 0 && self.random.percent(70) && self.spend_failure() => {
                self.fail_pod(&pod)
            }
            PodStep::Finish { .. } if self.random.percent(self.scenario.endless) => {}
            PodStep::Finish { .. } => {
                self.store.edit_pod_status(id, None, |status| status.phase = PodPhase::Exited(now, 0))
            }
        }
    }

    fn start_pod(&mut self, pod: &Pod) {
        let (node, now) = (format!("node-{}", self.random.below(3)), self.now);
        let spec = json!({"nodeName": node, "terminationGracePeriodSeconds": GRACE_SECONDS});
        self.store.edit_pod_status(pod.id, Some(spec.into()), |status| status.phase = PodPhase::Running(now));
        if self.store.jobs.get(&pod.job).is_some_and(|job| job.replaces_pods && job.owner.is_some()) {
            self.start_agent(pod.id);
        } else {
            self.start_work(pod);
        }
    }

    pub(super) fn start_work(&mut self, pod: &Pod) {
        let delay = self.random.span(20 * MILLI, 12 * SECOND);
        self.after(delay, Step::Pod(pod.id, PodStep::Finish { restarts: pod.status.restarts }));
    }

    fn fail_pod(&mut self, pod: &Pod) {
        let now = self.now;
        self.oracle.note_disturbance(pod.owner);
        match self.random.maybe(90, &[PodFailure::Exit(1), PodFailure::Exit(2), PodFailure::Preempted]) {
            Some(PodFailure::Exit(code)) if self.agents.contains_key(&pod.id) => {
                self.restart_container(pod, code)
            }
            Some(failure @ PodFailure::Exit(code)) => self.store.edit_pod_status(pod.id, None, |status| {
                (status.failure, status.phase) = (Some((now, failure)), PodPhase::Exited(now, code));
            }),
            Some(failure @ PodFailure::Preempted) => {
                self.store.edit_pod_status(pod.id, None, |status| status.failure = Some((now, failure)));
                self.store.delete(&pod.stored, Propagation::Background);
            }
            None => {
                if let Some(job) = self.store.jobs.get(&pod.job).filter(|job| !job.suspend).cloned() {
                    let end = job.status.end.or(Some(End::Failed(now, Cause::Deadline)));
                    self.store.set_job_status(&job, JobStatus { end, ..job.status });
                }
            }
        }
    }
}
