//! What a pass asks of the API server, and the answers.

mod call;
mod gang;
mod kind;
mod reply;

use std::sync::Arc;

use jobset_api::{JobSet, JobSetStatus, StatusExtensions, TimeState, names};
use serde::Serialize;
use serde_json::Value;

pub use call::{Call, Verb};
pub use gang::{GangAction, GangRequest};
pub use kind::Kind;
pub use reply::{Refusal, Reply};

pub use crate::build::{NewJob, Resume};
use crate::cache::Target;
use crate::{Event, JobRef, PodRef, Uid, Verdict};

pub(crate) const TRACKING_FINALIZER: &str = "batch.kubernetes.io/job-tracking";

/// One request in the set's namespace. [`Request::call`] spells it out for HTTP, and
/// [`Request::decode`] reads the answer; each variant names the [`Reply`] that success gives.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Request {
    /// Reads the set past the cache. [`Reply::Set`] or [`Reply::ExtendedSet`].
    GetSet,
    /// Replaces the status, if the set is still at the version that was planned from. [`Reply::Version`].
    SaveStatus(Box<Save>),
    /// Deletes an expired set, if it is still at this version. [`Reply::Done`].
    DeleteSet(String),
    /// Creates the Service. [`Reply::Service`].
    CreateService(Value),
    /// Reads the Service of this name. [`Reply::Service`].
    GetService(String),
    /// Brings the Service's ports up to date with this merge patch. [`Reply::Service`].
    PatchService(Value),
    /// Reads or writes the Workload or a PodGroup. [`Reply::GangObject`], or [`Reply::Done`] for a delete.
    Gang(GangRequest),
    /// Reads the claim of this name; the value is what to create if there is none. [`Reply::Claim`].
    GetClaim(String, Value),
    /// Creates the claim of this name. [`Reply::Claim`].
    CreateClaim(String, Value),
    /// Creates a Job. [`Reply::Job`].
    CreateJob(NewJob),
    /// Reads the Job of this name. [`Reply::Job`].
    GetJob(Arc<str>),
    /// Changes a Job. [`Reply::Job`].
    EditJob(JobRef, JobEdit),
    /// The first half of a resume: reads the Job whole, and clears its start time if it has one, so
    /// that its template may change. [`Reply::Object`].
    OpenJob(Resume),
    /// The second half: writes the edited Job back. [`Reply::Job`].
    ResumeJob(Resume, Value),
    /// Deletes a Job with foreground propagation. [`Reply::Done`].
    DeleteJob(JobRef),
    /// Lists the pods of these terminating Jobs past the cache, so as to release the Jobs that have
    /// none. [`Reply::Pods`].
    CheckDrained(Vec<JobRef>),
    /// Removes a Job's `foregroundDeletion` finalizer. [`Reply::Done`].
    ReleaseJob(JobRef),
    /// Lists the pods of these failed Jobs past the cache. [`Reply::Pods`].
    ListEvidence(Vec<JobRef>),
    /// Lists all of the set's pods past the cache. [`Reply::Pods`].
    ListPods,
    /// Gracefully deletes the pods of the Jobs with these UIDs. [`Reply::Done`].
    DeletePods(Vec<Uid>),
    /// Removes the Job controller's finalizer from a pod of the Job with this UID. [`Reply::Done`].
    ReleasePod(Uid, PodRef),
    /// Deletes a pod of the Job with this UID with no grace period. [`Reply::Done`].
    ForceDeletePod(Uid, PodRef),
    /// The same, because its node is lost. [`Reply::Done`].
    DeleteLostPod(Uid, PodRef),
    /// Hands a pod from the Job with this UID to the set, and takes off the labels of both. [`Reply::Done`].
    KeepPod(Uid, PodRef),
    /// Deletes a pod that was kept. [`Reply::Done`].
    DeleteKeptPod(PodRef),
    /// Gracefully deletes a pod that the Job with this UID has left behind. [`Reply::Done`].
    DeletePod(Uid, PodRef),
    /// Lists a Job's `FailedCreate` Events. [`Reply::LatestEvent`].
    FindRefusedPod(JobRef),
}

impl Request {
    /// What it writes to, as far as a failure is remembered.
    pub(crate) fn targets(&self, set: &JobSet) -> Vec<Target> {
        match self {
            Self::Gang(request) => vec![Target::Owned(request.kind, request.name.clone())],
            Self::CreateService(_) | Self::GetService(_) | Self::PatchService(_) => {
                vec![Target::Owned(Kind::Service, names::subdomain(set).into())]
            }
            Self::GetClaim(name, _) | Self::CreateClaim(name, _) => {
                vec![Target::Owned(Kind::PersistentVolumeClaim, name.clone())]
            }
            Self::CreateJob(job) => vec![Target::NewJob(job.name.clone())],
            Self::EditJob(job, _) | Self::DeleteJob(job) | Self::ReleaseJob(job) => {
                vec![Target::Job(job.uid.clone())]
            }
            Self::ResumeJob(resume, _) | Self::OpenJob(resume) => vec![Target::Job(resume.job.uid.clone())],
            Self::DeletePods(jobs) => jobs.iter().cloned().map(Target::Pods).collect(),
            Self::ReleasePod(job, _)
            | Self::DeletePod(job, _)
            | Self::ForceDeletePod(job, _)
            | Self::DeleteLostPod(job, _) => {
                vec![Target::Pods(job.clone())]
            }
            Self::KeepPod(_, pod) | Self::DeleteKeptPod(pod) => vec![Target::Pods(pod.uid.clone())],
            Self::GetSet
            | Self::SaveStatus(_)
            | Self::DeleteSet(_)
            | Self::GetJob(_)
            | Self::CheckDrained(_)
            | Self::ListEvidence(_)
            | Self::ListPods
            | Self::FindRefusedPod(_) => Vec::new(),
        }
    }

    /// Whether it would do harm if the cached set were out of date.
    pub(crate) fn starts_or_stops_pods(&self) -> bool {
        use JobEdit::{Scale, Suspend};
        matches!(
            self,
            Self::CreateJob(_)
                | Self::OpenJob(_)
                | Self::EditJob(_, Suspend | Scale(_))
                | Self::DeletePod(..)
        )
    }
}

/// A change to a Job that needs no knowledge of the rest of it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum JobEdit {
    /// Sets `spec.suspend`.
    Suspend,
    /// Sets `parallelism` and `completions`.
    Scale(i32),
    /// Sets `ttlSecondsAfterFinished`.
    Expire(i32),
    /// Notes that the Job has met its startup deadline.
    LatchReady,
    /// Puts back the label by which Jobs are watched.
    Relabel,
}

/// A new status, and what to tell once it is stored.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Save {
    /// The resourceVersion that the set must still have.
    pub version: String,
    /// The status.
    pub status: JobSetStatus,
    /// The keys of the status that `status` has no fields for.
    pub extensions: StatusExtensions,
    /// The verdicts that it records.
    pub verdicts: Vec<Verdict>,
    pub(crate) events: Vec<Event>,
    /// Whether this is the write that ends the set.
    pub(crate) finishes: bool,
    pub(crate) begins_restart: bool,
    pub(crate) time_spent: Option<(TimeState, u64)>,
}

impl Save {
    /// The status as it is stored.
    pub(crate) fn whole_status(&self) -> impl Serialize {
        #[derive(Serialize)]
        struct Whole<'a> {
            #[serde(flatten)]
            status: &'a JobSetStatus,
            #[serde(flatten)]
            extensions: &'a StatusExtensions,
        }
        Whole { status: &self.status, extensions: &self.extensions }
    }
}
