//! Defaults, validation and warnings, as pure functions on a JobSet's JSON.
//!
//! A create goes through [`apply_defaults`], the schema and [`validate_create`]; an update through
//! [`restore`], the schema and [`validate_update`]. [`review`] does all of a create without a cluster.

pub(crate) mod annotation;
mod claims;
mod defaults;
mod finding;
mod immutable;
mod json;
mod meaning;
mod path;
mod restore;
mod rules;
mod schema;
mod shape;
#[cfg(test)]
mod tests;

use std::collections::HashSet;
use std::hash::Hash;

use serde_json::Value;

pub use claims::{PlannedClaim, planned_claims};
pub use defaults::apply_defaults;
pub use finding::{Findings, Violation, ViolationKind, Warning};
pub use path::{FieldPath, Segment};
pub use restore::restore;
pub use rules::syntax::Syntax;

use crate::Features;

/// etcd takes objects of 1.5 MiB, and the status and the managed fields need room too.
const MAX_SPEC_BYTES: usize = 1 << 20;

/// Everything that creating this manifest would report, apart from clashes with existing claims.
/// As in a cluster, errors of type and schema come alone.
pub fn review(manifest: &Value, features: Features) -> Findings {
    let mut set = manifest.clone();
    let mut findings = Findings::default();
    schema::fill(&mut set);
    apply_defaults(&mut set);
    // The API server also fills in what the webhook has just created.
    schema::fill(&mut set);
    schema::check_object(&set, &mut findings);
    if findings.violations.is_empty() { validate_create(&set, features) } else { findings }
}

/// The values that no client could decode: wrong types and malformed quantities. On an update, those
/// that `old` already has are left out.
pub fn undecodable(set: &Value, old: Option<&Value>) -> Vec<Violation> {
    let find = |set: &Value| {
        let mut findings = Findings::default();
        schema::check(&set["spec"], shape::spec(), &FieldPath::spec(), &mut findings);
        findings.violations.retain(|violation| violation.kind == ViolationKind::TypeInvalid);
        findings.violations
    };
    without(find(set), old.map(find).unwrap_or_default())
}

/// Checks a new set that has its defaults and has passed the schema.
pub fn validate_create(set: &Value, features: Features) -> Findings {
    let mut findings = rules::check(set, features);
    check_size(set, &Value::Null, &mut findings);
    findings
}

/// A stored set that is too large already is not held to the limit, or it could not be suspended.
fn check_size(set: &Value, old: &Value, findings: &mut Findings) {
    let size = set["spec"].to_string().len();
    if size > MAX_SPEC_BYTES && old["spec"].to_string().len() <= MAX_SPEC_BYTES {
        let message = format!("is {size} bytes as JSON, and may be at most {MAX_SPEC_BYTES}");
        findings.exceed(FieldPath::spec(), ViolationKind::TooLong, MAX_SPEC_BYTES, message);
    }
}

/// Checks what an update changes. Whatever is already wrong with `old` neither blocks it nor is
/// warned about again.
pub fn validate_update(set: &Value, old: &Value, features: Features) -> Findings {
    let same = |pointer| set.pointer(pointer) == old.pointer(pointer);
    if same("/spec") && same("/metadata/annotations") {
        return Findings::default();
    }
    let mut findings = immutable::check(set, old, features);
    check_size(set, old, &mut findings);
    let (now, before) = (rules::check(set, features), rules::check(old, features));
    // Of a set that cannot be decoded, nobody can tell what else was wrong before.
    if before
        .violations
        .iter()
        .any(|violation| violation.kind == ViolationKind::TypeInvalid && violation.path == FieldPath::spec())
    {
        return findings;
    }
    findings.violations.extend(without(now.violations, before.violations));
    findings.warnings.extend(without(now.warnings, before.warnings));
    findings
}

fn without<T: Eq + Hash>(mut found: Vec<T>, known: Vec<T>) -> Vec<T> {
    let known: HashSet<T> = known.into_iter().collect();
    found.retain(|item| !known.contains(item));
    found
}
