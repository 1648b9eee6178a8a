//! Conditions, the phase and the counts.

use jobset_api::{JobSetStatus, Phase};
use jobset_retry::Outcome;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Condition, MicroTime, Time};

use super::{Pass, int32};
use crate::Event;
use crate::text::{MAX_NOTE, plain, whole_second};

const SUSPENDED: &str = "Suspended";
const RESTARTING: &str = "RestartingJobSet";
const STARTING: &str = "StartupPolicyInProgress";
const STARTED: &str = "StartupPolicyCompleted";

fn holding<'a>(status: &'a JobSetStatus, kind: &str) -> Option<&'a Condition> {
    status.conditions.iter().find(|condition| condition.type_ == kind && condition.status == "True")
}

/// How the set ended, if it has, with the condition that says so.
pub(super) fn outcome(status: &JobSetStatus) -> Option<(Phase, Option<&Condition>)> {
    [(Phase::Completed, "Completed"), (Phase::Failed, "Failed")].into_iter().find_map(|(phase, word)| {
        let condition = holding(status, word);
        (condition.is_some() || status.terminal_state.as_deref() == Some(word)).then_some((phase, condition))
    })
}

impl Pass<'_> {
    pub(super) fn is_finished(&self) -> bool {
        outcome(&self.status).is_some()
    }

    /// Sets a condition, with its Event. One that has never held is not listed as false.
    fn set_condition(&mut self, kind: &str, holds: bool, reason: &str, message: &str) {
        let new = Condition {
            type_: kind.into(),
            status: if holds { "True" } else { "False" }.into(),
            reason: reason.into(),
            message: plain(message, MAX_NOTE),
            last_transition_time: Time(whole_second(self.now)),
            observed_generation: None,
        };
        match self.status.conditions.iter_mut().find(|condition| condition.type_ == kind) {
            Some(old) if old.status == new.status => {
                *old = Condition { last_transition_time: old.last_transition_time.clone(), ..new }
            }
            Some(old) => *old = new,
            None if holds => self.status.conditions.push(new),
            None => return,
        }
        self.events.push(Event::new(holds && matches!(kind, "Failed" | RESTARTING), reason, message));
    }

    /// Like `set_condition`, but leaves one that already has this status and reason.
    fn keep_condition(&mut self, kind: &str, holds: bool, reason: &str, message: &str) {
        let same = |c: &Condition| c.type_ == kind && (c.status == "True") == holds && c.reason == reason;
        if !self.status.conditions.iter().any(same) {
            self.set_condition(kind, holds, reason, message);
        }
    }

    pub(super) fn finish(&mut self, phase: Phase, reason: &str, message: &str) {
        let word = phase.to_string();
        self.keep_condition(RESTARTING, false, &format!("JobSet{word}"), "The set has finished");
        self.set_condition(&word, true, reason, message);
        // Some clients take the first true condition as the state.
        self.status.conditions.sort_by_key(|condition| condition.type_ != word);
        self.decided = true;
    }

    /// Notes a restart of the whole set.
    pub(super) fn restarted(&mut self, reason: &str, message: &str) {
        // The schema restricts a reason, and a set stored without admission can name a rule anything.
        let allowed = reason.chars().filter(|c| c.is_ascii_alphanumeric() || "_,:".contains(*c));
        let reason: String = allowed.take(256).collect();
        self.set_condition(RESTARTING, true, reason.trim_end_matches([',', ':']), message);
        self.status.start_time = self.status.start_time.take().map(|_| Time(whole_second(self.now)));
        if self.settings.features.execution_attempts {
            self.status.execution_attempts =
                self.status.execution_attempts.map(|count| count.saturating_add(1));
        }
    }

    /// Brings the rest of the status up to date, and returns whether everything is ready.
    pub(super) fn report(&mut self) -> bool {
        self.report_counts();
        let all_ready = !self.set.spec.is_suspended() && self.unready() == 0 && !self.undecided;
        let end = outcome(&self.status)
            .map(|(phase, condition)| (phase, condition.map(|c| c.last_transition_time.clone())));
        let phase = match end {
            Some((phase, time)) => {
                let time = time.or(self.status.completion_time.take());
                self.status.completion_time = time.or(Some(Time(whole_second(self.now))));
                self.status.terminal_state = Some(phase.to_string());
                self.status.next_restart_time = None;
                phase
            }
            None => {
                let due = self.ledger.next_due(self.now).filter(|due| !self.has_passed(*due, 0));
                self.status.next_restart_time = due.map(MicroTime);
                self.report_unfinished(all_ready)
            }
        };
        self.status.phase = Some(phase);
        self.status.message = self.message(phase);
        for condition in &mut self.status.conditions {
            condition.observed_generation = self.set.metadata.generation;
        }
        all_ready
    }

    fn report_counts(&mut self) {
        let entries = self.survey.entries.iter().zip(&self.ledger.entries);
        for (item, (entry, accounts)) in self.status.replicated_jobs_status.iter_mut().zip(entries) {
            item.ready = int32(entry.tally.ready);
            item.active = int32(entry.tally.active);
            item.suspended = int32(entry.tally.suspended);
            item.succeeded = int32(accounts.completed().saturating_sub(entry.tally.succeeding));
            item.failed = int32(accounts.failed().saturating_sub(entry.tally.failing));
        }
        let in_place =
            u64::try_from(self.charged_attempts(self.status.current_in_place_restart_attempt.unwrap_or(0)))
                .unwrap_or(0);
        let total = i64::try_from(
            self.ledger.total_restarts().max(in_place + u64::from(self.ledger.free_restarts())),
        );
        self.status.total_restarts = total.ok().max(
            self.status.total_restarts.filter(|_| self.status.current_in_place_restart_attempt.is_some()),
        );
        let left = u64::from(self.limits(0).max_restarts).saturating_sub(self.ledger.used().max(in_place));
        self.status.restarts_remaining = self.failure_policy().map(|_| int32(left));
    }

    /// How many Jobs should be ready and are not. `maxActive` excuses those that it holds back.
    pub(super) fn unready(&self) -> u32 {
        let entries = self.survey.entries.iter().zip(&self.ledger.entries);
        let unready = entries.map(|(entry, accounts)| {
            let open = accounts.replicas() - accounts.completed() - accounts.failed();
            open.min(entry.max_active.unwrap_or(open)).saturating_sub(entry.tally.ready)
        });
        unready.sum()
    }

    fn report_unfinished(&mut self, all_ready: bool) -> Phase {
        if self.set.spec.is_suspended() {
            let untold = self.survey.summaries().any(|(slot, job, _)| {
                !(job.suspend || job.terminating || job.ended) && self.outcome(slot) == Outcome::Open
            });
            if !untold {
                self.keep_condition(SUSPENDED, true, "SuspendedJobs", "The set is suspended");
                self.keep_condition(RESTARTING, false, "JobSetSuspended", "The set is suspended");
            }
        } else {
            self.keep_condition(SUSPENDED, false, "ResumeJobs", "The set is resumed");
            if all_ready && holding(&self.status, RESTARTING).is_some() {
                self.set_condition(RESTARTING, false, "JobsReady", "All Jobs are ready again");
            }
            if self.set.spec.starts_in_order() {
                let done = (0..self.survey.entries.len()).all(|at| self.has_started(at));
                let starting =
                    if done { "No entry is left to start" } else { "The entries are starting in order" };
                self.keep_condition(STARTING, !done, "InOrderStartupPolicyInProgress", starting);
                let started = if done { "Every entry has started" } else { "Not every entry has started" };
                self.keep_condition(STARTED, done, "InOrderStartupPolicyCompleted", started);
            }
        }

        let ran = self.progressed
            || self.survey.entries.iter().any(|entry| entry.tally.ready > 0)
            || self.stored.phase == Some(Phase::Running)
            || (self.stored.phase == Some(Phase::Restarting) && all_ready);
        match (holding(&self.status, SUSPENDED), holding(&self.status, RESTARTING)) {
            (Some(_), _) => Phase::Suspended,
            (None, Some(_)) => Phase::Restarting,
            (None, None) if ran => Phase::Running,
            (None, None) => Phase::Pending,
        }
    }
}
