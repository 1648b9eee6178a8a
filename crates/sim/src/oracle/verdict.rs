//! Whether a Job has really failed, and what the limits make of an action.

use jobset_api::{Action, JobSetSpec};
use jobset_retry::Ruling;

use super::accounts::{Accounts, Decision};
use super::{Checked, JobHistory, Oracle, Sender, require};
use crate::cluster::{Cause, End, JobAttempt, Set};
use crate::faults::Fault;
use crate::time::{Micros, SECOND, seconds, whole};

/// When an attempt failed, or `None` if it never started.
pub(super) type FailedAt = Option<Micros>;

pub(super) fn claimed(ruling: Ruling) -> Decision {
    match ruling {
        Ruling::Restart { streak, .. } => Decision::Restart(streak.count() as i32),
        Ruling::FailIndex(_) => Decision::FailIndex,
        Ruling::FailSet(_) => Decision::FailSet,
    }
}

impl Oracle {
    /// Each time at which a controller may hold this Job to have failed. None if it has not.
    pub(super) fn failure_times(&self, job: JobAttempt, set: &Set, sender: &Sender) -> Vec<FailedAt> {
        let mut times = Vec::new();
        for run in self.runs_at(set.id, job) {
            if let Some(End::Failed(time, Cause::Pod(..) | Cause::Deadline)) = run.job.status.end
                && run.ended_by_itself
            {
                times.push(Some(whole(time).min(sender.clock)));
            }
            if self.is_late(run, &set.spec, sender) {
                times.push(None);
            }
            for pod in self.pods.values().filter(|pod| pod.job == run.job.id) {
                if self.may_give_up_on(pod, set, sender.clock) {
                    times.extend(self.losses_under(pod).map(|loss| Some(whole(loss.from))));
                    times.push(Some(sender.clock));
                    // A clock that was behind has dated the loss before the attempt began.
                    times.extend(self.tally.faults.contains_key(&Fault::ClockJump).then_some(None));
                }
            }
        }
        times
    }

    fn is_late(&self, run: &JobHistory, spec: &JobSetSpec, sender: &Sender) -> bool {
        let limit = spec.failure_policy.as_ref().and_then(|policy| policy.startup_deadline_seconds);
        let Some((limit, start)) = limit.zip(run.first_started) else { return false };
        let end = whole(start) + seconds(limit);
        // A readiness that came and went unseen cannot save a Job, and a clock that is ahead ends the wait early.
        let lasting = run.ready_since.filter(|_| !self.tally.faults.contains_key(&Fault::ClockJump));
        let ready = if self.is_undisturbed() { run.first_ready } else { lasting };
        end <= sender.clock && ready.is_none_or(|ready| ready + 2 * SECOND >= end)
    }

    /// The planner's claim only picks among the honest readings of when the attempt failed.
    pub(super) fn check_decision(
        &self,
        (action, job, claimed): (Action, JobAttempt, Decision),
        times: &[FailedAt],
        set: &Set,
        accounts: &Accounts,
    ) -> Checked {
        // The end of an old wait is stored to the second, which can add that much to an attempt.
        let times = times.iter().flat_map(|time| [*time, time.map(|time| time + SECOND - 1)]);
        let due: Vec<_> = times.map(|time| accounts.decide(&set.spec, action, job, time)).collect();
        if matches!((claimed, due.first()), (Decision::Restart(_), Some(Decision::Restart(_)))) {
            require!(Backoff, due.contains(&claimed), "the streak of {job:?} is {claimed:?}, not {due:?}");
        }
        let spent_in_place = claimed == Decision::FailSet && self.may_have_spent_shared_budget(set);
        require!(
            Budget,
            due.contains(&claimed) || spent_in_place,
            "{action} of {job:?} comes to {claimed:?}, not {due:?}"
        );
        Ok(())
    }
}
