//! The records of one entry's indexes.

use crate::Streak;

/// What an index has come to in the current attempt of its set and entry.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Outcome {
    /// It is running, or still has to.
    #[default]
    Open,
    /// It succeeded.
    Completed,
    /// It failed for good.
    Failed,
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

/// The accounts of one entry.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct EntryLedger {
    pub(crate) restarts: u32,
    pub(crate) charged: u32,
    pub(crate) streak: Streak,
    pub(crate) outcomes: Vec<Outcome>,
    pub(crate) completed: u32,
    pub(crate) failed: u32,
    /// Empty until an index restarts, since most never do.
    pub(crate) records: Vec<IndexRecord>,
    /// By index, the restarts charged to the set. Only small entries list them.
    pub(crate) listed_charges: Vec<u32>,
    /// All restarts of single indexes that were charged to the set, listed or not.
    pub(crate) index_charges: u64,
    /// Whether the stored form is out of date.
    pub(crate) changed: bool,
}

/// The largest entry whose counters are stored as plain lists.
pub(crate) const LISTED: usize = 1024;

impl EntryLedger {
    /// The number of indexes.
    pub fn replicas(&self) -> u32 {
        self.outcomes.len() as u32
    }

    /// The outcome of each index.
    pub fn outcomes(&self) -> &[Outcome] {
        &self.outcomes
    }

    /// The outcome of one index.
    pub fn outcome(&self, index: u32) -> Outcome {
        self.outcomes.get(index as usize).copied().unwrap_or_default()
    }

    /// How many indexes have completed.
    pub fn completed(&self) -> u32 {
        self.completed
    }

    /// How many indexes have failed for good.
    pub fn failed(&self) -> u32 {
        self.failed
    }

    /// The streak of restarts of the entry as a whole.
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
    pub fn finish(&mut self, index: u32, outcome: Outcome) -> bool {
        let Some(slot @ Outcome::Open) = self.outcomes.get_mut(index as usize) else {
            return false;
        };
        match outcome {
            Outcome::Open => return false,
            Outcome::Completed => self.completed += 1,
            Outcome::Failed => self.failed += 1,
        }
        *slot = outcome;
        if let Some(record) = self.records.get_mut(index as usize) {
            record.streak = Streak::default();
        }
        self.changed = true;
        true
    }

    /// Raises an index's count to what its Job's label claims, so that the next restart passes it.
    pub fn catch_up(&mut self, index: u32, job_attempt: u64) {
        let own = job_attempt.saturating_sub(self.restarts.into()).min(i32::MAX as u64) as u32;
        self.update(index, |record| record.restarts = record.restarts.max(own));
    }

    pub(crate) fn update(&mut self, index: u32, change: impl FnOnce(&mut IndexRecord)) {
        self.records.resize(self.outcomes.len(), IndexRecord::default());
        if let Some(record) = self.records.get_mut(index as usize) {
            change(record);
            self.changed = true;
        }
    }

    pub(crate) fn charge_set_for(&mut self, index: u32) {
        self.index_charges += 1;
        if self.outcomes.len() <= LISTED {
            self.listed_charges.resize(self.outcomes.len(), 0);
            if let Some(charges) = self.listed_charges.get_mut(index as usize) {
                *charges = charges.saturating_add(1);
            }
        }
    }

    /// Makes every index run again. Counters stay, so no budget is refilled.
    pub(crate) fn start_over(&mut self, streak: Streak) {
        self.outcomes.fill(Outcome::Open);
        (self.completed, self.failed) = (0, 0);
        self.records.iter_mut().for_each(|record| record.streak = Streak::default());
        self.streak = streak;
        self.changed = true;
    }
}
