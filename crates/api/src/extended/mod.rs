//! A JobSet with the keys that came after 0.1.0.
//!
//! Programs build [`JobSetSpec`] and [`JobSetStatus`] by listing their fields, so those cannot gain
//! any. Each new key directly under `spec` or `status` is a field of [`SpecExtensions`] or
//! [`StatusExtensions`] instead. The CRD, admission and the policy annotation take it from there.

mod wire;

use garde::Validate;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use self::wire::Split;
use crate::field_rules::unbounded;
use crate::{
    FailureReason, FailureSummary, Incident, JobSet, KeptPod, NodeFailurePolicy, NodeFailures, Scheduling,
    Supervisor, SupervisorStatus, Sweep, SweepStatus, TimeSpent,
};
#[cfg(doc)]
use crate::{JobSetSpec, JobSetStatus};

/// A whole JobSet. It is read and written as one ordinary JobSet object.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct ExtendedJobSet {
    /// The metadata, and the keys of `spec` and `status` that 0.1.0 had.
    pub base: JobSet,
    /// The other keys of `spec`.
    pub spec: SpecExtensions,
    /// The other keys of `status`.
    pub status: StatusExtensions,
}

impl From<JobSet> for ExtendedJobSet {
    fn from(base: JobSet) -> Self {
        Self { base, ..Self::default() }
    }
}

/// The keys of `spec` that [`JobSetSpec`] lacks.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema, Validate)]
#[serde(rename_all = "camelCase")]
#[garde(allow_unvalidated)]
#[non_exhaustive]
pub struct SpecExtensions {
    /// The replicated Jobs whose indexes are steered one by one: given parameters, cancelled,
    /// retried or added to. Items can be added while the set runs, but not removed.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["replicatedJob"]))]
    pub sweeps: Vec<Sweep>,
    /// Names for causes of failure, which rules match with `onPodFailureReasons`. The first that
    /// matches is the `podReason` of the failure's record. At most 32; `[]` removes them all.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(extend("x-kubernetes-list-type" = "atomic"))]
    #[garde(length(max = 32), dive)]
    #[schemars(transform = unbounded)]
    pub failure_reasons: Vec<FailureReason>,
    /// Fails the pods of a lost or faulty node without waiting for their peers to notice. Without
    /// it, or as `{}`, a node only explains failures.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub node_failure_policy: Option<NodeFailurePolicy>,
    /// Keeps the pods that caused this many of the latest failures when their Jobs are replaced, so
    /// that their logs can still be read. From 0 to 100; 0 if left out.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[garde(range(min = 0, max = 100))]
    #[schemars(transform = unbounded)]
    pub failed_pods_history_limit: Option<i32>,
    /// Groups of pods that are scheduled together. Without `replicatedJobs` all pods of the set form
    /// one group, so `{}` asks for one gang. The pods' `schedulerName` picks the kind of PodGroup. It
    /// can be added or changed only while the set is suspended, and never removed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub scheduling: Option<Box<Scheduling>>,
    /// Restarts processes inside their containers instead of replacing pods, and can catch hangs. `{}`
    /// is enough. The failure policy still decides what restarts. It cannot be added or removed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub supervisor: Option<Box<Supervisor>>,
}

impl SpecExtensions {
    /// The keys that the annotation `jobset-rs/policy` cannot stand in for.
    pub(crate) const NOT_IN_ANNOTATION: &[&str] = &["scheduling"];
}

/// The keys of `status` that [`JobSetStatus`] lacks.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct StatusExtensions {
    /// The indexes that have failed for good, grouped by replicated Job, reason and exit code.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub failure_summary: Option<FailureSummary>,
    /// For each item of `spec.sweeps`, the retries that are done and the indexes that are cancelled.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(extend("x-kubernetes-list-type" = "atomic"))]
    pub sweeps: Vec<SweepStatus>,
    /// The last 16 values of the annotation `jobset-rs/restart` that were acted on, oldest first. A
    /// value of more than 64 bytes is kept as its SHA-1.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(extend("x-kubernetes-list-type" = "atomic"))]
    pub restart_requests: Vec<String>,
    /// The restarts of processes under `spec.supervisor`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub supervisor: Option<Box<SupervisorStatus>>,
    /// How long the set has been queued, starting, running and recovering.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub time_spent: Option<TimeSpent>,
    /// The failures whose cause is not settled yet, because some of their pods have not stopped.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(extend("x-kubernetes-list-type" = "atomic"))]
    pub incidents: Vec<Incident>,
    /// The pods that `failedPodsHistoryLimit` keeps, oldest first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(extend("x-kubernetes-list-type" = "atomic"))]
    pub kept_pods: Vec<KeptPod>,
    /// How many failures each of `avoidedNodes` had caused. Raising `avoidNodeAfterFailures` above
    /// that releases the node.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(extend("x-kubernetes-list-type" = "atomic"))]
    pub avoided_node_failures: Vec<NodeFailures>,
    /// Under `nodeFailurePolicy`, up to 64 nodes that have a fault named in `failureReasons`. New Jobs
    /// keep off them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(extend("x-kubernetes-list-type" = "atomic"))]
    pub faulty_nodes: Vec<String>,
}
