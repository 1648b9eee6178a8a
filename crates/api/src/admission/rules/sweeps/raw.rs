//! Reading sweeps from JSON that may not be valid.

use std::collections::BTreeMap;

use serde_json::Value;

use crate::IndexSet;

/// The indexes of a list in raw JSON; `None` if it is absent or cannot be read.
pub(super) fn read_list(list: &Value) -> Option<IndexSet> {
    match list {
        Value::String(text) => text.parse().ok(),
        Value::Number(index) => index.to_string().parse().ok(),
        _ => None,
    }
}

/// Whether a stored set has completed or failed.
pub(super) fn has_finished(set: &Value) -> bool {
    let mut conditions = set["status"]["conditions"].as_array().into_iter().flatten();
    conditions.any(|condition| {
        (condition["type"] == "Completed" || condition["type"] == "Failed") && condition["status"] == "True"
    })
}

/// The items of a list by the text of one of their fields, each with its position.
pub(super) fn by_name<'a>(list: &'a Value, field: &str) -> BTreeMap<&'a str, (usize, &'a Value)> {
    let items = list.as_array().into_iter().flatten().enumerate();
    items.filter_map(|(position, item)| Some((item[field].as_str()?, (position, item)))).collect()
}
