//! What the API server does with the CRD's schema, for manifests and annotations that it never checks.

use std::collections::HashSet;

use serde_json::{Map, Value};

use super::ViolationKind::{Duplicate, Required, TypeInvalid, UnknownField};
use super::json::fields;
use super::shape::{self, List, Shape};
use super::wording::{did_you_mean, one_line, quote};
use super::{FieldPath, Findings};
use crate::quantity;

/// Drops the nulls in a set's spec and fills in the schema's defaults.
pub(super) fn fill(set: &mut Value) {
    if let Some(spec) = set.get_mut("spec") {
        fill_spec(spec);
    }
}

pub(super) fn fill_spec(spec: &mut Value) {
    shape::spec().walk(spec, &mut |shape, value| {
        let Value::Object(object) = value else { return };
        object.retain(|name, field| !field.is_null() || shape.child(name).is_none());
        let Shape::Object(known) = shape else { return };
        for (name, default) in known.iter().filter_map(|(name, field)| Some((name, field.default.as_ref()?)))
        {
            object.entry(name).or_insert_with(|| default.clone());
        }
    });
}

/// Refuses the fields of an object that are not among those known.
pub(super) fn check_names(
    object: &Map<String, Value>,
    known: &[&str],
    path: &FieldPath,
    findings: &mut Findings,
) {
    for name in object.keys().filter(|name| !known.contains(&name.as_str())) {
        let hint = if findings.is_full() { String::new() } else { did_you_mean(name, known.iter().copied()) };
        findings.deny(path.field(name), UnknownField, format!("unknown field{hint}"));
    }
}

/// Checks a value against its shape. A null counts as absent.
pub(super) fn check(value: &Value, shape: &Shape, path: &FieldPath, findings: &mut Findings) {
    let integer = value.as_i64();
    match (shape, value) {
        (_, Value::Null) | (Shape::Boolean, Value::Bool(_)) | (Shape::IntegerOrText, Value::String(_)) => {}
        (Shape::Object(known), Value::Object(object)) => {
            if object.keys().any(|name| !known.contains_key(name)) {
                check_names(object, &known.keys().map(String::as_str).collect::<Vec<_>>(), path, findings);
            }
            for (name, field) in known {
                match &value[name] {
                    Value::Null if field.required => findings.deny(path.field(name), Required, "is required"),
                    Value::Null => {}
                    child => check(child, &field.shape, &path.field(name), findings),
                }
            }
        }
        (Shape::Map(values), Value::Object(_)) => {
            fields(value).for_each(|(key, child)| check(child, values, &path.key(key), findings));
        }
        (Shape::List(list), Value::Array(items)) => check_list(items, list, path, findings),
        (Shape::Text(choices), Value::String(text)) => {
            if !choices.is_empty() {
                findings.not_among(path.clone(), text, choices);
            }
        }
        (Shape::Integer { fits, minimum }, _) => match integer.filter(|number| fits.contains(number)) {
            Some(number) => findings.at_least(path.clone(), number, minimum.unwrap_or(i64::MIN)),
            None if value.is_i64() || value.is_u64() => {
                mistyped(
                    value,
                    &format!("from {} to {}", minimum.unwrap_or(*fits.start()), fits.end()),
                    path,
                    findings,
                );
            }
            None => mistyped(value, "a whole number", path, findings),
        },
        (Shape::IntegerOrText, _) if integer.is_some_and(|number| i32::try_from(number).is_ok()) => {}
        (Shape::Quantity, _) if quantity::nanos(value).is_some() => {}
        (Shape::Object(_) | Shape::Map(_), _) => mistyped(value, "an object", path, findings),
        (Shape::List(_), _) => mistyped(value, "a list", path, findings),
        (Shape::Text(_), _) => mistyped(value, "a string", path, findings),
        (Shape::Boolean, _) => mistyped(value, "true or false", path, findings),
        (Shape::IntegerOrText, _) => mistyped(value, "a whole number of 32 bits or a string", path, findings),
        (Shape::Quantity, _) => mistyped(value, "a quantity such as 2, 500m or 16Gi", path, findings),
    }
}

fn check_list(items: &[Value], list: &List, path: &FieldPath, findings: &mut Findings) {
    if let Some(limit) = list.max_items.filter(|limit| items.len() as i64 > *limit) {
        findings.too_many(path.clone(), limit);
    }
    let mut seen = HashSet::new();
    for (at, item) in items.iter().enumerate() {
        let path = path.index(at);
        if item.is_null() {
            mistyped(item, "a value", &path, findings);
        }
        check(item, &list.item, &path, findings);
        let Some(keys) = &list.unique_by else { continue };
        let identity: Vec<&Value> =
            if keys.is_empty() { vec![item] } else { keys.iter().map(|key| &item[key]).collect() };
        if !identity.contains(&&Value::Null) && !seen.insert(identity) {
            let what = if keys.is_empty() { "value".into() } else { keys.join(" and ") };
            findings.deny(path, Duplicate, format!("an earlier item has the same {what}"));
        }
    }
}

/// Refuses a value of the wrong type.
pub(super) fn mistyped(value: &Value, expected: &str, path: &FieldPath, findings: &mut Findings) {
    let found = match value {
        Value::Object(_) => "an object".into(),
        Value::Array(_) => "a list".into(),
        Value::String(text) => quote(text),
        other => one_line(&other.to_string(), 40),
    };
    findings.deny(path.clone(), TypeInvalid, format!("must be {expected}, not {found}"));
}
