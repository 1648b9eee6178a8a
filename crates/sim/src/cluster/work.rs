//! The luck of the work in the pods, and what one pod's end does to its peers.

use jobset_memory_api::Propagation;

use super::{Cause, End, GRACE_SECONDS, Id, JobStatus, Pod, PodFailure, PodPhase, PodStep};
use crate::history::log;
use crate::oracle::Origin;
use crate::time::{MILLI, Micros, SECOND, seconds};
use crate::world::{Step, World};

/// What a rank exits with when it has left the group and cleaned up.
pub(crate) const SLOW_EXIT: i32 = 42;
/// What a rank exits with when it has lost a peer.
pub(crate) const PEER_EXIT: i32 = 1;

impl World {
    /// Spends one of the run's failures. They are few, so that free restarts end too.
    pub(super) fn spend_failure(&mut self) -> bool {
        let any_left = self.scenario.failures > 0;
        self.scenario.failures -= u32::from(any_left);
        any_left
    }

    pub(super) fn start_work(&mut self, pod: &Pod) {
        let delay = self.random.span(20 * MILLI, 12 * SECOND);
        self.after(delay, Step::Pod(pod.id, PodStep::Finish { restarts: pod.status.restarts }));
        if self.has_peers(pod) && self.old_peer(pod).is_some() {
            let patience = self.random.span(SECOND, 8 * SECOND);
            self.after(patience, Step::Pod(pod.id, PodStep::GiveUpWaiting));
        }
    }

    pub(super) fn finish_work(&mut self, pod: &Pod) {
        let now = self.now;
        if self.random.percent(60) && self.spend_failure() {
            self.fail_pod(pod);
        } else if !self.random.percent(self.scenario.endless) {
            self.store.edit_pod_status(pod.id, None, |status| status.phase = PodPhase::Exited(now, 0));
        }
    }

    fn fail_pod(&mut self, pod: &Pod) {
        use PodFailure::*;
        let (now, has_agent) = (self.now, self.agents.contains_key(&pod.id));
        self.oracle.note_disturbance(pod.owner);
        let kinds = [Exit(1), Exit(2), Preempted, Exit(SLOW_EXIT), Evicted, NodeLost, NodeLost];
        let kinds = if has_agent || !self.scenario.late_evidence { &kinds[..3] } else { &kinds };
        let Some(failure) = self.random.maybe(92, kinds) else { return self.pass_job_deadline(pod) };
        let mut noticed = (10 * MILLI, 2 * SECOND);
        match failure {
            Exit(code) if has_agent => return self.restart_container(pod, code),
            Exit(SLOW_EXIT) | Evicted => {
                self.leaving.insert(pod.id);
                let delay = self.random.span(SECOND / 4, seconds(GRACE_SECONDS));
                self.after(delay, Step::Pod(pod.id, PodStep::End(failure)));
            }
            Exit(_) => self.end_pod(pod, failure),
            Preempted => {
                self.store.edit_pod_status(pod.id, None, |status| status.failure = Some((now, failure)));
                self.store.delete(&pod.stored, Propagation::Background);
            }
            NodeLost => {
                if !pod.status.node.is_some_and(|node| self.kill_node(node)) {
                    return;
                }
                // The pod itself works on, if the node comes back before anybody minds.
                self.start_work(pod);
                noticed = (SECOND, 32 * SECOND);
            }
        }
        log!(self, Story, "FAULT {failure:?} strikes pod {}", pod.stored.name);
        self.oracle.note_origin(pod.id, Origin::Fault(failure));
        if self.has_peers(pod) && (failure != NodeLost || self.random.percent(70)) {
            self.tell_peers(pod, noticed);
        }
    }

    fn pass_job_deadline(&mut self, pod: &Pod) {
        if let Some(job) = self.store.jobs.get(&pod.job).filter(|job| !job.suspend).cloned() {
            let end = job.status.end.or(Some(End::Failed(self.now, Cause::Deadline)));
            self.store.set_job_status(&job, JobStatus { end, ..job.status });
        }
    }

    fn has_peers(&self, pod: &Pod) -> bool {
        self.scenario.cascades && pod.owner.is_some() && !self.agents.contains_key(&pod.id)
    }

    fn tell_peers(&mut self, left: &Pod, (soonest, latest): (Micros, Micros)) {
        let is_peer = |pod: &Pod| {
            pod.id != left.id
                && (pod.owner, pod.attempt.number.0) == (left.owner, left.attempt.number.0)
                && matches!(pod.status.phase, PodPhase::Running(_))
        };
        let peers: Vec<_> = self.store.pods.values().filter(|pod| is_peer(pod)).map(|pod| pod.id).collect();
        for peer in peers {
            let delay = self.random.span(soonest, latest);
            self.after(delay, Step::Pod(peer, PodStep::LosePeer(left.id)));
        }
    }

    pub(super) fn lose_peer(&mut self, pod: &Pod, peer: Id) {
        self.oracle.note_origin(pod.id, Origin::LostPeer(peer));
        self.end_pod(pod, PodFailure::Exit(PEER_EXIT));
    }

    /// A pod of the set's last attempt that will not stop, so that the rank which replaces it is missing.
    fn old_peer(&self, pod: &Pod) -> Option<Id> {
        let mut others = self.store.pods.values().filter(|other| other.owner == pod.owner);
        others.find(|old| old.attempt.number.0 < pod.attempt.number.0 && !old.has_ended()).map(|old| old.id)
    }

    pub(super) fn give_up_waiting(&mut self, pod: &Pod) {
        if let Some(old) = self.old_peer(pod).filter(|_| self.scenario.timeouts > 0) {
            self.scenario.timeouts -= 1;
            log!(self, Story, "pod {} gives up waiting for the successor of {old}", pod.stored.name);
            self.oracle.note_origin(pod.id, Origin::MissingPeer(old));
            self.end_pod(pod, PodFailure::Exit(PEER_EXIT));
        }
    }
}
