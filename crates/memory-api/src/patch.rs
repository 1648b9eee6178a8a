//! Merge patches and strategic merge patches.

use serde_json::{Value, json};

use crate::object::{read, take};
use crate::{Json, Object, Status};

/// The object after a patch. Only the parts that the patch names are copied.
pub(crate) fn apply(old: &Object, mut patch: Value, merge: fn(&mut Value, &Value)) -> Result<Object, Status> {
    if !patch.is_object() {
        return Err(Status::bad_request("a patch must be an object"));
    }
    let mut new = old.clone();
    let merge_key = |part: &mut Json, patch: &mut Value, key: &str| {
        if let Some(change) = patch.as_object_mut().and_then(|fields| fields.remove(key)) {
            let mut value = Value::clone(part);
            merge(&mut value, &change);
            part.replace(value);
        }
    };
    let metadata = &mut take(&mut patch, "metadata");
    merge_key(&mut new.spec, &mut patch, "spec");
    merge_key(&mut new.status, &mut patch, "status");
    merge_key(&mut new.labels, metadata, "labels");
    merge_key(&mut new.annotations, metadata, "annotations");

    if metadata.is_object() {
        let mut rest = old.other_metadata.as_object().cloned().map_or(json!({}), Value::Object);
        rest["finalizers"] = json!(old.finalizers);
        rest["ownerReferences"] = json!(old.owners);
        merge(&mut rest, metadata);
        new.finalizers = read(&mut rest, "finalizers")?;
        new.owners = read(&mut rest, "ownerReferences")?;
        // Reading it as an object drops the keys that only the server sets.
        new.other_metadata = Object::from_value(json!({"metadata": rest}))?.other_metadata;
    }
    take(&mut patch, "apiVersion");
    take(&mut patch, "kind");
    if patch.as_object().is_some_and(|fields| !fields.is_empty()) {
        let mut rest = Value::clone(&old.other_fields);
        merge(&mut rest, &patch);
        new.other_fields.replace(rest);
    }
    Ok(new)
}

/// A merge patch that merges some lists too, where a plain one replaces them.
pub(crate) fn strategic(target: &mut Value, patch: &Value) {
    let Some(changes) = patch.as_object() else {
        *target = patch.clone();
        return;
    };
    if !target.is_object() {
        *target = json!({});
    }
    for (key, change) in changes {
        if let Some(key) = key.strip_prefix("$deleteFromPrimitiveList/") {
            if let (Some(Value::Array(items)), Value::Array(unwanted)) = (target.get_mut(key), change) {
                items.retain(|item| !unwanted.contains(item));
            }
            continue;
        }
        match (&mut target[key], change, merge_key(key)) {
            (_, Value::Null, _) => _ = take(target, key),
            (Value::Array(items), Value::Array(changes), Some(by)) => merge_list(items, changes, by),
            (part, ..) => strategic(part, change),
        }
    }
}

/// What tells the items of a merged list apart.
#[derive(Clone, Copy)]
enum MergeKey {
    WholeItem,
    Field(&'static str),
}

fn merge_key(list: &str) -> Option<MergeKey> {
    match list {
        "finalizers" => Some(MergeKey::WholeItem),
        "ownerReferences" => Some(MergeKey::Field("uid")),
        "conditions" => Some(MergeKey::Field("type")),
        "containers" | "initContainers" | "env" | "volumes" => Some(MergeKey::Field("name")),
        _ => None,
    }
}

fn merge_list(items: &mut Vec<Value>, changes: &[Value], by: MergeKey) {
    for change in changes {
        let position = items.iter().position(|item| match by {
            MergeKey::WholeItem => item == change,
            MergeKey::Field(key) => item[key] == change[key],
        });
        match (position, change["$patch"] == "delete") {
            (Some(position), true) => _ = items.remove(position),
            (Some(position), false) => strategic(&mut items[position], change),
            (None, true) => {}
            (None, false) => items.push(change.clone()),
        }
    }
}
