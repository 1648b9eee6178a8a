//! Where a set's time has gone.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Whole seconds in each state. They change only when the state does, so add the time from `since`
/// until now to the present `state`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct TimeSpent {
    /// Time spent suspended.
    #[serde(default)]
    pub queued_seconds: i64,
    /// Time from a start or a resume until the set ran.
    #[serde(default)]
    pub starting_seconds: i64,
    /// Time spent running.
    #[serde(default)]
    pub running_seconds: i64,
    /// Time from a fault until the set ran again.
    #[serde(default)]
    pub recovering_seconds: i64,
    /// When the present state began.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub since: Option<Time>,
    /// The present state. Absent once the set has finished.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub state: Option<TimeState>,
}

/// What a set's time is being counted as.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[allow(missing_docs, reason = "a comment on a variant would turn the schema's enum into oneOf")]
#[non_exhaustive]
pub enum TimeState {
    Queued,
    Starting,
    Running,
    Recovering,
}
