//! The JobSet and its spec.

use garde::Validate;
use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::field_rules::{unbounded, written_as};
use crate::syntax::Syntax;
use crate::{ClaimTemplate, FailurePolicy, IndexPolicy, JobSetStatus, JobTemplate, keys};

/// What to run, when it has succeeded, and what to do when a part of it fails.
#[derive(CustomResource, Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema, Validate)]
#[kube(
    group = "jobset.x-k8s.io",
    version = "v1alpha2",
    kind = "JobSet",
    namespaced,
    status = "JobSetStatus",
    derive = "Default",
    derive = "PartialEq",
    doc = "A group of Jobs that start, restart and finish as one."
)]
#[serde(rename_all = "camelCase")]
#[garde(allow_unvalidated)]
pub struct JobSetSpec {
    /// The replicated Jobs of the set. Each makes a number of identical Jobs from one template.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["name"]))]
    #[garde(dive)]
    pub replicated_jobs: Vec<ReplicatedJob>,
    /// How pods find each other by name.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[garde(dive)]
    pub network: Option<Network>,
    /// Which Jobs must succeed for the set to complete. By default all of them must.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub success_policy: Option<SuccessPolicy>,
    /// What happens when a Job fails. Without it, the first failed Job fails the set.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub failure_policy: Option<FailurePolicy>,
    /// Starts the replicated Jobs one after another. Deprecated: `dependsOn` says the same and more.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub startup_policy: Option<StartupPolicy>,
    /// While true, every unfinished Job is suspended, and the scheduling fields and resources of
    /// the pod templates may be edited.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub suspend: Option<bool>,
    /// The pod that the others should call. Its address is put on every Job and pod, in the label
    /// and the annotation `jobset.sigs.k8s.io/coordinator`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[garde(dive)]
    pub coordinator: Option<Coordinator>,
    /// The controller that runs this set, as a domain-prefixed path. Any value other than
    /// `jobset.sigs.k8s.io/jobset-controller` makes this controller leave the set alone,
    /// except to delete it after `ttlSecondsAfterFinished`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[garde(length(max = 63), inner(custom(written_as(Syntax::DomainPath))))]
    #[schemars(transform = unbounded)]
    pub managed_by: Option<String>,
    /// Deletes the set this many seconds after it completes or fails. Without it, the set stays.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 0))]
    pub ttl_seconds_after_finished: Option<i32>,
    /// PersistentVolumeClaims to create for the set. All Jobs share them, and restarts keep them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 50), extend("x-kubernetes-list-type" = "atomic"))]
    pub volume_claim_policies: Vec<VolumeClaimPolicy>,
    /// Fails the set once it has run this long, counted from `status.startTime`. A resume and a
    /// restart of the whole set each start the count again.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 1))]
    pub active_deadline_seconds: Option<i64>,
    /// Budgets and limits for the single Jobs, or indexes, of a replicated Job.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["replicatedJob"]))]
    pub index_policies: Vec<IndexPolicy>,
}

impl JobSetSpec {
    /// Whether the set is asked to be suspended.
    pub fn is_suspended(&self) -> bool {
        self.suspend == Some(true)
    }

    /// Whether another controller runs the set.
    pub fn is_managed_elsewhere(&self) -> bool {
        self.managed_by.as_deref().is_some_and(|name| name != keys::CONTROLLER_NAME)
    }

    /// Whether the replicated Jobs start one after another.
    pub fn starts_in_order(&self) -> bool {
        self.startup_policy.as_ref().is_some_and(|p| p.startup_policy_order == StartupOrder::InOrder)
    }
}

/// A number of identical Jobs, named `<jobset>-<name>-<index>`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema, Validate)]
#[serde(rename_all = "camelCase")]
#[garde(allow_unvalidated)]
pub struct ReplicatedJob {
    /// The replicated Job's name, unique in the set.
    pub name: String,
    /// Replicated Jobs with the same group name are numbered together, in the labels
    /// `jobset.sigs.k8s.io/job-group-index` and `jobset.sigs.k8s.io/group-replicas`.
    #[serde(default = "default_group")]
    #[garde(length(max = 63), custom(written_as(Syntax::HostName)))]
    #[schemars(transform = unbounded)]
    pub group_name: String,
    /// How many Jobs to make.
    #[serde(default = "one")]
    #[schemars(range(min = 0))]
    pub replicas: i32,
    /// The Job to make. Of its metadata, only labels and annotations are used. For the fields of its
    /// spec, see `kubectl explain job.spec`.
    pub template: JobTemplate,
    /// Earlier replicated Jobs that must reach a state before this one's Jobs are created or resumed.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 5))]
    #[schemars(extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["name"]))]
    pub depends_on: Vec<Dependency>,
}

