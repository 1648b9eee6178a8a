//! The supervisor, which restarts processes and keeps their pods.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::MicroTime;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// How processes are restarted in their containers, and watched for hangs.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Supervisor {
    /// The container whose process is supervised. Every template must have it, with a `command`. Each
    /// template's first container if left out. It cannot be changed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub container: Option<String>,
    /// The time between SIGTERM and SIGKILL for a process that must restart. 5 if left out.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 0))]
    pub stop_grace_seconds: Option<i32>,
    /// After this many restarts of processes in one streak, the next restart replaces the pods. 3 if
    /// left out.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 0))]
    pub max_process_restarts_in_a_row: Option<i32>,
    /// Fails processes that hang, with the pod reason `Stalled`. Off if left out.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub progress: Option<ProgressCheck>,
}

impl Supervisor {
    /// The container of the init step that puts the agent into a pod.
    pub const INIT_CONTAINER: &str = "jobset-supervisor";
    /// The volume that holds the agent, and the one that holds its token.
    pub const VOLUMES: [&str; 2] = ["jobset-supervisor", "jobset-supervisor-identity"];
    /// Where the supervised container has those volumes.
    pub const MOUNT_PATH: &str = "/.jobset-supervisor";

    /// `stopGraceSeconds`, or its default.
    pub fn stop_grace(&self) -> u32 {
        count_or(self.stop_grace_seconds, 5)
    }

    /// `maxProcessRestartsInARow`, or its default.
    pub fn max_in_a_row(&self) -> u32 {
        count_or(self.max_process_restarts_in_a_row, 3)
    }
}

fn count_or(value: Option<i32>, default: u32) -> u32 {
    value.map_or(default, |value| value.try_into().unwrap_or(0))
}

/// What counts as progress, and how often there must be some.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct ProgressCheck {
    /// A line of stdout or stderr in which this regular expression, in Go's syntax, is found. Any
    /// line counts if both this and `file` are left out.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub output_pattern: Option<String>,
    /// The absolute path of a file in the container, whose modification time must change.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub file: Option<String>,
    /// The longest time between two signs of progress. 300 if left out.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 1))]
    pub every_seconds: Option<i32>,
    /// The longest time from each start to the first sign of progress. No limit if left out.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 1))]
    pub first_within_seconds: Option<i32>,
    /// Within what one pod's progress is enough: the whole `Set`, which is the default, or each `Job`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub per: Option<ProgressScope>,
    /// A signal, such as `SIGUSR1`, that stalled processes get a second before they are stopped, so
    /// that they can print their stacks.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub dump_signal: Option<String>,
}

impl ProgressCheck {
    /// `everySeconds`, or its default.
    pub fn every(&self) -> u32 {
        count_or(self.every_seconds, 300).max(1)
    }
}

/// Within what one pod's progress is enough.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[allow(missing_docs, reason = "a comment on a variant would turn the schema's enum into oneOf")]
#[non_exhaustive]
pub enum ProgressScope {
    #[default]
    Set,
    Job,
}

fn is_zero(count: &i64) -> bool {
    *count == 0
}

/// The restarts of processes. The counts of `restarts` elsewhere in the status are those of Jobs.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct SupervisorStatus {
    /// How often all of the set's processes have restarted.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub restarts: i64,
    /// The restarts of parts of the set.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(extend("x-kubernetes-list-type" = "atomic"))]
    pub parts: Vec<ProcessRestarts>,
    /// The restarts whose processes have not started again yet.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(extend("x-kubernetes-list-type" = "atomic"))]
    pub restarting: Vec<ProcessRestart>,
}

/// How often the processes of a replicated Job, or of each of some of its Jobs, have restarted by themselves.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct ProcessRestarts {
    /// The replicated Job.
    pub replicated_job: String,
    /// The Jobs, as ranges of indexes. Absent for restarts of the replicated Job as a whole.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub indexes: Option<String>,
    /// The count. It is one less for each time that a Job was replaced within a wider restart of
    /// processes, so that such a restart counts once.
    pub restarts: i64,
}

/// A restart of processes that is under way.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct ProcessRestart {
    /// The replicated Job that restarts. Absent if the whole set does.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub replicated_job: Option<String>,
    /// The index of the Job that restarts. Absent if more do.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub index: Option<i32>,
    /// When it began.
    pub since: MicroTime,
    /// The Jobs that lost a pod and are being replaced. The processes start once their pods are there.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(extend("x-kubernetes-list-type" = "atomic"))]
    pub awaited_jobs: Vec<String>,
}

impl ProcessRestart {
    /// One of the whole set.
    pub fn new(since: MicroTime) -> Self {
        Self { replicated_job: None, index: None, since, awaited_jobs: Vec::new() }
    }
}
