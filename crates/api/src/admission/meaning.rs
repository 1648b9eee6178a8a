//! Compares specs by meaning. Go clients drop zero values, add empty objects and respell quantities.

use std::collections::BTreeSet;

use serde_json::Value;

use super::FieldPath;
use super::finding::MAX_FINDINGS;
use super::json::fields;
use super::shape::Shape;
use crate::quantity;

/// The numbers and booleans that Go holds by value, so that 0 and false are the same as absent.
/// All others are pointers, and `backoffLimit: 0` is far from no `backoffLimit`.
const ZERO_IS_ABSENT: &[&str] = &[
    "chapAuthDiscovery",
    "chapAuthSession",
    "divisor",
    "failureThreshold",
    "hostIPC",
    "hostNetwork",
    "hostPID",
    "hostPort",
    "initialDelaySeconds",
    "jobIndex",
    "maxRestarts",
    "optional",
    "partition",
    "periodSeconds",
    "podIndex",
    "readOnly",
    "sslEnabled",
    "stdin",
    "stdinOnce",
    "successThreshold",
    "timeoutSeconds",
    "tty",
];

/// The strings and objects that say something by being there. An empty selector matches everything.
const EMPTY_IS_PRESENT: &[&str] = &[
    "all",
    "basic",
    "failurePolicy",
    "gang",
    "job",
    "labelSelector",
    "managedBy",
    "namespaceSelector",
    "progress",
    "scheduling",
    "selector",
    "single",
    "storageClassName",
    "supervisor",
    "volumeAttributesClassName",
];

/// Whether the field `name` of something with the shape `parent` says no more than its absence.
pub(super) fn is_blank(parent: &Shape, name: &str, value: &Value) -> bool {
    let (Shape::Object(_), Some(shape)) = (parent, parent.child(name)) else { return value.is_null() };
    match value {
        Value::Null => true,
        _ if ZERO_IS_ABSENT.contains(&name) => *value == false || quantity::nanos(value) == Some(0),
        _ if EMPTY_IS_PRESENT.contains(&name) => false,
        Value::String(text) => text.is_empty(),
        Value::Array(items) => items.is_empty(),
        Value::Object(object) => object.iter().all(|(name, field)| is_blank(shape, name, field)),
        Value::Bool(_) | Value::Number(_) => false,
    }
}

/// The deepest places at which two values differ in meaning, up to as many as are ever listed.
fn differences(new: &Value, old: &Value, shape: &Shape, path: &FieldPath) -> Vec<FieldPath> {
    match (shape, new, old) {
        _ if new == old => vec![],
        (Shape::Quantity, ..) if same_quantity(new, old) => vec![],
        (Shape::List(list), Value::Array(new), Value::Array(old)) if new.len() == old.len() => {
            let pairs = new.iter().zip(old).enumerate();
            pairs
                .flat_map(|(at, (new, old))| differences(new, old, &list.item, &path.index(at)))
                .take(MAX_FINDINGS)
                .collect()
        }
        (_, Value::Object(_), Value::Object(_)) => {
            let names: BTreeSet<&String> = fields(new).chain(fields(old)).map(|(name, _)| name).collect();
            names
                .into_iter()
                .flat_map(|name| field_differences(new, old, name, shape, path))
                .take(MAX_FINDINGS)
                .collect()
        }
        _ => vec![path.clone()],
    }
}

/// The [`differences`] in one field of two objects.
pub(super) fn field_differences(
    new: &Value,
    old: &Value,
    name: &str,
    shape: &Shape,
    path: &FieldPath,
) -> Vec<FieldPath> {
    let (new, old) = (&new[name], &old[name]);
    if new == old || (is_blank(shape, name, new) && is_blank(shape, name, old)) {
        return vec![];
    }
    let path = if let Shape::Map(_) = shape { path.key(name) } else { path.field(name) };
    match shape.child(name) {
        Some(child) => differences(new, old, child, &path),
        None => vec![path],
    }
}

/// The fields that lead to a value. A list on the way stands for each of its items.
pub(super) type Place = Vec<&'static str>;

/// The [`differences`] that are not at or inside one of the `allowed` places.
pub(super) fn differences_except(
    new: &Value,
    old: &Value,
    shape: &Shape,
    path: &FieldPath,
    allowed: &[Place],
) -> Vec<FieldPath> {
    let mut found = vec![];
    match (shape, new, old) {
        _ if new == old => {}
        (Shape::List(list), Value::Array(new), Value::Array(old)) if new.len() == old.len() => {
            for (at, (new, old)) in new.iter().zip(old).enumerate() {
                found.extend(differences_except(new, old, &list.item, &path.index(at), allowed));
                found.truncate(MAX_FINDINGS);
            }
        }
        (Shape::Object(_), Value::Object(_) | Value::Null, Value::Object(_) | Value::Null) => {
            let names: BTreeSet<&String> = fields(new).chain(fields(old)).map(|(name, _)| name).collect();
            for name in names {
                let inside: Vec<Place> = allowed
                    .iter()
                    .filter(|place| place[0] == name)
                    .map(|place| place[1..].to_vec())
                    .collect();
                let is_allowed = inside.iter().any(Vec::is_empty);
                if is_allowed || (is_blank(shape, name, &new[name]) && is_blank(shape, name, &old[name])) {
                    continue;
                }
                found.extend(match shape.child(name) {
                    Some(child) if !inside.is_empty() => {
                        differences_except(&new[name], &old[name], child, &path.field(name), &inside)
                    }
                    _ => field_differences(new, old, name, shape, path),
                });
                found.truncate(MAX_FINDINGS);
            }
        }
        _ => found = differences(new, old, shape, path),
    }
    found
}

/// Spells `new` like `old` wherever that leaves its meaning as it is.
pub(super) fn respell(new: &mut Value, old: &Value, shape: &Shape) {
    match (shape, &mut *new, old) {
        (Shape::Quantity, value, _) if same_quantity(value, old) => *new = old.clone(),
        (Shape::List(list), Value::Array(new), Value::Array(old)) => {
            new.iter_mut().zip(old).for_each(|(new, old)| respell(new, old, &list.item));
        }
        (_, Value::Object(new), Value::Object(old)) => {
            new.retain(|name, field| old.contains_key(name) || !is_blank(shape, name, field));
            for (name, old) in old {
                if is_blank(shape, name, old) && new.get(name).is_none_or(|new| is_blank(shape, name, new)) {
                    new.insert(name.clone(), old.clone());
                } else if let (Some(new), Some(child)) = (new.get_mut(name), shape.child(name)) {
                    respell(new, old, child);
                }
            }
        }
        _ => {}
    }
}

fn same_quantity(a: &Value, b: &Value) -> bool {
    quantity::nanos(a).is_some_and(|a| Some(a) == quantity::nanos(b))
}
