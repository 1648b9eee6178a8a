//! Slim views of a set's children, decoded straight from the server's JSON.

mod event;
mod gang;
mod job;
mod node;
mod pod;
mod pod_end;
mod pod_failure;
mod pod_owner;
mod service;
mod service_ports;
mod wire;

use std::sync::Arc;

use jobset_api::JobSet;

pub(crate) use event::EventList;
pub use gang::{GangObject, GangObjectOf};
pub use job::{Job, JobEnd, JobFailure, JobRef};
pub use node::Node;
pub(crate) use node::NodeSign;
pub use pod::{Deletion, Exclusive, InPlaceAttempt, Obstacle, Pod, PodPhase, PodRef};
pub(crate) use pod_end::{ContainerExit, PodEnd};
pub use service::{Claim, Service};
pub(crate) use service_ports::ServicePort;

/// An object's UID.
pub type Uid = Arc<str>;

/// A view of an object, with what a cache needs to file it.
#[derive(Clone, Debug, PartialEq)]
pub struct Child<T> {
    /// The object's namespace.
    pub namespace: String,
    /// The UID of the JobSet that it belongs to: its controller, or for a pod its label.
    pub set: Option<Uid>,
    /// The view.
    pub view: T,
}

impl<T> Child<T> {
    pub(crate) fn belongs_to(&self, set: &JobSet) -> bool {
        self.set.is_some() && self.set.as_deref() == set.metadata.uid.as_deref()
    }
}

/// The place and attempt that a Job was created for.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Origin {
    /// The replicated Job's name.
    pub entry: Arc<str>,
    /// The index in the replicated Job.
    pub index: u32,
    /// `restart-attempt`, or `None` if it cannot be read, which makes the Job stale.
    pub attempt: Option<u32>,
    /// `job-restart-attempt`; 0 if there is none.
    pub job_attempt: u32,
}
