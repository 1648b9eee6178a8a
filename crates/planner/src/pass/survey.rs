//! Putting each Job in its place, and counting.

use std::collections::HashMap;
use std::sync::Arc;

use jobset_api::{JobSet, Policy, ReplicatedJob, resolve_amount};
use jobset_retry::{Ledger, Outcome, Slot};

use super::{Pass, limit};
use crate::Origin;
use crate::tracker::jobs::Summary;
use crate::tracker::known::{Known, KnownJob};

pub(super) struct Survey<'a> {
    /// In the order of the spec and of the ledger.
    pub(super) entries: Vec<Entry<'a>>,
    positions: HashMap<&'a str, usize>,
    /// Jobs of an earlier attempt.
    pub(super) stale: Vec<&'a KnownJob>,
    /// Jobs that the set controls but that are none of its indexes.
    pub(super) strays: Vec<&'a KnownJob>,
    /// Current Jobs that claim a later attempt than the status knows of.
    pub(super) ahead: Vec<(Slot, &'a KnownJob)>,
    /// Current Jobs that have ended, and whose outcome the stored status lacked.
    pub(super) unrecorded: Vec<(Slot, &'a KnownJob)>,
}

pub(super) struct Entry<'a> {
    pub(super) spec: &'a ReplicatedJob,
    /// The global index of its first Job.
    pub(super) offset: u64,
    pub(super) max_per_index: Option<u32>,
    pub(super) max_failed: Option<u32>,
    pub(super) tolerated: u32,
    pub(super) max_active: Option<u32>,
    /// By index.
    pub(super) cells: Vec<Cell<'a>>,
    pub(super) tally: Tally,
}

/// What has an index's name.
#[derive(Clone, Copy)]
pub(super) enum Cell<'a> {
    Vacant,
    Stale(&'a KnownJob),
    Current(&'a Summary, &'a KnownJob),
}

/// Counts of an entry's Jobs; its recorded outcomes are the ledger's.
#[derive(Clone, Copy, Default)]
pub(super) struct Tally {
    pub(super) ready: u32,
    pub(super) active: u32,
    pub(super) suspended: u32,
    /// Indexes with no outcome yet whose Job is not suspended.
    pub(super) running: u32,
    /// Jobs that count against `maxActive`.
    pub(super) unfinished: u32,
    /// Failed indexes whose Job has no final condition yet.
    pub(super) failing: u32,
    /// Completed indexes whose Job has none yet.
    pub(super) succeeding: u32,
}

impl<'a> Survey<'a> {
    pub(super) fn new(set: &'a JobSet, policy: &Policy<'_>, known: &'a Known, ledger: &Ledger) -> Self {
        let policies: HashMap<_, _> =
            policy.indexes.iter().map(|item| (&item.replicated_job, item)).collect();
        let mut offset = 0;
        let entries = set.spec.replicated_jobs.iter().zip(&ledger.entries).map(|(spec, accounts)| {
            let (policy, replicas) = (policies.get(&spec.name), accounts.replicas());
            let amount = |amount: &Option<_>| resolve_amount(amount.as_ref()?, replicas).ok();
            offset += u64::from(replicas);
            Entry {
                spec,
                offset: offset - u64::from(replicas),
                max_per_index: policy.and_then(|p| limit(p.max_restarts_per_index)),
                max_failed: policy.and_then(|p| amount(&p.max_failed_indexes)),
                tolerated: policy.and_then(|p| amount(&p.tolerated_failed_indexes)).unwrap_or(0),
                max_active: policy.and_then(|p| limit(p.max_active)).filter(|max| *max > 0),
                cells: vec![Cell::Vacant; replicas as usize],
                tally: Tally::default(),
            }
        });
        let mut survey = Self {
            entries: entries.collect(),
            positions: set
                .spec
                .replicated_jobs
                .iter()
                .zip(0..)
                .map(|(entry, at)| (entry.name.as_str(), at))
                .collect(),
            stale: Vec::new(),
            strays: Vec::new(),
            ahead: Vec::new(),
            unrecorded: Vec::new(),
        };
        // Jobs of one entry tend to lie together, which saves most of the hashing.
        let mut last: Option<(&str, Option<usize>)> = None;
        for (index, job, known) in known.jobs.summaries() {
            let origin = job.origin.as_ref();
            let slot = origin.and_then(|origin| {
                last.take_if(|(name, _)| **name != *origin.entry);
                let (_, entry) = *last.get_or_insert_with(|| (&origin.entry, survey.position(&origin.entry)));
                survey.within(entry?, index)
            });
            match slot.zip(origin) {
                Some((slot, origin)) => survey.place(job, known, slot, origin, ledger),
                None => survey.strays.push(known),
            }
        }
        survey
    }

