//! The accounts of one replicated Job and its indexes.

use jobset_api::IndexSet;

use crate::Streak;
use crate::ledger::MAX_COUNT;

/// What an index has come to in the current attempt of its set and replicated Job, as the status
/// records it. [`IndexState`] also tells whether an index with no outcome is to run at all.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Outcome {
    /// It has not finished.
    #[default]
    Open,
    /// It succeeded.
    Completed,
    /// It failed for good.
    Failed,
}

/// Where an index stands, going by both its outcome and its sweep.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum IndexState {
    /// It is running, or still has to.
    Open,
    /// It succeeded.
    Completed,
    /// It failed for good.
    Failed,
    /// It was cancelled before it finished.
    Cancelled,
    /// It is not among its sweep's `indexes`.
    LeftOut,
}

/// The restarts of one index by itself.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct IndexRecord {
    /// How many there have been.
    pub restarts: u32,
    /// How many were charged to `maxRestartsPerIndex`.
    pub spent: u32,
    /// The current streak.
    pub streak: Streak,
}

/// Why a sweep does not want an index to run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Skip {
    Cancelled,
    LeftOut,
}

/// The accounts of one replicated Job.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct ReplicatedJobLedger {
    pub(crate) restarts: u32,
    pub(crate) charged: u32,
    pub(crate) streak: Streak,
    pub(crate) outcomes: Vec<Outcome>,
    pub(crate) completed: u32,
    pub(crate) failed: u32,
    /// By index, or empty. It comes from the spec, where it can only grow, so it is not stored.
    pub(crate) skips: Vec<Option<Skip>>,
    pub(crate) cancelled: u32,
    pub(crate) left_out: u32,
    /// Empty until an index restarts, since most never do.
    pub(crate) records: Vec<IndexRecord>,
    /// By index, the restarts charged to the set. Only small replicated Jobs list them.
    pub(crate) listed_charges: Vec<u32>,
    /// All restarts of single indexes that were charged to the set, listed or not.
    pub(crate) index_charges: u64,
    /// Whether the stored form is out of date.
    pub(crate) changed: bool,
}

/// The most replicas whose counters are stored as plain lists.
pub(crate) const MAX_LISTED_REPLICAS: usize = 1024;

impl ReplicatedJobLedger {
    /// The number of indexes.
    pub fn replicas(&self) -> u32 {
        self.outcomes.len() as u32
    }

    /// The number of indexes that are not left out, which is what percentages are of.
    pub fn selected(&self) -> u32 {
        self.replicas() - self.left_out
    }

    /// How many indexes are running or still have to.
    pub fn open(&self) -> u32 {
        self.selected() - self.completed - self.failed - self.cancelled
    }

    /// How many indexes have completed.
    pub fn completed(&self) -> u32 {
        self.completed
    }

    /// How many indexes have failed for good.
    pub fn failed(&self) -> u32 {
        self.failed
    }

    /// How many indexes were cancelled before they finished.
    pub fn cancelled(&self) -> u32 {
        self.cancelled
    }

    /// The outcome of each index.
    pub fn outcomes(&self) -> &[Outcome] {
        &self.outcomes
    }

    /// The outcome of one index.
    pub fn outcome(&self, index: u32) -> Outcome {
        self.outcomes.get(index as usize).copied().unwrap_or_default()
    }

    /// Where one index stands. One past `replicas` is left out.
    pub fn state(&self, index: u32) -> IndexState {
        match (self.outcomes.get(index as usize), self.skip(index)) {
            (Some(Outcome::Completed), _) => IndexState::Completed,
            (Some(Outcome::Failed), _) => IndexState::Failed,
            (Some(Outcome::Open), None) => IndexState::Open,
            (Some(Outcome::Open), Some(Skip::Cancelled)) => IndexState::Cancelled,
            (Some(Outcome::Open), Some(Skip::LeftOut)) | (None, _) => IndexState::LeftOut,
        }
    }

    /// Whether an index is running or still has to.
    pub fn is_open(&self, index: u32) -> bool {
        self.state(index) == IndexState::Open
    }

