//! What is decoded of each watched kind.

use std::collections::BTreeMap;

use jobset_api::{JobSet, JobSetSpec, JobSetStatus};
use jobset_planner::{Child, Job, Pod, Service};
use k8s_openapi::{
    api::{batch, core, scheduling},
    apimachinery::pkg::apis::meta::v1::{ObjectMeta, Time},
};
use serde::Deserialize;

use super::watch::{Identity, View};

/// A JobSet without the metadata that no pass reads. `managedFields` alone can be half of the object.
#[derive(Clone, Deserialize)]
#[serde(from = "WireSet")]
pub(super) struct Set(pub JobSet);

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
    annotations: Option<BTreeMap<String, String>>,
}

impl From<WireSet> for Set {
    fn from(WireSet { metadata: meta, spec, status }: WireSet) -> Self {
        let metadata = ObjectMeta {
            namespace: meta.namespace,
            name: meta.name,
            uid: meta.uid,
            resource_version: meta.resource_version,
            generation: meta.generation,
            creation_timestamp: meta.creation_timestamp,
            deletion_timestamp: meta.deletion_timestamp,
            annotations: meta.annotations,
            ..ObjectMeta::default()
        };
        Self(JobSet { metadata, spec, status })
    }
}

impl View for Set {
    type Of = JobSet;

    fn resource_version(&self) -> Option<String> {
        self.0.metadata.resource_version.clone()
    }
}

/// The planner's views hold 0 for a version that is not a number.
fn numbered(version: u64) -> Option<String> {
    (version > 0).then(|| version.to_string())
}

impl View for Child<Job> {
    type Of = batch::v1::Job;

    fn resource_version(&self) -> Option<String> {
        numbered(self.view.version)
    }
}

impl View for Child<Pod> {
    type Of = core::v1::Pod;

    fn resource_version(&self) -> Option<String> {
        numbered(self.view.version)
    }
}

impl View for Child<Service> {
    type Of = core::v1::Service;
}

#[derive(Clone, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct PriorityClass {
    pub metadata: Identity,
    #[serde(default)]
    pub value: i32,
    #[serde(default)]
    pub global_default: bool,
}

impl View for PriorityClass {
    type Of = scheduling::v1::PriorityClass;
}
