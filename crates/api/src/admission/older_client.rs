//! Keeps the fields of the reference's v0.13 through an update from a client that does not know them.
//!
//! Such a client reads the set into its own types and sends all of it back, less what it does not know.
//! A patch sends back everything but what it means to remove. The status tells the two apart.

use serde_json::Value;

use super::{FieldPath, Findings};

pub(super) const SPEC_FIELDS: [&str; 2] = ["activeDeadlineSeconds", "scheduling"];

/// The status fields that came with them.
const STATUS_FIELDS: [&str; 2] = ["startTime", "executionAttempts"];

pub(super) fn keep_unknown_fields(set: &mut Value, old: &Value, findings: &mut Findings) {
    if !is_from_older_client(&set["status"], &old["status"]) {
        return;
    }
    let Some(Value::Object(spec)) = set.get_mut("spec") else { return };
    for name in SPEC_FIELDS {
        let stored = &old["spec"][name];
        if !stored.is_null() && spec.get(name).is_none_or(Value::is_null) {
            spec.insert(name.into(), stored.clone());
            let message =
                "was left out of the update and is kept, since the client also left out newer status fields";
            findings.warn(FieldPath::spec().field(name), message);
        }
    }
}

fn is_from_older_client(status: &Value, stored: &Value) -> bool {
    let has_newer_field = |status: &Value| STATUS_FIELDS.iter().any(|name| !status[name].is_null());
    if has_newer_field(stored) {
        return !has_newer_field(status);
    }
    // A set that has never run has neither. Then only our own `phase` shows that fields were lost, and
    // keeping the field is the safer guess.
    !stored["phase"].is_null() && status["phase"].is_null()
}
