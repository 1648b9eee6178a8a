//! The status, which is also the controller's only memory.

use std::fmt;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Condition, MicroTime, Time};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

fn is_zero(count: &i32) -> bool {
    *count == 0
}

/// What the set is doing, what it waits for, and why it failed. Written by the controller.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct JobSetStatus {
    /// `Completed`, `Failed`, `Suspended`, `RestartingJobSet`, `StartupPolicyInProgress` and
    /// `StartupPolicyCompleted`, each listed from when it first holds. Once the set has finished,
    /// `Completed` or `Failed` is the last, and the only one that is true.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["type"]))]
    pub conditions: Vec<Condition>,
    /// How often the whole set has restarted.
    #[serde(default)]
    pub restarts: i32,
    /// How many restarts of the whole set were charged to `maxRestarts`.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub restarts_count_towards_max: i32,
    /// `Completed` or `Failed`, once the set has finished.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub terminal_state: Option<String>,
    /// Counts and records for each replicated Job.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["name"]))]
    pub replicated_jobs_status: Vec<ReplicatedJobStatus>,
    /// For in-place restart: agents at this attempt or an earlier one must restart.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 0))]
    pub previous_in_place_restart_attempt: Option<i32>,
    /// For in-place restart: every pod has reached this attempt, so the workers may start.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 0))]
    pub current_in_place_restart_attempt: Option<i32>,
    /// For in-place restart: the attempts that are not charged to `maxRestarts`, because a resume,
    /// a scale-up or a free restart of some Jobs caused them.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub exempt_in_place_restart_attempts: Option<ExemptAttempts>,
    /// 0 during the first run, and one more after each resume and each restart of the whole set.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 0))]
    pub execution_attempts: Option<i32>,
    /// The state in one word. `Pending` lasts until a Job is ready or finished.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub phase: Option<Phase>,
    /// What the set is waiting for, in one line.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub message: Option<String>,
    /// When the set last started, resumed or restarted as a whole. Absent while it is suspended.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub start_time: Option<Time>,
    /// When the set completed or failed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub completion_time: Option<Time>,
    /// When the earliest of the pending backoffs ends.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub next_restart_time: Option<MicroTime>,
    /// Restarts of every kind: of the set, of replicated Jobs and of single Jobs, charged or free.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub total_restarts: Option<i64>,
    /// What is left of `maxRestarts`. Absent without a failure policy.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub restarts_remaining: Option<i32>,
    /// The current row of restarts of the whole set, which decides the next backoff.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub restart_streak: Option<RestartStreak>,
    /// Recent failures, oldest first, with one record for a cause and all that followed from it: the
    /// latest of each replicated Job (at most 100), and the newest others that fit in a list of 10.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(extend("x-kubernetes-list-type" = "atomic"))]
    pub failures: Vec<FailureRecord>,
    /// The nodes that new Jobs keep off, oldest first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(extend("x-kubernetes-list-type" = "atomic"))]
    pub avoided_nodes: Vec<String>,
    /// Failures caused by nodes that are not avoided yet, for the 64 nodes that failed last.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(extend("x-kubernetes-list-type" = "atomic"))]
    pub node_failures: Vec<NodeFailures>,
    /// When `startupDeadlineSeconds` was first seen. No Job's startup clock begins before it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub startup_deadline_since: Option<Time>,
}

/// The state of a set in one word.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[allow(missing_docs, reason = "a comment on a variant would turn the schema's enum into oneOf")]
pub enum Phase {
    Pending,
    Running,
    Restarting,
    Suspended,
    Completed,
    Failed,
}

impl fmt::Display for Phase {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(self, f)
    }
}

/// Restarts in a row.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct RestartStreak {
    /// How many there have been.
    pub count: i32,
    /// When the wait of the latest one ends or ended.
    pub not_before: MicroTime,
}

/// In-place restart attempts that cost no budget.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ExemptAttempts {
    /// How many there have been.
    pub count: i32,
    /// The latest of them.
    pub latest: i32,
}

/// How many failures a node has caused.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct NodeFailures {
    /// The node's name.
    pub node: String,
    /// The number of failures.
    pub count: i32,
}

/// The Jobs of one replicated Job, in the current attempt.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ReplicatedJobStatus {
    /// The replicated Job's name.
    pub name: String,
    /// Unfinished Jobs whose pods are all ready or done. Where the pod template has the label
    /// `kueue.x-k8s.io/podset`, also the indexes that are held back or have failed for good.
    pub ready: i32,
    /// Jobs that have completed, even if they were deleted since.
    pub succeeded: i32,
    /// Jobs that have failed and will not be replaced, even if they were deleted since.
    pub failed: i32,
    /// Unfinished Jobs with at least one pending or running pod.
    pub active: i32,
    /// Unfinished Jobs that are suspended.
    pub suspended: i32,
    /// By index, how often each Job has restarted alone. Kept for replicated Jobs of up to 1,024 Jobs.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 1024), extend("x-kubernetes-list-type" = "atomic"))]
    pub job_restarts: Vec<i32>,
    /// By index, how many of those restarts were charged to `maxRestarts`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 1024), extend("x-kubernetes-list-type" = "atomic"))]
    pub job_restarts_count_towards_max: Vec<i32>,
    /// How often this replicated Job has restarted as a whole, without the rest of the set.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub restarts: i32,
    /// How many of the replicated Job's restarts were charged to `maxRestarts`.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub restarts_count_towards_max: i32,
    /// The indexes that have completed, as ranges such as `0,2-5,7,8`. A list past 16 KiB ends in `...`.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub completed_indexes: String,
    /// The indexes that have failed for good, written like `completedIndexes`.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub failed_indexes: String,
    /// Budgets and backoffs by index, packed. `kubectl jobset status` reads it; do not edit it.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub index_state: String,
}

/// The cause of one or more failures, and what was done about it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct FailureRecord {
    /// When the Job failed.
    pub time: Time,
    /// The Job of the pod at fault, or else the one that failed first.
    pub job: String,
    /// The Job's reason for failing.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub reason: String,
    /// The Job's message, with its failed pod indexes and the number of Jobs that failed after it, if any.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub message: String,
    /// The rule that matched. Absent if none did.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub rule: String,
    /// What was done. It is `FailJob` or `FailJobSet` if the rule asked for a restart that a limit
    /// did not allow, and `ReplaceJob` for a Job that its suspension killed.
    pub action: String,
    /// The pod that caused the failure.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pod: Option<String>,
    /// The node that the pod was on.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub node: Option<String>,
    /// The container that exited.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub container: Option<String>,
    /// The container's exit code.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub exit_code: Option<i32>,
    /// What happened to the pod, such as `NodeLost`, `PreemptionByScheduler`, `OOMKilled` or a name
    /// from `failureReasons`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pod_reason: Option<String>,
    /// The container's termination message, as one line of plain text.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub termination_message: Option<String>,
}
