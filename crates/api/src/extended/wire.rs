//! Reads and writes an [`ExtendedJobSet`] as one object.
//!
//! `#[serde(flatten)]` would copy the whole spec, templates included, before reading any of it. So
//! the released struct reads straight from the input, and only the keys that it lacks are put aside.

use std::fmt;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use kube::Resource;
use serde::de::{self, DeserializeOwned, DeserializeSeed, IntoDeserializer, MapAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize, Serializer, forward_to_deserialize_any};
use serde_json::{Map, Value};

use super::{ExtendedJobSet, SpecExtensions, StatusExtensions};
use crate::{JobSet, JobSetSpec, JobSetStatus};

/// One JSON object, divided between a released struct and its extensions.
#[derive(Default, Serialize)]
#[doc(hidden)]
#[non_exhaustive]
pub struct Split<Base, Extensions> {
    #[serde(flatten)]
    pub base: Base,
    #[serde(flatten)]
    pub extensions: Extensions,
}

impl Serialize for ExtendedJobSet {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        #[derive(Serialize)]
        #[serde(rename_all = "camelCase")]
        struct Object<'a> {
            api_version: &'a str,
            kind: &'a str,
            metadata: &'a ObjectMeta,
            spec: Split<&'a JobSetSpec, &'a SpecExtensions>,
            #[serde(skip_serializing_if = "Option::is_none")]
            status: Option<Split<&'a JobSetStatus, &'a StatusExtensions>>,
        }
        let empty = JobSetStatus::default();
        let status = match &self.base.status {
            None if self.status != StatusExtensions::default() => Some(&empty),
            status => status.as_ref(),
        };
        let object = Object {
            api_version: &JobSet::api_version(&()),
            kind: &JobSet::kind(&()),
            metadata: &self.base.metadata,
            spec: Split { base: &self.base.spec, extensions: &self.spec },
            status: status.map(|base| Split { base, extensions: &self.status }),
        };
        object.serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for ExtendedJobSet {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        #[derive(Deserialize)]
        #[serde(expecting = "a JobSet")]
        struct Object {
            metadata: ObjectMeta,
            spec: Split<JobSetSpec, SpecExtensions>,
            status: Option<Split<JobSetStatus, StatusExtensions>>,
        }
        let Object { metadata, spec, status } = Object::deserialize(deserializer)?;
        let (base_status, status) = match status {
            Some(status) => (Some(status.base), status.extensions),
            None => (None, StatusExtensions::default()),
        };
        let base = JobSet { metadata, spec: spec.base, status: base_status };
        Ok(Self { base, spec: spec.extensions, status })
    }
}

impl<'de, Base: Deserialize<'de>, Extensions: DeserializeOwned> Deserialize<'de> for Split<Base, Extensions> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let mut aside = Map::new();
        let base = Base::deserialize(Sieve { inner: deserializer, known: &[], aside: &mut aside })?;
        let extensions = serde_path_to_error::deserialize(Value::Object(aside)).map_err(de::Error::custom)?;
        Ok(Self { base, extensions })
    }
}

/// Lets a struct's own keys through, and puts the others aside. It wraps in turn the deserializer,
/// the struct's visitor and the input's map.
struct Sieve<'a, Inner> {
    inner: Inner,
    known: &'static [&'static str],
    aside: &'a mut Map<String, Value>,
}

impl<'de, D: Deserializer<'de>> Deserializer<'de> for Sieve<'_, D> {
    type Error = D::Error;

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _name: &'static str,
        known: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, D::Error> {
        self.inner.deserialize_map(Sieve { inner: visitor, known, aside: self.aside })
    }

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, D::Error> {
        self.inner.deserialize_any(visitor)
    }

    forward_to_deserialize_any! {
        bool i8 i16 i32 i64 u8 u16 u32 u64 f32 f64 char str string bytes byte_buf option unit
        unit_struct newtype_struct seq tuple tuple_struct map enum identifier ignored_any
    }
}

impl<'de, V: Visitor<'de>> Visitor<'de> for Sieve<'_, V> {
    type Value = V::Value;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.inner.expecting(f)
    }

    fn visit_map<M: MapAccess<'de>>(self, map: M) -> Result<V::Value, M::Error> {
        self.inner.visit_map(Sieve { inner: map, known: self.known, aside: self.aside })
    }
}

impl<'de, M: MapAccess<'de>> MapAccess<'de> for Sieve<'_, M> {
    type Error = M::Error;

    fn next_key_seed<K: DeserializeSeed<'de>>(&mut self, seed: K) -> Result<Option<K::Value>, M::Error> {
        while let Some(key) = self.inner.next_key::<String>()? {
            if self.known.contains(&key.as_str()) {
                return seed.deserialize(key.into_deserializer()).map(Some);
            }
            let value: Value = self.inner.next_value()?;
            if !value.is_null() {
                self.aside.insert(key, value);
            }
        }
        Ok(None)
    }

    fn next_value_seed<V: DeserializeSeed<'de>>(&mut self, seed: V) -> Result<V::Value, M::Error> {
        self.inner.next_value_seed(seed)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn object() -> Value {
        json!({
            "apiVersion": "jobset.x-k8s.io/v1alpha2",
            "kind": "JobSet",
            "metadata": {"name": "js"},
            "spec": {
                "failedPodsHistoryLimit": 3,
                "failureReasons": [{"name": "Gpu", "nodeCondition": {"type": "Xid", "status": "True"}}],
                "replicatedJobs": [{"name": "a", "groupName": "g", "replicas": 2, "template": {"spec": {}}}],
                "suspend": true,
            },
            "status": {"restarts": 1, "timeSpent": {
                "queuedSeconds": 1, "startingSeconds": 2, "runningSeconds": 3, "recoveringSeconds": 4, "state": "Running",
            }},
        })
    }

    #[test]
    fn both_halves_survive_a_round_trip() {
        let set: ExtendedJobSet = serde_json::from_str(&object().to_string()).unwrap();
        assert_eq!(set.base, serde_json::from_value::<JobSet>(object()).unwrap());
        assert_eq!(set.spec.failed_pods_history_limit, Some(3));
        assert_eq!(serde_json::to_value(&set).unwrap(), object());
    }

    #[test]
    fn without_extensions_it_is_written_like_a_jobset() {
        let mut base: JobSet = serde_json::from_value(object()).unwrap();
        for status in [base.status.clone(), None] {
            base.status = status;
            assert_eq!(json!(ExtendedJobSet::from(base.clone())), json!(base));
        }
    }

    #[test]
    fn keys_from_the_future_are_ignored_and_a_wrong_type_is_named() {
        let mut object = object();
        object["spec"]["fromTheFuture"] = json!([1]);
        assert!(ExtendedJobSet::deserialize(&object).is_ok());
        object["spec"]["failureReasons"][0]["name"] = json!(1);
        let error = ExtendedJobSet::deserialize(&object).unwrap_err().to_string();
        assert!(error.starts_with("failureReasons[0].name: invalid type"), "{error}");
    }
}