    /// The indexes in one state, lowest first.
    pub fn indexes(&self, state: IndexState) -> impl Iterator<Item = u32> + '_ {
        (0..self.replicas()).filter(move |index| self.state(*index) == state)
    }

    /// The restarts of the replicated Job as a whole.
    pub fn restarts(&self) -> u32 {
        self.restarts
    }

    /// The streak of restarts of the replicated Job as a whole.
    pub fn streak(&self) -> Streak {
        self.streak
    }

    /// The restarts of one index.
    pub fn record(&self, index: u32) -> IndexRecord {
        self.records.get(index as usize).copied().unwrap_or_default()
    }

    /// The `job-restart-attempt` of an index's current Job.
    pub fn job_attempt(&self, index: u32) -> u64 {
        u64::from(self.restarts) + u64::from(self.record(index).restarts)
    }

    /// Records how an index ended. The first outcome stands; returns whether this was it.
    ///
    /// A cancelled index cannot fail. It can complete, because its Job may have succeeded before
    /// the cancellation was seen.
    pub fn finish(&mut self, index: u32, outcome: Outcome) -> bool {
        match (self.state(index), outcome) {
            (IndexState::Open, Outcome::Completed) => self.completed += 1,
            (IndexState::Open, Outcome::Failed) => self.failed += 1,
            (IndexState::Cancelled, Outcome::Completed) => {
                self.cancelled -= 1;
                self.completed += 1;
            }
            _ => return false,
        }
        self.outcomes[index as usize] = outcome;
        if let Some(record) = self.records.get_mut(index as usize) {
            record.streak = Streak::default();
        }
        self.changed = true;
        true
    }

    /// Runs an index that has failed for good again, under its next attempt and with a new budget
    /// of its own. False for any other index, and for one that was cancelled since it failed.
    pub fn retry(&mut self, index: u32) -> bool {
        if self.state(index) != IndexState::Failed || self.skip(index).is_some() || !self.next_attempt(index)
        {
            return false;
        }
        self.update(index, |record| record.spent = 0);
        self.reopen(index);
        true
    }

    /// Raises an index's count to what its Job's label claims, so that the next restart passes it.
    pub fn catch_up(&mut self, index: u32, job_attempt: u64) {
        let own = job_attempt.saturating_sub(self.restarts.into()).min(MAX_COUNT.into()) as u32;
        self.update(index, |record| record.restarts = record.restarts.max(own));
    }

    /// Takes in a sweep's `indexes` and `cancelledIndexes`.
    pub(crate) fn set_skips(&mut self, selected: Option<&IndexSet>, cancelled: &IndexSet) {
        let size = self.outcomes.len();
        let within = |index: &u32| (*index as usize) < size;
        self.skips = match selected {
            Some(_) => vec![Some(Skip::LeftOut); size],
            None if cancelled.is_empty() => Vec::new(),
            None => vec![None; size],
        };
        if let Some(selected) = selected {
            for index in selected.iter().take_while(within) {
                self.skips[index as usize] = None;
            }
        }
        for index in cancelled.iter().take_while(within) {
            self.skips[index as usize].get_or_insert(Skip::Cancelled);
        }
        self.count_skips();
    }

    fn skip(&self, index: u32) -> Option<Skip> {
        self.skips.get(index as usize).copied().flatten()
    }

    fn count_skips(&mut self) {
        (self.cancelled, self.left_out) = (0, 0);
        for (skip, outcome) in self.skips.iter().zip(&self.outcomes) {
            match (skip, outcome) {
                (Some(Skip::Cancelled), Outcome::Open) => self.cancelled += 1,
                (Some(Skip::LeftOut), Outcome::Open) => self.left_out += 1,
                _ => {}
            }
        }
    }

    pub(crate) fn update(&mut self, index: u32, change: impl FnOnce(&mut IndexRecord)) {
        self.records.resize(self.outcomes.len(), IndexRecord::default());
        if let Some(record) = self.records.get_mut(index as usize) {
            change(record);
            self.changed = true;
        }
    }

    /// Makes an index's Job stale. False if its counter is full.
    pub(crate) fn next_attempt(&mut self, index: u32) -> bool {
        let has_room = self.record(index).restarts < MAX_COUNT;
        if has_room {
            self.update(index, |record| record.restarts += 1);
        }
        has_room
    }

    pub(crate) fn charge_set_for(&mut self, index: u32) {
        self.index_charges += 1;
        self.changed = true;
        if self.outcomes.len() <= MAX_LISTED_REPLICAS {
            self.listed_charges.resize(self.outcomes.len(), 0);
            if let Some(charges) = self.listed_charges.get_mut(index as usize) {
                *charges = charges.saturating_add(1);
            }
        }
    }

    /// Clears one index's outcome.
    pub(crate) fn reopen(&mut self, index: u32) {
        match self.outcome(index) {
            Outcome::Open => return,
            Outcome::Completed => self.completed -= 1,
            Outcome::Failed => self.failed -= 1,
        }
        self.outcomes[index as usize] = Outcome::Open;
        match self.skip(index) {
            Some(Skip::Cancelled) => self.cancelled += 1,
            Some(Skip::LeftOut) => self.left_out += 1,
            None => {}
        }
        self.changed = true;
    }

    /// Clears every outcome. Counters stay, so no budget is refilled.
    pub(crate) fn reopen_all(&mut self) {
        self.outcomes.fill(Outcome::Open);
        (self.completed, self.failed) = (0, 0);
        self.count_skips();
        self.changed = true;
    }

    /// Sets the replicated Job's streak and ends those of its indexes, as a wider restart does.
    pub(crate) fn reset_streaks(&mut self, streak: Streak) {
        self.streak = streak;
        for record in &mut self.records {
            record.streak = Streak::default();
        }
        self.changed = true;
    }
}
