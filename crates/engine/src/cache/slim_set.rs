//! What is decoded of a JobSet.

use std::collections::BTreeMap;

use jobset_api::{JobSet, JobSetSpec, JobSetStatus};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{ObjectMeta, Time};
use serde::Deserialize;

/// A JobSet without the metadata that no pass reads. `managedFields` alone can be half of the object.
#[derive(Clone, Debug, Deserialize)]
#[serde(from = "WireSet")]
pub struct SlimSet(pub(crate) JobSet);

#[derive(Deserialize)]
struct WireSet {
    metadata: WireMeta,
    #[serde(default)]
    spec: JobSetSpec,
    status: Option<JobSetStatus>,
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
        Self(JobSet { metadata, spec, status })
    }
}
