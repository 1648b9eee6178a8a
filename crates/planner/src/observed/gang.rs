//! The view of a Workload, and of a PodGroup of any scheduler.

use std::marker::PhantomData;

use serde::{Deserialize, Deserializer};
use serde_json::Value;

use super::wire::{Condition, Meta, condition, or_default};
use super::{Child, Uid};
use crate::text;

/// What decisions need to know about a Workload or a PodGroup.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct GangObject {
    /// Its name.
    pub name: String,
    /// Its UID.
    pub uid: Uid,
    /// Its resourceVersion.
    pub version: u64,
    /// Whether it has a deletion timestamp.
    pub terminating: bool,
    /// Whether it has lost the label by which it is watched.
    pub(crate) unwatched: bool,
    /// Whole, since a patch replaces the Workload's list of templates and must lose nothing.
    pub(crate) spec: Value,
    /// Why its scheduler has not placed it, in the scheduler's words.
    pub(crate) unplaced: Option<String>,
    /// Its annotation `jobset-rs/woken-for`.
    pub(crate) woken_for: Option<String>,
}

/// A [`GangObject`] of the kind that `K` stands for, for drivers that tell watches apart by type.
#[doc(hidden)]
#[derive(Clone, Debug)]
pub struct GangObjectOf<K>(pub GangObject, PhantomData<K>);

#[derive(Deserialize)]
struct Wire {
    metadata: Meta,
    #[serde(default)]
    spec: Value,
    #[serde(default, deserialize_with = "or_default")]
    status: Status,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Status {
    phase: String,
    #[serde(deserialize_with = "or_default")]
    conditions: Vec<Condition>,
}

impl Status {
    /// Coscheduling has no conditions, and says it only on the pods.
    fn unplaced(&self) -> Option<String> {
        let of_kubernetes = condition(&self.conditions, "PodGroupInitiallyScheduled", "False");
        // Volcano leaves its condition in place once the group runs.
        let of_volcano =
            condition(&self.conditions, "Unschedulable", "True").filter(|_| self.phase != "Running");
        let Condition { reason, message, .. } = of_kubernetes.or(of_volcano)?;
        Some(text::plain(&format!("({reason}): {message}"), text::MAX_NOTE))
    }
}

impl<'de> Deserialize<'de> for Child<GangObject> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let Wire { metadata: meta, spec, status } = Wire::deserialize(deserializer)?;
        let view = GangObject {
            name: meta.name.clone(),
            uid: meta.uid.clone(),
            version: meta.version(),
            terminating: meta.deletion_timestamp.is_some(),
            unwatched: meta.labels.set_name.is_none(),
            woken_for: meta.annotations.woken_for.clone(),
            spec,
            unplaced: status.unplaced(),
        };
        Ok(Self {
            set: meta.controller("JobSet").map(|owner| owner.uid.clone()),
            namespace: meta.namespace,
            view,
        })
    }
}

impl<'de, K> Deserialize<'de> for Child<GangObjectOf<K>> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let Child { namespace, set, view } = Child::<GangObject>::deserialize(deserializer)?;
        Ok(Self { namespace, set, view: GangObjectOf(view, PhantomData) })
    }
}
