//! The scheduler and the kubelet.

use jobset_memory_api::Propagation;
use serde_json::json;

use super::{Change, GRACE_SECONDS, Id, Object, PEER_EXIT, Pod, PodFailure, PodPhase, node_name};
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
    /// It notices that this peer has left.
    LosePeer(Id),
    /// It has waited long enough for a peer to start.
    GiveUpWaiting,
    /// A failure that took a while comes to its end.
    End(PodFailure),
    /// It has obeyed its deletion.
    Stop,
}

impl World {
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
        let Some(pod) = self.store.pods.get(&id).cloned() else { return };
        if self.hold_for_node(pod.status.node, id, step) {
            return;
        }
        match step {
            PodStep::End(failure) => self.end_pod(&pod, failure),
            // It is on its way out already, and no signal hurries it.
            _ if self.leaving.contains(&id) => {}
            PodStep::Stop => self.stop_pod(&pod),
            _ if !pod.is_active() => {}
            PodStep::Start => self.start_pod(&pod),
            PodStep::Agent => self.run_agent(&pod),
            PodStep::Finish { restarts } if restarts < pod.status.restarts => {}
            PodStep::Finish { .. } => self.finish_work(&pod),
            PodStep::LosePeer(peer) => self.lose_peer(&pod, peer),
            PodStep::GiveUpWaiting => self.give_up_waiting(&pod),
        }
    }

    fn start_pod(&mut self, pod: &Pod) {
        let (node, now) = (self.pick_a_node(), self.now);
        let spec = json!({"nodeName": node_name(node), "terminationGracePeriodSeconds": GRACE_SECONDS});
        self.store.edit_pod_status(pod.id, Some(spec.into()), |status| {
            (status.node, status.started, status.phase) = (Some(node), now, PodPhase::Running(now));
        });
        if self.store.jobs.get(&pod.job).is_some_and(|job| job.replaces_pods && job.owner.is_some()) {
            self.start_agent(pod.id);
        } else {
            self.start_work(pod);
        }
    }

    fn stop_pod(&mut self, pod: &Pod) {
        let now = self.now;
        if !pod.has_ended() {
            self.store.edit_pod_status(pod.id, None, |status| status.phase = PodPhase::Exited(now, 143));
        }
        self.store.write(|server| server.delete(&pod.stored, Propagation::Background, Some(0)));
    }

    /// A kubelet that evicts a pod first shows its container's exit, and only then says that it did so.
    pub(super) fn end_pod(&mut self, pod: &Pod, failure: PodFailure) {
        let now = self.now;
        let (exited, code) = match (failure, pod.status.early_exit) {
            (PodFailure::Exit(code), _) => (now, code),
            (_, Some(exit)) => exit,
            (_, None) => {
                let code = self.random.pick(&[PEER_EXIT, 2, 137]);
                self.store.edit_pod_status(pod.id, None, |status| status.early_exit = Some((now, code)));
                let delay = self.random.span(10 * MILLI, 2 * SECOND);
                return self.after(delay, Step::Pod(pod.id, PodStep::End(failure)));
            }
        };
        self.store.edit_pod_status(pod.id, None, |status| {
            (status.failure, status.phase) = (Some((now, failure)), PodPhase::Exited(exited, code));
        });
        if self.leaving.remove(&pod.id) && pod.is_in_grace_period() {
            self.after(MILLI, Step::Pod(pod.id, PodStep::Stop));
        }
    }
}
