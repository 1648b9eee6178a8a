//! Whether a verdict fits what really happened to its Job.

use jobset_api::{Action, ExitCodeOperator, JobSetSpec, Rule};
use jobset_planner::Verdict;
use jobset_retry::Ruling;

use super::book::{Book, Sentence};
use super::{Checked, Oracle, Run, Sender, require};
use crate::cluster::{Blow, Cause, End, Id, Place, Store};
use crate::faults::Fault;
use crate::time::{Micros, SECOND, seconds, whole};

/// One way in which a controller may see a failure.
#[derive(Clone, Copy)]
struct Reading {
    reason: &'static str,
    blow: Option<Blow>,
    /// `None` if the attempt never started.
    failed_at: Option<Micros>,
}

impl Reading {
    fn fits(self, rule: &Rule, entry: &String) -> bool {
        let (targets, reasons) = (&rule.target_replicated_jobs, &rule.on_job_failure_reasons);
        let by_code = rule.on_exit_codes.as_ref().is_none_or(|filter| match (self.blow, filter.operator) {
            (Some(Blow::Exit(code)), ExitCodeOperator::In) => filter.values.contains(&code),
            (Some(Blow::Exit(code)), ExitCodeOperator::NotIn) => !filter.values.contains(&code),
            _ => false,
        });
        by_code
            && (targets.is_empty() || targets.contains(entry))
            && (reasons.is_empty() || reasons.iter().any(|reason| reason == self.reason))
            && (rule.on_pod_failure_reasons.is_empty() || self.blow == Some(Blow::Preempted))
    }

    fn action(self, spec: &JobSetSpec, place: Place) -> Action {
        let Some(policy) = &spec.failure_policy else { return Action::FailJobSet };
        let rule = policy.rules.iter().find(|rule| self.fits(rule, &spec.replicated_jobs[place.entry].name));
        rule.map_or(Action::RestartJobSet, |rule| rule.action)
    }
}

impl Oracle {
    /// The planner's claim is only checked against the truth, and picks among the honest readings.
    pub(super) fn check_verdict(
        &self,
        claim: &Verdict,
        place: Place,
        (spec, book): (&JobSetSpec, &Book),
        sender: &Sender,
        store: &Store,
    ) -> Checked<Sentence> {
        let (job, action) = (&claim.job, claim.matched.action);
        let runs = self.runs_at(sender.set, place).filter(|_| book.wants(place));
        let readings: Vec<_> = runs.flat_map(|run| self.readings(run, spec, sender, store)).collect();
        require!(ChargedOnce, !readings.is_empty(), "{job} gets {action}, but has no failure to answer for");
        let actions: Vec<_> = readings.iter().map(|reading| reading.action(spec, place)).collect();
        require!(
            ChargedOnce,
            actions.contains(&action),
            "{job} gets {action}, but the rules say {actions:?}"
        );

        let claimed = match claim.ruling {
            Ruling::Restart { streak, .. } => Sentence::Restart(streak.count() as i32),
            Ruling::FailIndex(_) => Sentence::FailIndex,
            Ruling::FailSet(_) => Sentence::FailSet,
        };
        // The end of an old wait is stored to the second, which can add that much to an attempt.
        let times = readings
            .iter()
            .flat_map(|reading| [reading.failed_at, reading.failed_at.map(|time| time + SECOND - 1)]);
        let due: Vec<_> = times.map(|time| book.sentence(spec, action, place, time)).collect();
        if matches!((claimed, due[0]), (Sentence::Restart(_), Sentence::Restart(_))) {
            require!(Backoff, due.contains(&claimed), "the streak of {job} is {claimed:?}, not {:?}", due[0]);
        }
        require!(Budget, due.contains(&claimed), "{action} of {job} comes to {claimed:?}, not {:?}", due[0]);
        Ok(claimed)
    }

    fn readings(&self, run: &Run, spec: &JobSetSpec, sender: &Sender, store: &Store) -> Vec<Reading> {
        let mut readings = Vec::new();
        if let Some(End::Failed(time, cause)) = run.job.end.filter(|_| run.ended_by_itself) {
            let bare = Reading {
                reason: cause.reason(),
                blow: None,
                failed_at: Some(whole(time).min(sender.clock)),
            };
            match cause {
                Cause::Suspension | Cause::Deletion => {}
                Cause::Deadline => readings.extend(BLOWS.map(|blow| Reading { blow, ..bare })),
                Cause::Pod(pod, blow) => {
                    readings.push(Reading { blow: Some(blow), ..bare });
                    readings.extend((!self.has_evidence(run, pod, sender, store)).then_some(bare));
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
                readings.extend(BLOWS.map(|blow| Reading { reason, blow, failed_at: None }));
            }
        }
        readings
    }

    /// Whether the sender has no excuse for not knowing how this pod failed.
    fn has_evidence(&self, run: &Run, pod: Id, sender: &Sender, store: &Store) -> bool {
        let seen_alive = self.is_undisturbed() && self.lifetimes.get(&pod).is_some_and(|age| *age > SECOND);
        let listable = store.pods.contains_key(&pod) && !self.unlistable;
        run.job.deleted.is_none() && (seen_alive || listable || self.has_witnessed(sender, pod))
    }
}

/// A pod may fail just as its Job runs into a deadline.
const BLOWS: [Option<Blow>; 4] = [None, Some(Blow::Exit(1)), Some(Blow::Exit(2)), Some(Blow::Preempted)];
