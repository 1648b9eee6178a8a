//! Labels and annotation keys, as the API server checks them on every object.

use serde_json::Value;

use super::syntax::Syntax;
use crate::admission::json::{fields, text};
use crate::admission::{FieldPath, Findings};

/// Checks the labels and the annotation keys in the metadata at `path`.
pub(in crate::admission) fn check_keys(metadata: &Value, path: &FieldPath, findings: &mut Findings) {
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
