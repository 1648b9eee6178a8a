//! What a pass asks of the API server, and the answers.

mod call;

use std::sync::Arc;

use jobset_api::{JobSet, JobSetStatus};
use serde_json::Value;

pub use call::{Call, Kind, Verb};

pub use crate::build::{NewJob, Resume};
use crate::{Child, Claim, Event, Job, JobRef, Pod, PodRef, Service, Uid, Verdict};

pub(crate) const TRACKING_FINALIZER: &str = "batch.kubernetes.io/job-tracking";

/// One request in the set's namespace. [`Request::call`] spells it out for HTTP, and
/// [`Request::decode`] reads the answer; each variant names the [`Reply`] that success gives.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Request {
    /// Reads the set past the cache. [`Reply::Set`].
    GetSet,
    /// Replaces the status, if the set is still at the version that was planned from. [`Reply::Version`].
    SaveStatus(Box<Save>),
    /// Deletes an expired set, if it is still at this version. [`Reply::Done`].
    DeleteSet(String),
    /// Creates the Service. [`Reply::Service`].
    CreateService(Value),
    /// Reads the Service of this name. [`Reply::Service`].
    GetService(String),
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
    /// The verdicts that it records.
    pub verdicts: Vec<Verdict>,
    pub(crate) events: Vec<Event>,
    /// Whether this is the write that ends the set.
    pub(crate) finishes: bool,
}

/// The answer to a [`Request`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Reply {
    /// Success, with nothing worth reading.
    Done,
    /// The set's new resourceVersion.
    Version(String),
    /// The set.
    Set(Box<JobSet>),
    /// A Job.
    Job(Box<Child<Job>>),
    /// A whole object.
    Object(Value),
    /// Pods.
    Pods(Vec<Pod>),
    /// A Service.
    Service(Child<Service>),
    /// A claim.
    Claim(Child<Claim>),
    /// The server said no, with this message, and did nothing.
    Refused(Refusal, String),
    /// An error after which the request may or may not have taken effect.
    Failed(String),
}

/// Why the server said no.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Refusal {
    /// The object, or its namespace, does not exist.
    NotFound,
    /// The name is taken.
    AlreadyExists,
    /// A precondition on the version or the UID failed.
    Conflict,
    /// The object did not pass validation.
    Invalid,
    /// The object is too large to store.
    TooLarge,
    /// Quota, permissions or an admission webhook.
    Denied,
}

impl Reply {
    /// Classifies an HTTP error by its code and the reason and message of its Status.
    pub fn from_error(code: u16, reason: &str, message: &str) -> Self {
        let refusal = match code {
            404 => Refusal::NotFound,
            409 if reason == "AlreadyExists" => Refusal::AlreadyExists,
            409 => Refusal::Conflict,
            422 => Refusal::Invalid,
            413 => Refusal::TooLarge,
            // etcd's size limit reaches clients as an internal error.
            500 if message.contains("request is too large") || message.contains("larger than max") => {
                Refusal::TooLarge
            }
            400 | 403 | 405 => Refusal::Denied,
            _ => return Self::Failed(message.into()),
        };
        Self::Refused(refusal, message.into())
    }
}
