//! Requests that did not go through, kept for the status and for the order of retries.

use std::sync::Arc;

use crate::{Kind, Uid};

/// What a request was about.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Target {
    /// The owned object of this kind and name.
    Owned(Kind, String),
    /// The creation of the Job of this name.
    NewJob(Arc<str>),
    /// A change to the Job with this UID.
    Job(Uid),
    /// A change to the pods of the Job with this UID.
    Pods(Uid),
}

/// The latest request about a target did not go through.
#[derive(Debug)]
pub(crate) struct WriteFailure {
    /// For `status.message`.
    pub(crate) message: String,
    /// The pass in which it happened. The one that has waited longest is retried first.
    pub(crate) pass: u64,
    /// A Job of something else has the name.
    pub(crate) name_taken: bool,
}
