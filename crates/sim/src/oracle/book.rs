//! The oracle's own accounts of a set: counters, outcomes, budgets and backoff.

use jobset_api::{Action, FailurePolicy, IndexPolicy, JobSetSpec};
use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;

use crate::cluster::Place;
use crate::time::{Micros, seconds};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum Outcome {
    #[default]
    Open,
    Completed,
    Failed,
}

/// The restarts of the set, an entry or an index.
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
pub(super) struct Entry {
    pub(super) account: Account,
    pub(super) indexes: Vec<(Account, Outcome)>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Book {
    pub(super) account: Account,
    pub(super) entries: Vec<Entry>,
    pub(super) finished: bool,
}

/// What an action comes to, once the limits have had their say.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Sentence {
    /// The restart with this number in its streak.
    Restart(i32),
    FailIndex,
    FailSet,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Reach {
    Index,
    Entry,
    Set,
}

/// What an action applies to and, if it restarts that, what it costs.
pub(super) fn meaning(action: Action) -> (Reach, Option<i32>) {
    match action {
        Action::FailJob => (Reach::Index, None),
        Action::RestartJob => (Reach::Index, Some(1)),
        Action::RestartJobAndIgnoreMaxRestarts => (Reach::Index, Some(0)),
        Action::RestartReplicatedJob => (Reach::Entry, Some(1)),
        Action::RestartReplicatedJobAndIgnoreMaxRestarts => (Reach::Entry, Some(0)),
        Action::FailJobSet => (Reach::Set, None),
        Action::RestartJobSet => (Reach::Set, Some(1)),
        Action::RestartJobSetAndIgnoreMaxRestarts => (Reach::Set, Some(0)),
    }
}

pub(super) fn index_policy(spec: &JobSetSpec, entry: usize) -> Option<&IndexPolicy> {
    spec.index_policies.iter().find(|policy| policy.replicated_job == spec.replicated_jobs[entry].name)
}

/// The generated sets have no percentages.
pub(super) fn amount(amount: Option<&IntOrString>) -> Option<usize> {
    match amount? {
        IntOrString::Int(count) => usize::try_from(*count).ok(),
        IntOrString::String(_) => None,
    }
}

pub(super) fn tolerated(spec: &JobSetSpec, entry: usize) -> usize {
    amount(index_policy(spec, entry).and_then(|policy| policy.tolerated_failed_indexes.as_ref())).unwrap_or(0)
}

fn wait(policy: &FailurePolicy, nth: i32) -> Micros {
    let backoff = policy.backoff.unwrap_or_default();
    let mut wait = 0;
    for _ in backoff.immediate_restarts.unwrap_or(1)..nth {
        wait = if wait == 0 { backoff.initial_seconds.unwrap_or(10) } else { wait * 2 };
    }
    seconds(wait.min(backoff.max_seconds.unwrap_or(360)))
}

impl Entry {
    pub(super) fn count(&self, wanted: Outcome) -> usize {
        self.indexes.iter().filter(|(_, outcome)| *outcome == wanted).count()
    }

    fn start_over(&mut self) {
        self.indexes
            .iter_mut()
            .for_each(|(account, outcome)| (account.streak, *outcome) = (None, Outcome::Open));
    }
}

impl Book {
    pub(super) fn new(spec: &JobSetSpec) -> Self {
        let entry = |replicas| Entry { indexes: vec![Default::default(); replicas], ..Entry::default() };
        Self {
            entries: spec.replicated_jobs.iter().map(|e| entry(e.replicas as usize)).collect(),
            ..Self::default()
        }
    }

    /// The current attempt of an index.
    pub(super) fn place(&self, entry: usize, index: usize) -> Place {
        let of = &self.entries[entry];
        Place {
            entry,
            index,
            attempt: (self.account.restarts, of.account.restarts + of.indexes[index].0.restarts),
        }
    }

    pub(super) fn places(&self) -> impl Iterator<Item = Place> {
        let indexes =
            self.entries.iter().enumerate().flat_map(|(at, e)| (0..e.indexes.len()).map(move |i| (at, i)));
        indexes.map(|(entry, index)| self.place(entry, index))
    }

    pub(super) fn is_stale(&self, place: Place) -> bool {
        place.attempt < self.place(place.entry, place.index).attempt
    }

    pub(super) fn outcome(&self, place: Place) -> Outcome {
        self.entries[place.entry].indexes[place.index].1
    }

