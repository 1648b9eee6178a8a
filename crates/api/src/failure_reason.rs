//! Causes of failure that the user names, and what to do about lost nodes.

use garde::Validate;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::field_rules::{unbounded, written_as};
use crate::pod_reasons;
use crate::syntax::Syntax;

/// A name for one cause of failure. It has exactly one of `outputPattern`, `nodeCondition` and `nodeTaint`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema, Validate)]
#[serde(rename_all = "camelCase")]
#[garde(allow_unvalidated)]
#[non_exhaustive]
pub struct FailureReason {
    /// What rules call it: letters, digits and `_`, starting with a letter. It cannot be a built-in
    /// reason such as `OOMKilled`.
    #[garde(length(max = 128), custom(written_as(Syntax::Identifier)), custom(not_built_in))]
    #[schemars(transform = unbounded)]
    pub name: String,
    /// Matches when this regular expression, in Go's syntax, is found anywhere in the failed
    /// container's termination message. With `terminationMessagePolicy: FallbackToLogsOnError`, that
    /// is the end of its log.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub output_pattern: Option<String>,
    /// Matches a pod whose node has this condition. `Disrupted` then matches too.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[garde(dive)]
    pub node_condition: Option<NodeConditionMatch>,
    /// Matches a pod whose node has a taint with this key. `Disrupted` then matches too.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[garde(inner(custom(written_as(Syntax::LabelKey))))]
    pub node_taint: Option<String>,
}

impl FailureReason {
    /// Whether it names a fault of a node, and not a program's output.
    pub(crate) fn is_of_node(&self) -> bool {
        self.node_condition.is_some() || self.node_taint.is_some()
    }
}

fn not_built_in(name: &str, _: &()) -> garde::Result {
    if pod_reasons::is_built_in(name) {
        Err(garde::Error::new("is a built-in reason; choose another name"))
    } else {
        Ok(())
    }
}

/// A condition of a Node.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema, Validate)]
#[garde(allow_unvalidated)]
#[non_exhaustive]
pub struct NodeConditionMatch {
    /// The condition's type, such as one that node-problem-detector sets.
    #[serde(rename = "type")]
    #[garde(length(min = 1, max = 316))]
    #[schemars(transform = unbounded)]
    pub type_: String,
    /// The status that means a fault: `"True"`, `"False"` or `"Unknown"`.
    pub status: String,
}

/// What to do about pods on a node that is lost, or has a fault named in `failureReasons`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct NodeFailurePolicy {
    /// A pod has failed once its node has been lost or faulty for this long, and goes through the
    /// rules. Pods on a lost node are deleted by force, though they may still be running. Off if left out.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 0))]
    pub after_seconds: Option<i32>,
}
