//! The failure policy: rules, budgets, backoff and deadlines.

use std::fmt;

use garde::Validate;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::field_rules::{unbounded, written_as};
use crate::syntax::Syntax;

/// What happens when a Job fails. The numbers outside `rules` may change while the set runs.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema, Validate)]
#[serde(rename_all = "camelCase")]
#[garde(allow_unvalidated)]
pub struct FailurePolicy {
    /// How many charged restarts, of the set, its replicated Jobs and its Jobs together, are allowed. The
    /// failure after that fails the set. 0 if left out.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[garde(range(min = 0))]
    #[schemars(transform = unbounded)]
    pub max_restarts: Option<i32>,
    /// `Recreate` replaces each Job as soon as its predecessor is gone. `BlockingRecreate` waits
    /// until all old Jobs and pods are gone. `InPlaceRestart` lets an agent in each pod restart the
    /// containers where they are, and recreates only when a Job fails.
    #[serde(default)]
    pub restart_strategy: RestartStrategy,
    /// Tried in order; the first that matches the cause of a failure decides. With no match the whole
    /// set restarts. Failures that follow from that cause ask no rule and cost nothing.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[garde(length(max = 256), dive)]
    #[schemars(transform = unbounded)]
    pub rules: Vec<Rule>,
    /// The most restarts in a row, charged or not, of the set, of one replicated Job or of one Job. An
    /// attempt that lasts `backoff.resetAfterSeconds` ends the row. No limit if left out.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 0))]
    pub max_consecutive_restarts: Option<i32>,
    /// Keeps new Jobs off a node once it has been the cause of this many failures. A lost node does
    /// not count, and raising the number releases a node. At most 16 are avoided. Off if left out.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 1))]
    pub avoid_node_after_failures: Option<i32>,
    /// A Job that has not been ready this long after it started has failed, with the reason
    /// `StartupDeadlineExceeded`, and goes through the rules. Off if left out.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 1))]
    pub startup_deadline_seconds: Option<i32>,
    /// Deletes by force the old pods that are still there this long after their grace period. Off
    /// if left out, because a pod on an unreachable node may still be running.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 0))]
    pub teardown_deadline_seconds: Option<i32>,
    /// How long restarts in a row wait. By default 0, 10, 20, 40 and so on, up to 360 seconds.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub backoff: Option<Backoff>,
}

/// How old Jobs make way for new ones.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[allow(missing_docs, reason = "a comment on a variant would turn the schema's enum into oneOf")]
pub enum RestartStrategy {
    #[default]
    Recreate,
    BlockingRecreate,
    InPlaceRestart,
}

/// The waits between restarts in a row. The set, each replicated Job and each Job count their own row.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Backoff {
    /// The first wait. Each later one is twice as long. 10 if left out.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 0))]
    pub initial_seconds: Option<i32>,
    /// The longest wait; 0 turns the waits off. If left out, the cluster's default: 360 unless changed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 0))]
    pub max_seconds: Option<i32>,
    /// How many restarts at the start of a row do not wait. 1 if left out.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 0))]
    pub immediate_restarts: Option<i32>,
    /// An attempt that lasts this long ends the row. 600 if left out.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 0))]
    pub reset_after_seconds: Option<i32>,
}

