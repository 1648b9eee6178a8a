//! When a set completes or fails, other than by a rule, and what follows.

use jobset_api::{FailureRecord, JobSetStatus, Phase, SuccessOperator, names};
use jobset_retry::{Outcome, write_ranges};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;

use super::{Pass, conditions, story};
use crate::Request;
use crate::text::{counted, whole_second};

impl Pass<'_> {
    pub(super) fn record_successes(&mut self) {
        for (slot, known) in &self.survey.unrecorded {
            if known.job.has_succeeded() && (known.job.finished || known.gone) {
                self.progressed |= self.ledger.entries[slot.entry].finish(slot.index, Outcome::Completed);
            }
        }
    }

    /// Records every outcome that is certain, since no verdict follows in a finished set. The write
    /// that ends the set thus has its lists of indexes whole, though the counts wait for the Jobs.
    pub(super) fn record_last_outcomes(&mut self) {
        let mut early = false;
        for (slot, known) in &self.survey.unrecorded {
            let outcome = match known.job.failure() {
                Some(_) => Outcome::Failed,
                None if known.job.has_succeeded() => Outcome::Completed,
                None => continue,
            };
            early |= self.ledger.entries[slot.entry].finish(slot.index, outcome) && !known.job.finished;
        }
        if early {
            self.resurvey();
        }
    }

    /// Starts and stops the clocks, and counts executions.
    pub(super) fn keep_time(&mut self) {
        let now = Time(whole_second(self.now));
        let startup = self.failure_policy().and_then(|policy| policy.startup_deadline_seconds);
        self.status.startup_deadline_since =
            startup.map(|_| self.status.startup_deadline_since.take().unwrap_or(now.clone()));

        if self.set.spec.is_suspended() {
            self.status.start_time = None;
            return;
        }
        let resumed = self.status.start_time.is_none();
        self.status.start_time.get_or_insert(now);
        if self.settings.features.execution_attempts {
            let counted = self.status.execution_attempts.map(|count| count.saturating_add(resumed.into()));
            self.status.execution_attempts = counted.or(Some(self.status.restarts.max(0)));
            // Jobs carry the count, so it is stored first, unless it is the 0 of a new set.
            self.decided |=
                self.set.status.is_some() && self.status.execution_attempts != self.stored.execution_attempts;
        }
    }

    /// The positions of the entries that count, and whether one success among them is enough.
    fn targets(&self) -> (Vec<usize>, bool) {
        let everything = || (0..self.survey.entries.len()).collect::<Vec<_>>();
        let Some(policy) = &self.set.spec.success_policy else { return (everything(), false) };
        let mut targets: Vec<_> =
            policy.target_replicated_jobs.iter().filter_map(|name| self.survey.position(name)).collect();
        if policy.target_replicated_jobs.is_empty() {
            targets = everything();
        }
        if targets.iter().all(|at| self.ledger.entries[*at].replicas() == 0) {
            // No Job could ever meet the policy, so the set ends when nothing is left to run.
            return (everything(), false);
        }
        (targets, policy.operator == SuccessOperator::Any)
    }

    pub(super) fn check_success(&mut self) {
        let mut succeeded: Vec<_> = self.ledger.entries.iter().map(|entry| entry.completed()).collect();
        for (slot, known) in &self.survey.unrecorded {
            succeeded[slot.entry] +=
                u32::from(known.job.has_succeeded() && self.outcome(*slot) == Outcome::Open);
        }
        let (targets, any) = self.targets();
        let ended = |at: &usize| {
            let (entry, tolerated) = (&self.ledger.entries[*at], self.survey.entries[*at].tolerated);
            succeeded[*at] + entry.failed() == entry.replicas() && entry.failed() <= tolerated
        };
        let met = if any { targets.iter().any(|at| succeeded[*at] > 0) } else { targets.iter().all(ended) };
        // A set with no Jobs is not done before a queue has admitted it.
        let unadmitted =
            self.set.spec.is_suspended() && self.ledger.entries.iter().all(|entry| entry.replicas() == 0);
        if !met || unadmitted {
            return;
        }
        let mut message =
            format!("The success policy is met: {} succeeded", counted(succeeded.iter().sum::<u32>(), "Job"));
        let accounts = self.ledger.entries.iter().zip(&succeeded);
        let spare: u32 = accounts.map(|(entry, done)| entry.replicas() - done - entry.failed()).sum();
        if spare > 0 {
            message += &format!(", and the set stops without waiting for {spare} more");
        }
        for at in targets.into_iter().filter(|at| self.ledger.entries[*at].failed() > 0) {
            message += &format!(". {}, which is tolerated", self.failed_indexes(at));
        }
        self.finish(Phase::Completed, "AllJobsCompleted", &message);
    }

    pub(super) fn check_deadline(&mut self) {
        let Some((seconds, start)) = self.policy.active_deadline_seconds.zip(self.status.start_time.clone())
        else {
            return;
        };
        if self.has_passed(start.0, seconds) {
            let message = format!("The set has run for longer than its activeDeadlineSeconds of {seconds}");
            self.finish(Phase::Failed, "DeadlineExceeded", &message);
        }
    }

    /// Like every limit, `maxFailedIndexes` applies from the next verdict after it changes.
    pub(super) fn check_failed_indexes(&mut self) {
        let mut entries = self.survey.entries.iter().zip(&self.ledger.entries).enumerate();
        let exceeded = entries.find_map(|(at, (entry, accounts))| {
            entry.max_failed.filter(|max| accounts.failed() > *max).map(|max| (at, max))
        });
        if let Some((at, max)) = exceeded.filter(|_| !self.verdicts.is_empty()) {
            self.fail_for_indexes(at, "MaxFailedIndexesExceeded", &format!("and maxFailedIndexes is {max}"));
        }
    }

    pub(super) fn check_reach(&mut self) {
        let mut at_fault = (0..self.survey.entries.len()).filter(|at| self.ledger.entries[*at].failed() > 0);
        let (Some(first), false) = (at_fault.clone().next(), self.undecided) else { return };
        let stranded = self.stranded();
        let over = |at: &usize| {
            let accounts = &self.ledger.entries[*at];
            accounts.completed() + accounts.failed() == accounts.replicas()
                || (stranded[*at] && self.survey.entries[*at].tally.running == 0)
        };
        if self.targets().0.iter().all(over) {
            let at = at_fault.find(|at| self.is_past_tolerance(*at)).unwrap_or(first);
            let why = match self.is_past_tolerance(at) {
                true => format!("and toleratedFailedIndexes is {}", self.survey.entries[at].tolerated),
                false => "and no Job is left that could succeed".into(),
            };
            self.fail_for_indexes(at, "FailedIndexes", &why);
        }
    }

    /// `2 indexes of shards have failed (3,7)`.
    pub(super) fn failed_indexes(&self, at: usize) -> String {
        let accounts = &self.ledger.entries[at];
        let failed = (0..).zip(accounts.outcomes()).filter(|(_, outcome)| **outcome == Outcome::Failed);
        format!(
            "{} of {} failed for good ({})",
            counted(accounts.failed(), "index"),
            self.survey.entries[at].spec.name,
            write_ranges(failed.map(|(index, _)| index), 80),
        )
    }

    fn fail_for_indexes(&mut self, at: usize, reason: &str, why: &str) {
        let (entry, accounts) = (&self.survey.entries[at].spec.name, &self.ledger.entries[at]);
        // The records of its earlier runs, which were retried, may have other causes.
        let failures = &self.status.failures;
        let is_last_run = |(position, record): &(usize, &FailureRecord)| {
            let for_good = names::split_job(self.name, &record.job)
                .is_some_and(|(name, index)| name == entry && accounts.outcome(index) == Outcome::Failed);
            for_good && failures[position + 1..].iter().all(|later| later.job != record.job)
        };
        let summary = format!("{}, {why}.", self.failed_indexes(at));
        let message = match failures.iter().enumerate().find(is_last_run) {
            Some((_, record)) => {
                let cause = format!("{summary} {}", story::cause(record));
                story::blame(&cause, &story::given_up(&record.rule), &record.job)
            }
            None => {
                let first = (0..accounts.replicas()).find(|at| accounts.outcome(*at) == Outcome::Failed);
                story::blame(&summary, "", &names::job(self.name, entry, first.unwrap_or(0)))
            }
        };
        self.finish(Phase::Failed, reason, &message);
    }

    /// Ends the set without recording what `wanted`, a status too large to store, would have.
    pub(super) fn end_for_size(&mut self, wanted: &JobSetStatus) {
        if self.is_finished() {
            return;
        }
        if self.known.refused_status_bytes.is_some() {
            // The server may have room for nothing more, and a finished set needs no budgets.
            self.status.replicated_jobs_status.iter_mut().for_each(|entry| entry.index_state.clear());
        }
        match conditions::outcome(wanted) {
            Some((phase, Some(end))) => self.finish(phase, &end.reason, &end.message),
            _ => {
                let message =
                    "The records of its indexes no longer fit in the status, so their budgets cannot be kept";
                self.finish(Phase::Failed, "StatusTooLarge", message);
            }
        }
    }

    /// Deletes the set if its TTL has run out, and says whether it has.
    pub(super) fn expire(&mut self) -> bool {
        let ended = conditions::outcome(self.stored).and(self.status.completion_time.clone());
        let Some((seconds, ended)) = self.set.spec.ttl_seconds_after_finished.zip(ended) else {
            // The pass after the one that stores the end sets the timer.
            return false;
        };
        let expired = self.has_passed(ended.0, seconds);
        if expired {
            self.out.ask(Request::DeleteSet(self.set.metadata.resource_version.clone().unwrap_or_default()));
        }
        expired
    }
}
