//! A set's Jobs, built from its templates.

mod gang_link;
mod job;
mod parameters;
mod resume;
mod supervisor;

use jobset_api::{JobSet, JobTemplate};
use serde_json::{Map, Value, json};

pub(crate) use gang_link::GangLink;
pub(crate) use job::JobBuilder;
pub use job::NewJob;
pub(crate) use parameters::{Parameters, parameters_digest};
pub use resume::Resume;
pub use supervisor::AgentSetup;
pub(crate) use supervisor::supervised_container;

/// The object at `path`, made if it is missing or something else. Indexing a `Value` would panic there.
pub(crate) fn object<'a>(value: &'a mut Value, path: &[&str]) -> &'a mut Map<String, Value> {
    match (value, path) {
        (Value::Object(map), []) => map,
        (Value::Object(map), [key, rest @ ..]) => object(map.entry(*key).or_insert(Value::Null), rest),
        (other, _) => {
            *other = json!({});
            object(other, path)
        }
    }
}

/// Appends to the list `key` of `parent`, made if need be.
fn append(parent: &mut Map<String, Value>, key: &str, item: Value) {
    match parent.get_mut(key) {
        Some(Value::Array(items)) => items.push(item),
        _ => drop(parent.insert(key.into(), json!([item]))),
    }
}

pub(crate) fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

pub(crate) fn owner_references(set: &JobSet) -> Value {
    json!([{
        "apiVersion": "jobset.x-k8s.io/v1alpha2",
        "kind": "JobSet",
        "name": set.metadata.name,
        "uid": set.metadata.uid,
        "controller": true,
        "blockOwnerDeletion": true,
    }])
}

pub(crate) fn digests(template: &JobTemplate) -> (u64, u64) {
    (template.facts().scheduling_digest, template.facts().resources_digest)
}

fn write_digests((scheduling, resources): (u64, u64)) -> String {
    format!("{scheduling:x}.{resources:x}")
}

pub(crate) fn read_digests(text: &str) -> Option<(u64, u64)> {
    let (scheduling, resources) = text.split_once('.')?;
    Some((u64::from_str_radix(scheduling, 16).ok()?, u64::from_str_radix(resources, 16).ok()?))
}
