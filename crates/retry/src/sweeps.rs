//! What `spec.sweeps` does to the ledger: indexes left out, cancelled and retried.

use std::collections::HashMap;

use jobset_api::{IndexSet, InvalidIndexes, JobSetSpec, Sweep};

use crate::{Ledger, ReplicatedJobLedger};

/// A list of indexes in a sweep that cannot be read. Only a set that bypassed admission has one.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{field} of the sweep of {replicated_job:?} is not readable: {cause}")]
pub struct InvalidSweep {
    replicated_job: String,
    field: &'static str,
    cause: InvalidIndexes,
}

impl InvalidSweep {
    fn new(sweep: &Sweep, field: &'static str, cause: InvalidIndexes) -> Self {
        Self { replicated_job: sweep.replicated_job.clone(), field, cause }
    }
}

impl Ledger {
    /// Marks the indexes that the sweeps leave out or cancel. Call it after [`Self::read`]. A list
    /// that cannot be read is returned, and skips no index.
    pub fn apply_sweeps(&mut self, spec: &JobSetSpec, sweeps: &[Sweep]) -> Vec<InvalidSweep> {
        let by_name: HashMap<_, _> = sweeps.iter().map(|sweep| (&sweep.replicated_job, sweep)).collect();
        let mut invalid = Vec::new();
        for (replicated_job, accounts) in spec.replicated_jobs.iter().zip(&mut self.entries) {
            let Some(sweep) = by_name.get(&replicated_job.name) else { continue };
            let selected = sweep.selected().unwrap_or_else(|cause| {
                invalid.push(InvalidSweep::new(sweep, "indexes", cause));
                None
            });
            let cancelled = sweep.cancelled().unwrap_or_else(|cause| {
                invalid.push(InvalidSweep::new(sweep, "cancelledIndexes", cause));
                IndexSet::default()
            });
            accounts.set_skips(selected.as_ref(), &cancelled);
        }
        invalid
    }
}

impl ReplicatedJobLedger {
    /// Acts on the items of `retries` after the first `done`, and returns the indexes that run
    /// again. The caller stores the new number of items done in the same status as the ledger,
    /// which is what makes each item count once.
    ///
    /// An item that cannot be read is reported and passed over, since it cannot be taken back and
    /// would otherwise block every later one.
    pub fn apply_retries(&mut self, sweep: &Sweep, done: usize) -> (IndexSet, Vec<InvalidSweep>) {
        let (mut lists, mut invalid) = (Vec::new(), Vec::new());
        for item in sweep.retries.iter().skip(done) {
            match IndexSet::try_from(item) {
                Ok(list) => lists.push(list),
                Err(cause) => invalid.push(InvalidSweep::new(sweep, "retries", cause)),
            }
        }
        // An index that one item has reopened is nothing to the next, so the items can be merged.
        let mut retried = Vec::new();
        for index in IndexSet::union(&lists).iter() {
            if self.retry(index) {
                retried.push(index);
            }
        }
        (retried.into_iter().collect(), invalid)
    }
}
