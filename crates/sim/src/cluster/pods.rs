//! The kubelet, and the luck of the work that it runs.

use super::{Blow, Cause, Change, End, GRACE_SECONDS, Id, Job, Object, Pod, PodPhase};
use crate::time::{MILLI, SECOND, seconds};
use crate::world::{Step, World};

#[derive(Clone, Copy)]
pub(crate) enum PodStep {
    Start,
    /// The work ends, well or badly.
    Finish,
    /// It has obeyed its deletion.
    Stop,
}

impl World {
    /// Spends one of the run's failures. They are few, so that free restarts end too.
    pub(super) fn trouble(&mut self) -> bool {
        self.weather.failures.checked_sub(1).map(|left| self.weather.failures = left).is_some()
    }

    pub(super) fn create_pod(&mut self, job: &Job, index: u32) {
        let id = self.store.new_id();
        self.store.put_pod(Pod {
            id,
            version: 0,
            job: job.id,
            owner: job.owner,
            place: job.place,
            labels: job.pod_labels.clone(),
            index,
            created: self.now,
            deleted: None,
            grace: 0,
            tracked: true,
            phase: PodPhase::Pending,
            blow: None,
        });
        let stuck = self.dice.percent(10) && self.trouble();
        let delay = if stuck { 40 * SECOND } else { self.dice.span(10 * MILLI, 2 * SECOND) };
        self.after(delay, Step::Pod(id, PodStep::Start));
    }

    pub(super) fn stir_kubelet(&mut self, change: &Change, pod: &Pod) {
        if pod.grace > 0 && matches!(&change.before, Some(Object::Pod(old)) if old.deleted.is_none()) {
            let unreachable = self.dice.percent(5);
            let delay = if unreachable { 50 * SECOND } else { self.dice.span(MILLI, seconds(GRACE_SECONDS)) };
            self.after(delay, Step::Pod(pod.id, PodStep::Stop));
        }
    }

    pub(crate) fn step_pod(&mut self, id: Id, step: PodStep) {
        let (Some(pod), now) = (self.store.pods.get(&id).cloned(), self.now) else { return };
        match step {
            PodStep::Stop => {
                self.store.edit_pod(id, |pod| (pod.phase, pod.grace) = (PodPhase::Exited(now, 143), 0))
            }
            _ if pod.deleted.is_some() => {}
            PodStep::Start => {
                self.store.edit_pod(id, |pod| pod.phase = PodPhase::Running);
                let delay = self.dice.span(20 * MILLI, 12 * SECOND);
                self.after(delay, Step::Pod(id, PodStep::Finish));
            }
            // Only the first pod of a Job fails, so that there is no doubt about the cause.
            PodStep::Finish if pod.index == 0 && self.dice.percent(70) && self.trouble() => self.strike(&pod),
            PodStep::Finish if self.dice.percent(self.weather.endless) => {}
            PodStep::Finish => self.store.edit_pod(id, |pod| pod.phase = PodPhase::Exited(now, 0)),
        }
    }

    fn strike(&mut self, pod: &Pod) {
        let now = self.now;
        match self.dice.maybe(90, &[Blow::Exit(1), Blow::Exit(2), Blow::Preempted]) {
            Some(blow) => self.store.edit_pod(pod.id, |pod| {
                pod.blow = Some(blow);
                match blow {
                    Blow::Exit(code) => pod.phase = PodPhase::Exited(now, code),
                    Blow::Preempted => (pod.deleted, pod.grace) = (Some(now), GRACE_SECONDS),
                }
            }),
            None => {
                if let Some(job) = self.store.jobs.get(&pod.job).filter(|job| !job.suspend).cloned() {
                    self.store
                        .edit_job(&job, |job| _ = job.end.get_or_insert(End::Failed(now, Cause::Deadline)));
                }
            }
        }
    }
}
