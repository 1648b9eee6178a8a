//! The set as its ledger and its Jobs show it: each Job in its place, and the counts.

use std::collections::{HashMap, HashSet};
use std::ops::Deref;
use std::sync::Arc;

use jobset_api::{ReplicatedJob, names, resolve_amount};
use jobset_retry::{Damage, EntryLedger, IndexState, Ledger, Outcome, Slot};

use super::inputs::Inputs;
use super::kueue;
use super::success::{Doubts, is_complete};
use crate::Origin;
use crate::cache::{CachedJob, Ending, Existence, JobSummary};

/// The state that the stored status gives. It can be read, and not changed.
pub(super) struct Stored<'a> {
    state: SetState<'a>,
    /// The parts of the status that could not be read.
    pub(super) damage: Vec<Damage>,
    /// Whether a Job shows a success that the status lacks.
    pub(super) has_new_success: bool,
}

impl<'a> Deref for Stored<'a> {
    type Target = SetState<'a>;

    fn deref(&self) -> &Self::Target {
        &self.state
    }
}

impl<'a> Stored<'a> {
    /// A complete Job counts at once. That is no verdict: any process would see the same, and the Job
    /// is kept, or its tombstone, until the status has it too.
    pub(super) fn read(inputs: &Inputs<'a>) -> Self {
        let (mut ledger, damage) = Ledger::read(&inputs.set.spec, inputs.stored_status);
        // A list that cannot be read is among the spec's problems already.
        ledger.apply_sweeps(&inputs.set.spec, &inputs.extensions.sweeps);
        let mut state = SetState::new(inputs, ledger);
        let mut has_new_success = false;
        let doubts = Doubts::new(inputs);
        for (slot, cached) in &state.unrecorded {
            if is_complete(cached) && doubts.about(cached).is_none() {
                has_new_success |= state.ledger.entries[slot.entry].finish(slot.index, Outcome::Completed);
            }
        }
        Self { state, damage, has_new_success }
    }

    /// The deleted Jobs whose end the stored status accounts for.
    pub(super) fn prunable_tombstones(&self, inputs: &Inputs<'_>) -> Vec<Arc<str>> {
        let unrecorded = self.unrecorded_slots();
        let mut prunable = Vec::new();
        for (_, job, cached) in inputs.children.jobs.summaries() {
            if job.existence == Existence::Tombstone {
                let slot = cached.job.origin.as_ref().and_then(|origin| self.slot(origin));
                if slot.is_none_or(|slot| !unrecorded.contains(&slot)) {
                    prunable.push(cached.job.id.name.clone());
                }
            }
        }
        prunable
    }
}

#[derive(Clone)]
pub(super) struct SetState<'a> {
    pub(super) ledger: Ledger,
    /// In the order of the spec and of the ledger. A replicated Job's *position* is its place here.
    pub(super) replicated_jobs: Vec<ReplicatedJobState<'a>>,
    positions: HashMap<&'a str, usize>,
    /// Jobs of an earlier attempt, or of an index that is not to run.
    pub(super) stale: Vec<&'a CachedJob>,
    /// Jobs that the set controls but that are none of its indexes.
    pub(super) strays: Vec<&'a CachedJob>,
    /// Current Jobs that claim a later attempt than the status knows of.
    pub(super) ahead: Vec<(Slot, &'a CachedJob)>,
    /// Current Jobs that have ended, and whose outcome the status lacked.
    pub(super) unrecorded: Vec<(Slot, &'a CachedJob)>,
}

#[derive(Clone)]
pub(super) struct ReplicatedJobState<'a> {
    pub(super) spec: &'a ReplicatedJob,
    pub(super) first_global_index: u64,
    pub(super) max_restarts_per_index: Option<u32>,
    pub(super) max_failed: Option<u32>,
    pub(super) tolerated: u32,
    pub(super) max_active: Option<u32>,
    /// Kueue admits its Jobs one by one.
    pub(super) queued_by_job: bool,
    pub(super) by_index: Vec<IndexJob<'a>>,
    pub(super) counts: JobCounts,
}

/// The Job that has an index's name.
#[derive(Clone, Copy)]
pub(super) enum IndexJob<'a> {
    None,
    Stale(&'a CachedJob),
    Current(&'a JobSummary, &'a CachedJob),
}

/// Counts of Jobs with no final condition. Recorded outcomes are the ledger's.
#[derive(Clone, Copy, Default)]
pub(super) struct JobCounts {
    pub(super) ready: u32,
    pub(super) active: u32,
    pub(super) suspended: u32,
    /// Indexes with no outcome yet whose Job is not suspended.
    pub(super) running: u32,
    /// Jobs that count against `maxActive`.
    pub(super) unfinished: u32,
    /// Jobs of indexes that are recorded as failed.
    pub(super) failing: u32,
}