    /// Whether this attempt of an index is the current one and still has to run.
    pub(super) fn wants(&self, place: Place) -> bool {
        !self.finished
            && self.place(place.entry, place.index) == place
            && self.outcome(place) == Outcome::Open
    }

    pub(super) fn accounts(&self) -> impl Iterator<Item = &Account> {
        let narrower = self
            .entries
            .iter()
            .flat_map(|e| e.indexes.iter().map(|(account, _)| account).chain([&e.account]));
        narrower.chain([&self.account])
    }

    fn account(&self, reach: Reach, place: Place) -> &Account {
        match reach {
            Reach::Set => &self.account,
            Reach::Entry => &self.entries[place.entry].account,
            Reach::Index => &self.entries[place.entry].indexes[place.index].0,
        }
    }

    /// When the last of the waits that hold an index back ends.
    pub(super) fn due(&self, place: Place) -> Option<Micros> {
        let ends = [Reach::Set, Reach::Entry, Reach::Index].map(|reach| self.account(reach, place).streak);
        ends.into_iter().flatten().map(|(_, until)| until).max()
    }

    /// `failed_at` is `None` for an attempt that never started.
    pub(super) fn sentence(
        &self,
        spec: &JobSetSpec,
        action: Action,
        place: Place,
        failed_at: Option<Micros>,
    ) -> Sentence {
        let (reach, cost) = meaning(action);
        let Some((cost, policy)) = cost.zip(spec.failure_policy.as_ref()) else {
            return if reach == Reach::Index { Sentence::FailIndex } else { Sentence::FailSet };
        };
        let account = self.account(reach, place);
        let reset = seconds(policy.backoff.and_then(|backoff| backoff.reset_after_seconds).unwrap_or(600));
        let streak = account.streak.filter(|(_, until)| failed_at.is_none_or(|time| time - until < reset));
        let nth = streak.map_or(1, |(count, _)| count + 1);
        let (spent, budget, otherwise) = match own_budget(spec, reach, place) {
            Some(budget) => (account.spent, budget, Sentence::FailIndex),
            None => (
                self.accounts().map(|a| a.charged).sum(),
                policy.max_restarts.unwrap_or(0),
                Sentence::FailSet,
            ),
        };
        let allowed =
            (cost == 0 || spent < budget) && policy.max_consecutive_restarts.is_none_or(|max| nth <= max);
        if allowed { Sentence::Restart(nth) } else { otherwise }
    }

    /// Enters a restart that is recorded at `now`.
    pub(super) fn restart(&mut self, spec: &JobSetSpec, action: Action, place: Place, nth: i32, now: Micros) {
        let (reach, cost) = meaning(action);
        let account = match reach {
            Reach::Set => {
                for entry in &mut self.entries {
                    entry.start_over();
                    entry.account.streak = None;
                }
                &mut self.account
            }
            Reach::Entry => {
                self.entries[place.entry].start_over();
                &mut self.entries[place.entry].account
            }
            Reach::Index => &mut self.entries[place.entry].indexes[place.index].0,
        };
        account.restarts += 1;
        account.streak = spec.failure_policy.as_ref().map(|policy| (nth, now + wait(policy, nth)));
        let payer =
            if own_budget(spec, reach, place).is_some() { &mut account.spent } else { &mut account.charged };
        *payer += cost.unwrap_or(0);
    }

    /// Whether the success policy is met, if these indexes count as succeeded.
    pub(super) fn is_met(&self, spec: &JobSetSpec, succeeded: impl Fn(Place) -> bool) -> bool {
        let policy = spec.success_policy.clone().unwrap_or_default();
        let named = &policy.target_replicated_jobs;
        let mut targets = (0..self.entries.len())
            .filter(|at| named.is_empty() || named.contains(&spec.replicated_jobs[*at].name));
        let successes =
            |at: usize| self.places().filter(|place| place.entry == at && succeeded(*place)).count();
        match policy.operator {
            jobset_api::SuccessOperator::Any => targets.any(|at| successes(at) > 0),
            jobset_api::SuccessOperator::All => targets.all(|at| {
                let failed = self.entries[at].count(Outcome::Failed);
                successes(at) + failed.min(tolerated(spec, at)) >= self.entries[at].indexes.len()
            }),
        }
    }
}

fn own_budget(spec: &JobSetSpec, reach: Reach, place: Place) -> Option<i32> {
    index_policy(spec, place.entry)?.max_restarts_per_index.filter(|_| reach == Reach::Index)
}
