//! When `spec.scheduling` may change.

use serde_json::Value;

use crate::admission::ViolationKind::{Forbidden, Invalid};
use crate::admission::json::items;
use crate::admission::rules::subject::Change;
use crate::admission::{FieldPath, Findings, Violation, meaning, shape};

/// The PodGroups are gone only once the controller has acted on the suspension, which the condition
/// tells. So one request can neither edit and suspend, nor edit and resume.
pub(super) fn check(change: &Change, findings: &mut Findings) {
    let (set, old) = (change.set, change.old_set);
    if !has_changed(set, old) {
        return;
    }
    let was_stopped = items(&old["status"]["conditions"])
        .any(|(_, condition)| condition["type"] == "Suspended" && condition["status"] == "True");
    if !(was_stopped && old["spec"]["suspend"] == true && set["spec"]["suspend"] == true) {
        findings.deny(change.path.clone(), Invalid, "field is immutable");
    } else if change.new.is_null() {
        findings.deny(change.path.clone(), Forbidden, "can be changed while suspended, but not removed");
    }
}

/// A changed `spec.scheduling` is judged as a new one, so its stored faults excuse nothing.
pub(in crate::admission) fn forget_stored_faults(stored: &mut Vec<Violation>, set: &Value, old: &Value) {
    if has_changed(set, old) {
        let field = FieldPath::spec().field("scheduling");
        stored.retain(|violation| !violation.path.segments().starts_with(field.segments()));
    }
}

fn has_changed(set: &Value, old: &Value) -> bool {
    let path = FieldPath::spec();
    !meaning::field_differences(&set["spec"], &old["spec"], "scheduling", shape::spec(), &path).is_empty()
}
