//! The checks of a create and of an update, put together.

use std::collections::HashSet;
use std::hash::Hash;

use serde_json::Value;

use super::ViolationKind::TypeInvalid;
use super::defaults::apply_defaults;
use super::{FieldPath, Findings, Violation, immutable, manifest, rules, schema, shape, size};
use crate::Features;

/// Everything that creating this manifest would report, apart from clashes with existing claims.
/// As in a cluster, errors of size, and then those of type and schema, come alone.
pub fn review(manifest: &Value, features: Features) -> Findings {
    let mut findings = size::check(manifest, None);
    if !findings.violations.is_empty() {
        return findings;
    }
    let mut set = manifest.clone();
    schema::fill(&mut set);
    apply_defaults(&mut set);
    // The API server also fills in what the webhook has just created.
    schema::fill(&mut set);
    manifest::check(&set, &mut findings);
    if findings.violations.is_empty() { validate_create(&set, features) } else { findings.finish() }
}

/// The values that no client could decode: wrong types and malformed quantities. On an update, those
/// that `old` already has are left out.
pub fn undecodable(set: &Value, old: Option<&Value>) -> Vec<Violation> {
    let find = |set: &Value| {
        let mut findings = Findings::default();
        schema::check(&set["spec"], shape::spec(), &FieldPath::spec(), &mut findings);
        findings.violations.retain(|violation| violation.kind == TypeInvalid);
        findings.violations
    };
    let mut violations = find(set);
    if let Some(old) = old
        && !violations.is_empty()
    {
        violations = without(violations, find(old));
    }
    Findings { violations, warnings: vec![] }.finish().violations
}

/// Checks a new set that has its defaults and has passed the schema.
pub fn validate_create(set: &Value, features: Features) -> Findings {
    let findings = size::check(set, None);
    if findings.violations.is_empty() { rules::check(set, features).finish() } else { findings }
}

/// Checks what an update changes. Whatever is already wrong with `old` neither blocks it nor is
/// warned about again.
pub fn validate_update(set: &Value, old: &Value, features: Features) -> Findings {
    let same = |pointer| set.pointer(pointer) == old.pointer(pointer);
    if same("/spec") && same("/metadata/annotations") {
        return Findings::default();
    }
    let too_large = size::check(set, Some(old));
    if !too_large.violations.is_empty() {
        return too_large;
    }
    let mut findings = immutable::check(set, old, features);
    let now = rules::check(set, features);
    if now == Findings::default() {
        return findings.finish();
    }
    let mut before = rules::check(old, features);
    // If the stored set cannot be decoded, or its faults are not all listed, nobody can tell which are new.
    let is_undecodable =
        |violation: &Violation| violation.kind == TypeInvalid && violation.path == FieldPath::spec();
    if !before.is_full() && !before.violations.iter().any(is_undecodable) {
        rules::scheduling::update::forget_stored_faults(&mut before.violations, set, old);
        findings.violations.extend(without(now.violations, before.violations));
        findings.warnings.extend(without(now.warnings, before.warnings));
    }
    findings.finish()
}

fn without<T: Eq + Hash>(mut found: Vec<T>, known: Vec<T>) -> Vec<T> {
    let known: HashSet<T> = known.into_iter().collect();
    found.retain(|item| !known.contains(item));
    found
}
