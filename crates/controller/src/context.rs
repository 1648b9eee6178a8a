//! What the process hands to the reconcile loop.

use std::sync::Arc;

use jobset_api::Features;
use tokio_util::sync::CancellationToken;

use crate::{cache_sync::CacheSync, lease::Leadership, metrics::Metrics, placement::Placement};

/// Everything that the reconcile loop needs from outside itself.
#[derive(Clone)]
pub(crate) struct Context {
    /// Paced by `clientConnection`, and refuses to write unless this replica leads.
    pub client: kube::Client,
    /// The only namespace served, if there is just one.
    pub namespace: Option<String>,
    pub features: Features,
    pub teardown: Teardown,
    /// Replaces the default of `failurePolicy.backoff.maxSeconds`.
    pub default_backoff_max_seconds: Option<u32>,
    pub metrics: Arc<Metrics>,
    /// Must be shown every pod, on every replica.
    pub placement: Arc<Placement>,
    pub leadership: Leadership,
    /// Must be told when the caches are filled. Until then this replica does not take the lease.
    pub caches: CacheSync,
    /// Asks the loop to finish its writes and return. The lease is released after that.
    pub shutdown: CancellationToken,
}

/// Who removes the pods of stale Jobs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub(crate) enum Teardown {
    /// The controller, which makes large restarts faster
    Direct,
    /// Kubernetes' garbage collector
    GarbageCollector,
}
