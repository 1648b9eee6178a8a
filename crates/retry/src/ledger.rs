//! Charging restarts to budgets.

use jiff::Timestamp;
use jobset_api::{Action, Scope};

use crate::{Attempt, EntryLedger, Outcome, Schedule, Streak};

/// The accounts of one set.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Ledger {
    pub(crate) restarts: u32,
    pub(crate) charged: u32,
    pub(crate) streak: Streak,
    /// In the order of `spec.replicatedJobs`.
    pub entries: Vec<EntryLedger>,
}

/// One index of one entry.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Slot {
    /// The entry's position in the spec.
    pub entry: usize,
    /// The index within it.
    pub index: u32,
}

/// The limits that apply to one verdict.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Limits {
    /// `maxRestarts`.
    pub max_restarts: u32,
    /// `maxConsecutiveRestarts`.
    pub max_consecutive: Option<u32>,
    /// `maxRestartsPerIndex` of the failed Job's entry.
    pub max_per_index: Option<u32>,
    /// The backoff.
    pub schedule: Schedule,
}

/// The limit that stopped a restart, with its value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Limit {
    /// `maxRestarts`, or the largest count that a status can hold.
    MaxRestarts(u32),
    /// `maxRestartsPerIndex`.
    MaxRestartsPerIndex(u32),
    /// `maxConsecutiveRestarts`.
    MaxConsecutiveRestarts(u32),
}

/// What is left of the budget that applies to an action.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Balance {
    /// The restarts left.
    pub left: u32,
    /// The size of the budget.
    pub of: u32,
    /// Whether it is the index's own budget rather than the set's.
    pub per_index: bool,
}

/// What came of an action, once the limits had their say.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ruling {
    /// The Jobs in the action's scope are now stale.
    Restart {
        /// The streak, this restart included, with the end of its wait.
        streak: Streak,
        /// The budget after it.
        balance: Balance,
    },
    /// The index has failed for good, by the action itself or by a limit.
    FailIndex(Option<Limit>),
    /// The set must fail, by the action itself or by a limit.
    FailSet(Option<Limit>),
}

/// Counters are stored as int32.
const MAX_COUNT: u32 = i32::MAX as u32;

impl Ledger {
    /// How often the whole set has restarted.
    pub fn restarts(&self) -> u32 {
        self.restarts
    }

    /// How many of those restarts were free.
    pub fn free_restarts(&self) -> u32 {
        self.restarts.saturating_sub(self.charged)
    }

    /// The set's streak.
    pub fn streak(&self) -> Streak {
        self.streak
    }

    /// Everything that has been charged to `maxRestarts`.
    pub fn used(&self) -> u64 {
        let narrower = self.entries.iter().map(|entry| u64::from(entry.charged) + entry.index_charges);
        u64::from(self.charged) + narrower.sum::<u64>()
    }

    /// Restarts of every kind.
    pub fn total_restarts(&self) -> u64 {
        let narrower = self
            .entries
            .iter()
            .flat_map(|entry| entry.records.iter().map(|record| record.restarts).chain([entry.restarts]));
        u64::from(self.restarts) + narrower.map(u64::from).sum::<u64>()
    }

    /// When an index may next be created: the latest of the set's, the entry's and its own waits.
    pub fn due(&self, slot: Slot) -> Timestamp {
        let narrower = self.entries.get(slot.entry).map(|e| [e.streak, e.record(slot.index).streak]);
        let streaks = narrower.into_iter().flatten().chain([self.streak]);
        streaks.max_by_key(|streak| streak.until).unwrap_or_default().not_before()
    }

    /// The earliest end of a wait that is still running.
    pub fn next_due(&self, now: Timestamp) -> Option<Timestamp> {
        let now = crate::backoff::micros(now);
        let narrower = self
            .entries
            .iter()
            .flat_map(|entry| entry.records.iter().map(|record| record.streak).chain([entry.streak]));
        let running = narrower.chain([self.streak]).filter(|streak| streak.until > now);
        running.min_by_key(|streak| streak.until).map(Streak::not_before)
    }

    /// Raises the set's count to what a Job's label claims, so that the next restart passes it.
    pub fn catch_up(&mut self, attempt: u64) {
        self.restarts = self.restarts.max(attempt.min(MAX_COUNT.into()) as u32);
    }

    /// Replaces one index's Job with no charge and no wait. False if its counter is full.
    pub fn replace(&mut self, slot: Slot) -> bool {
        let Some(entry) = self.entries.get_mut(slot.entry) else { return false };
        let fits = entry.record(slot.index).restarts < MAX_COUNT;
        entry.update(slot.index, |record| record.restarts += u32::from(fits));
        fits
    }

    /// Carries out `action` for the failure of `slot`, as far as the limits allow.
    pub fn apply(&mut self, action: Action, slot: Slot, limits: Limits, attempt: Attempt) -> Ruling {
        let scope = action.scope();
        let ruling = match scope {
            _ if action.is_restart() => self.restart(action, slot, limits, attempt),
            Scope::Index => Ruling::FailIndex(None),
            Scope::Entry | Scope::Set => Ruling::FailSet(None),
        };
        if let (Ruling::FailIndex(_), Some(entry)) = (ruling, self.entries.get_mut(slot.entry)) {
            entry.finish(slot.index, Outcome::Failed);
        }
        ruling
    }

    fn restart(&mut self, action: Action, slot: Slot, limits: Limits, attempt: Attempt) -> Ruling {
        let (scope, used) = (action.scope(), self.used());
        let Some(entry) = self.entries.get_mut(slot.entry) else { return Ruling::FailSet(None) };
        let record = entry.record(slot.index);
        let (count, streak) = match scope {
            Scope::Set => (self.restarts, self.streak),
            Scope::Entry => (entry.restarts, entry.streak),
            Scope::Index => (record.restarts, record.streak),
        };
        let own_budget = limits.max_per_index.filter(|_| scope == Scope::Index);
        let (of, spent) = own_budget.map_or((limits.max_restarts, used), |max| (max, record.spent.into()));
        let cost = u32::from(action.is_charged());
        let streak = limits.schedule.extend(streak, attempt);

        let left = u64::from(of).saturating_sub(spent) as u32;
        let limit = match (left.checked_sub(cost), own_budget) {
            (None, Some(max)) => Some(Limit::MaxRestartsPerIndex(max)),
            (None, None) => Some(Limit::MaxRestarts(of)),
            _ if count >= MAX_COUNT => Some(Limit::MaxRestarts(MAX_COUNT)),
            _ => limits.max_consecutive.filter(|max| streak.count > *max).map(Limit::MaxConsecutiveRestarts),
        };
        if limit.is_some() {
            return if own_budget.is_some() { Ruling::FailIndex(limit) } else { Ruling::FailSet(limit) };
        }

        match scope {
            Scope::Set => {
                (self.restarts, self.charged, self.streak) = (count + 1, self.charged + cost, streak);
                self.entries.iter_mut().for_each(|entry| entry.start_over(Streak::default()));
            }
            Scope::Entry => {
                (entry.restarts, entry.charged) = (count + 1, entry.charged + cost);
                entry.start_over(streak);
            }
            Scope::Index => {
                let spent = record.spent + own_budget.map_or(0, |_| cost);
                entry.update(slot.index, |record| {
                    *record = crate::IndexRecord { restarts: count + 1, spent, streak }
                });
                if action.is_charged() && own_budget.is_none() {
                    entry.charge_set_for(slot.index);
                }
            }
        }
        Ruling::Restart {
            streak,
            balance: Balance { left: left - cost, of, per_index: own_budget.is_some() },
        }
    }
}
