//! What is known about a set's children: the watches' word, and the answers to our own requests.
//!
//! All of it is a cache. A new process starts with none of it and reaches the same verdicts.

use std::collections::{BTreeMap, HashSet, VecDeque};
use std::sync::Arc;

use jiff::Timestamp;

use super::jobs::Jobs;
use super::pods::JobPods;
use crate::{Job, JobEnd, Origin, Request, Uid};

#[derive(Debug, Default)]
pub(crate) struct Known {
    pub(crate) jobs: Jobs,
    /// By the UID of their Job.
    pub(crate) pods: BTreeMap<Uid, JobPods>,
    /// The Jobs that were not known when a failed pod of theirs went, oldest first.
    pub(super) awaited: VecDeque<Uid>,
    pub(crate) service: Option<KnownService>,
    /// When each claim was last seen to exist.
    pub(crate) claims: BTreeMap<String, Timestamp>,
    pub(crate) setbacks: BTreeMap<Subject, Setback>,
    /// By entry, how many Jobs a pass may create since one was refused. No limit if absent.
    pub(crate) windows: BTreeMap<Arc<str>, usize>,
    pub(crate) census: Option<Census>,
    /// The size of the smallest status that the server has refused as too large.
    pub(crate) refused_status_bytes: Option<usize>,
}

impl Known {
    /// Drops what is kept about the pods of a Job that no longer needs it.
    pub(super) fn tidy_pods(&mut self, job: &Uid) {
        if self.pods.get(job).is_some_and(|pods| pods.present.is_empty()) {
            self.pods.remove(job);
        }
    }
}

/// What vouches for an object.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Source {
    /// The watch has shown it, and will show its end.
    Watch,
    /// The watch had shown it, but is listing again and has not come to it.
    EarlierWatch,
    /// Only an answer has shown it.
    Reply,
}

#[derive(Debug)]
pub(crate) struct KnownJob {
    pub(crate) job: Job,
    pub(crate) source: Source,
    /// When this version was taken in.
    pub(crate) seen_at: Timestamp,
    /// It has been deleted, and is kept only until its outcome is stored.
    pub(crate) gone: bool,
    /// It has been ready since it last started, whether or not the annotation says so yet.
    pub(crate) has_been_ready: bool,
    /// It could create no more pods when its deletion began.
    pub(crate) settled: bool,
    /// Its resume was refused because of its new resources, so it has to be replaced.
    pub(crate) unresizable: bool,
    /// When it was last read past the cache.
    pub(crate) read_at: Option<Timestamp>,
    /// Such a read did not find it, and the watch has yet to show how it ended.
    pub(crate) missing: bool,
    /// When its pods were listed for evidence.
    pub(crate) listed_at: Option<Timestamp>,
    /// When such a list first failed.
    pub(crate) unlistable_since: Option<Timestamp>,
    /// We suspended it.
    pub(crate) quieted: bool,
    /// We deleted it.
    pub(crate) dismissed: bool,
}

impl KnownJob {
    pub(super) fn new(job: Job, source: Source, now: Timestamp) -> Self {
        Self {
            source,
            seen_at: now,
            gone: false,
            has_been_ready: job.is_ready(),
            settled: job.has_all_pods(),
            unresizable: false,
            read_at: None,
            missing: false,
            listed_at: None,
            unlistable_since: None,
            quieted: false,
            dismissed: false,
            job,
        }
    }

    /// Takes in a version that an answer has overtaken, which may show that the Job failed before it was
    /// suspended or deleted. Returns whether that is news.
    pub(super) fn recall(&mut self, earlier: &Job) -> bool {
        let (Some(JobEnd::Failed(known)), Some(JobEnd::Failed(first))) = (&mut self.job.end, &earlier.end)
        else {
            return false;
        };
        let excuses = (known.while_suspended, known.while_deleted);
        known.while_suspended &= first.while_suspended;
        known.while_deleted &= first.while_deleted;
        excuses != (known.while_suspended, known.while_deleted)
    }

    /// Takes in a later version of the same Job.
    pub(super) fn update(&mut self, mut job: Job, now: Timestamp) {
        if let (Some(JobEnd::Failed(first)), Some(JobEnd::Failed(again))) = (&self.job.end, &mut job.end) {
            (again.while_suspended, again.while_deleted) = (first.while_suspended, first.while_deleted);
        }
        // A version from before our own delete or release must not undo them.
        if self.job.terminating {
            job.foreground = self.job.foreground && (job.foreground || !job.terminating);
            job.terminating = true;
        }
        self.settled = job.has_all_pods() || (self.settled && job.terminating);
        self.has_been_ready = job.is_ready() || (self.has_been_ready && !job.suspend);
        self.quieted &= job.suspend;
        self.missing = false;
        (self.job, self.seen_at) = (job, now);
    }
}

#[derive(Debug)]
pub(crate) struct KnownService {
    pub(crate) name: String,
    pub(crate) uid: Uid,
    pub(crate) holder: Holder,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Holder {
    Ours(Source),
    Foreign { gives_dns: bool, checked_at: Timestamp },
}

/// What a request was about.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Subject {
    Service,
    Claim(String),
    /// The creation of the Job of this name.
    NewJob(Arc<str>),
    /// A change to the Job with this UID.
    Job(Uid),
    /// A change to the pods of the Job with this UID.
    Pods(Uid),
}

impl Subject {
    pub(crate) fn of(request: &Request) -> Vec<Self> {
        match request {
            Request::CreateService(_) | Request::GetService(_) => vec![Self::Service],
            Request::GetClaim(name, _) | Request::CreateClaim(name, _) => vec![Self::Claim(name.clone())],
            Request::CreateJob(job) => vec![Self::NewJob(job.name.clone())],
            Request::EditJob(job, _) | Request::DeleteJob(job) | Request::ReleaseJob(job) => {
                vec![Self::Job(job.uid.clone())]
            }
            Request::ResumeJob(resume, _) | Request::OpenJob(resume) => {
                vec![Self::Job(resume.job.uid.clone())]
            }
            Request::DeletePods(jobs) => jobs.iter().cloned().map(Self::Pods).collect(),
            Request::ReleasePod(job, _) | Request::ForceDeletePod(job, _) => vec![Self::Pods(job.clone())],
            _ => Vec::new(),
        }
    }
}

/// The latest request about a subject did not go through.
#[derive(Debug)]
pub(crate) struct Setback {
    /// For `status.message`.
    pub(crate) message: String,
    /// The pass in which it happened; the longest-waiting are retried first.
    pub(crate) pass: u64,
    pub(crate) name_taken: bool,
}

/// A consistent list of the set's pods, made since a Job or pod last went away.
#[derive(Debug)]
pub(crate) struct Census {
    pub(crate) at: Timestamp,
    pub(crate) origins: HashSet<Origin>,
}
