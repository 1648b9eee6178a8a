//! A set's Jobs by name, each with a summary that a pass can read without touching the Job.
//!
//! The Jobs of a large set outgrow the CPU's cache, but most are alike and share one summary.

use std::ops::Deref;
use std::sync::Arc;

use indexmap::IndexMap;

use super::known::{KnownJob, Source};
use crate::Origin;

/// How many summaries are on offer for sharing.
const SHARED: usize = 32;

#[derive(Debug, Default)]
pub(crate) struct Jobs {
    by_name: IndexMap<Arc<str>, KnownJob>,
    /// The index and the summary of each Job in turn, or `None` if it may have changed since.
    rows: Vec<Option<(u32, Arc<Summary>)>>,
    shared: Vec<Arc<Summary>>,
}

/// What a pass asks of every Job. A field with no comment repeats the Job's own.
#[derive(Debug, PartialEq)]
pub(crate) struct Summary {
    /// With an index of 0.
    pub(crate) origin: Option<Origin>,
    /// `parallelism` and `completions`.
    pub(crate) size: (Option<i32>, Option<i32>),
    pub(crate) digests: Option<(u64, u64)>,
    pub(crate) mislabelled: bool,
    pub(crate) unwatched: bool,
    pub(crate) suspend: bool,
    pub(crate) has_ttl: bool,
    pub(crate) terminating: bool,
    pub(crate) active: bool,
    pub(crate) ready: bool,
    pub(crate) ended: bool,
    pub(crate) succeeded: bool,
    pub(crate) finished: bool,
    pub(crate) gone: bool,
    /// It has been ready, and its annotation does not say so yet.
    pub(crate) unlatched: bool,
    /// Only an answer has shown it.
    pub(crate) unconfirmed: bool,
}

impl Summary {
    fn of(known: &KnownJob) -> Self {
        let job = &known.job;
        Self {
            origin: job.origin.clone().map(|origin| Origin { index: 0, ..origin }),
            size: (job.parallelism, job.completions),
            digests: job.digests,
            mislabelled: job.mislabelled,
            unwatched: job.unwatched,
            suspend: job.suspend,
            has_ttl: job.has_ttl,
            terminating: job.terminating,
            active: job.active > 0,
            ready: job.is_ready(),
            ended: job.end.is_some(),
            succeeded: job.has_succeeded(),
            finished: job.finished,
            gone: known.gone,
            unlatched: known.has_been_ready && !job.was_ready,
            unconfirmed: known.source == Source::Reply,
        }
    }
}

/// Only for reading, so that no change gets past the summaries.
impl Deref for Jobs {
    type Target = IndexMap<Arc<str>, KnownJob>;

    fn deref(&self) -> &Self::Target {
        &self.by_name
    }
}

impl Jobs {
    pub(super) fn insert(&mut self, known: KnownJob) -> Option<KnownJob> {
        let (at, predecessor) = self.by_name.insert_full(known.job.id.name.clone(), known);
        self.rows.resize(self.by_name.len(), None);
        self.rows[at] = None;
        predecessor
    }

    pub(super) fn remove(&mut self, name: &str) -> Option<KnownJob> {
        let (at, _, known) = self.by_name.swap_remove_full(name)?;
        self.rows.swap_remove(at);
        Some(known)
    }

    pub(super) fn get_mut(&mut self, name: &str) -> Option<&mut KnownJob> {
        let (at, _, known) = self.by_name.get_full_mut(name)?;
        self.rows[at] = None;
        Some(known)
    }

    pub(super) fn values_mut(&mut self) -> impl Iterator<Item = &mut KnownJob> {
        self.rows.fill(None);
        self.by_name.values_mut()
    }

    /// Sums up the Jobs that have changed, as [`Self::summaries`] needs.
    pub(super) fn sum_up(&mut self) {
        self.shared.retain(|summary| Arc::strong_count(summary) > 1);
        for (row, known) in self.rows.iter_mut().zip(self.by_name.values()).filter(|(row, _)| row.is_none()) {
            let fresh = Summary::of(known);
            let summary = self.shared.iter().rfind(|other| ***other == fresh).cloned().unwrap_or_else(|| {
                let fresh = Arc::new(fresh);
                self.shared.drain(..self.shared.len().saturating_sub(SHARED - 1));
                self.shared.push(fresh.clone());
                fresh
            });
            *row = Some((known.job.origin.as_ref().map_or(0, |origin| origin.index), summary));
        }
    }

    /// Each Job with its index and its summary.
    pub(crate) fn summaries(&self) -> impl Iterator<Item = (u32, &Summary, &KnownJob)> {
        self.rows.iter().zip(self.by_name.values()).filter_map(|(row, known)| {
            debug_assert!(row.as_ref().is_some_and(|(_, summary)| **summary == Summary::of(known)));
            row.as_ref().map(|(index, summary)| (*index, &**summary, known))
        })
    }
}
