//! One fault, together with all the failures that follow from it.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{MicroTime, Time};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Action, FailureRecord, Scope};

/// A failure whose cause is not settled yet.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Incident {
    /// What has been done so far. `Restarting`: the restart has begun, and is not charged yet.
    /// `Failing`: the Job or the set fails, unless a later cause saves it. `ClearingUp`: no Job in
    /// the scope starts until the old pods have gone.
    pub state: IncidentState,
    /// Whose pods are looked at: those of the first Job, of its replicated Job, or of the whole set.
    pub scope: IncidentScope,
    /// The failure that opened it.
    pub first: FirstFailure,
    /// When it was opened. A container that exits later was stopped, or has lost its peers.
    pub opened_at: MicroTime,
    /// When it is settled even if some pods have not stopped.
    pub deadline: Time,
    /// The likeliest cause so far.
    pub cause: IncidentCause,
    /// How many Jobs in the scope are known to have failed.
    pub failed_jobs: i32,
}

impl Incident {
    #[doc(hidden)]
    pub fn new(
        state: IncidentState,
        scope: Scope,
        first: FirstFailure,
        cause: IncidentCause,
        opened_at: MicroTime,
        deadline: Time,
    ) -> Self {
        Self { state, scope: scope.into(), first, opened_at, deadline, cause, failed_jobs: 1 }
    }
}

/// How far an incident has got.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[allow(missing_docs, reason = "a comment on a variant would turn the schema's enum into oneOf")]
#[non_exhaustive]
pub enum IncidentState {
    Restarting,
    Failing,
    ClearingUp,
}

/// A [`Scope`], as it is stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[allow(missing_docs, reason = "a comment on a variant would turn the schema's enum into oneOf")]
#[non_exhaustive]
pub enum IncidentScope {
    Job,
    ReplicatedJob,
    JobSet,
}

impl From<Scope> for IncidentScope {
    fn from(scope: Scope) -> Self {
        match scope {
            Scope::Index => Self::Job,
            Scope::Entry => Self::ReplicatedJob,
            Scope::Set => Self::JobSet,
        }
    }
}

impl From<IncidentScope> for Scope {
    fn from(scope: IncidentScope) -> Self {
        match scope {
            IncidentScope::Job => Self::Index,
            IncidentScope::ReplicatedJob => Self::Entry,
            IncidentScope::JobSet => Self::Set,
        }
    }
}

/// The Job that failed first.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct FirstFailure {
    /// Its name.
    pub job: String,
    /// Its label `restart-attempt`.
    pub attempt: i64,
    /// Its label `job-restart-attempt`.
    pub job_attempt: i64,
    /// How often its replicated Job had been restarted before, if that is the scope of the incident.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub replicated_job_restarts: Option<i64>,
    /// Its reason for failing.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub reason: String,
    /// Its message.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub message: String,
    /// When it failed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub time: Option<Time>,
    /// When the first pod failed. A disruption that began later is no cause.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pod_time: Option<Time>,
}

/// A pod or a Job that may have caused an incident.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct IncidentCause {
    /// What happened to it. A cause of an earlier kind in this list replaces one of a later kind.
    pub kind: CauseKind,
    /// When that happened.
    pub since: Time,
    /// What the rules say about it.
    pub action: Action,
    /// What `status.failures` gets if this cause stands.
    pub record: FailureRecord,
}

impl IncidentCause {
    #[doc(hidden)]
    pub fn new(kind: CauseKind, since: Time, action: Action, record: FailureRecord) -> Self {
        Self { kind, since, action, record }
    }
}

/// The kinds of cause, the likeliest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[allow(missing_docs, reason = "a comment on a variant would turn the schema's enum into oneOf")]
#[non_exhaustive]
pub enum CauseKind {
    Node,
    Disruption,
    Deletion,
    OutOfMemory,
    Exit,
}

/// A pod that `failedPodsHistoryLimit` keeps for its logs.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct KeptPod {
    /// Its name.
    pub name: String,
    /// Its UID.
    pub uid: String,
    /// It is no longer wanted, and is about to be deleted.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub expired: bool,
}
