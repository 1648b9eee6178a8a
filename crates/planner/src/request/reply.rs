//! The API server's answers.

use jiff::Timestamp;
use jobset_api::{ExtendedJobSet, JobSet};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Status;
use serde_json::Value;

use crate::{Child, Claim, GangObject, Job, Pod, Service};

/// The answer to a [`Request`](crate::Request).
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Reply {
    /// Success, with nothing worth reading.
    Done,
    /// The set's new resourceVersion.
    Version(String),
    /// The set, if it has only the keys that `JobSet` has fields for.
    Set(Box<JobSet>),
    /// The set, if it has others too.
    ExtendedSet(Box<ExtendedJobSet>),
    /// A Job.
    Job(Box<Child<Job>>),
    /// A whole object.
    Object(Value),
    /// Pods.
    Pods(Vec<Pod>),
    /// A Service.
    Service(Child<Service>),
    /// A Workload or a PodGroup.
    GangObject(Box<Child<GangObject>>),
    /// A claim.
    Claim(Child<Claim>),
    /// The time and message of the latest Event that was listed.
    LatestEvent(Option<(Timestamp, String)>),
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
    /// A patch named a UID, and the object of that name has another.
    UidMismatch,
}

impl Reply {
    /// Classifies an HTTP error by its code and its body, which the API server makes a Status.
    pub fn from_status(code: u16, body: &[u8]) -> Self {
        // Anything else is not the server's own word: a 404 from a proxy must not pass for a deleted object.
        let Ok(Status { reason, message: Some(message), details, .. }) = serde_json::from_slice(body) else {
            return Self::Failed(format!("HTTP {code}: {:.200}", String::from_utf8_lossy(body)));
        };
        let causes = details.and_then(|details| details.causes).unwrap_or_default();
        let fields: Vec<_> = causes.iter().filter_map(|cause| cause.field.as_deref()).collect();
        Self::classify(code, reason.as_deref().unwrap_or_default(), &message, &fields)
    }

    /// `fields` are those that the Status names as its causes.
    pub(crate) fn classify(code: u16, reason: &str, message: &str, fields: &[&str]) -> Self {
        let refusal = match code {
            404 => Refusal::NotFound,
            409 if reason == "AlreadyExists" => Refusal::AlreadyExists,
            409 => Refusal::Conflict,
            422 if fields.contains(&"metadata.uid") => Refusal::UidMismatch,
            422 => Refusal::Invalid,
            413 => Refusal::TooLarge,
            // etcd's size limit reaches clients as an internal error, with no reason or cause.
            500 if message.contains("request is too large") || message.contains("larger than max") => {
                Refusal::TooLarge
            }
            400 | 403 | 405 => Refusal::Denied,
            _ => return Self::Failed(message.into()),
        };
        Self::Refused(refusal, message.into())
    }
}
