//! One Job in the cache, with what this process has seen of its life.

use jiff::Timestamp;

use super::source::Source;
use crate::{Job, JobEnd};

#[derive(Debug)]
pub(crate) struct CachedJob {
    pub(crate) job: Job,
    pub(crate) source: Source,
    /// When this version was taken in.
    pub(crate) seen_at: Timestamp,
    pub(crate) presence: Presence,
    pub(crate) stopped_by_us: StoppedByUs,
    pub(crate) pod_listing: PodListing,
    /// The first resourceVersion at which the watch showed it as failed. What its pods show after that is a
    /// consequence. The answer to a write may show the failure sooner, but at a later version.
    pub(crate) failed_version: Option<u64>,
    /// When it was last read past the cache.
    pub(crate) read_at: Option<Timestamp>,
    /// What its Events said when they were last read.
    pub(crate) refused_pod: Option<Box<RefusedPod>>,
    /// It has been ready since it last started, whether or not its annotation says so yet.
    pub(crate) has_been_ready: bool,
    /// It could create no more pods when its deletion began.
    pub(crate) creates_no_pods: bool,
    /// Its resume was refused because of its new resources, so it has to be replaced.
    pub(crate) resize_refused: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Presence {
    Present,
    /// A live read did not find it, and the watch has yet to show how it ended.
    Missing,
    /// It has been deleted, and is kept only until its outcome is stored.
    Tombstone,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum StoppedByUs {
    No,
    Suspended,
    Deleted,
}

/// The consistent list of a failed Job's pods, which makes up for a pod watch that is behind.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum PodListing {
    NotTried,
    FailingSince(Timestamp),
    DoneAt(Timestamp),
}

/// The result of looking for a `FailedCreate` Event, the only trace of a pod that the server refused.
#[derive(Debug)]
pub(crate) struct RefusedPod {
    pub(crate) checked_at: Timestamp,
    /// The time and message of the latest such Event.
    pub(crate) latest: Option<(Timestamp, String)>,
}

impl CachedJob {
    pub(crate) fn new(job: Job, source: Source, now: Timestamp) -> Self {
        Self {
            source,
            seen_at: now,
            presence: Presence::Present,
            stopped_by_us: StoppedByUs::No,
            pod_listing: PodListing::NotTried,
            failed_version: (source == Source::Watch && job.failure().is_some()).then_some(job.version),
            read_at: None,
            refused_pod: None,
            has_been_ready: job.is_ready(),
            creates_no_pods: job.has_all_pods(),
            resize_refused: false,
            job,
        }
    }

    pub(crate) fn is_tombstone(&self) -> bool {
        self.presence == Presence::Tombstone
    }

    /// Takes in a version that the answer to our own write has overtaken. Returns whether it is news.
    ///
    /// The Job fails, we suspend it, and our answer shows it failed and suspended. Only the version in
    /// between, which the watch brings afterwards, shows that the suspension did not cause the failure.
    pub(crate) fn take_earlier_version(&mut self, earlier: &Job) -> bool {
        let (Some(JobEnd::Failed(cached)), Some(JobEnd::Failed(first))) = (&mut self.job.end, &earlier.end)
        else {
            return false;
        };
        let before = (cached.while_suspended, cached.while_deleted);
        cached.while_suspended &= first.while_suspended;
        cached.while_deleted &= first.while_deleted;
        before != (cached.while_suspended, cached.while_deleted)
    }

    /// Takes in a later version of the same Job.
    pub(crate) fn update(&mut self, mut job: Job, now: Timestamp) {
        if let (Some(JobEnd::Failed(first)), Some(JobEnd::Failed(again))) = (&self.job.end, &mut job.end) {
            again.while_suspended = first.while_suspended;
            again.while_deleted = first.while_deleted;
        }
        if job.failure().is_some() && self.job.failure().is_none() {
            // A list from while it ran says nothing of this failure.
            self.pod_listing = PodListing::NotTried;
        }
        // A version from before our own delete or release must not undo them.
        if self.job.terminating {
            job.foreground = self.job.foreground && (job.foreground || !job.terminating);
            job.terminating = true;
        }
        self.creates_no_pods = job.has_all_pods() || (self.creates_no_pods && job.terminating);
        self.has_been_ready = job.is_ready() || (self.has_been_ready && !job.suspend);
        if self.stopped_by_us == StoppedByUs::Suspended && !job.suspend {
            self.stopped_by_us = StoppedByUs::No;
        }
        // A Job whose label was removed and put back has left the watch and come again.
        self.presence = Presence::Present;
        self.job = job;
        self.seen_at = now;
    }
}