/// An action and the failures that it is for. A failure must pass every filter that is set, so a
/// rule with no filters matches all.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema, Validate)]
#[serde(rename_all = "camelCase")]
#[garde(allow_unvalidated)]
pub struct Rule {
    /// Names the rule in conditions and Events. Admission fills in `failurePolicyRule<position>`.
    #[serde(default)]
    #[garde(length(max = 128), custom(rule_name))]
    #[schemars(transform = unbounded)]
    pub name: String,
    /// `FailJobSet` fails the set. `FailJob` gives up on the one Job while the others go on.
    /// `RestartJobSet`, `RestartReplicatedJob` and `RestartJob` replace all Jobs, those of the
    /// failed Job's replicated Job, or the one, and are charged to `maxRestarts`. With the suffix
    /// `AndIgnoreMaxRestarts` they are free.
    pub action: Action,
    /// Matches a Job that failed for one of these reasons: `BackoffLimitExceeded`,
    /// `DeadlineExceeded`, `FailedIndexes`, `MaxFailedIndexesExceeded`, `PodFailurePolicy` or
    /// `StartupDeadlineExceeded`. It is the reason that the pod at fault gives its Job, or would have
    /// given had it ended first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[garde(length(max = 64))]
    #[schemars(transform = unbounded)]
    pub on_job_failure_reasons: Vec<String>,
    /// Matches when one of these regular expressions, in Go's syntax, is found anywhere in the
    /// Job's failure message.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[garde(length(max = 256))]
    #[schemars(transform = unbounded)]
    pub on_job_failure_message_patterns: Vec<String>,
    /// Matches the Jobs of these replicated Jobs.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(extend("x-kubernetes-list-type" = "atomic"))]
    #[garde(length(max = 1024))]
    #[schemars(transform = unbounded)]
    pub target_replicated_jobs: Vec<String>,
    /// Matches by the exit code of a container that failed by itself. Of containers that were stopped
    /// because of another failure, only one counts: a slow exit with a code from 3 to 125 that an `In`
    /// filter of a `FailJobSet` or `FailJob` rule names.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[garde(dive)]
    pub on_exit_codes: Option<ExitCodeFilter>,
    /// Matches when the pod at fault shows one of these: `NodeLost`; a disruption reason such as
    /// `PreemptionByScheduler`; a kubelet's reason such as `Evicted` or `OutOfcpu`; `Deleted`;
    /// `OOMKilled`; a name from `failureReasons`; or, once the startup deadline has passed,
    /// `Unschedulable` or a waiting reason such as `ImagePullBackOff`. `Disrupted` stands for a lost or
    /// faulty node, any disruption and a kubelet's refusal. With `onExitCodes`, one pod must pass both.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(extend("x-kubernetes-list-type" = "atomic"))]
    #[garde(length(max = 64), inner(length(max = 128), custom(written_as(Syntax::PodReason))))]
    #[schemars(transform = unbounded)]
    pub on_pod_failure_reasons: Vec<String>,
}

/// Admission names a rule that has no name.
fn rule_name(name: &str, _: &()) -> garde::Result {
    if name.is_empty() { Ok(()) } else { written_as(Syntax::RuleName)(name, &()) }
}

fn can_match(operator: ExitCodeOperator) -> impl FnOnce(&i32, &()) -> garde::Result {
    move |code, ()| match (operator, code) {
        (ExitCodeOperator::In, 0) => Err(garde::Error::new("is success, and never matches")),
        _ => Ok(()),
    }
}

/// A test on the non-zero exit codes of containers and init containers.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema, Validate)]
#[serde(rename_all = "camelCase")]
#[garde(allow_unvalidated)]
pub struct ExitCodeFilter {
    /// `In` matches a code that is among `values`; `NotIn` one that is not.
    pub operator: ExitCodeOperator,
    /// The exit codes.
    #[schemars(extend("x-kubernetes-list-type" = "atomic"))]
    #[garde(length(min = 1, max = 256), inner(custom(can_match(self.operator))))]
    #[schemars(transform = unbounded)]
    pub values: Vec<i32>,
    /// Looks only at this container. Without it, any container counts.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[garde(length(max = 63), inner(custom(written_as(Syntax::Label))))]
    #[schemars(transform = unbounded)]
    pub container_name: Option<String>,
}

/// How an exit code is compared with a list.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[allow(missing_docs, reason = "a comment on a variant would turn the schema's enum into oneOf")]
pub enum ExitCodeOperator {
    In,
    NotIn,
}

/// What to do about a failed Job.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[allow(missing_docs, reason = "a comment on a variant would turn the schema's enum into oneOf")]
pub enum Action {
    FailJobSet,
    #[default]
    RestartJobSet,
    RestartJobSetAndIgnoreMaxRestarts,
    RestartJob,
    RestartJobAndIgnoreMaxRestarts,
    FailJob,
    RestartReplicatedJob,
    RestartReplicatedJobAndIgnoreMaxRestarts,
}

/// How far an action reaches, from narrow to wide.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Scope {
    /// One Job.
    Index,
    /// The Jobs of one replicated Job.
    Entry,
    /// Every Job.
    Set,
}

impl Action {
    /// How far the action reaches.
    pub fn scope(self) -> Scope {
        match self {
            Self::FailJobSet | Self::RestartJobSet | Self::RestartJobSetAndIgnoreMaxRestarts => Scope::Set,
            Self::RestartReplicatedJob | Self::RestartReplicatedJobAndIgnoreMaxRestarts => Scope::Entry,
            Self::FailJob | Self::RestartJob | Self::RestartJobAndIgnoreMaxRestarts => Scope::Index,
        }
    }

    /// Whether the action replaces Jobs.
    pub fn is_restart(self) -> bool {
        !matches!(self, Self::FailJobSet | Self::FailJob)
    }

    /// Whether the action is a restart that costs budget.
    pub fn is_charged(self) -> bool {
        matches!(self, Self::RestartJobSet | Self::RestartReplicatedJob | Self::RestartJob)
    }
}

impl fmt::Display for Action {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(self, f)
    }
}
