//! The views of a Service and of a claim.

use std::collections::BTreeMap;

use serde::{Deserialize, Deserializer};

use super::wire::{Meta, or_default};
use super::{Child, ServicePort, Uid};

/// What decisions need to know about a Service.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Service {
    /// Its name.
    pub name: String,
    /// Its UID.
    pub uid: Uid,
    /// Whether it has no cluster IP.
    pub headless: bool,
    /// Its selector.
    pub selector: BTreeMap<String, String>,
    pub(crate) version: u64,
    pub(crate) ports_digest: Option<u64>,
}

/// What decisions need to know about a PersistentVolumeClaim.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Claim {
    /// Whether it has a deletion timestamp.
    pub terminating: bool,
}

#[derive(Deserialize)]
struct Wire<S> {
    metadata: Meta,
    #[serde(default)]
    spec: S,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct ServiceSpec {
    #[serde(rename = "clusterIP")]
    cluster_ip: String,
    selector: BTreeMap<String, String>,
    #[serde(deserialize_with = "or_default")]
    ports: Vec<ServicePort>,
}

fn owned<T>(meta: Meta, view: T) -> Child<T> {
    Child { set: meta.controller("JobSet").map(|owner| owner.uid.clone()), namespace: meta.namespace, view }
}

impl<'de> Deserialize<'de> for Child<Service> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let Wire::<ServiceSpec> { metadata: meta, spec } = Wire::deserialize(deserializer)?;
        let view = Service {
            name: meta.name.clone(),
            uid: meta.uid.clone(),
            headless: spec.cluster_ip == "None",
            selector: spec.selector,
            version: meta.version(),
            ports_digest: ServicePort::digest(&spec.ports),
        };
        Ok(owned(meta, view))
    }
}

impl<'de> Deserialize<'de> for Child<Claim> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let Wire::<serde::de::IgnoredAny> { metadata: meta, .. } = Wire::deserialize(deserializer)?;
        let terminating = meta.deletion_timestamp.is_some();
        Ok(owned(meta, Claim { terminating }))
    }
}
