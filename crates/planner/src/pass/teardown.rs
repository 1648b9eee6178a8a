//! Removing the Jobs and pods of earlier attempts.

use jobset_api::RestartStrategy;

use super::Pass;
use super::survey::{Cell, is_stale};
use super::waiting::Wait;
use crate::text::{and_more, counted};
use crate::tracker::known::KnownJob;
use crate::tracker::pods::JobPods;
use crate::{JobEdit, PodPhase, Request, Uid};

/// The server deletes a collection one pod at a time, so several requests share the work.
const PODS_PER_DELETE: usize = 64;
const JOBS_PER_CHECK: usize = 100;

/// How long a Job in mid-start gets to confirm that it creates no more pods.
const HALT_PATIENCE_SECONDS: i64 = 30;

/// How soon pods are listed again when the list showed old ones that the watch has not.
const CENSUS_SECONDS: i64 = 2;

/// The pods of a stale Job, and the Job if it still exists.
struct Remains<'a> {
    uid: &'a Uid,
    pods: &'a JobPods,
    job: Option<&'a KnownJob>,
}

impl<'a> Pass<'a> {
    fn remains(&self) -> impl Iterator<Item = Remains<'a>> {
        self.known.pods.iter().filter_map(|(uid, pods)| {
            let origin = pods.origin.as_ref()?;
            let slot = self.survey.slot(origin)?;
            match self.survey.cell(slot) {
                Cell::Current(_, known) if known.job.id.uid == *uid => None,
                Cell::Stale(known) if known.job.id.uid == *uid => {
                    Some(Remains { uid, pods, job: Some(known) })
                }
                _ => is_stale(origin, slot, &self.ledger).then_some(Remains { uid, pods, job: None }),
            }
        })
    }

    pub(super) fn tear_down(&mut self) {
        let mut left = 0;
        for known in self.survey.stale.clone().into_iter().filter(|known| !known.gone) {
            left += 1;
            if !known.job.terminating && !self.halt(known) {
                self.out.ask(Request::DeleteJob(known.job.id.clone()));
            }
        }
        if left > 0 {
            self.waits(Wait::Teardown, || {
                format!("Waiting for {} of the last attempt to be deleted", counted(left, "Job"))
            });
        }
        let remains: Vec<_> = self.remains().collect();
        if self.settings.direct_teardown {
            self.remove_pods(&remains);
        }
        self.watch_stragglers(&remains);
    }

    /// The Job controller finishes a batch of pods even if their Job is deleted meanwhile. Where
    /// attempts must not overlap, a Job in mid-start is therefore suspended first: the controller
    /// confirms that only after the batch. Returns whether the deletion has to wait.
    fn halt(&mut self, known: &KnownJob) -> bool {
        // With no pod anywhere, there may be no Job controller to answer.
        let answers = known.quieted || !self.known.pods.is_empty();
        if !self.uses(RestartStrategy::BlockingRecreate) || known.job.has_all_pods() || !answers {
            return false;
        }
        if known.job.suspend {
            return !self.has_passed(known.seen_at, HALT_PATIENCE_SECONDS);
        }
        self.out.ask(Request::EditJob(known.job.id.clone(), JobEdit::Suspend))
    }

    /// Does the garbage collector's work, which it does for the whole cluster at a dozen pods a second.
    fn remove_pods(&mut self, remains: &[Remains<'_>]) {
        let doomed = remains
            .iter()
            .filter(|old| old.job.is_none_or(|known| known.job.terminating && known.job.foreground));
        let (mut batch, mut size, mut drained) = (Vec::new(), 0, Vec::new());
        for old in doomed.clone() {
            let pods = old.pods.present.values();
            let standing = pods
                .filter(|known| known.pod.selectable && known.pod.deletion.is_none() && !known.deleted)
                .count();
            if standing > 0 {
                batch.push(old.uid.clone());
                size += standing;
            }
            if size >= PODS_PER_DELETE {
                self.out.ask(Request::DeletePods(std::mem::take(&mut batch)));
                size = 0;
            }
            // A Job that may still create pods keeps its finalizer, so that the collector sees them.
            drained.extend(
                old.job
                    .filter(|known| known.settled && old.pods.present.is_empty())
                    .map(|known| known.job.id.clone()),
            );
        }
        if !batch.is_empty() {
            self.out.ask(Request::DeletePods(batch));
        }
        for jobs in drained.chunks(JOBS_PER_CHECK) {
            self.out.ask(Request::CheckDrained(jobs.to_vec()));
        }
        for old in doomed {
            for known in old.pods.present.values().filter(|known| known.pod.tracked && known.pod.selectable) {
                self.out.ask(Request::ReleasePod(old.uid.clone(), known.pod.id.clone()));
            }
        }
    }

    /// Names the pods that outlast their grace period, and forces them out if the policy says so.
    fn watch_stragglers(&mut self, remains: &[Remains<'_>]) {
        let patience = self.failure_policy().and_then(|policy| policy.teardown_deadline_seconds);
        let mut late = Vec::new();
        for old in remains {
            for known in old.pods.present.values() {
                let Some(deletion) = known.pod.deletion else { continue };
                // A pod with no grace period is late as soon as it is deleted, so it gets a moment.
                let slack = if deletion.immediate || known.pod.phase != PodPhase::Live { 30 } else { 1 };
                if self.has_passed(deletion.deadline, slack) {
                    late.push((&known.pod, deletion.immediate));
                }
                if !deletion.immediate
                    && !known.forced
                    && patience.is_some_and(|seconds| self.has_passed(deletion.deadline, seconds))
                {
                    self.out.ask(Request::ForceDeletePod(old.uid.clone(), known.pod.id.clone()));
                }
            }
        }
        if let Some((pod, immediate)) = late.iter().min_by_key(|(pod, _)| &pod.id.name) {
            let node = pod.node.as_ref().map_or_else(String::new, |node| format!(" on node {node}"));
            let remedy = match patience {
                _ if *immediate => "a finalizer holds it".into(),
                Some(seconds) => format!("it is deleted by force {seconds}s after that"),
                None => "set failurePolicy.teardownDeadlineSeconds to delete it by force".into(),
            };
            self.waits(Wait::Straggler, || {
                format!(
                    "Pod {}{node}{} is still there after its grace period; {remedy}",
                    pod.id.name,
                    and_more(late.len())
                )
            });
        }
    }

    /// Under `BlockingRecreate`, whether anything of an earlier attempt may be left.
    pub(super) fn is_blocked_by_teardown(&mut self) -> bool {
        if !self.uses(RestartStrategy::BlockingRecreate) || self.ledger.total_restarts() == 0 {
            return false;
        }
        if self.survey.stale.iter().any(|known| !known.gone) {
            return true;
        }
        let pods: usize = self.remains().map(|old| old.pods.present.len()).sum();
        if pods > 0 {
            self.waits(Wait::Teardown, || {
                format!("Waiting for {} of the last attempt to be deleted", counted(pods, "pod"))
            });
            return true;
        }
        // The pod watch may be behind the Job watch, so only a list can tell that none is left.
        let old = |origin: &crate::Origin| {
            self.survey.slot(origin).is_some_and(|slot| is_stale(origin, slot, &self.ledger))
        };
        match self.known.census.as_ref().map(|census| (census.at, census.origins.iter().any(old))) {
            Some((_, false)) => return false,
            Some((at, true)) if !self.has_passed(at, CENSUS_SECONDS) => {}
            _ => drop(self.out.ask(Request::ListPods)),
        }
        true
    }
}
