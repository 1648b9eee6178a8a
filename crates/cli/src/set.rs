//! A JobSet as the cluster stores it.

use std::borrow::Cow;

use anyhow::Context;
use jobset_api::{ExtendedJobSet, JobSet, JobSetStatus, SpecExtensions, Sweep, keys};
use jobset_retry::Ledger;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use kube::Resource;
use serde::{Deserialize, Serialize, Serializer};
use serde_json::Value;

#[derive(Clone, Debug, Deserialize, Resource)]
#[resource(inherit = "JobSet")]
#[serde(try_from = "Value")]
pub(crate) struct StoredSet {
    metadata: ObjectMeta,
    pub(crate) typed: ExtendedJobSet,
    /// Edits and copies start from this, so that they keep the fields of a newer release.
    pub(crate) json: Value,
}

impl TryFrom<Value> for StoredSet {
    type Error = serde_json::Error;

    fn try_from(json: Value) -> Result<Self, Self::Error> {
        let typed = ExtendedJobSet::deserialize(&json)?;
        Ok(Self { metadata: typed.base.metadata.clone(), typed, json })
    }
}

impl Serialize for StoredSet {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.json.serialize(serializer)
    }
}

impl StoredSet {
    /// `Completed` or `Failed`, once the set has finished.
    pub(crate) fn outcome(&self) -> Option<&str> {
        self.typed.base.status.as_ref()?.terminal_state.as_deref().filter(|state| !state.is_empty())
    }

    fn extensions(&self) -> anyhow::Result<Cow<'_, SpecExtensions>> {
        self.typed.spec_in_force().with_context(|| format!("the annotation {} cannot be read", keys::POLICY))
    }

    /// The sweeps in force, from the spec or from the annotation.
    pub(crate) fn sweeps(&self) -> anyhow::Result<Vec<Sweep>> {
        Ok(self.extensions()?.sweeps.clone())
    }

    /// What each index has come to, and what had to be passed over because it cannot be read.
    pub(crate) fn ledger(&self) -> (Ledger, Vec<String>) {
        let (set, blank) = (&self.typed.base, JobSetStatus::default());
        let (mut ledger, damage) = Ledger::read(&set.spec, set.status.as_ref().unwrap_or(&blank));
        let mut unreadable: Vec<_> = damage.iter().map(ToString::to_string).collect();
        match self.extensions() {
            Ok(extensions) => {
                unreadable.extend(
                    ledger.apply_sweeps(&set.spec, &extensions.sweeps).iter().map(ToString::to_string),
                );
            }
            Err(error) => unreadable.push(format!("{error:#}")),
        }
        (ledger, unreadable)
    }
}
