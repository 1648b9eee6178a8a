//! Whether a verdict fits what really happened to its Job.

use jobset_api::{Action, ExitCodeOperator, JobSetSpec, Rule};
use jobset_planner::Verdict;
use jobset_retry::Ruling;

use super::accounts::{Accounts, Decision};
use super::{Checked, JobHistory, Oracle, Sender, require};
use crate::cluster::{Cause, End, Id, JobAttempt, PodFailure, Set, Store};
use crate::faults::Fault;
use crate::time::{Micros, SECOND, seconds, whole};

/// One way in which a controller may see a failure.
#[derive(Clone, Copy)]
struct Interpretation {
    reason: &'static str,
    failure: Option<PodFailure>,
    /// `None` if the attempt never started.
    failed_at: Option<Micros>,
}

impl Interpretation {
    fn fits(self, rule: &Rule, replicated_job: &String) -> bool {
        let (targets, reasons) = (&rule.target_replicated_jobs, &rule.on_job_failure_reasons);
        let by_code =
            rule.on_exit_codes.as_ref().is_none_or(|filter| match (self.failure, filter.operator) {
                (Some(PodFailure::Exit(code)), ExitCodeOperator::In) => filter.values.contains(&code),
                (Some(PodFailure::Exit(code)), ExitCodeOperator::NotIn) => !filter.values.contains(&code),
                _ => false,
            });
        by_code
            && (targets.is_empty() || targets.contains(replicated_job))
            && (reasons.is_empty() || reasons.iter().any(|reason| reason == self.reason))
            && (rule.on_pod_failure_reasons.is_empty() || self.failure == Some(PodFailure::Preempted))
    }

    fn action(self, spec: &JobSetSpec, attempt: JobAttempt) -> Action {
        let Some(policy) = &spec.failure_policy else { return Action::FailJobSet };
        let rule = policy
            .rules
            .iter()
            .find(|rule| self.fits(rule, &spec.replicated_jobs[attempt.replicated_job].name));
        rule.map_or(Action::RestartJobSet, |rule| rule.action)
    }
}

impl Oracle {
    /// The planner's claim is only checked against the truth, and picks among the honest readings.
    pub(super) fn check_verdict(
        &self,
        claim: &Verdict,
        attempt: JobAttempt,
        (set, accounts): (&Set, &Accounts),
        sender: &Sender,
        store: &Store,
    ) -> Checked<Decision> {
        let (spec, job, action) = (&set.spec, &claim.job, claim.matched.action);
        let runs = self.runs_at(sender.set, attempt).filter(|_| accounts.wants(attempt));
        let interpretations: Vec<_> =
            runs.flat_map(|run| self.interpretations(run, spec, sender, store)).collect();
        require!(
            ChargedOnce,
            !interpretations.is_empty(),
            "{job} gets {action}, but has no failure to answer for"
        );
        let actions: Vec<_> =
            interpretations.iter().map(|interpretation| interpretation.action(spec, attempt)).collect();
        require!(
            ChargedOnce,
            actions.contains(&action),
            "{job} gets {action}, but the rules say {actions:?}"
        );

        let claimed = match claim.ruling {
            Ruling::Restart { streak, .. } => Decision::Restart(streak.count() as i32),
            Ruling::FailIndex(_) => Decision::FailIndex,
            Ruling::FailSet(_) => Decision::FailSet,
        };
        // The end of an old wait is stored to the second, which can add that much to an attempt.
        let times = interpretations.iter().flat_map(|interpretation| {
            [interpretation.failed_at, interpretation.failed_at.map(|time| time + SECOND - 1)]
        });
        let due: Vec<_> = times.map(|time| accounts.decide(spec, action, attempt, time)).collect();
        if matches!((claimed, due[0]), (Decision::Restart(_), Decision::Restart(_))) {
            require!(Backoff, due.contains(&claimed), "the streak of {job} is {claimed:?}, not {:?}", due[0]);
        }
        let spent_in_place = claimed == Decision::FailSet && self.may_have_spent_shared_budget(set);
        require!(
            Budget,
            due.contains(&claimed) || spent_in_place,
            "{action} of {job} comes to {claimed:?}, not {:?}",
            due[0]
        );
        Ok(claimed)
    }

    fn interpretations(
        &self,
        run: &JobHistory,
        spec: &JobSetSpec,
        sender: &Sender,
        store: &Store,
    ) -> Vec<Interpretation> {
        let mut interpretations = Vec::new();
        if let Some(End::Failed(time, cause)) = run.job.status.end.filter(|_| run.ended_by_itself) {
            let bare = Interpretation {
                reason: cause.reason(),
                failure: None,
                failed_at: Some(whole(time).min(sender.clock)),
            };
            match cause {
                Cause::Suspension | Cause::Deletion => {}
                Cause::Deadline => {
                    interpretations.extend(POD_FAILURES.map(|failure| Interpretation { failure, ..bare }))
                }
                Cause::Pod(pod, failure) => {
                    interpretations.push(Interpretation { failure: Some(failure), ..bare });
                    interpretations.extend((!self.has_evidence(run, pod, sender, store)).then_some(bare));
                }
            }
        }
        let deadline = spec.failure_policy.as_ref().and_then(|policy| policy.startup_deadline_seconds);
        if let Some(end) = deadline.zip(run.first_started).map(|(limit, start)| whole(start) + seconds(limit))
        {
            // A readiness that came and went unseen cannot save a Job, and a clock that is ahead ends the wait early.
            let lasting = run.ready_since.filter(|_| !self.tally.faults.contains_key(&Fault::ClockJump));
            let ready = if self.is_undisturbed() { run.first_ready } else { lasting };
            let in_time = ready.is_some_and(|ready| ready + 2 * SECOND < end);
            if end <= sender.clock && !in_time {
                let reason = "StartupDeadlineExceeded";
                interpretations.extend(POD_FAILURES.map(|failure| Interpretation {
                    reason,
                    failure,
                    failed_at: None,
                }));
            }
        }
        interpretations
    }

    /// Whether the sender has no excuse for not knowing how this pod failed.
    fn has_evidence(&self, run: &JobHistory, pod: Id, sender: &Sender, store: &Store) -> bool {
        let seen_alive = self.is_undisturbed() && self.lifetimes.get(&pod).is_some_and(|age| *age > SECOND);
        let listable = store.pods.contains_key(&pod) && !self.unlistable;
        run.job.deleted.is_none() && (seen_alive || listable || self.was_shown(sender, pod))
    }
}

/// A pod may fail just as its Job runs into a deadline.
const POD_FAILURES: [Option<PodFailure>; 4] =
    [None, Some(PodFailure::Exit(1)), Some(PodFailure::Exit(2)), Some(PodFailure::Preempted)];
