//! Reads the policy annotation as strictly as the API server reads the spec.

use serde::Deserialize;
use serde_json::{Map, Value};

use super::ViolationKind::{TooLong, TypeInvalid};
use super::wording::one_line;
use super::{FieldPath, Findings, Violation, defaults, schema, shape};
use crate::{FailurePolicy, IndexPolicy, SpecExtensions, crd};

/// The annotation is read in every pass over its set.
const MAX_BYTES: usize = 64 << 10;

/// The content of the `jobset-rs/policy` annotation.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct PolicyAnnotation {
    /// Stands in for `spec.failurePolicy`.
    pub failure_policy: Option<FailurePolicy>,
    /// Stands in for `spec.indexPolicies`.
    pub index_policies: Option<Vec<IndexPolicy>>,
    /// Stands in for `spec.activeDeadlineSeconds`.
    pub active_deadline_seconds: Option<i64>,
}

/// The keys of [`PolicyAnnotation`].
pub(super) const FIELDS: [&str; 3] = ["failurePolicy", "indexPolicies", "activeDeadlineSeconds"];

/// The keys of [`SpecExtensions`] that the annotation can stand in for.
pub(super) fn extension_keys() -> impl Iterator<Item = &'static str> {
    crd::extension_keys().filter(|key| !SpecExtensions::NOT_IN_ANNOTATION.contains(key))
}

/// What the annotation says.
#[derive(Default)]
pub(crate) struct Content {
    pub policy: PolicyAnnotation,
    /// The keys of [`SpecExtensions`] that it has. They decode.
    pub extensions: Map<String, Value>,
}

impl Content {
    /// The spec's extensions, each replaced by the annotation's where it has one.
    pub(crate) fn lay_over(&self, spec: &SpecExtensions) -> Result<SpecExtensions, serde_json::Error> {
        let mut merged = serde_json::to_value(spec)?;
        for (key, value) in &self.extensions {
            merged[key] = value.clone();
        }
        serde_json::from_value(merged)
    }
}

/// The annotation's content if it has a meaning, and all that the schema has against it.
pub(crate) struct Reading {
    pub content: Option<Content>,
    pub violations: Vec<Violation>,
}

/// Reads the text of the annotation that is at `path`.
pub(crate) fn read(text: &str, path: &FieldPath) -> Reading {
    let mut findings = Findings::default();
    let content = parse(text, path, &mut findings).and_then(|document| {
        decode(document)
            .map_err(|error| findings.deny(path.clone(), TypeInvalid, one_line(&error.to_string(), 200)))
            .ok()
    });
    Reading { content, violations: findings.violations }
}

fn decode(document: Value) -> Result<Content, serde_json::Error> {
    let (released, extensions): (Map<_, _>, Map<_, _>) =
        Map::deserialize(document)?.into_iter().partition(|(key, _)| FIELDS.contains(&key.as_str()));
    SpecExtensions::deserialize(&extensions)?;
    Ok(Content { policy: PolicyAnnotation::deserialize(released)?, extensions })
}

/// The annotation as the fields of a spec, with their defaults; `None` if it has no meaning.
pub(super) fn parse(text: &str, path: &FieldPath, findings: &mut Findings) -> Option<Value> {
    if text.len() > MAX_BYTES {
        let message = format!("is {} bytes, and may be at most {MAX_BYTES}", text.len());
        findings.exceed(path.clone(), TooLong, MAX_BYTES, message);
        return None;
    }
    let object = match yaml(text) {
        Ok(Value::Null) => Map::new(),
        Ok(Value::Object(object)) => object,
        Ok(other) => {
            schema::mistyped(&other, "an object", path, findings);
            return None;
        }
        Err(error) => {
            let reason = one_line(&error.without_snippet().to_string(), 200);
            findings.deny(path.clone(), TypeInvalid, format!("not valid YAML or JSON: {reason}"));
            return None;
        }
    };
    let known: Vec<&str> = FIELDS.into_iter().chain(extension_keys()).collect();
    schema::check_names(&object, &known, path, findings);
    let mut document: Value = object.into_iter().filter(|(name, _)| known.contains(&name.as_str())).collect();
    schema::fill_spec(&mut document);
    defaults::name_rules(&mut document);
    schema::check(&document, shape::spec(), path, findings);
    let readable = !findings.violations.iter().any(|violation| violation.kind.prevents_reading());
    readable.then_some(document)
}

/// Aliases count towards the limits as what they expand to, so a small text cannot become a huge value.
fn yaml(text: &str) -> Result<Value, serde_saphyr::Error> {
    let options = serde_saphyr::options! {
        budget: serde_saphyr::budget! {
            max_depth: 16,
            max_aliases: 1024,
            max_nodes: 50_000,
            max_total_scalar_bytes: 4 * MAX_BYTES,
            enforce_alias_anchor_ratio: false,
        },
        alias_limits: serde_saphyr::alias_limits! { max_total_replayed_events: 20_000 },
        strict_booleans: true,
        with_snippet: false,
    };
    serde_saphyr::from_str_with_options(text, options)
}
