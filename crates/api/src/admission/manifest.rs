//! What the API server checks of a whole manifest before any webhook validates it.

use serde_json::Value;

use super::ViolationKind::{Forbidden, Required};
use super::json::{fields, items, text};
use super::rules::labels;
use super::schema::{self, check_names, mistyped};
use super::{FieldPath, Findings, shape};
use crate::syntax::Syntax;

/// Checks a whole manifest.
pub(super) fn check(set: &Value, findings: &mut Findings) {
    let root = FieldPath::default();
    let Value::Object(object) = set else { return mistyped(set, "an object", &root, findings) };
    check_names(object, &["apiVersion", "kind", "metadata", "spec", "status"], &root, findings);
    check_metadata(&set["metadata"], findings);
    schema::check(&set["spec"], shape::spec(), &FieldPath::spec(), findings);

    // The CRD's CEL rules, apart from those for updates.
    let spec = &set["spec"];
    if spec["startupPolicy"]["startupPolicyOrder"] == "InOrder"
        && items(&spec["replicatedJobs"]).any(|(_, replicated_job)| !replicated_job["dependsOn"].is_null())
    {
        let path = FieldPath::spec().fields("startupPolicy.startupPolicyOrder");
        findings.deny(path, Forbidden, "InOrder cannot be combined with dependsOn");
    }
    for (at, policy) in items(&spec["volumeClaimPolicies"]) {
        let templates = FieldPath::spec().field("volumeClaimPolicies").index(at).field("templates");
        for (at, _) in
            items(&policy["templates"]).filter(|(_, claim)| !text(&claim["metadata"]["namespace"]).is_empty())
        {
            let path = templates.index(at).fields("metadata.namespace");
            findings.deny(path, Forbidden, "a claim is always in its JobSet's namespace");
        }
    }
}

const METADATA_FIELDS: &[&str] = &[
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
fn check_metadata(metadata: &Value, findings: &mut Findings) {
    let path = FieldPath::default().field("metadata");
    match metadata {
        Value::Object(object) => check_names(object, METADATA_FIELDS, &path, findings),
        Value::Null => {}
        other => return mistyped(other, "an object", &path, findings),
    }
    for (name, syntax) in [("name", Syntax::Subdomain), ("namespace", Syntax::Label)] {
        match &metadata[name] {
            Value::String(text) if !text.is_empty() => _ = syntax.check(text, path.field(name), findings),
            Value::String(_) | Value::Null => {}
            other => mistyped(other, "a string", &path.field(name), findings),
        }
    }
    if (metadata["name"].is_null() || metadata["name"] == "") && text(&metadata["generateName"]).is_empty() {
        findings.deny(path.field("name"), Required, "is required, unless generateName is set");
    }
    for map in ["labels", "annotations"] {
        if !metadata[map].is_null() && !metadata[map].is_object() {
            mistyped(&metadata[map], "an object", &path.field(map), findings);
        }
        for (key, value) in fields(&metadata[map]).filter(|(_, value)| !value.is_string() && !value.is_null())
        {
            mistyped(value, "a string", &path.field(map).key(key), findings);
        }
    }
    labels::check_keys(metadata, &path, findings);
}
