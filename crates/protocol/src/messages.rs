//! The messages.

use std::sync::Arc;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

/// From an agent.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum ToController {
    /// The first message. The token alone says which pod speaks.
    Hello {
        /// The agent's [`VERSION`](crate::VERSION).
        version: u32,
        /// A service account token that is bound to the pod.
        token: String,
    },
    /// The second message, and every change after it.
    Report(Report),
    /// Nothing has changed.
    Heartbeat,
}

/// From the controller.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum ToAgent {
    /// What should be running.
    Order(Order),
    /// The last message of a connection that is not accepted.
    Refused(Refusal),
}

/// Why a connection is not accepted. The agent tries again after each.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[serde(rename_all = "camelCase")]
pub enum Refusal {
    /// See the message.
    #[error("the controller is older than this agent, and does not speak its protocol")]
    Version,
    /// See the message.
    #[error("the token is not one that is bound to a pod, for the supervisor's audience")]
    Token,
    /// See the message.
    #[error("the controller knows this pod as part of no supervised JobSet")]
    UnknownPod,
    /// The agent stops its process, since another may have taken its place.
    #[error("this pod has been deleted")]
    PodDeleted,
    /// See the message.
    #[error("the controller cannot ask the API server about the token")]
    Unavailable,
}

/// An agent's whole state. Its times are those of the pod's node.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Report {
    /// The name of its container.
    pub container: String,
    /// The attempt of the last order that it has taken in. It starts no process of an earlier one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub attempt: Option<u64>,
    /// The process that it started last.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub process: Option<Process>,
    /// Whether that process, or any of its descendants, is still there.
    pub busy: bool,
    /// When the container was told to stop. It starts no process after that.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub terminating: Option<Timestamp>,
}

/// One run of the container's command.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Process {
    /// Its `JOBSET_ATTEMPT`.
    pub attempt: u64,
    /// How it does by the [`ProgressRule`].
    #[serde(default)]
    pub progress: Progress,
    /// When the agent first signalled it to stop, if that was before its exit.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub told_to_stop: Option<Timestamp>,
    /// How it ended.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub exit: Option<Exit>,
}

/// Whether a process makes progress. Only changes are reported, so a healthy process costs nothing.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Progress {
    /// It has made none, and still has time.
    #[default]
    NotYet,
    /// It has made none within `firstWithinSeconds`.
    Overdue,
    /// It has made some within the last `everySeconds`.
    Moving,
    /// It made some, but longer ago.
    Stalled,
}

/// A process's end.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Exit {
    /// Its exit code, or 128 plus the signal that ended it.
    pub code: u8,
    /// When it ended.
    pub time: Timestamp,
    /// Whether the kernel killed something in the container for lack of memory during its run.
    #[serde(default)]
    pub out_of_memory: bool,
    /// The end of its stdout and stderr, up to [`MAX_OUTPUT_BYTES`](crate::MAX_OUTPUT_BYTES).
    #[serde(default)]
    pub output: String,
}

/// What the controller wants of one agent.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Order {
    /// The current attempt of the pod's Job. A process of an earlier one must stop.
    pub attempt: u64,
    /// What to do about that attempt.
    pub step: Step,
    /// Whether a process that must stop gets the dump signal first.
    #[serde(default)]
    pub dump: bool,
    /// The same for all of a set's agents.
    pub settings: Arc<Settings>,
}

/// What to do about an order's attempt.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Step {
    /// Do not start its process yet.
    Hold,
    /// Start its process, unless that runs or has ended by itself.
    Run,
    /// Stop the process, whatever its attempt.
    Stop,
    /// Stop the process, and end the container with its exit code.
    Exit,
}

/// The part of `spec.supervisor` that agents need.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Settings {
    /// Between SIGTERM and SIGKILL.
    pub stop_grace_seconds: u32,
    /// How often to be heard.
    pub heartbeat_millis: u32,
    /// What counts as progress.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub progress: Option<ProgressRule>,
}

/// `spec.supervisor.progress`, whose fields these repeat.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
#[allow(missing_docs, reason = "the API's types describe them")]
pub struct ProgressRule {
    pub output_pattern: Option<String>,
    pub file: Option<String>,
    pub every_seconds: u32,
    pub first_within_seconds: Option<u32>,
    pub dump_signal: Option<String>,
}
