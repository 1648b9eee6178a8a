//! Every change to a stored status must follow from something that really happened.

use jobset_api::{Action, IncidentState, JobSetStatus, ReplicatedJobStatus, keys};
use jobset_planner::Verdict;

use super::accounts::{Account, Accounts, Outcome, Scope, amount, index_policy};
use super::incidents::Write;
use super::{Checked, Oracle, Sender, require, steering};
use crate::Seen;
use crate::cluster::{End, JobAttempt, Set, Store, lists_index};
use crate::time::{micros, seconds};

fn listed(list: &[i32], index: usize) -> i32 {
    list.get(index).copied().unwrap_or(0)
}

fn stored_outcome(replicated_job: &ReplicatedJobStatus, index: usize) -> Outcome {
    let has = |ranges: &str| lists_index(ranges, index);
    match (has(&replicated_job.completed_indexes), has(&replicated_job.failed_indexes)) {
        (true, _) => Outcome::Completed,
        (_, true) => Outcome::Failed,
        _ => Outcome::Open,
    }
}

/// The condition that ends a set: its type, reason and time.
fn ending(status: &JobSetStatus) -> Option<(&str, &str, i64)> {
    let end = status
        .conditions
        .iter()
        .find(|c| matches!(&*c.type_, "Completed" | "Failed") && c.status == "True")?;
    Some((&end.type_, &end.reason, micros(end.last_transition_time.0)))
}

fn compare(what: std::fmt::Arguments<'_>, stored: (i32, i32), due: &Account, earlier: &Account) -> Checked {
    let fell = stored.0 < earlier.restarts || stored.1 < earlier.charged;
    require!(CountersRise, !fell, "the restarts and charges of {what} fall to {stored:?}");
    let due = (due.restarts, due.charged);
    require!(ChargedOnce, stored == due, "the restarts and charges of {what} are {stored:?}, not {due:?}");
    Ok(())
}

impl Oracle {
    /// Returns the accounts after this write.
    pub(super) fn check_status(
        &mut self,
        set: &Set,
        claims: &[Verdict],
        sender: &Sender,
        store: &Store,
    ) -> Checked<Accounts> {
        let stored = self.set_at(sender.set, u64::MAX)?;
        let (earlier, old_set) = (stored.accounts.clone(), stored.set.clone());
        let (old, status) = (&old_set.status, &set.status);
        let (spec, replicated_jobs) = (&set.spec, &status.replicated_jobs_status);
        require!(
            CountersRise,
            replicated_jobs.len() == earlier.replicated_jobs.len(),
            "the status lacks a replicated Job"
        );
        if earlier.finished {
            let same = ending(old) == ending(status) && old.terminal_state == status.terminal_state;
            require!(Terminal, same && claims.is_empty(), "{:?} becomes {:?}", ending(old), ending(status));
        }
        require!(
            CountersRise,
            old.execution_attempts <= status.execution_attempts,
            "executionAttempts falls"
        );

        let mut accounts = Accounts::clone(&earlier);
        self.record_requests(&mut accounts, (&old_set, set), sender)?;
        // A restart of one index that no verdict or incident claims can only replace what a suspension killed.
        for attempt in earlier.attempts() {
            let opens_incident = set.status_extensions.incidents.iter().any(|incident| {
                incident.state == IncidentState::Restarting
                    && incident.first.job == attempt.name()
                    && incident.first.job_attempt == i64::from(attempt.number.1)
                    && incident.first.attempt == i64::from(attempt.number.0)
            });
            let account = &mut accounts.replicated_jobs[attempt.replicated_job].indexes[attempt.index].0;
            if listed(&replicated_jobs[attempt.replicated_job].job_restarts, attempt.index) > account.restarts
                && !claims.iter().any(|claim| claim.job == attempt.name())
                && !opens_incident
                && earlier.wants(attempt)
                && self.runs_at(sender.set, attempt).any(|run| run.failed_suspended)
            {
                account.restarts += 1;
                self.count(Seen::SuspendedJobReplaced);
            }
        }
        let mut fails_set = self.record_incidents(&mut accounts, claims, Write { set, sender, store })?;
        if status.restarts > accounts.account.restarts && self.needs_new_jobs(&old_set) {
            // It costs what the in-place restart that it replaces would have.
            let is_free = status.restarts_count_towards_max == accounts.account.charged;
            let action =
                if is_free { Action::RestartJobSetAndIgnoreMaxRestarts } else { Action::RestartJobSet };
            let nth = accounts.next_in_streak(spec, Scope::Set, JobAttempt::default(), Some(sender.clock));
            accounts.restart(spec, action, JobAttempt::default(), nth, sender.clock);
            self.count(Seen::RecreatedAfterSuccess);
        }
        fails_set |= ending(status).is_some_and(|(_, reason, _)| reason == "ReachedMaxRestarts")
            && self.may_have_spent_shared_budget(set);

        compare(
            format_args!("the set"),
            (status.restarts, status.restarts_count_towards_max),
            &accounts.account,
            &earlier.account,
        )?;
        for (at, stored) in replicated_jobs.iter().enumerate() {
            let (due, before) = (&accounts.replicated_jobs[at], &earlier.replicated_jobs[at]);
            let counts = (stored.restarts, stored.restarts_count_towards_max);
            compare(format_args!("{}", stored.name), counts, &due.account, &before.account)?;
            for (index, (due, before)) in due.indexes.iter().zip(&before.indexes).enumerate() {
                let counts = (
                    listed(&stored.job_restarts, index),
                    listed(&stored.job_restarts_count_towards_max, index),
                );
                compare(format_args!("{}-{index}", stored.name), counts, &due.0, &before.0)?;
            }
        }
        let total: i32 = accounts.accounts().map(|account| account.restarts).sum();
        let in_place = status.current_in_place_restart_attempt.unwrap_or(0);
        let due = i64::from(total)..=i64::from(total + in_place);
        require!(
            ChargedOnce,
            status.total_restarts.is_some_and(|n| due.contains(&n)),
            "totalRestarts is not in {due:?}"
        );
        require!(CountersRise, old.total_restarts <= status.total_restarts, "totalRestarts falls");

        if !earlier.finished {
            self.check_ending(&accounts, (&old_set, set), (fails_set, !claims.is_empty()), sender)?;
        }
        accounts.finished = status.terminal_state.is_some();
        self.record_outcomes(&mut accounts, replicated_jobs, sender)?;
        self.check_barrier(&old_set, set, &accounts)?;
        Ok(accounts)
    }

