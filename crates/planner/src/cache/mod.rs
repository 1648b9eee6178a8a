//! What is known about a set's children, from the watches and from the answers to our own requests.
//!
//! All of it is a cache. A new process starts with none of it and reaches the same verdicts.

mod job;
mod jobs;
mod owned;
mod pods;
mod source;
mod summary;
mod write_failure;

use std::collections::{BTreeMap, HashSet, VecDeque};
use std::sync::Arc;

use jiff::Timestamp;

pub(crate) use self::job::{CachedJob, PodListing, Presence, RefusedPod, StoppedByUs};
pub(crate) use self::jobs::Jobs;
pub(crate) use self::owned::{Content, Holder, OwnedObject, OwnedObjects};
pub(crate) use self::pods::{CachedPod, DeletedByUs, JobPods};
pub(crate) use self::source::Source;
pub(crate) use self::summary::{Ending, Existence, JobSummary};
pub(crate) use self::write_failure::{Target, WriteFailure};
use crate::{Origin, Pod, Uid};

#[derive(Debug, Default)]
pub(crate) struct Children {
    pub(crate) jobs: Jobs,
    /// By the UID of their Job.
    pub(crate) pods: BTreeMap<Uid, JobPods>,
    /// The Jobs that were not in the cache when a failed pod of theirs was deleted, oldest first.
    pub(crate) unknown_jobs: VecDeque<Uid>,
    pub(crate) owned: OwnedObjects,
    pub(crate) write_failures: BTreeMap<Target, WriteFailure>,
    /// By replicated Job, how many Jobs a pass may create since one was refused. No limit if absent.
    pub(crate) create_limits: BTreeMap<Arc<str>, usize>,
    pub(crate) live_pod_list: Option<LivePodList>,
    /// The size of the smallest status that the server has refused as too large.
    pub(crate) refused_status_bytes: Option<usize>,
}

impl Children {
    /// The pods of a Job that still exist.
    pub(crate) fn pods_of(&self, job: &Uid) -> impl Iterator<Item = &Pod> + Clone + use<'_> {
        self.pods.get(job).into_iter().flat_map(JobPods::existing)
    }

    /// Drops what is kept about the pods of a Job that no longer needs it.
    pub(crate) fn prune_pods(&mut self, job: &Uid) {
        if self.pods.get(job).is_some_and(|pods| pods.present.is_empty()) {
            self.pods.remove(job);
        }
    }
}

/// A consistent list of the set's pods, made since a Job or pod last went away.
#[derive(Debug)]
pub(crate) struct LivePodList {
    pub(crate) at: Timestamp,
    /// The places and attempts that the listed pods were created for.
    pub(crate) origins: HashSet<Origin>,
}
