//! The `jobset.x-k8s.io/v1alpha2` API: types, names and labels, defaults, validation and the CRD.
//!
//! Doc comments on the types are what `kubectl explain` prints, so they are written for users.

pub mod admission;
mod compat;
pub mod crd;
#[doc(hidden)]
pub mod editable;
mod extended;
mod failure_policy;
mod failure_reason;
mod features;
mod field_rules;
#[doc(hidden)]
pub mod gang;
mod incident;
mod index_policy;
mod index_set;
pub mod keys;
pub mod names;
pub mod pattern;
mod placement;
#[doc(hidden)]
pub mod pod_reasons;
mod policy;
pub mod quantity;
mod scheduling;
mod spec;
mod status;
mod supervisor;
mod sweep;
mod syntax;
mod template;
mod time_spent;

pub use admission::annotation::PolicyAnnotation;
pub use extended::{ExtendedJobSet, SpecExtensions, Split, StatusExtensions};
pub use failure_policy::{
    Action, Backoff, ExitCodeFilter, ExitCodeOperator, FailurePolicy, RestartStrategy, Rule, Scope,
};
pub use failure_reason::{FailureReason, NodeConditionMatch, NodeFailurePolicy};
pub use features::Features;
pub use incident::{CauseKind, FirstFailure, Incident, IncidentCause, IncidentScope, IncidentState, KeptPod};
pub use index_policy::{IndexPolicy, InvalidAmount, resolve_amount};
pub use index_set::{IndexSet, InvalidIndexes};
pub use placement::Placement;
pub use policy::{Policy, PolicyError};
pub use scheduling::{
    Chosen, DisruptionMode, GroupResourceClaim, GroupSettings, JobGang, JobScheduling,
    ReplicatedJobScheduling, Scheduling, SchedulingConstraints, SchedulingPolicy, SharedGang,
    TopologyConstraint,
};
pub use spec::{
    ClaimRetention, Coordinator, Dependency, DependencyStatus, JobSet, JobSetSpec, Network, ReplicatedJob,
    RetentionPolicy, StartupOrder, StartupPolicy, SuccessOperator, SuccessPolicy, VolumeClaimPolicy,
};
pub use status::{
    ExemptAttempts, FailureRecord, JobSetStatus, NodeFailures, Phase, ReplicatedJobStatus, RestartStreak,
};
pub use supervisor::{
    ProcessRestart, ProcessRestarts, ProgressCheck, ProgressScope, Supervisor, SupervisorStatus,
};
pub use sweep::{
    FailureGroup, FailureSummary, INDEX_VARIABLE, InvalidParameterName, MAX_PARAMETER_BYTES, Sweep,
    SweepStatus, check_parameter_name, restart_receipt,
};
pub use template::{ClaimTemplate, JobTemplate, TemplateFacts};
pub use time_spent::{TimeSpent, TimeState};

/// The most Jobs that one JobSet may have.
pub const MAX_JOBS: u32 = 100_000;