    fn place(&mut self, job: &'a Summary, known: &'a KnownJob, slot: Slot, origin: &Origin, ledger: &Ledger) {
        let (entry, accounts) = (&mut self.entries[slot.entry], &ledger.entries[slot.entry]);
        let (tally, cell) = (&mut entry.tally, &mut entry.cells[slot.index as usize]);
        let unfinished = !job.finished && !job.gone;
        if is_stale(origin, slot, ledger) {
            tally.unfinished += u32::from(unfinished);
            *cell = if job.gone { Cell::Vacant } else { Cell::Stale(known) };
            self.stale.push(known);
            return;
        }
        *cell = Cell::Current(job, known);
        if origin.attempt > Some(ledger.restarts())
            || u64::from(origin.job_attempt) > accounts.job_attempt(slot.index)
        {
            self.ahead.push((slot, known));
        }
        let outcome = accounts.outcome(slot.index);
        let open = outcome == Outcome::Open;
        if open && job.ended {
            self.unrecorded.push((slot, known));
        }
        if unfinished {
            // An index that missed its startup deadline keeps a Job that is suspended for good.
            let parked = !open && job.suspend && !job.ended;
            let succeeding = outcome == Outcome::Completed && job.succeeded;
            tally.unfinished += u32::from(!parked);
            tally.succeeding += u32::from(succeeding);
            tally.failing += u32::from(outcome == Outcome::Failed && job.ended);
            tally.suspended += u32::from(job.suspend && !parked);
            tally.running += u32::from(open && !job.suspend);
            tally.active += u32::from(job.active && !job.terminating);
            tally.ready += u32::from((open || succeeding) && job.ready && !job.terminating);
        }
    }

    pub(super) fn position(&self, entry: &str) -> Option<usize> {
        self.positions.get(entry).copied()
    }

    fn within(&self, entry: usize, index: u32) -> Option<Slot> {
        ((index as usize) < self.entries[entry].cells.len()).then_some(Slot { entry, index })
    }

    pub(super) fn slot(&self, origin: &Origin) -> Option<Slot> {
        self.within(self.position(&origin.entry)?, origin.index)
    }

    pub(super) fn cell(&self, slot: Slot) -> Cell<'a> {
        self.entries[slot.entry].cells[slot.index as usize]
    }

    /// The current Jobs that exist, by global index.
    pub(super) fn current(&self) -> impl Iterator<Item = (Slot, &'a KnownJob)> {
        self.summaries().map(|(slot, _, known)| (slot, known))
    }

    /// The same with their summaries, for the steps that look at every Job in every pass.
    pub(super) fn summaries(&self) -> impl Iterator<Item = (Slot, &'a Summary, &'a KnownJob)> {
        self.entries.iter().enumerate().flat_map(|(at, entry)| {
            entry.summaries().map(move |(index, job, known)| (Slot { entry: at, index }, job, known))
        })
    }
}

impl<'a> Entry<'a> {
    pub(super) fn summaries(&self) -> impl Iterator<Item = (u32, &'a Summary, &'a KnownJob)> {
        (0..).zip(&self.cells).filter_map(|(index, cell)| match *cell {
            Cell::Current(job, known) if !job.gone => Some((index, job, known)),
            _ => None,
        })
    }
}

pub(super) fn is_stale(origin: &Origin, slot: Slot, ledger: &Ledger) -> bool {
    origin.attempt < Some(ledger.restarts())
        || u64::from(origin.job_attempt) < ledger.entries[slot.entry].job_attempt(slot.index)
}

impl Pass<'_> {
    /// Looks again after a verdict, which may have made Jobs stale.
    pub(super) fn resurvey(&mut self) {
        self.decided = true;
        self.survey = Survey::new(self.set, self.policy, self.known, &self.ledger);
    }

    pub(super) fn outcome(&self, slot: Slot) -> Outcome {
        self.ledger.entries[slot.entry].outcome(slot.index)
    }

    /// The deleted Jobs whose end the stored status accounts for.
    pub(super) fn spent_ghosts(&self) -> Vec<Arc<str>> {
        if self.decided {
            return Vec::new();
        }
        let needed = self.unrecorded_slots();
        let slot = |known: &KnownJob| known.job.origin.as_ref().and_then(|origin| self.survey.slot(origin));
        let gone = self.known.jobs.summaries().filter(|(_, job, _)| job.gone).map(|(.., known)| known);
        let spent = gone.filter(|known| slot(known).is_none_or(|slot| !needed.contains(&slot)));
        spent.map(|known| known.job.id.name.clone()).collect()
    }

    pub(super) fn unrecorded_slots(&self) -> std::collections::HashSet<Slot> {
        self.survey.unrecorded.iter().map(|(slot, _)| *slot).collect()
    }
}
