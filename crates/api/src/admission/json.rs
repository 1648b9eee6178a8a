//! Reading and editing JSON of any form without a panic.

use serde_json::{Map, Value};

/// The items of a list with their positions; none if it is not a list.
pub(super) fn items(list: &Value) -> impl Iterator<Item = (usize, &Value)> {
    list.as_array().into_iter().flatten().enumerate()
}

/// The items of the list at a JSON pointer.
pub(super) fn items_mut<'a>(
    value: &'a mut Value,
    pointer: &str,
) -> impl Iterator<Item = &'a mut Value> + use<'a> {
    value.pointer_mut(pointer).and_then(Value::as_array_mut).into_iter().flatten()
}

/// The fields of an object; none if it is not an object.
pub(super) fn fields(object: &Value) -> impl Iterator<Item = (&String, &Value)> {
    object.as_object().into_iter().flatten()
}

/// A string; empty if it is not one.
pub(super) fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// The containers and init containers of a pod spec, each with its list and position.
pub(super) fn containers(pod: &Value) -> impl Iterator<Item = (&'static str, usize, &Value)> {
    let list = move |name| items(&pod[name]).map(move |(at, container)| (name, at, container));
    list("initContainers").chain(list("containers"))
}

/// Sets the field at a dotted path unless it has a value, making the objects on the way. Where
/// something other than an object is in the way, it does nothing.
pub(super) fn ensure(value: &mut Value, path: &str, default: impl Into<Value>) {
    let mut slot = value;
    for name in path.split('.') {
        if slot.is_null() {
            *slot = Map::new().into();
        }
        let Value::Object(fields) = slot else { return };
        slot = fields.entry(name).or_insert(Value::Null);
    }
    if slot.is_null() {
        *slot = default.into();
    }
}

/// Takes away the field at a JSON pointer.
pub(super) fn remove(value: &mut Value, pointer: &str) {
    let Some((parent, name)) = pointer.rsplit_once('/') else { return };
    if let Some(Value::Object(fields)) = value.pointer_mut(parent) {
        fields.remove(name);
    }
}
