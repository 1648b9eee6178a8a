//! The views of a Service and of a claim.

use std::collections::BTreeMap;

use serde::{Deserialize, Deserializer};

use super::wire::Meta;
use super::{Child, Uid};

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
}

fn owned<T>(meta: Meta, view: T) -> Child<T> {
    Child { set: meta.controller("JobSet").map(|owner| owner.uid.clone()), namespace: meta.namespace, view }
}

impl<'de> Deserialize<'de> for Child<Service> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let Wire::<ServiceSpec> { metadata: meta, spec } = Wire::deserialize(deserializer)?;
        let (name, uid) = (meta.name.clone(), meta.uid.clone());
        Ok(owned(meta, Service { name, uid, headless: spec.cluster_ip == "None", selector: spec.selector }))
    }
}

impl<'de> Deserialize<'de> for Child<Claim> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let Wire::<serde::de::IgnoredAny> { metadata: meta, .. } = Wire::deserialize(deserializer)?;
        let terminating = meta.deletion_timestamp.is_some();
        Ok(owned(meta, Claim { terminating }))
    }
}
