//! Sweeps: replicated Jobs whose indexes can be given parameters, cancelled, retried and added to.

use std::collections::BTreeMap;

use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use sha1::{Digest, Sha1};

use crate::{IndexSet, InvalidIndexes};

/// The variable that tells a sweep's containers the index of their Job.
pub const INDEX_VARIABLE: &str = "JOBSET_INDEX";

/// The most that the `parameters` of all of a set's sweeps may take, as JSON. etcd stores 1.5 MiB an
/// object, and the status needs room to grow.
pub const MAX_PARAMETER_BYTES: usize = 512 << 10;

/// Steers the Jobs of one replicated Job one by one. Their containers get the variable
/// `JOBSET_INDEX`, and `replicas` may grow until the set has finished. A list of indexes is written
/// as `3,17,40-45`, or as a bare number.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Sweep {
    /// The name of the replicated Job.
    pub replicated_job: String,
    /// One map for each index, given to its containers as variables, in place of any of the same
    /// name in the template. Values are plain text. Those of an index that is not running can be
    /// edited. At most 512 KiB in all.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(extend("x-kubernetes-list-type" = "atomic"))]
    pub parameters: Vec<BTreeMap<String, String>>,
    /// Only these indexes run, under their own numbers. The others are not counted. It is fixed
    /// when the set is created. If left out, all run.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub indexes: Option<IntOrString>,
    /// The Jobs of these indexes are deleted or never made, and success no longer needs them. An
    /// index that has finished stays as it is. The list can only grow.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cancelled_indexes: Option<IntOrString>,
    /// Each item is a list of indexes, and is acted on once: those of them that have failed for good
    /// run again, with a new budget of their own. Items can only be added, at the end.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(extend("x-kubernetes-list-type" = "atomic"))]
    pub retries: Vec<IntOrString>,
}

impl Sweep {
    /// The indexes that run, or `None` if all do.
    pub fn selected(&self) -> Result<Option<IndexSet>, InvalidIndexes> {
        self.indexes.as_ref().map(IndexSet::try_from).transpose()
    }

    /// The indexes that were asked to be cancelled, including any that had finished by then.
    pub fn cancelled(&self) -> Result<IndexSet, InvalidIndexes> {
        match &self.cancelled_indexes {
            Some(list) => list.try_into(),
            None => Ok(IndexSet::default()),
        }
    }
}

/// Why a parameter cannot have a name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum InvalidParameterName {
    /// Not every Kubernetes accepts it as the name of a variable.
    #[error(
        "a variable's name consists of letters, digits, '_', '-' and '.', and does not start with a digit"
    )]
    NotAVariable,
    /// The controller sets this variable.
    #[error("{INDEX_VARIABLE} is set by the controller")]
    Reserved,
}

/// Checks that a parameter's name can be that of a container's variable.
pub fn check_parameter_name(name: &str) -> Result<(), InvalidParameterName> {
    if name == INDEX_VARIABLE {
        return Err(InvalidParameterName::Reserved);
    }
    let starts_well = name.starts_with(|first: char| !first.is_ascii_digit());
    let is_allowed = |c: char| c.is_ascii_alphanumeric() || matches!(c, '_' | '-' | '.');
    // Kubernetes keeps these out because it checks the names of files by the same rule.
    let is_path = name == "." || name.starts_with("..");
    if starts_well && name.chars().all(is_allowed) && !is_path {
        Ok(())
    } else {
        Err(InvalidParameterName::NotAVariable)
    }
}

/// What `status.restartRequests` keeps of a value of the annotation `jobset-rs/restart`.
pub fn restart_receipt(value: &str) -> String {
    if value.len() <= 64 { value.into() } else { format!("{:x}", Sha1::digest(value)) }
}

/// What the controller has made of one sweep.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct SweepStatus {
    /// The name of the replicated Job.
    pub replicated_job: String,
    /// How many items of `retries` have been acted on.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub retries_done: i32,
    /// How many indexes were cancelled before they finished.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub cancelled: i32,
    /// Those indexes, as ranges. A list past 4 KiB ends in `...`.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub cancelled_indexes: String,
    /// The indexes whose parameters cannot be edited, because their Job is neither suspended nor
    /// finished. Written like `cancelledIndexes`, and only for a sweep that has parameters.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub running_indexes: String,
}

/// The indexes that have failed for good, by cause.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct FailureSummary {
    /// The 20 largest groups, largest first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(extend("x-kubernetes-list-type" = "atomic"))]
    pub groups: Vec<FailureGroup>,
    /// How many smaller groups are left out.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub omitted_groups: i32,
    /// How many failed indexes are in the groups that are left out.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub omitted_indexes: i32,
    /// Every group with all of its indexes, packed, if `groups` had to leave some out. Do not edit it.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub state: String,
}

/// Indexes of one replicated Job that failed with the same reason and exit code.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct FailureGroup {
    /// The name of the replicated Job.
    pub replicated_job: String,
    /// What happened to the pod, such as `OOMKilled`, or else the Job's reason for failing.
    /// `Unknown` if no cause was recorded.
    pub reason: String,
    /// The container's exit code.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub exit_code: Option<i32>,
    /// How many indexes failed in this way.
    pub count: i32,
    /// Those indexes, as ranges. A list past 1 KiB ends in `...`.
    pub indexes: String,
    /// The termination message of one of them, as one line of plain text.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub termination_message: Option<String>,
}

fn is_zero(count: &i32) -> bool {
    *count == 0
}
