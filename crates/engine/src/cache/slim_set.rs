//! What is decoded of a JobSet.

use std::collections::BTreeMap;

use jobset_api::{ExtendedJobSet, JobSet, JobSetSpec, JobSetStatus, SpecExtensions, Split, StatusExtensions};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{ObjectMeta, Time};
use serde::Deserialize;

/// A JobSet without the metadata that no pass reads. `managedFields` alone can be half of the object.
#[derive(Clone, Debug, Deserialize)]
#[serde(from = "WireSet")]
pub struct SlimSet(pub(crate) ExtendedJobSet);

#[derive(Deserialize)]
struct WireSet {
    metadata: WireMeta,
    #[serde(default)]
    spec: Split<JobSetSpec, SpecExtensions>,
    status: Option<Split<JobSetStatus, StatusExtensions>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct WireMeta {
    namespace: Option<String>,
    name: Option<String>,
    uid: Option<String>,
    resource_version: Option<String>,
    generation: Option<i64>,
    creation_timestamp: Option<Time>,
    deletion_timestamp: Option<Time>,
    labels: Option<BTreeMap<String, String>>,
    annotations: Option<BTreeMap<String, String>>,
}

impl From<WireSet> for SlimSet {
    fn from(WireSet { metadata: meta, spec, status }: WireSet) -> Self {
        let metadata = ObjectMeta {
            namespace: meta.namespace,
            name: meta.name,
            uid: meta.uid,
            resource_version: meta.resource_version,
            generation: meta.generation,
            creation_timestamp: meta.creation_timestamp,
            deletion_timestamp: meta.deletion_timestamp,
            labels: meta.labels,
            annotations: meta.annotations,
            ..ObjectMeta::default()
        };
        let mut set = ExtendedJobSet::from(JobSet { metadata, spec: spec.base, status: None });
        set.spec = spec.extensions;
        if let Some(status) = status {
            (set.base.status, set.status) = (Some(status.base), status.extensions);
        }
        Self(set)
    }
}