impl JobCounts {
    fn add(&mut self, job: &JobSummary, outcome: Outcome) {
        let open = outcome == Outcome::Open;
        let exists = job.existence == Existence::Exists;
        // An index that missed its startup deadline keeps a Job that is suspended for good.
        let suspended_for_good = !open && job.is_suspended() && !job.has_ended();
        self.unfinished += u32::from(!suspended_for_good);
        self.failing += u32::from(outcome == Outcome::Failed && job.ending != Ending::None);
        self.suspended += u32::from(job.is_suspended() && !suspended_for_good);
        self.running += u32::from(open && !job.is_suspended());
        self.active += u32::from(exists && job.has_active_pods);
        self.ready += u32::from(exists && open && job.is_ready());
    }
}

impl<'a> SetState<'a> {
    fn new(inputs: &Inputs<'a>, ledger: Ledger) -> Self {
        let specs = &inputs.set.spec.replicated_jobs;
        let policies: HashMap<_, _> =
            inputs.policy.indexes.iter().map(|item| (&item.replicated_job, item)).collect();
        let mut replicated_jobs = Vec::with_capacity(specs.len());
        let mut first_global_index = 0;
        for (spec, accounts) in specs.iter().zip(&ledger.entries) {
            let (policy, replicas) = (policies.get(&spec.name), accounts.replicas());
            let amount = |amount: &Option<_>| resolve_amount(amount.as_ref()?, accounts.selected()).ok();
            replicated_jobs.push(ReplicatedJobState {
                spec,
                first_global_index,
                max_restarts_per_index: policy.and_then(|policy| limit(policy.max_restarts_per_index)),
                max_failed: policy.and_then(|policy| amount(&policy.max_failed_indexes)),
                tolerated: policy.and_then(|policy| amount(&policy.tolerated_failed_indexes)).unwrap_or(0),
                max_active: policy.and_then(|policy| limit(policy.max_active)).filter(|max| *max > 0),
                queued_by_job: kueue::is_queued_by_job(inputs.set, spec),
                by_index: vec![IndexJob::None; replicas as usize],
                counts: JobCounts::default(),
            });
            first_global_index += u64::from(replicas);
        }
        let mut state = Self {
            ledger,
            replicated_jobs,
            positions: specs.iter().zip(0..).map(|(spec, position)| (spec.name.as_str(), position)).collect(),
            stale: Vec::new(),
            strays: Vec::new(),
            ahead: Vec::new(),
            unrecorded: Vec::new(),
        };
        state.place_jobs(inputs);
        state
    }

    /// Places the Jobs again after a change to the ledger, which may have made some stale.
    pub(super) fn refresh(&mut self, inputs: &Inputs<'a>) {
        *self = Self::new(inputs, std::mem::take(&mut self.ledger));
    }

    fn place_jobs(&mut self, inputs: &Inputs<'a>) {
        // The Jobs of one replicated Job tend to lie together, which saves most of the hashing.
        let (mut last_name, mut last_position) = (None, None);
        for (index, job, cached) in inputs.children.jobs.summaries() {
            let Some(origin) = &job.origin else {
                self.strays.push(cached);
                continue;
            };
            if last_name != Some(&origin.entry) {
                (last_name, last_position) = (Some(&origin.entry), self.position(&origin.entry));
            }
            match last_position.and_then(|position| self.slot_at(position, index)) {
                Some(slot) => self.place(job, cached, slot, origin),
                None => self.strays.push(cached),
            }
        }
    }

    fn place(&mut self, job: &'a JobSummary, cached: &'a CachedJob, slot: Slot, origin: &Origin) {
        // A Job that succeeded before its cancellation was seen stays, and counts.
        let stays = job.existence != Existence::Terminating
            && matches!(job.ending, Ending::SuccessCriteriaMet | Ending::Complete)
            && self.ledger.entries[slot.entry].state(slot.index) == IndexState::Cancelled;
        let is_stale =
            if stays { self.is_earlier_attempt(origin, slot) } else { self.is_stale(origin, slot) };
        let (replicated_job, accounts) =
            (&mut self.replicated_jobs[slot.entry], &self.ledger.entries[slot.entry]);
        let is_tombstone = job.existence == Existence::Tombstone;
        let unfinished = !job.is_finished() && !is_tombstone;
        if is_stale {
            replicated_job.counts.unfinished += u32::from(unfinished);
            if !is_tombstone {
                replicated_job.by_index[slot.index as usize] = IndexJob::Stale(cached);
                self.stale.push(cached);
            }
            return;
        }
        replicated_job.by_index[slot.index as usize] = IndexJob::Current(job, cached);
        if origin.attempt > Some(self.ledger.restarts())
            || u64::from(origin.job_attempt) > accounts.job_attempt(slot.index)
        {
            self.ahead.push((slot, cached));
        }
        let outcome = accounts.outcome(slot.index);
        if outcome == Outcome::Open && job.has_ended() {
            self.unrecorded.push((slot, cached));
        }
        if unfinished {
            replicated_job.counts.add(job, outcome);
        }
    }

