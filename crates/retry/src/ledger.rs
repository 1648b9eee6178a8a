//! Charging restarts to budgets.

use jiff::Timestamp;
use jobset_api::{Action, Scope};

use crate::{Attempt, IndexState, Outcome, ReplicatedJobLedger, Schedule, Streak};

/// The accounts of one set.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Ledger {
    pub(crate) restarts: u32,
    pub(crate) charged: u32,
    pub(crate) streak: Streak,
    /// The accounts of each replicated Job, in the order of `spec.replicatedJobs`.
    pub entries: Vec<ReplicatedJobLedger>,
}

/// One index of one replicated Job.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Slot {
    /// The replicated Job's position in the spec.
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
    /// `maxRestartsPerIndex` of the failed Job's replicated Job.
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
pub(crate) const MAX_COUNT: u32 = i32::MAX as u32;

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
        let mut used = u64::from(self.charged);
        for replicated_job in &self.entries {
            used += u64::from(replicated_job.charged) + replicated_job.index_charges;
        }
        used
    }

    /// Restarts of every kind.
    pub fn total_restarts(&self) -> u64 {
        let mut total = u64::from(self.restarts);
        for replicated_job in &self.entries {
            total += u64::from(replicated_job.restarts);
            total += replicated_job.records.iter().map(|record| u64::from(record.restarts)).sum::<u64>();
        }
        total
    }

    /// When an index may next be created: the latest of the set's, the replicated Job's and its own waits.
    pub fn due(&self, slot: Slot) -> Timestamp {
        let mut latest = self.streak;
        if let Some(replicated_job) = self.entries.get(slot.entry) {
            for streak in [replicated_job.streak, replicated_job.record(slot.index).streak] {
                if streak.until > latest.until {
                    latest = streak;
                }
            }
        }
        latest.not_before()
    }

    /// The earliest end of a wait that is still running. A cancelled index waits for nothing.
    pub fn next_due(&self, now: Timestamp) -> Option<Timestamp> {
        let now = crate::backoff::micros(now);
        let is_running = |streak: Streak| streak.until > now;
        let mut streaks = vec![self.streak];
        for replicated_job in &self.entries {
            streaks.push(replicated_job.streak);
            for (index, record) in (0..).zip(&replicated_job.records) {
                if is_running(record.streak) && replicated_job.state(index) != IndexState::Cancelled {
                    streaks.push(record.streak);
                }
            }
        }
        let running = streaks.into_iter().filter(|streak| is_running(*streak));
        running.min_by_key(|streak| streak.until).map(Streak::not_before)
    }

    /// Raises the set's count to what a Job's label claims, so that the next restart passes it.
    pub fn catch_up(&mut self, attempt: u64) {
        self.restarts = self.restarts.max(attempt.min(MAX_COUNT.into()) as u32);
    }

    /// Replaces one index's Job with no charge and no wait. False if its counter is full.
    pub fn replace(&mut self, slot: Slot) -> bool {
        match self.entries.get_mut(slot.entry) {
            Some(replicated_job) => replicated_job.next_attempt(slot.index),
            None => false,
        }
    }

    /// Carries out `action` for the failure of `slot`, as far as the limits allow.
    pub fn apply(&mut self, action: Action, slot: Slot, limits: Limits, attempt: Attempt) -> Ruling {
        let ruling = if action.is_restart() {
            self.restart(action, slot, limits, attempt)
        } else {
            match action.scope() {
                Scope::Index => Ruling::FailIndex(None),
                Scope::Entry | Scope::Set => Ruling::FailSet(None),
            }
        };
        if let Ruling::FailIndex(_) = ruling
            && let Some(replicated_job) = self.entries.get_mut(slot.entry)
        {
            replicated_job.finish(slot.index, Outcome::Failed);
        }
        ruling
    }

    /// Books the cost of a restart that was already applied as its free variant, to the budget that
    /// [`Self::apply`] would have charged. If that budget is spent, nothing changes.
    pub fn charge(&mut self, action: Action, slot: Slot, limits: Limits) -> Result<Balance, Limit> {
        let balance = self.balance_after(action, slot, limits)?;
        if action.is_charged() {
            self.book(action.scope(), slot, balance);
        }
        Ok(balance)
    }

    /// Restarts the set, or the replicated Job or the index of `slot`: its attempt rises and its
    /// outcomes are cleared. Nothing is charged, and every streak and wait stays as it is. False if
    /// the counter is full.
    pub fn restart_outside_streak(&mut self, scope: Scope, slot: Slot) -> bool {
        match (scope, self.entries.get_mut(slot.entry)) {
            (Scope::Set, _) if self.restarts < MAX_COUNT => {
                self.restarts += 1;
                self.entries.iter_mut().for_each(ReplicatedJobLedger::reopen_all);
                true
            }
            (Scope::Entry, Some(replicated_job)) if replicated_job.restarts < MAX_COUNT => {
                replicated_job.restarts += 1;
                replicated_job.reopen_all();
                true
            }
            (Scope::Index, Some(replicated_job)) => {
                let restarted = replicated_job.next_attempt(slot.index);
                if restarted {
                    replicated_job.reopen(slot.index);
                }
                restarted
            }
            (Scope::Set | Scope::Entry | Scope::Index, _) => false,
        }
    }

    /// Takes back the attempt of the restart that was just applied, because the supervisor carries it out
    /// in the Jobs that are there. Its charge, its streak and its wait stand.
    pub fn keep_jobs(&mut self, scope: Scope, slot: Slot) {
        match (scope, self.entries.get_mut(slot.entry)) {
            (Scope::Set, _) => self.restarts = self.restarts.saturating_sub(1),
            (Scope::Entry, Some(replicated_job)) => {
                replicated_job.restarts = replicated_job.restarts.saturating_sub(1);
            }
            (Scope::Index, Some(replicated_job)) => {
                replicated_job
                    .update(slot.index, |record| record.restarts = record.restarts.saturating_sub(1));
            }
            (Scope::Entry | Scope::Index, None) => {}
        }
    }

    /// Restarts the whole set because someone has asked for it: free, and with every wait ended. The
    /// set's streak keeps its length. False if the counter is full.
    pub fn restart_on_request(&mut self, now: Timestamp) -> bool {
        let any_slot = Slot { entry: 0, index: 0 };
        let restarted = self.restart_outside_streak(Scope::Set, any_slot);
        if restarted {
            let until = self.streak.until.min(crate::backoff::micros(now));
            self.set_streak(Scope::Set, any_slot, Streak { until, ..self.streak });
        }
        restarted
    }

    fn restart(&mut self, action: Action, slot: Slot, limits: Limits, attempt: Attempt) -> Ruling {
        let scope = action.scope();
        let Some(replicated_job) = self.entries.get(slot.entry) else { return Ruling::FailSet(None) };
        let streak = match scope {
            Scope::Set => self.streak,
            Scope::Entry => replicated_job.streak,
            Scope::Index => replicated_job.record(slot.index).streak,
        };
        let streak = limits.schedule.extend(streak, attempt);
        // An index with a budget of its own fails alone.
        let refuse = |limit| match own_budget(scope, limits) {
            Some(_) => Ruling::FailIndex(Some(limit)),
            None => Ruling::FailSet(Some(limit)),
        };

        let balance = match self.balance_after(action, slot, limits) {
            Ok(balance) => balance,
            Err(limit) => return refuse(limit),
        };
        if let Some(max) = limits.max_consecutive
            && streak.count > max
        {
            return refuse(Limit::MaxConsecutiveRestarts(max));
        }
        let restarted = match scope {
            Scope::Index => self.replace(slot),
            Scope::Set | Scope::Entry => self.restart_outside_streak(scope, slot),
        };
        if !restarted {
            return refuse(Limit::MaxRestarts(MAX_COUNT));
        }
        if action.is_charged() {
            self.book(scope, slot, balance);
        }
        self.set_streak(scope, slot, streak);
        Ruling::Restart { streak, balance }
    }

    /// What would be left of the budget that applies to `action`, once that is paid for.
    #[doc(hidden)]
    pub fn balance_after(&self, action: Action, slot: Slot, limits: Limits) -> Result<Balance, Limit> {
        let own_budget = own_budget(action.scope(), limits);
        let (of, spent, limit) = match (own_budget, self.entries.get(slot.entry)) {
            (Some(max), Some(replicated_job)) => {
                (max, replicated_job.record(slot.index).spent.into(), Limit::MaxRestartsPerIndex(max))
            }
            _ => (limits.max_restarts, self.used(), Limit::MaxRestarts(limits.max_restarts)),
        };
        let left = u64::from(of).saturating_sub(spent) as u32;
        match left.checked_sub(action.is_charged().into()) {
            Some(left) => Ok(Balance { left, of, per_index: own_budget.is_some() }),
            None => Err(limit),
        }
    }

    /// Charges one restart to the budget that `balance` is of.
    fn book(&mut self, scope: Scope, slot: Slot, balance: Balance) {
        match (scope, self.entries.get_mut(slot.entry)) {
            (Scope::Set, _) => self.charged += 1,
            (Scope::Entry, Some(replicated_job)) => {
                replicated_job.charged += 1;
                replicated_job.changed = true;
            }
            (Scope::Index, Some(replicated_job)) if balance.per_index => {
                replicated_job.update(slot.index, |record| record.spent += 1);
            }
            (Scope::Index, Some(replicated_job)) => replicated_job.charge_set_for(slot.index),
            (Scope::Entry | Scope::Index, None) => {}
        }
    }

    /// A restart continues its own streak, and ends the narrower ones.
    fn set_streak(&mut self, scope: Scope, slot: Slot, streak: Streak) {
        match (scope, self.entries.get_mut(slot.entry)) {
            (Scope::Set, _) => {
                self.streak = streak;
                for replicated_job in &mut self.entries {
                    replicated_job.reset_streaks(Streak::default());
                }
            }
            (Scope::Entry, Some(replicated_job)) => replicated_job.reset_streaks(streak),
            (Scope::Index, Some(replicated_job)) => {
                replicated_job.update(slot.index, |record| record.streak = streak);
            }
            (Scope::Entry | Scope::Index, None) => {}
        }
    }
}

/// The index's own budget, if a restart of this scope is charged to it.
fn own_budget(scope: Scope, limits: Limits) -> Option<u32> {
    match scope {
        Scope::Index => limits.max_per_index,
        Scope::Entry | Scope::Set => None,
    }
}
