//! A stored object of any kind.

use std::sync::Arc;

use jiff::Timestamp;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize, Serializer};
use serde_json::Value;

use crate::{Json, Status};

/// One version of an object. The fields that the server acts on are typed, and the rest is JSON.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Object {
    /// Such as `batch/v1`.
    pub api_version: Arc<str>,
    /// Such as `Job`.
    pub kind: Arc<str>,
    /// Empty if the kind has no namespaces.
    pub namespace: Arc<str>,
    /// Its name.
    pub name: Arc<str>,
    /// Its UID.
    pub uid: Arc<str>,
    /// Its resourceVersion.
    pub version: u64,
    /// Rises with each change of the spec.
    pub generation: i64,
    /// When it was created.
    pub created: Option<Timestamp>,
    /// Its deletion, once that has been asked for.
    pub deletion: Option<Deletion>,
    /// Its finalizers.
    pub finalizers: Vec<String>,
    /// Its ownerReferences.
    pub owners: Vec<Owner>,
    /// Its labels.
    pub labels: Json,
    /// Its annotations.
    pub annotations: Json,
    /// Its spec.
    pub spec: Json,
    /// Its status.
    pub status: Json,
    /// Every other key of its metadata.
    pub other_metadata: Json,
    /// Every other top-level key, such as an Event's `reason`.
    pub other_fields: Json,
}

/// A deletion that is under way.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Deletion {
    /// `deletionTimestamp`, which is the end of the grace period.
    pub deadline: Timestamp,
    /// `deletionGracePeriodSeconds`. At 0, only finalizers hold the object.
    pub grace_seconds: i64,
}

/// An ownerReference.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
#[allow(missing_docs, reason = "the names are Kubernetes'")]
pub struct Owner {
    pub api_version: Arc<str>,
    pub kind: Arc<str>,
    pub name: Arc<str>,
    pub uid: Arc<str>,
    pub controller: bool,
    pub block_owner_deletion: bool,
}

impl Object {
    /// An object with nothing but its name, for [`Server::insert`](crate::Server::insert).
    pub fn new(api_version: &str, kind: &str, namespace: &str, name: &str) -> Self {
        Self {
            api_version: api_version.into(),
            kind: kind.into(),
            namespace: namespace.into(),
            name: name.into(),
            ..Self::default()
        }
    }

    /// The reference by which this object controls another.
    pub fn as_controller(&self) -> Owner {
        Owner {
            api_version: self.api_version.clone(),
            kind: self.kind.clone(),
            name: self.name.clone(),
            uid: self.uid.clone(),
            controller: true,
            block_owner_deletion: true,
        }
    }

    /// The owner that controls it.
    pub fn controller(&self) -> Option<&Owner> {
        self.owners.iter().find(|owner| owner.controller)
    }

    /// The value of a label.
    pub fn label(&self, key: &str) -> Option<&str> {
        self.labels[key].as_str()
    }

    /// Whether it has this finalizer.
    pub fn has_finalizer(&self, name: &str) -> bool {
        self.finalizers.iter().any(|finalizer| finalizer == name)
    }

    /// As the server sends it.
    pub fn to_json(&self) -> String {
        let mut bytes = Vec::with_capacity(4096);
        // Every key is a string and the writer is memory, so neither step can fail.
        _ = serde_json::to_writer(&mut bytes, self);
        String::from_utf8(bytes).unwrap_or_default()
    }

    /// As the server sends it, parsed.
    pub fn to_value(&self) -> Value {
        self.decode().unwrap_or_default()
    }

    /// As a client reads it.
    pub fn decode<T: DeserializeOwned>(&self) -> serde_json::Result<T> {
        serde_json::from_str(&self.to_json())
    }

