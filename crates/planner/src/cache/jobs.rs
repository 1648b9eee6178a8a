//! A set's Jobs by name, each with a summary that a pass can read without touching the Job.
//!
//! The Jobs of a large set outgrow the CPU's cache, but most are alike and share one summary.

use std::ops::Deref;
use std::sync::Arc;

use indexmap::IndexMap;

use super::job::CachedJob;
use super::summary::JobSummary;
use crate::JobRef;

/// How many of the latest summaries a changed Job is compared with.
const MAX_SHARED: usize = 32;

#[derive(Debug, Default)]
pub(crate) struct Jobs {
    by_name: IndexMap<Arc<str>, CachedJob>,
    /// The index and the summary of each Job in turn, or `None` if it may have changed since.
    rows: Vec<Option<(u32, Arc<JobSummary>)>>,
    shared: Vec<Arc<JobSummary>>,
}

/// Only for reading, so that no change gets past the summaries.
impl Deref for Jobs {
    type Target = IndexMap<Arc<str>, CachedJob>;

    fn deref(&self) -> &Self::Target {
        &self.by_name
    }
}

impl Jobs {
    /// Returns the Job that had the name before.
    pub(crate) fn insert(&mut self, cached: CachedJob) -> Option<CachedJob> {
        let (row, predecessor) = self.by_name.insert_full(cached.job.id.name.clone(), cached);
        self.rows.resize(self.by_name.len(), None);
        self.rows[row] = None;
        predecessor
    }

    pub(crate) fn remove(&mut self, name: &str) -> Option<CachedJob> {
        let (row, _, cached) = self.by_name.swap_remove_full(name)?;
        self.rows.swap_remove(row);
        Some(cached)
    }

    pub(crate) fn get_mut(&mut self, name: &str) -> Option<&mut CachedJob> {
        let (row, _, cached) = self.by_name.get_full_mut(name)?;
        self.rows[row] = None;
        Some(cached)
    }

    /// This very Job, and no successor with its name.
    pub(crate) fn find_mut(&mut self, job: &JobRef) -> Option<&mut CachedJob> {
        self.get_mut(&job.name).filter(|cached| cached.job.id.uid == job.uid)
    }

    pub(crate) fn values_mut(&mut self) -> impl Iterator<Item = &mut CachedJob> {
        self.rows.fill(None);
        self.by_name.values_mut()
    }

    /// Summarises the Jobs that have changed, as [`Self::summaries`] needs.
    pub(crate) fn update_summaries(&mut self) {
        self.shared.retain(|summary| Arc::strong_count(summary) > 1);
        for (row, cached) in self.rows.iter_mut().zip(self.by_name.values()) {
            if row.is_none() {
                let index = cached.job.origin.as_ref().map_or(0, |origin| origin.index);
                *row = Some((index, share(&mut self.shared, JobSummary::of(cached))));
            }
        }
    }

    /// Each Job with its index and its summary.
    pub(crate) fn summaries(&self) -> impl Iterator<Item = (u32, &JobSummary, &CachedJob)> {
        self.rows.iter().zip(self.by_name.values()).filter_map(|(row, cached)| {
            debug_assert!(row.as_ref().is_some_and(|(_, summary)| **summary == JobSummary::of(cached)));
            let (index, summary) = row.as_ref()?;
            Some((*index, &**summary, cached))
        })
    }
}

fn share(shared: &mut Vec<Arc<JobSummary>>, summary: JobSummary) -> Arc<JobSummary> {
    if let Some(equal) = shared.iter().rfind(|other| ***other == summary) {
        return equal.clone();
    }
    if shared.len() == MAX_SHARED {
        shared.remove(0);
    }
    let summary = Arc::new(summary);
    shared.push(summary.clone());
    summary
}
