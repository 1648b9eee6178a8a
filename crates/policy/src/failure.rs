//! What the rules look at.

use jiff::Timestamp;

/// A failed Job.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Failure<'a> {
    /// The name of the Job's replicated Job.
    pub entry: &'a str,
    /// The Job's index in the set, which breaks ties between equal times.
    pub global_index: u64,
    /// When the Job failed.
    pub time: Timestamp,
    /// The reason of its condition.
    pub reason: &'a str,
    /// The message of its condition.
    pub message: &'a str,
    /// The pods that failed by themselves, the likeliest root cause first.
    pub evidence: Vec<PodEvidence>,
}

/// How one pod failed.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct PodEvidence {
    /// The pod's name.
    pub pod: String,
    /// Its node, if it had one.
    pub node: Option<String>,
    /// When it last failed.
    pub time: Timestamp,
    /// The reason of its `DisruptionTarget` condition.
    pub disruption: Option<String>,
    /// Why it could not run: `Unschedulable`, a waiting reason, or the kubelet's reason to reject it.
    pub obstacle: Option<String>,
    /// The latest non-zero exit of each container, earliest first.
    pub exits: Vec<Exit>,
}

/// A container's non-zero exit.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Exit {
    /// The container's name.
    pub container: String,
    /// The exit code.
    pub code: i32,
    /// The runtime's reason, such as `Error` or `OOMKilled`.
    pub reason: String,
    /// The termination message.
    pub message: String,
    /// When it exited.
    pub time: Timestamp,
    /// Since when the container has been running again, if it has.
    pub running_since: Option<Timestamp>,
}
