//! The oracle's own accounts of a set: counters, outcomes, budgets and backoff.

use jobset_api::{Action, FailurePolicy, IndexPolicy, JobSetSpec};
use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;

use crate::cluster::JobAttempt;
use crate::time::{Micros, seconds};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum Outcome {
    #[default]
    Open,
    Completed,
    Failed,
}

/// The restarts of the set, a replicated Job or an index.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) struct Account {
    pub(super) restarts: i32,
    /// Those charged to `maxRestarts`.
    pub(super) charged: i32,
    /// Those charged to `maxRestartsPerIndex`.
    spent: i32,
    /// How many there have been in a row, and when the wait for the last one ends.
    streak: Option<(i32, Micros)>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct ReplicatedJob {
    pub(super) account: Account,
    pub(super) indexes: Vec<(Account, Outcome)>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Accounts {
    pub(super) account: Account,
    pub(super) replicated_jobs: Vec<ReplicatedJob>,
    pub(super) finished: bool,
}

/// What an action comes to, once the limits have had their say.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Decision {
    /// The restart with this number in its streak.
    Restart(i32),
    FailIndex,
    FailSet,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Scope {
    Index,
    ReplicatedJob,
    Set,
}

/// What an action applies to and, if it restarts that, what it costs.
pub(super) fn effect(action: Action) -> (Scope, Option<i32>) {
    match action {
        Action::FailJob => (Scope::Index, None),
        Action::RestartJob => (Scope::Index, Some(1)),
        Action::RestartJobAndIgnoreMaxRestarts => (Scope::Index, Some(0)),
        Action::RestartReplicatedJob => (Scope::ReplicatedJob, Some(1)),
        Action::RestartReplicatedJobAndIgnoreMaxRestarts => (Scope::ReplicatedJob, Some(0)),
        Action::FailJobSet => (Scope::Set, None),
        Action::RestartJobSet => (Scope::Set, Some(1)),
        Action::RestartJobSetAndIgnoreMaxRestarts => (Scope::Set, Some(0)),
    }
}

pub(super) fn index_policy(spec: &JobSetSpec, replicated_job: usize) -> Option<&IndexPolicy> {
    spec.index_policies
        .iter()
        .find(|policy| policy.replicated_job == spec.replicated_jobs[replicated_job].name)
}

/// The generated sets have no percentages.
pub(super) fn amount(amount: Option<&IntOrString>) -> Option<usize> {
    match amount? {
        IntOrString::Int(count) => usize::try_from(*count).ok(),
        IntOrString::String(_) => None,
    }
}

pub(super) fn tolerated(spec: &JobSetSpec, replicated_job: usize) -> usize {
    amount(index_policy(spec, replicated_job).and_then(|policy| policy.tolerated_failed_indexes.as_ref()))
        .unwrap_or(0)
}

fn wait(policy: &FailurePolicy, nth: i32) -> Micros {
    let backoff = policy.backoff.unwrap_or_default();
    let (mut wait, max) = (0, backoff.max_seconds.unwrap_or(360));
    for _ in backoff.immediate_restarts.unwrap_or(1)..nth {
        wait = if wait == 0 { backoff.initial_seconds.unwrap_or(10) } else { max.min(wait * 2) };
    }
    seconds(wait.min(max))
}

impl ReplicatedJob {
    pub(super) fn count(&self, wanted: Outcome) -> usize {
        self.indexes.iter().filter(|(_, outcome)| *outcome == wanted).count()
    }

    fn start_over(&mut self) {
        self.indexes
            .iter_mut()
            .for_each(|(account, outcome)| (account.streak, *outcome) = (None, Outcome::Open));
    }
}

impl Accounts {
    pub(super) fn new(spec: &JobSetSpec) -> Self {
        let replicated_job = |replicas| ReplicatedJob {
            indexes: vec![Default::default(); replicas],
            ..ReplicatedJob::default()
        };
        Self {
            replicated_jobs: spec
                .replicated_jobs
                .iter()
                .map(|e| replicated_job(e.replicas as usize))
                .collect(),
            ..Self::default()
        }
    }

    /// The current attempt of an index.
    pub(super) fn attempt(&self, replicated_job: usize, index: usize) -> JobAttempt {
        let of = &self.replicated_jobs[replicated_job];
        JobAttempt {
            replicated_job,
            index,
            number: (self.account.restarts, of.account.restarts + of.indexes[index].0.restarts),
        }
    }

    pub(super) fn attempts(&self) -> impl Iterator<Item = JobAttempt> {
        let indexes = self
            .replicated_jobs
            .iter()
            .enumerate()
            .flat_map(|(at, e)| (0..e.indexes.len()).map(move |i| (at, i)));
        indexes.map(|(replicated_job, index)| self.attempt(replicated_job, index))
    }

    pub(super) fn is_stale(&self, attempt: JobAttempt) -> bool {
        attempt.number < self.attempt(attempt.replicated_job, attempt.index).number
    }

    pub(super) fn outcome(&self, attempt: JobAttempt) -> Outcome {
        self.replicated_jobs[attempt.replicated_job].indexes[attempt.index].1
    }

    /// Whether this attempt of an index is the current one and still has to run.
    pub(super) fn wants(&self, attempt: JobAttempt) -> bool {
        !self.finished
            && self.attempt(attempt.replicated_job, attempt.index) == attempt
            && self.outcome(attempt) == Outcome::Open
    }

    pub(super) fn accounts(&self) -> impl Iterator<Item = &Account> {
        let narrower = self
            .replicated_jobs
            .iter()
            .flat_map(|e| e.indexes.iter().map(|(account, _)| account).chain([&e.account]));
        narrower.chain([&self.account])
    }

    fn account(&self, scope: Scope, attempt: JobAttempt) -> &Account {
        match scope {
            Scope::Set => &self.account,
            Scope::ReplicatedJob => &self.replicated_jobs[attempt.replicated_job].account,
            Scope::Index => &self.replicated_jobs[attempt.replicated_job].indexes[attempt.index].0,
        }
    }

    /// When the last of the waits that hold an index back ends.
    pub(super) fn due(&self, attempt: JobAttempt) -> Option<Micros> {
        let ends =
            [Scope::Set, Scope::ReplicatedJob, Scope::Index].map(|scope| self.account(scope, attempt).streak);
        ends.into_iter().flatten().map(|(_, until)| until).max()
    }

    /// The number that a restart would have in its streak.
    pub(super) fn next_in_streak(
        &self,
        spec: &JobSetSpec,
        scope: Scope,
        attempt: JobAttempt,
        failed_at: Option<Micros>,
    ) -> i32 {
        let backoff = spec.failure_policy.as_ref().and_then(|policy| policy.backoff).unwrap_or_default();
        let reset = seconds(backoff.reset_after_seconds.unwrap_or(600));
        match self.account(scope, attempt).streak {
            Some((count, until)) if failed_at.is_none_or(|time| time - until < reset) => count + 1,
            _ => 1,
        }
    }

    /// `failed_at` is `None` for an attempt that never started.
    pub(super) fn decide(
        &self,
        spec: &JobSetSpec,
        action: Action,
        attempt: JobAttempt,
        failed_at: Option<Micros>,
    ) -> Decision {
        let (scope, cost) = effect(action);
        let Some((cost, policy)) = cost.zip(spec.failure_policy.as_ref()) else {
            return if scope == Scope::Index { Decision::FailIndex } else { Decision::FailSet };
        };
        let account = self.account(scope, attempt);
        let nth = self.next_in_streak(spec, scope, attempt, failed_at);
        let (spent, budget, otherwise) = match own_budget(spec, scope, attempt) {
            Some(budget) => (account.spent, budget, Decision::FailIndex),
            None => (
                self.accounts().map(|a| a.charged).sum(),
                policy.max_restarts.unwrap_or(0),
                Decision::FailSet,
            ),
        };
        let allowed =
            (cost == 0 || spent < budget) && policy.max_consecutive_restarts.is_none_or(|max| nth <= max);
        if allowed { Decision::Restart(nth) } else { otherwise }
    }

    /// Records a restart that is stored at `now`.
    pub(super) fn restart(
        &mut self,
        spec: &JobSetSpec,
        action: Action,
        attempt: JobAttempt,
        nth: i32,
        now: Micros,
    ) {
        let (scope, cost) = effect(action);
        let account = match scope {
            Scope::Set => {
                for replicated_job in &mut self.replicated_jobs {
                    replicated_job.start_over();
                    replicated_job.account.streak = None;
                }
                &mut self.account
            }
            Scope::ReplicatedJob => {
                self.replicated_jobs[attempt.replicated_job].start_over();
                &mut self.replicated_jobs[attempt.replicated_job].account
            }
            Scope::Index => &mut self.replicated_jobs[attempt.replicated_job].indexes[attempt.index].0,
        };
        account.restarts += 1;
        account.streak = spec.failure_policy.as_ref().map(|policy| (nth, now + wait(policy, nth)));
        let payer = if own_budget(spec, scope, attempt).is_some() {
            &mut account.spent
        } else {
            &mut account.charged
        };
        *payer += cost.unwrap_or(0);
    }

    /// Whether the success policy is met, if these indexes count as succeeded.
    pub(super) fn is_met(&self, spec: &JobSetSpec, succeeded: impl Fn(JobAttempt) -> bool) -> bool {
        let policy = spec.success_policy.clone().unwrap_or_default();
        let named = &policy.target_replicated_jobs;
        let mut targets = (0..self.replicated_jobs.len())
            .filter(|at| named.is_empty() || named.contains(&spec.replicated_jobs[*at].name));
        let successes = |at: usize| {
            self.attempts().filter(|attempt| attempt.replicated_job == at && succeeded(*attempt)).count()
        };
        match policy.operator {
            jobset_api::SuccessOperator::Any => targets.any(|at| successes(at) > 0),
            jobset_api::SuccessOperator::All => targets.all(|at| {
                let failed = self.replicated_jobs[at].count(Outcome::Failed);
                successes(at) + failed.min(tolerated(spec, at)) >= self.replicated_jobs[at].indexes.len()
            }),
        }
    }
}

fn own_budget(spec: &JobSetSpec, scope: Scope, attempt: JobAttempt) -> Option<i32> {
    index_policy(spec, attempt.replicated_job)?.max_restarts_per_index.filter(|_| scope == Scope::Index)
}
