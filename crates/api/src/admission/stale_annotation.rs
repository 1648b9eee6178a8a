//! Keeps an out-of-date copy of the policy annotation from blocking a suspension.
//!
//! Trainer writes the annotation when it creates the set. A person then adds a limit to it. When
//! Trainer suspends or resumes the set, it applies its own copy again, which lacks that limit.
//! Refusing that would leave the pods running after Kueue has taken their quota back.

use serde_json::Value;

use super::ViolationKind::Forbidden;
use super::json::{ensure, remove, text};
use super::validate::validate_update;
use super::{FieldPath, Findings, annotation};
use crate::{Features, keys};

/// Puts the stored annotation back, with a warning, if the update's copy would be refused or lose a key.
pub(super) fn keep_stored(set: &mut Value, old: &Value, findings: &mut Findings) {
    let Some(problem) = problem(set, old) else { return };
    let stored = annotation_of(old);
    if stored.is_null() {
        remove(set, &format!("/metadata/annotations/{}", keys::POLICY.replace('/', "~1")));
    } else {
        ensure(set, "metadata.annotations", serde_json::Map::new());
        let Some(Value::Object(annotations)) = set.pointer_mut("/metadata/annotations") else { return };
        annotations.insert(keys::POLICY.into(), stored.clone());
    }
    let message = format!("is kept as it was stored, because of this in the update: {problem}");
    findings.warn(FieldPath::policy_annotation(), message);
}

fn annotation_of(set: &Value) -> &Value {
    &set["metadata"]["annotations"][keys::POLICY]
}

/// Why the update's annotation is to be passed over, if it is.
fn problem(set: &Value, old: &Value) -> Option<String> {
    let (suspended, was_suspended) = (set["spec"]["suspend"] == true, old["spec"]["suspend"] == true);
    if annotation_of(set) == annotation_of(old) || !(suspended || was_suspended) {
        return None;
    }
    let toggles = suspended != was_suspended;
    let root = FieldPath::policy_annotation();
    let mut violations = validate_update(set, old, Features::default()).violations;
    violations.retain(|violation| violation.path.is_within(&root));
    if let Some(first) = violations.first() {
        // While the set stays suspended, only a lost limit points to a stale copy. A typo is still refused.
        let is_stale = toggles || violations.iter().all(|violation| violation.kind == Forbidden);
        return is_stale.then(|| first.to_string());
    }
    if !toggles {
        return None;
    }
    let parse = |set| annotation::parse(text(annotation_of(set)), &root, &mut Findings::default());
    let (new, stored) = (parse(set)?, parse(old)?);
    let mut keys = annotation::FIELDS.into_iter().chain(annotation::extension_keys());
    let lost = keys.find(|key| new[key].is_null() && !stored[key].is_null())?;
    Some(format!("{lost} is left out"))
}
