//! The parts of a pod template that may change while its set is suspended.
//!
//! Admission allows these edits, the digests notice them, and a resume copies them to the Jobs.
//! Digests are stored on Jobs, and a Job whose digest differs is stopped and updated. So what goes
//! into them, the order of these lists included, may never change.

use either::Either;
use serde::Serialize;
use serde_json::Value;
use sha1::{Digest, Sha1};

use crate::quantity;

/// The editable maps, as paths in the pod template.
pub const MAPS: [[&str; 2]; 3] =
    [["metadata", "labels"], ["metadata", "annotations"], ["spec", "nodeSelector"]];

/// The editable lists of the pod's spec.
pub const LISTS: [&str; 2] = ["tolerations", "schedulingGates"];

/// The lists of containers whose [`RESOURCES`] are editable.
pub const CONTAINER_LISTS: [&str; 2] = ["initContainers", "containers"];

/// The editable maps under a container's `resources`.
pub const RESOURCES: [&str; 2] = ["requests", "limits"];

type Pairs<'a> = Vec<(&'a String, &'a Value)>;

/// A map, or a list of objects. It borrows, since a template can hold tens of thousands of items.
struct Part<'a>(Either<Pairs<'a>, Vec<Pairs<'a>>>);

impl Serialize for Part<'_> {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        either::for_both!(&self.0, part => part.serialize(serializer))
    }
}

pub(crate) fn scheduling_digest(pod: &Value) -> u64 {
    let maps = MAPS.map(|[parent, name]| Either::Left(pairs(&pod[parent][name])));
    let lists =
        LISTS.map(|name| Either::Right(items(&pod["spec"][name]).iter().map(without_blanks).collect()));
    digest(&maps.into_iter().chain(lists).map(Part).collect::<Vec<_>>())
}

pub(crate) fn resources_digest(pod: &Value) -> u64 {
    let mut amounts = vec![];
    for list in CONTAINER_LISTS {
        for container in items(&pod["spec"][list]) {
            amounts.push(RESOURCES.map(|name| by_value(&container["resources"][name])));
        }
    }
    digest(&amounts)
}

fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

/// Sorted here, since a dependency can make `serde_json` keep the order of insertion.
fn pairs(map: &Value) -> Pairs<'_> {
    let mut pairs: Pairs = map.as_object().map(|map| map.iter().collect()).unwrap_or_default();
    pairs.sort_by_key(|(key, _)| *key);
    pairs
}

/// Go clients drop empty strings, and that must not look like an edit.
fn without_blanks(object: &Value) -> Pairs<'_> {
    let mut pairs = pairs(object);
    pairs.retain(|(_, value)| **value != "" && !value.is_null());
    pairs
}

fn by_value(amounts: &Value) -> Vec<(&String, String)> {
    let text = |amount: &Value| match quantity::nanos(amount) {
        Some(nanos) => nanos.to_string(),
        None => amount.to_string(),
    };
    pairs(amounts).into_iter().map(|(name, amount)| (name, text(amount))).collect()
}

fn digest(value: &impl Serialize) -> u64 {
    // Lists of strings and JSON values always serialize.
    let json = serde_json::to_vec(value).unwrap_or_default();
    Sha1::digest(json).iter().take(8).fold(0, |sum, byte| sum << 8 | u64::from(*byte))
}