    pub(super) fn has_succeeded(&self, sender: &Sender, attempt: JobAttempt) -> bool {
        self.runs_at(sender.set, attempt).any(|run| run.job.status.end == Some(End::Succeeded))
    }

    fn record_outcomes(
        &self,
        accounts: &mut Accounts,
        stored: &[ReplicatedJobStatus],
        sender: &Sender,
    ) -> Checked {
        for attempt in accounts.attempts().collect::<Vec<_>>() {
            let (known, outcome) =
                (accounts.outcome(attempt), stored_outcome(&stored[attempt.replicated_job], attempt.index));
            if known == outcome
                || (outcome == Outcome::Open && matches!(known, Outcome::Cancelled | Outcome::LeftOut))
            {
                continue;
            }
            let job = attempt.name();
            // A Job may have succeeded before its cancellation was seen.
            let may_end =
                known == Outcome::Open || (known, outcome) == (Outcome::Cancelled, Outcome::Completed);
            require!(CountersRise, may_end, "{job} was {known:?} and becomes {outcome:?}");
            // The failures of a finished set are recorded with no verdict.
            let failed = || self.runs_at(sender.set, attempt).any(|run| run.job.has_failed());
            let real = if outcome == Outcome::Completed {
                self.has_succeeded(sender, attempt)
            } else {
                accounts.finished && failed()
            };
            require!(ChargedOnce, real, "{job} is recorded as {outcome:?} for no reason");
            accounts.replicated_jobs[attempt.replicated_job].indexes[attempt.index].1 = outcome;
        }
        Ok(())
    }

    fn check_ending(
        &mut self,
        accounts: &Accounts,
        (old_set, set): (&Set, &Set),
        (fails_set, judged): (bool, bool),
        sender: &Sender,
    ) -> Checked {
        let (spec, status) = (&*set.spec, &set.status);
        let (old, old_incidents) = (&old_set.status, &old_set.status_extensions.incidents);
        let failed = |at: usize| accounts.replicated_jobs[at].count(Outcome::Failed);
        let too_many = (0..accounts.replicated_jobs.len()).any(|at| {
            amount(index_policy(spec, at).and_then(|policy| policy.max_failed_indexes.as_ref()))
                .is_some_and(|max| failed(at) > max)
        });
        let end = ending(status);
        require!(
            Terminal,
            end.map(|(word, ..)| word) == status.terminal_state.as_deref(),
            "terminalState is not {end:?}"
        );
        let Some((word, reason, _)) = end else {
            require!(Budget, !(fails_set || judged && too_many), "the set goes on past a limit");
            return Ok(());
        };
        steering::check_no_retry_waits(set)?;
        let justified = match reason {
            _ if word == "Completed" => {
                // Success stands, though an incident that it closes finds the budget spent.
                (!fails_set || !old_incidents.is_empty())
                    && accounts.is_met(spec, |attempt| {
                        accounts.outcome(attempt) != Outcome::Failed && self.has_succeeded(sender, attempt)
                    })
            }
            "DeadlineExceeded" => {
                let limit = spec
                    .active_deadline_seconds
                    .zip(old.start_time.as_ref())
                    .filter(|_| !spec.is_suspended());
                limit.is_some_and(|(limit, start)| micros(start.0) + seconds(limit) <= sender.clock)
            }
            "Stopped" => set.stored.annotations[keys::STOP].is_string(),
            "MaxFailedIndexesExceeded" => too_many,
            "FailedIndexes" => {
                let may_succeed =
                    |attempt| matches!(accounts.outcome(attempt), Outcome::Open | Outcome::Completed);
                !accounts.is_met(spec, may_succeed)
                    || (0..accounts.replicated_jobs.len())
                        .any(|at| failed(at) > super::accounts::tolerated(spec, at))
            }
            _ => fails_set,
        };
        require!(Terminal, justified, "the set ends as {word} by {reason} with no cause");
        self.count(if word == "Completed" { Seen::SetCompleted } else { Seen::SetFailed });
        Ok(())
    }
}
