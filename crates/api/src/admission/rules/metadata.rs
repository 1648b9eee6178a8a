//! Names, labels and annotations, as the API server checks them on every object.

use serde_json::Value;

use super::syntax::Syntax;
use crate::admission::ViolationKind::Required;
use crate::admission::json::{fields, text};
use crate::admission::{FieldPath, Findings, schema};

const FIELDS: &[&str] = &[
    "annotations",
    "creationTimestamp",
    "deletionGracePeriodSeconds",
    "deletionTimestamp",
    "finalizers",
    "generateName",
    "generation",
    "labels",
    "managedFields",
    "name",
    "namespace",
    "ownerReferences",
    "resourceVersion",
    "selfLink",
    "uid",
];

/// Checks the set's own metadata.
pub(in crate::admission) fn check(metadata: &Value, findings: &mut Findings) {
    let path = FieldPath::default().field("metadata");
    match metadata {
        Value::Object(object) => schema::check_names(object, FIELDS, &path, findings),
        Value::Null => {}
        other => return schema::mistyped(other, "an object", &path, findings),
    }
    for (name, syntax) in [("name", Syntax::Subdomain), ("namespace", Syntax::Label)] {
        match &metadata[name] {
            Value::String(text) if !text.is_empty() => _ = syntax.check(text, path.field(name), findings),
            Value::String(_) | Value::Null => {}
            other => schema::mistyped(other, "a string", &path.field(name), findings),
        }
    }
    if (metadata["name"].is_null() || metadata["name"] == "") && text(&metadata["generateName"]).is_empty() {
        findings.deny(path.field("name"), Required, "is required, unless generateName is set");
    }
    for map in ["labels", "annotations"] {
        if !metadata[map].is_null() && !metadata[map].is_object() {
            schema::mistyped(&metadata[map], "an object", &path.field(map), findings);
        }
        for (key, value) in fields(&metadata[map]).filter(|(_, value)| !value.is_string() && !value.is_null())
        {
            schema::mistyped(value, "a string", &path.field(map).key(key), findings);
        }
    }
    check_keys(metadata, &path, findings);
}

/// Checks the labels and the annotation keys in the metadata at `path`.
pub(super) fn check_keys(metadata: &Value, path: &FieldPath, findings: &mut Findings) {
    check_labels(&metadata["labels"], &path.field("labels"), findings);
    for (key, _) in fields(&metadata["annotations"]) {
        Syntax::LabelKey.check(&key.to_ascii_lowercase(), path.field("annotations").key(key), findings);
    }
}

pub(super) fn check_labels(labels: &Value, path: &FieldPath, findings: &mut Findings) {
    for (key, value) in fields(labels) {
        Syntax::LabelKey.check(key, path.key(key), findings);
        Syntax::LabelValue.check(text(value), path.key(key), findings);
    }
}
