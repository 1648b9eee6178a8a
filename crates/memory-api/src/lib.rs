//! A Kubernetes API server in memory, under the simulator, the plugin and the planner's tests.
//!
//! [`Server::serve`] reads the planner's HTTP calls, so a precondition or a selector counts only
//! if it is sent. It serves any kind, and keeps keys that it does not know. [`Server::put`] and its
//! neighbours are the way in for whoever plays the user, the Job controller or a kubelet.
//!
//! It has no schemas and no webhooks, and runs nothing by itself. A [`Cluster`] adds the controller.

mod cluster;
mod deletion;
mod http;
mod jobs;
mod json;
mod object;
mod patch;
mod selector;
mod serve;
mod status;
mod store;
#[cfg(test)]
mod tests;
mod watch;

pub use cluster::{Activity, Cluster, ClusterError, Interceptor};
pub use deletion::Propagation;
pub use http::HttpRequest;
pub use json::Json;
pub use object::{Deletion, Object, Owner};
pub use status::{Status, StatusCause};
pub use store::{Server, WatchEvent};
