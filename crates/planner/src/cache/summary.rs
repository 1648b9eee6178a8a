//! What every pass asks of every Job.

use super::job::CachedJob;
use super::source::Source;
use crate::{JobEnd, Origin};

/// The fields of a Job that every pass reads. One with no comment repeats the field of [`crate::Job`].
#[derive(Debug, PartialEq)]
pub(crate) struct JobSummary {
    /// With an index of 0, so that the Jobs of a replicated Job can share it.
    pub(crate) origin: Option<Origin>,
    pub(crate) existence: Existence,
    pub(crate) readiness: Readiness,
    pub(crate) ending: Ending,
    pub(crate) parallelism: Option<i32>,
    pub(crate) completions: Option<i32>,
    pub(crate) digests: Option<(u64, u64)>,
    pub(crate) has_active_pods: bool,
    pub(crate) has_all_pods: bool,
    pub(crate) has_ttl: bool,
    pub(crate) mislabelled: bool,
    pub(crate) unwatched: bool,
    /// It has been ready, and its annotation does not say so yet.
    pub(crate) needs_ready_annotation: bool,
    /// The watch has not shown it yet.
    pub(crate) only_in_reply: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Existence {
    Exists,
    Terminating,
    Tombstone,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Readiness {
    Suspended,
    NotReady,
    Ready,
}

/// The Job's conditions. Kubernetes sets an interim one at once, and the final one when the pods have stopped.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Ending {
    None,
    SuccessCriteriaMet,
    Complete,
    FailureTarget,
    Failed,
}

impl JobSummary {
    pub(super) fn of(cached: &CachedJob) -> Self {
        let job = &cached.job;
        let existence = if cached.is_tombstone() {
            Existence::Tombstone
        } else if job.terminating {
            Existence::Terminating
        } else {
            Existence::Exists
        };
        let readiness = if job.suspend {
            Readiness::Suspended
        } else if job.is_ready() {
            Readiness::Ready
        } else {
            Readiness::NotReady
        };
        Self {
            origin: job.origin.clone().map(|origin| Origin { index: 0, ..origin }),
            existence,
            readiness,
            ending: match (&job.end, job.finished) {
                (None, _) => Ending::None,
                (Some(JobEnd::Succeeded), false) => Ending::SuccessCriteriaMet,
                (Some(JobEnd::Succeeded), true) => Ending::Complete,
                (Some(JobEnd::Failed(_)), false) => Ending::FailureTarget,
                (Some(JobEnd::Failed(_)), true) => Ending::Failed,
            },
            parallelism: job.parallelism,
            completions: job.completions,
            digests: job.digests,
            has_active_pods: job.active > 0,
            has_all_pods: job.has_all_pods(),
            has_ttl: job.has_ttl,
            mislabelled: job.mislabelled,
            unwatched: job.unwatched,
            needs_ready_annotation: cached.has_been_ready && !job.was_ready,
            only_in_reply: cached.source == Source::Reply,
        }
    }

    pub(crate) fn is_suspended(&self) -> bool {
        self.readiness == Readiness::Suspended
    }

    pub(crate) fn is_ready(&self) -> bool {
        self.readiness == Readiness::Ready
    }

    /// Whether its outcome is certain.
    pub(crate) fn has_ended(&self) -> bool {
        self.ending != Ending::None
    }

    /// Whether it has its final condition.
    pub(crate) fn is_finished(&self) -> bool {
        match self.ending {
            Ending::Complete | Ending::Failed => true,
            Ending::None | Ending::SuccessCriteriaMet | Ending::FailureTarget => false,
        }
    }

    /// Whether the Job controller keeps its pods running.
    pub(crate) fn is_running(&self) -> bool {
        self.existence == Existence::Exists && !self.is_suspended() && !self.has_ended()
    }
}
