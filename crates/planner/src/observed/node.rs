//! The view of a Node.

use std::sync::Arc;

use jiff::Timestamp;
use jobset_api::FailureReason;
use serde::{Deserialize, Deserializer};

use super::wire::{self, Condition, Meta, or_default};

/// What decisions need to know about a Node.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Node {
    /// Its name.
    pub name: Arc<str>,
    /// Its resourceVersion.
    pub version: u64,
    /// The error is the time since which `Ready` has not been `True`. A Node that has only just been
    /// registered has no conditions, and is not lost.
    pub(crate) ready: Result<(), Timestamp>,
    pub(crate) signs: Vec<NodeSign>,
}

/// A condition or a taint, either of which `failureReasons` can name.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct NodeSign {
    /// `Type=Status` for a condition, and the key for a taint, which cannot hold a `=`.
    pub(crate) text: Arc<str>,
    /// `Timestamp::MAX` until the cache fills in a time that the Node does not give.
    pub(crate) since: Timestamp,
}

impl NodeSign {
    pub(crate) fn is_named_by(text: &str, reason: &FailureReason) -> bool {
        match text.rsplit_once('=') {
            Some((kind, status)) => reason
                .node_condition
                .as_ref()
                .is_some_and(|wanted| wanted.type_ == kind && wanted.status == status),
            None => reason.node_taint.as_deref() == Some(text),
        }
    }
}

#[derive(Deserialize)]
struct Wire {
    metadata: Meta,
    #[serde(default)]
    spec: Spec,
    #[serde(default)]
    status: Status,
}

#[derive(Default, Deserialize)]
struct Spec {
    #[serde(default, deserialize_with = "or_default")]
    taints: Vec<Taint>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Taint {
    key: String,
    #[serde(deserialize_with = "wire::time")]
    time_added: Option<Timestamp>,
}

#[derive(Default, Deserialize)]
struct Status {
    #[serde(default, deserialize_with = "or_default")]
    conditions: Vec<Condition>,
}

impl<'de> Deserialize<'de> for Node {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let Wire { metadata, spec, status } = Wire::deserialize(deserializer)?;
        let sign = |text: &str, since: Option<Timestamp>| NodeSign {
            text: text.into(),
            since: since.unwrap_or(Timestamp::MAX),
        };
        let mut ready = Ok(());
        let mut signs = Vec::with_capacity(status.conditions.len() + spec.taints.len());
        for condition in &status.conditions {
            let since = condition.last_transition_time;
            if condition.kind == "Ready" && condition.status != "True" {
                ready = Err(since.unwrap_or(Timestamp::MAX));
            }
            signs.push(sign(&format!("{}={}", condition.kind, condition.status), since));
        }
        signs.extend(spec.taints.iter().map(|taint| sign(&taint.key, taint.time_added)));
        Ok(Self { name: metadata.name.as_str().into(), version: metadata.version(), ready, signs })
    }
}
