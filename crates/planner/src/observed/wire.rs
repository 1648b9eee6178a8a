//! The parts of object metadata that are decoded. Serde skips the rest without allocating.

use jiff::Timestamp;
use serde::{Deserialize, Deserializer};

use super::Uid;

/// The server sends `null` for some empty lists and times.
pub(super) fn or_default<'de, D, T>(deserializer: D) -> Result<T, D::Error>
where
    D: Deserializer<'de>,
    T: Deserialize<'de> + Default,
{
    Option::deserialize(deserializer).map(Option::unwrap_or_default)
}

/// A time in a status. The server stores the last day of 9999, which is past jiff's range, and an
/// object that does not decode would pass for deleted. So such a time reads as missing.
pub(super) fn time<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Timestamp>, D::Error> {
    Ok(Option::<String>::deserialize(deserializer)?.and_then(|text| text.parse().ok()))
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Meta {
    pub(super) name: String,
    pub(super) generate_name: String,
    pub(super) namespace: String,
    pub(super) uid: Uid,
    resource_version: String,
    pub(super) creation_timestamp: Option<Timestamp>,
    pub(super) deletion_timestamp: Option<Timestamp>,
    pub(super) deletion_grace_period_seconds: Option<i64>,
    pub(super) labels: Keys,
    pub(super) annotations: Keys,
    owner_references: Vec<Owner>,
    pub(super) finalizers: Vec<String>,
}

impl Meta {
    pub(super) fn version(&self) -> u64 {
        self.resource_version.parse().unwrap_or(0)
    }

    pub(super) fn controller(&self, kind: &str) -> Option<&Owner> {
        self.owner_references.iter().find(|owner| owner.controller && owner.kind == kind)
    }

    pub(super) fn has_controller(&self) -> bool {
        self.owner_references.iter().any(|owner| owner.controller)
    }

    /// A number from a label, or from the annotation that repeats it.
    pub(super) fn number(&self, key: impl Fn(&Keys) -> &Option<String>) -> Option<u32> {
        [&self.labels, &self.annotations].into_iter().find_map(|keys| key(keys).as_deref()?.parse().ok())
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Owner {
    kind: String,
    pub(super) name: String,
    pub(super) uid: Uid,
    controller: bool,
}

/// The labels or annotations that matter. Serde needs literals here; `keys` has the same names.
#[derive(Default, Deserialize)]
pub(super) struct Keys {
    #[serde(rename = "jobset-rs/woken-for")]
    pub(super) woken_for: Option<String>,
    #[serde(rename = "jobset.sigs.k8s.io/jobset-name")]
    pub(super) set_name: Option<String>,
    #[serde(rename = "jobset.sigs.k8s.io/jobset-uid")]
    pub(super) set_uid: Option<String>,
    #[serde(rename = "jobset.sigs.k8s.io/replicatedjob-name")]
    pub(super) replicated_job: Option<String>,
    #[serde(rename = "jobset.sigs.k8s.io/job-index")]
    pub(super) index: Option<String>,
    #[serde(rename = "jobset.sigs.k8s.io/restart-attempt")]
    pub(super) attempt: Option<String>,
    #[serde(rename = "jobset.sigs.k8s.io/job-restart-attempt")]
    pub(super) job_attempt: Option<String>,
    #[serde(rename = "jobset.sigs.k8s.io/in-place-restart-attempt")]
    pub(super) in_place_attempt: Option<String>,
    #[serde(rename = "alpha.jobset.sigs.k8s.io/exclusive-topology")]
    pub(super) exclusive_topology: Option<String>,
    #[serde(rename = "alpha.jobset.sigs.k8s.io/node-selector")]
    pub(super) node_selector_strategy: Option<String>,
    #[serde(rename = "jobset-rs/template-digest")]
    pub(super) digest: Option<String>,
    #[serde(rename = "jobset-rs/parameters-digest")]
    pub(super) parameters_digest: Option<String>,
    #[serde(rename = "scheduling.k8s.io/group-template-name")]
    pub(super) group_template: Option<String>,
    #[serde(rename = "jobset-rs/was-ready")]
    pub(super) was_ready: Option<String>,
    #[serde(rename = "batch.kubernetes.io/job-completion-index")]
    pub(super) completion_index: Option<String>,
    #[serde(rename = "batch.kubernetes.io/controller-uid")]
    pub(super) controller_uid: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Condition {
    #[serde(rename = "type")]
    pub(super) kind: String,
    pub(super) status: String,
    pub(super) reason: String,
    pub(super) message: String,
    #[serde(deserialize_with = "time")]
    pub(super) last_transition_time: Option<Timestamp>,
}

pub(super) fn condition<'a>(all: &'a [Condition], kind: &str, status: &str) -> Option<&'a Condition> {
    all.iter().find(|condition| condition.kind == kind && condition.status == status)
}
