//! The counts of restarts of processes, and the attempt that they add up to.

use std::collections::BTreeMap;

use jobset_api::{IndexSet, ProcessRestarts, Scope, StatusExtensions, SupervisorStatus};
use jobset_retry::Slot;

use crate::pass::state::SetState;

/// What `status.supervisor` adds to the ledger's counts, which are those of Jobs.
#[derive(Default)]
pub(super) struct Counts {
    of_set: i64,
    /// By position.
    of_replicated_jobs: BTreeMap<usize, i64>,
    of_jobs: BTreeMap<Slot, i64>,
}

impl Counts {
    pub(super) fn read(status: Option<&SupervisorStatus>, state: &SetState<'_>) -> Self {
        let Some(status) = status else { return Self::default() };
        let mut counts = Self { of_set: status.restarts, ..Self::default() };
        for part in &status.parts {
            let Some(position) = state.position(&part.replicated_job) else { continue };
            if let Some(indexes) = &part.indexes {
                let indexes: IndexSet = indexes.parse().unwrap_or_default();
                let slots = indexes.iter().map_while(|index| state.slot_at(position, index));
                counts.of_jobs.extend(slots.map(|slot| (slot, part.restarts)));
            } else {
                counts.of_replicated_jobs.insert(position, part.restarts);
            }
        }
        counts
    }

    pub(super) fn write(&self, status: &mut SupervisorStatus, state: &SetState<'_>) {
        let mut parts: BTreeMap<(usize, i64), Vec<u32>> = BTreeMap::new();
        for (slot, count) in self.of_jobs.iter().filter(|(_, count)| **count != 0) {
            parts.entry((slot.entry, *count)).or_default().push(slot.index);
        }
        let whole = self.of_replicated_jobs.iter().map(|(position, count)| (*position, *count, None));
        let by_index = parts.into_iter().map(|((position, count), indexes)| {
            (position, count, Some(IndexSet::from_iter(indexes).to_string()))
        });
        status.restarts = self.of_set;
        status.parts = (whole.chain(by_index))
            .map(|(position, restarts, indexes)| {
                let mut part = ProcessRestarts::default();
                part.replicated_job.clone_from(&state.replicated_jobs[position].spec.name);
                (part.indexes, part.restarts) = (indexes, restarts);
                part
            })
            .collect();
    }

    pub(super) fn add(&mut self, scope: Scope, slot: Slot, change: i64) {
        let count = match scope {
            Scope::Set => &mut self.of_set,
            Scope::Entry => self.of_replicated_jobs.entry(slot.entry).or_default(),
            Scope::Index => self.of_jobs.entry(slot).or_default(),
        };
        *count = count.saturating_add(change);
    }

    /// `JOBSET_ATTEMPT`: the restarts of every kind that have included this Job.
    pub(super) fn attempt(&self, state: &SetState<'_>, slot: Slot) -> u64 {
        let of_jobs =
            u64::from(state.ledger.restarts()) + state.ledger.entries[slot.entry].job_attempt(slot.index);
        let parts = [self.of_replicated_jobs.get(&slot.entry), self.of_jobs.get(&slot)];
        of_jobs.saturating_add_signed(
            parts.into_iter().flatten().copied().fold(self.of_set, i64::saturating_add),
        )
    }
}

/// What restarts of processes add to `status.totalRestarts`.
pub(in crate::pass) fn total_restarts(status: &StatusExtensions, state: &SetState<'_>) -> i64 {
    let counts = Counts::read(status.supervisor.as_deref(), state);
    let parts = counts.of_replicated_jobs.values().chain(counts.of_jobs.values());
    parts.copied().fold(counts.of_set, i64::saturating_add)
}