    /// Whether a Job or pod has to go: it is of an earlier attempt, or its index is not to run.
    pub(super) fn is_stale(&self, origin: &Origin, slot: Slot) -> bool {
        let state = self.ledger.entries[slot.entry].state(slot.index);
        matches!(state, IndexState::Cancelled | IndexState::LeftOut) || self.is_earlier_attempt(origin, slot)
    }

    pub(super) fn is_earlier_attempt(&self, origin: &Origin, slot: Slot) -> bool {
        origin.attempt < Some(self.ledger.restarts())
            || u64::from(origin.job_attempt) < self.ledger.entries[slot.entry].job_attempt(slot.index)
    }

    pub(super) fn position(&self, replicated_job: &str) -> Option<usize> {
        self.positions.get(replicated_job).copied()
    }

    pub(super) fn slot_at(&self, position: usize, index: u32) -> Option<Slot> {
        let exists = (index as usize) < self.replicated_jobs[position].by_index.len();
        exists.then_some(Slot { entry: position, index })
    }

    pub(super) fn slot(&self, origin: &Origin) -> Option<Slot> {
        self.slot_at(self.position(&origin.entry)?, origin.index)
    }

    /// The place of the Job that has this name.
    pub(super) fn slot_named(&self, set: &str, job: &str) -> Option<Slot> {
        let (replicated_job, index) = names::split_job(set, job)?;
        self.slot_at(self.position(replicated_job)?, index)
    }

    pub(super) fn job_at(&self, slot: Slot) -> IndexJob<'a> {
        self.replicated_jobs[slot.entry].by_index[slot.index as usize]
    }

    pub(super) fn outcome(&self, slot: Slot) -> Outcome {
        self.ledger.entries[slot.entry].outcome(slot.index)
    }

    /// Whether an index still has to run.
    pub(super) fn is_open(&self, slot: Slot) -> bool {
        self.ledger.entries[slot.entry].is_open(slot.index)
    }

    /// Each replicated Job with its accounts, by position.
    pub(super) fn with_accounts(&self) -> impl Iterator<Item = (&ReplicatedJobState<'a>, &EntryLedger)> {
        self.replicated_jobs.iter().zip(&self.ledger.entries)
    }

    /// The current Jobs that exist, by global index.
    pub(super) fn current_jobs(&self) -> impl Iterator<Item = (Slot, &'a JobSummary, &'a CachedJob)> {
        self.replicated_jobs.iter().enumerate().flat_map(|(position, replicated_job)| {
            let jobs = replicated_job.current_jobs();
            jobs.map(move |(index, job, cached)| (Slot { entry: position, index }, job, cached))
        })
    }

    pub(super) fn unrecorded_slots(&self) -> HashSet<Slot> {
        self.unrecorded.iter().map(|(slot, _)| *slot).collect()
    }

    /// Whether more indexes have failed for good than `toleratedFailedIndexes`.
    pub(super) fn is_past_tolerance(&self, position: usize) -> bool {
        self.ledger.entries[position].failed() > self.replicated_jobs[position].tolerated
    }

    /// How many Jobs should be ready and are not. `maxActive` excuses those that it holds back.
    pub(super) fn unready(&self) -> u32 {
        let unready = self.with_accounts().map(|(replicated_job, accounts)| {
            let due = accounts.open() - replicated_job.held_back(accounts);
            due.saturating_sub(replicated_job.counts.ready)
        });
        unready.sum()
    }
}

impl<'a> ReplicatedJobState<'a> {
    pub(super) fn current_jobs(&self) -> impl Iterator<Item = (u32, &'a JobSummary, &'a CachedJob)> {
        (0..).zip(&self.by_index).filter_map(|(index, job)| match *job {
            IndexJob::Current(job, cached) => {
                (job.existence != Existence::Tombstone).then_some((index, job, cached))
            }
            IndexJob::None | IndexJob::Stale(_) => None,
        })
    }

    /// How many indexes `maxActive` keeps from running.
    pub(super) fn held_back(&self, accounts: &EntryLedger) -> u32 {
        self.max_active.map_or(0, |max| accounts.open().saturating_sub(max))
    }
}

/// A limit from the spec. The schema or admission refuses negative ones.
pub(super) fn limit(value: Option<i32>) -> Option<u32> {
    value.map(|value| u32::try_from(value).unwrap_or(0))
}