fn default_group() -> String {
    "default".into()
}

fn one() -> i32 {
    1
}

/// A replicated Job to wait for.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Dependency {
    /// The name of an earlier replicated Job.
    pub name: String,
    /// `Ready` waits until each of its Jobs is ready or finished; `Complete` until each has succeeded.
    pub status: DependencyStatus,
}

/// The state that a dependency must reach.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[allow(missing_docs, reason = "a comment on a variant would turn the schema's enum into oneOf")]
pub enum DependencyStatus {
    Ready,
    Complete,
}

/// The headless Service that gives pods their DNS names.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema, Validate)]
#[serde(rename_all = "camelCase")]
#[garde(allow_unvalidated)]
pub struct Network {
    /// Lets the pods of Indexed Jobs resolve as `<jobset>-<replicated job>-<job index>-<pod index>.<subdomain>`.
    /// Admission sets it to true unless you say otherwise.
    #[serde(default, rename = "enableDNSHostnames", skip_serializing_if = "Option::is_none")]
    pub enable_dns_hostnames: Option<bool>,
    /// The name of the Service. Without it, the JobSet's name is used.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[garde(length(max = 63), inner(custom(empty_or_host_name)))]
    #[schemars(transform = unbounded)]
    pub subdomain: Option<String>,
    /// Publishes a pod's name before the pod is ready. True unless you say otherwise.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub publish_not_ready_addresses: Option<bool>,
}

/// An empty subdomain is the same as none.
fn empty_or_host_name(name: &str, _: &()) -> garde::Result {
    if name.is_empty() { Ok(()) } else { written_as(Syntax::HostName)(name, &()) }
}

/// Which Jobs must succeed.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct SuccessPolicy {
    /// `All` needs every targeted Job to succeed; `Any` needs one.
    pub operator: SuccessOperator,
    /// The replicated Jobs that count. Empty means all of them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(extend("x-kubernetes-list-type" = "atomic"))]
    pub target_replicated_jobs: Vec<String>,
}

/// How many of the targeted Jobs must succeed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[allow(missing_docs, reason = "a comment on a variant would turn the schema's enum into oneOf")]
pub enum SuccessOperator {
    #[default]
    All,
    Any,
}

/// The order in which replicated Jobs start.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct StartupPolicy {
    /// `InOrder` starts a replicated Job once all those before it are ready; `AnyOrder` starts all at once.
    pub startup_policy_order: StartupOrder,
}

/// Whether replicated Jobs wait for those before them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[allow(missing_docs, reason = "a comment on a variant would turn the schema's enum into oneOf")]
pub enum StartupOrder {
    AnyOrder,
    InOrder,
}

/// One pod of the set.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema, Validate)]
#[serde(rename_all = "camelCase")]
#[garde(allow_unvalidated)]
pub struct Coordinator {
    /// The replicated Job that the pod belongs to. Its Jobs must be Indexed.
    pub replicated_job: String,
    /// The index of the pod's Job within the replicated Job; 0 if left out.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[garde(range(min = 0))]
    #[schemars(transform = unbounded)]
    pub job_index: Option<i64>,
    /// The pod's completion index within that Job; 0 if left out.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[garde(range(min = 0))]
    #[schemars(transform = unbounded)]
    pub pod_index: Option<i64>,
}

/// Claims that share one retention policy.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct VolumeClaimPolicy {
    /// Each makes one claim, `<template name>-<jobset>`. A container gets it by mounting a volume
    /// with the template's name; do not declare that volume yourself.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 50), extend("x-kubernetes-list-type" = "atomic"))]
    pub templates: Vec<ClaimTemplate>,
    /// What becomes of the claims when the set is deleted.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub retention_policy: Option<RetentionPolicy>,
}

/// What becomes of claims.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct RetentionPolicy {
    /// `Delete` removes the claims with the set; `Retain` keeps them, and a later set of the same
    /// name uses them again.
    #[serde(default)]
    pub when_deleted: ClaimRetention,
}

/// Whether claims outlive their set.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[allow(missing_docs, reason = "a comment on a variant would turn the schema's enum into oneOf")]
pub enum ClaimRetention {
    #[default]
    Delete,
    Retain,
}