    /// Reads a whole object, with the fields that only the server may set.
    pub(crate) fn from_value(mut value: Value) -> Result<Self, Status> {
        let metadata = &mut take(&mut value, "metadata");
        let mut object = Self {
            api_version: read(&mut value, "apiVersion")?,
            kind: read(&mut value, "kind")?,
            namespace: read(metadata, "namespace")?,
            name: read(metadata, "name")?,
            uid: read(metadata, "uid")?,
            generation: read(metadata, "generation")?,
            created: read(metadata, "creationTimestamp")?,
            finalizers: read(metadata, "finalizers")?,
            owners: read(metadata, "ownerReferences")?,
            labels: take(metadata, "labels").into(),
            annotations: take(metadata, "annotations").into(),
            spec: take(&mut value, "spec").into(),
            status: take(&mut value, "status").into(),
            ..Self::default()
        };
        let grace_seconds = read(metadata, "deletionGracePeriodSeconds")?;
        if let Some(deadline) = read(metadata, "deletionTimestamp")? {
            object.deletion = Some(Deletion { deadline, grace_seconds });
        }
        take(metadata, "resourceVersion");
        object.other_metadata = unless_empty(metadata.take());
        object.other_fields = unless_empty(value);
        Ok(object)
    }

    /// Takes over what a client may write outside the status. Parts that are equal stay shared.
    pub(crate) fn update_from(&mut self, new: Self) {
        self.finalizers = new.finalizers;
        self.owners = new.owners;
        for (part, new) in [
            (&mut self.labels, new.labels),
            (&mut self.annotations, new.annotations),
            (&mut self.spec, new.spec),
            (&mut self.other_metadata, new.other_metadata),
            (&mut self.other_fields, new.other_fields),
        ] {
            if **part != *new {
                *part = new;
            }
        }
    }
}

/// Removes a key, and gives `null` if there is none.
pub(crate) fn take(object: &mut Value, key: &str) -> Value {
    object.as_object_mut().and_then(|fields| fields.remove(key)).unwrap_or_default()
}

pub(crate) fn read<T: DeserializeOwned + Default>(object: &mut Value, key: &str) -> Result<T, Status> {
    match take(object, key) {
        Value::Null => Ok(T::default()),
        value => T::deserialize(value).map_err(|error| Status::bad_request(format!("{key}: {error}"))),
    }
}

fn unless_empty(fields: Value) -> Json {
    if fields.as_object().is_some_and(|fields| !fields.is_empty()) { fields.into() } else { Json::default() }
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Wire<'a> {
    api_version: &'a str,
    kind: &'a str,
    metadata: Metadata<'a>,
    #[serde(skip_serializing_if = "Json::is_absent")]
    spec: &'a Json,
    #[serde(skip_serializing_if = "Json::is_absent")]
    status: &'a Json,
    #[serde(flatten)]
    other: &'a Value,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Metadata<'a> {
    name: &'a str,
    #[serde(skip_serializing_if = "str::is_empty")]
    namespace: &'a str,
    uid: &'a str,
    resource_version: String,
    generation: i64,
    creation_timestamp: Option<Timestamp>,
    #[serde(skip_serializing_if = "Option::is_none")]
    deletion_timestamp: Option<Timestamp>,
    #[serde(skip_serializing_if = "Option::is_none")]
    deletion_grace_period_seconds: Option<i64>,
    #[serde(skip_serializing_if = "Json::is_absent")]
    labels: &'a Json,
    #[serde(skip_serializing_if = "Json::is_absent")]
    annotations: &'a Json,
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    owner_references: &'a [Owner],
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    finalizers: &'a [String],
    #[serde(flatten)]
    other: &'a Value,
}

impl Serialize for Object {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let metadata = Metadata {
            name: &self.name,
            namespace: &self.namespace,
            uid: &self.uid,
            resource_version: self.version.to_string(),
            generation: self.generation,
            creation_timestamp: self.created,
            deletion_timestamp: self.deletion.map(|deletion| deletion.deadline),
            deletion_grace_period_seconds: self.deletion.map(|deletion| deletion.grace_seconds),
            labels: &self.labels,
            annotations: &self.annotations,
            owner_references: &self.owners,
            finalizers: &self.finalizers,
            other: &self.other_metadata,
        };
        let (api_version, kind, other) = (&*self.api_version, &*self.kind, &*self.other_fields);
        Wire { api_version, kind, metadata, spec: &self.spec, status: &self.status, other }
            .serialize(serializer)
    }
}
