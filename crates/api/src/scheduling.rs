//! `spec.scheduling`: which pods are scheduled together.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The groups of a set: one for all its pods, or those that `replicatedJobs` lists.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Scheduling {
    /// The settings of the one group, where there are no `replicatedJobs`.
    #[serde(flatten)]
    pub settings: GroupSettings<SharedGang>,
    /// Splits the set into at most 8 groups. Each replicated Job must be targeted exactly once.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 8), extend("x-kubernetes-list-type" = "atomic"))]
    pub replicated_jobs: Vec<ReplicatedJobScheduling>,
}

/// One group for all Jobs of the targets or, with `job`, one group for each Job of one target.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct ReplicatedJobScheduling {
    /// The names of the replicated Jobs.
    #[schemars(length(min = 1, max = 50), inner(length(max = 256)))]
    #[schemars(extend("x-kubernetes-list-type" = "set"))]
    pub target_replicated_jobs: Vec<String>,
    /// The settings of the shared group, where there is no `job`.
    #[serde(flatten)]
    pub settings: GroupSettings<SharedGang>,
    /// Makes each Job of the one target a group of its own; `{}` is enough.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub job: Option<JobScheduling>,
}

/// The group of each single Job.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct JobScheduling {
    /// The settings of each Job's group.
    #[serde(flatten)]
    pub settings: GroupSettings<JobGang>,
    /// ResourceClaims that the pods of one Job share. Repeat each one exactly in the pod template's
    /// `resourceClaims`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 4), extend("x-kubernetes-list-type" = "atomic"))]
    pub resource_claims: Vec<GroupResourceClaim>,
}

/// How one group is scheduled. `G` holds the options of a gang, which depend on the level.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", bound(deserialize = "G: Deserialize<'de> + Default"))]
#[non_exhaustive]
pub struct GroupSettings<G> {
    /// Whether the pods are placed together or one by one. `gang` if left out.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub scheduling_policy: Option<SchedulingPolicy<G>>,
    /// Where the group must fit. Only Kubernetes' own PodGroups can say this.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub scheduling_constraints: Option<SchedulingConstraints>,
    /// Whether the pods are preempted singly or together. `single` if left out.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub disruption_mode: Option<DisruptionMode>,
}

/// Exactly one of `basic` and `gang`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(bound(deserialize = "G: Deserialize<'de> + Default"))]
#[non_exhaustive]
pub struct SchedulingPolicy<G> {
    /// Pods are placed one by one. Write `{}`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub basic: Option<Chosen>,
    /// No pod is placed until all that are due to run together can be.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub gang: Option<G>,
}

/// The options of a gang of several Jobs.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct SharedGang {
    /// Reserved for gangs of gangs. Any value is refused.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub min_group_count: Option<i32>,
}

/// The options of a gang of one Job.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct JobGang {
    /// How many of the Job's pods are enough to start, at most `parallelism`. All of them if left out.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 1))]
    pub min_count: Option<i32>,
}

/// Where a group must fit.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct SchedulingConstraints {
    /// At most one node label. The whole group runs on nodes that share one value of it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(extend("x-kubernetes-list-type" = "atomic"))]
    pub topology: Vec<TopologyConstraint>,
}

/// One level of the cluster's topology.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct TopologyConstraint {
    /// The key of a node label, such as `topology.kubernetes.io/zone`.
    pub key: String,
}

/// Exactly one of `single` and `all`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct DisruptionMode {
    /// Pods are preempted singly. Write `{}`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub single: Option<Chosen>,
    /// Pods are preempted together, which only Kubernetes' own PodGroups can ask for. Write `{}`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub all: Option<Chosen>,
}

/// An object without fields, which makes a choice by being there.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Chosen {}

/// A ResourceClaim of a group, with exactly one source.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct GroupResourceClaim {
    /// The name by which pods refer to it, unique in the group.
    pub name: String,
    /// A ResourceClaim that exists in the set's namespace.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub resource_claim_name: Option<String>,
    /// A ResourceClaimTemplate, from which each group gets a claim of its own.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub resource_claim_template_name: Option<String>,
}

impl<G> GroupSettings<G> {
    /// Whether the pods are placed together.
    pub fn is_gang(&self) -> bool {
        self.scheduling_policy.as_ref().is_none_or(|policy| policy.basic.is_none())
    }

    /// The options of the gang, if any were written.
    pub fn gang(&self) -> Option<&G> {
        self.scheduling_policy.as_ref()?.gang.as_ref()
    }

    /// The node labels within whose values the group must fit.
    pub fn topology(&self) -> &[TopologyConstraint] {
        self.scheduling_constraints.as_ref().map_or(&[], |constraints| &constraints.topology)
    }

    /// Whether the pods are preempted together.
    pub fn is_disrupted_together(&self) -> bool {
        self.disruption_mode.as_ref().is_some_and(|mode| mode.all.is_some())
    }
}
