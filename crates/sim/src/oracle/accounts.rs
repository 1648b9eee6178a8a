//! The oracle's own accounts of a set: counters, outcomes, budgets and backoff.

use jobset_api::{Action, FailurePolicy, Incident, IncidentState, IndexPolicy, JobSetSpec};
use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;

use crate::cluster::{JobAttempt, Set, list_text, lists_index};
use crate::time::{Micros, seconds};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum Outcome {
    #[default]
    Open,
    Completed,
    Failed,
    /// Before it had ended.
    Cancelled,
    /// It is not among its sweep's `indexes`.
    LeftOut,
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
    /// By index, the outcome that a new attempt starts with: `Open`, unless a sweep says otherwise.
    initial: Vec<Outcome>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Accounts {
    pub(super) account: Account,
    pub(super) replicated_jobs: Vec<ReplicatedJob>,
    /// The values of the restart annotation that have been acted on.
    pub(super) restart_requests: Vec<String>,
    pub(super) incidents: Vec<OpenIncident>,
    pub(super) finished: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) struct OpenIncident {
    pub(super) stored: Incident,
    pub(super) first: JobAttempt,
    pub(super) scope: Scope,
    /// The Jobs in its scope, as they were when it opened.
    pub(super) members: Vec<JobAttempt>,
}

impl OpenIncident {
    pub(super) fn stops_the_set(&self) -> bool {
        (self.stored.state, self.scope) == (IncidentState::Failing, Scope::Set)
    }
}

/// What an action comes to, once the limits have had their say.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Decision {
    /// The restart with this number in its streak.
    Restart(i32),
    FailIndex,
    FailSet,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Scope {
    Index,
    ReplicatedJob,
    Set,
}

impl Scope {
    /// Whether this much around one Job takes in the other.
    pub(super) fn covers(self, from: JobAttempt, other: JobAttempt) -> bool {
        match self {
            Self::Set => true,
            Self::ReplicatedJob => from.replicated_job == other.replicated_job,
            Self::Index => (from.replicated_job, from.index) == (other.replicated_job, other.index),
        }
    }
}

pub(super) fn free_restart(scope: Scope) -> Action {
    match scope {
        Scope::Index => Action::RestartJobAndIgnoreMaxRestarts,
        Scope::ReplicatedJob => Action::RestartReplicatedJobAndIgnoreMaxRestarts,
        Scope::Set => Action::RestartJobSetAndIgnoreMaxRestarts,
    }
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

    /// Returns whether the index runs again.
    pub(super) fn retry(&mut self, index: usize) -> bool {
        let (account, outcome) = &mut self.indexes[index];
        let runs = *outcome == Outcome::Failed && self.initial[index] == Outcome::Open;
        if runs {
            *account = Account { restarts: account.restarts + 1, spent: 0, streak: None, ..*account };
            *outcome = Outcome::Open;
        }
        runs
    }

    /// How many indexes success waits for.
    fn needed(&self) -> usize {
        self.indexes.len() - self.count(Outcome::Cancelled) - self.count(Outcome::LeftOut)
    }
}

impl Accounts {
    /// Takes in what the spec says of the indexes: how many there are, and which are not to run.
    pub(super) fn following(mut self, set: &Set) -> Self {
        self.replicated_jobs.resize_with(set.spec.replicated_jobs.len(), ReplicatedJob::default);
        for (of, spec) in self.replicated_jobs.iter_mut().zip(&set.spec.replicated_jobs) {
            let sweep = set.extensions.sweeps.iter().find(|sweep| sweep.replicated_job == spec.name);
            let selected = sweep.and_then(|sweep| sweep.indexes.as_ref()).map(list_text);
            let cancelled = sweep.and_then(|sweep| sweep.cancelled_indexes.as_ref()).map(list_text);
            let initial = |index| match (&selected, &cancelled) {
                (Some(selected), _) if !lists_index(selected, index) => Outcome::LeftOut,
                (_, Some(cancelled)) if lists_index(cancelled, index) => Outcome::Cancelled,
                _ => Outcome::Open,
            };
            of.initial = (0..spec.replicas as usize).map(initial).collect();
            of.indexes.resize(of.initial.len(), Default::default());
            for ((_, outcome), initial) in of.indexes.iter_mut().zip(&of.initial) {
                if *outcome == Outcome::Open {
                    *outcome = *initial;
                }
            }
        }
        self
    }

    /// The current attempt of an index.
    pub(super) fn attempt(&self, replicated_job: usize, index: usize) -> JobAttempt {
        let of = &self.replicated_jobs[replicated_job];
        let own = of.indexes.get(index).map_or(0, |(account, _)| account.restarts);
        JobAttempt { replicated_job, index, number: (self.account.restarts, of.account.restarts + own) }
    }

    pub(super) fn attempts(&self) -> impl Iterator<Item = JobAttempt> {
        let indexes = self
            .replicated_jobs
            .iter()
            .enumerate()
            .flat_map(|(at, e)| (0..e.indexes.len()).map(move |i| (at, i)));
        indexes.map(|(replicated_job, index)| self.attempt(replicated_job, index))
    }

    /// Whether these accounts are older than the Job.
    pub(super) fn is_ahead(&self, attempt: JobAttempt) -> bool {
        attempt.number > self.attempt(attempt.replicated_job, attempt.index).number
            || attempt.index >= self.replicated_jobs[attempt.replicated_job].indexes.len()
    }

    /// Whether its Job has to go.
    pub(super) fn is_stale(&self, attempt: JobAttempt) -> bool {
        self.has_restarted(attempt) || self.outcome(attempt) == Outcome::Cancelled
    }

    pub(super) fn has_restarted(&self, attempt: JobAttempt) -> bool {
        attempt.number < self.attempt(attempt.replicated_job, attempt.index).number
    }

    pub(super) fn outcome(&self, attempt: JobAttempt) -> Outcome {
        let known = self.replicated_jobs[attempt.replicated_job].indexes.get(attempt.index);
        known.map_or(Outcome::LeftOut, |(_, outcome)| *outcome)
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
        let nth = self.next_in_streak(spec, scope, attempt, failed_at);
        let (left, otherwise) = self.budget(spec, scope, attempt);
        let allowed = (cost == 0 || left > 0) && policy.max_consecutive_restarts.is_none_or(|max| nth <= max);
        if allowed { Decision::Restart(nth) } else { otherwise }
    }

    /// What is left of the budget that pays for a restart, and what happens without one.
    fn budget(&self, spec: &JobSetSpec, scope: Scope, attempt: JobAttempt) -> (i32, Decision) {
        if let Some(budget) = own_budget(spec, scope, attempt) {
            return (budget - self.account(scope, attempt).spent, Decision::FailIndex);
        }
        let budget = spec.failure_policy.as_ref().and_then(|policy| policy.max_restarts).unwrap_or(0);
        (budget - self.accounts().map(|account| account.charged).sum::<i32>(), Decision::FailSet)
    }

    fn account_mut(&mut self, scope: Scope, attempt: JobAttempt) -> &mut Account {
        match scope {
            Scope::Set => &mut self.account,
            Scope::ReplicatedJob => &mut self.replicated_jobs[attempt.replicated_job].account,
            Scope::Index => &mut self.replicated_jobs[attempt.replicated_job].indexes[attempt.index].0,
        }
    }

    /// The error is what happens instead, if the budget is spent.
    pub(super) fn charge(
        &mut self,
        spec: &JobSetSpec,
        scope: Scope,
        attempt: JobAttempt,
        cost: i32,
    ) -> Result<(), Decision> {
        let (left, otherwise) = self.budget(spec, scope, attempt);
        if cost > 0 && left <= 0 {
            return Err(otherwise);
        }
        let account = self.account_mut(scope, attempt);
        *if own_budget(spec, scope, attempt).is_some() {
            &mut account.spent
        } else {
            &mut account.charged
        } += cost;
        Ok(())
    }

    /// Records a restart that [`Self::decide`] has allowed, and that is stored at `now`.
    pub(super) fn restart(
        &mut self,
        spec: &JobSetSpec,
        action: Action,
        attempt: JobAttempt,
        nth: i32,
        now: Micros,
    ) {
        let (scope, cost) = effect(action);
        self.restart_outside_streak(scope, attempt);
        self.end_streaks_within(scope, attempt);
        let account = self.account_mut(scope, attempt);
        account.streak = spec.failure_policy.as_ref().map(|policy| (nth, now + wait(policy, nth)));
        *if own_budget(spec, scope, attempt).is_some() {
            &mut account.spent
        } else {
            &mut account.charged
        } += cost.unwrap_or(0);
    }

    pub(super) fn restart_outside_streak(&mut self, scope: Scope, from: JobAttempt) {
        for job in self.attempts().filter(|job| scope.covers(from, *job)).collect::<Vec<_>>() {
            let of = &mut self.replicated_jobs[job.replicated_job];
            of.indexes[job.index].1 = of.initial[job.index];
        }
        self.account_mut(scope, from).restarts += 1;
    }

    fn end_streaks_within(&mut self, scope: Scope, from: JobAttempt) {
        for job in self.attempts().filter(|job| scope.covers(from, *job)).collect::<Vec<_>>() {
            for narrower in [Scope::Index, Scope::ReplicatedJob].into_iter().filter(|other| *other < scope) {
                self.account_mut(narrower, job).streak = None;
            }
        }
    }

    pub(super) fn restart_on_request(&mut self, now: Micros) {
        self.restart_outside_streak(Scope::Set, JobAttempt::default());
        self.end_streaks_within(Scope::Set, JobAttempt::default());
        self.account.streak = self.account.streak.map(|(count, until)| (count, until.min(now)));
    }

    /// An index that has ended or been cancelled meanwhile stays as it is.
    pub(super) fn fail(&mut self, attempt: JobAttempt) {
        let (account, outcome) = &mut self.replicated_jobs[attempt.replicated_job].indexes[attempt.index];
        if *outcome == Outcome::Open {
            (account.streak, *outcome) = (None, Outcome::Failed);
        }
    }

    /// Whether its Jobs have to stop while an incident's cause is settled.
    pub(super) fn is_failing(&self) -> bool {
        self.incidents.iter().any(OpenIncident::stops_the_set)
    }

    /// Whether an incident that may fail this index is open.
    pub(super) fn is_about_to_fail(&self, job: JobAttempt) -> bool {
        self.incidents.iter().any(|open| open.stored.state == IncidentState::Failing && open.first == job)
    }

    /// Whether this Job has to wait until the old pods around it have gone.
    pub(super) fn is_clearing_up(&self, job: JobAttempt) -> bool {
        let mut clearing_up =
            self.incidents.iter().filter(|open| open.stored.state == IncidentState::ClearingUp);
        clearing_up.any(|open| open.scope.covers(open.first, job))
    }

    /// Whether the success policy is met, if these indexes count as succeeded.
    pub(super) fn is_met(&self, spec: &JobSetSpec, succeeded: impl Fn(JobAttempt) -> bool) -> bool {
        let policy = spec.success_policy.clone().unwrap_or_default();
        let named = &policy.target_replicated_jobs;
        let mut targets = (0..self.replicated_jobs.len())
            .filter(|at| named.is_empty() || named.contains(&spec.replicated_jobs[*at].name));
        let is_needed = |attempt| !matches!(self.outcome(attempt), Outcome::Cancelled | Outcome::LeftOut);
        let successes = |at: usize| {
            self.attempts().filter(move |job| job.replicated_job == at).filter(|job| succeeded(*job))
        };
        match policy.operator {
            _ if targets.clone().all(|at| self.replicated_jobs[at].needed() == 0) => true,
            jobset_api::SuccessOperator::Any => targets.any(|at| successes(at).next().is_some()),
            jobset_api::SuccessOperator::All => targets.all(|at| {
                let failed = self.replicated_jobs[at].count(Outcome::Failed);
                successes(at).filter(|job| is_needed(*job)).count() + failed.min(tolerated(spec, at))
                    >= self.replicated_jobs[at].needed()
            }),
        }
    }
}

fn own_budget(spec: &JobSetSpec, scope: Scope, attempt: JobAttempt) -> Option<i32> {
    index_policy(spec, attempt.replicated_job)?.max_restarts_per_index.filter(|_| scope == Scope::Index)
}
