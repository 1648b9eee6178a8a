//! What the controller did, in words.

use std::collections::BTreeMap;

use jiff::Timestamp;
use jobset_memory_api::Activity;
use jobset_planner::{Reply, Request, Verb};
use serde_json::Value;

use crate::play::{START, bare_set, short};

/// A run of names that is longer than this is given by its length.
const MAX_NAMES: usize = 8;

pub(crate) fn is_read(request: &Request) -> bool {
    request.call(&bare_set()).verb == Verb::Get
}

pub(crate) fn is_refusal(activity: &Activity) -> bool {
    matches!(activity, Activity::Request(_, Reply::Refused(..) | Reply::Failed(_)))
}

/// Such as `create Job w-0`.
pub(crate) fn describe(request: &Request) -> String {
    let (action, name) = action_and_name(request);
    format!("{action} {name}")
}

fn action_and_name(request: &Request) -> (String, String) {
    let call = request.call(&bare_set());
    let body = call.body.unwrap_or_default();
    let in_path = call.path.split("/namespaces/").last().unwrap_or_default().split('/').nth(2);
    let name = short(in_path.or(body["metadata"]["name"].as_str()).unwrap_or_default());
    let verb = match (request, call.verb) {
        (Request::SaveStatus(_), _) => return ("save status".into(), String::new()),
        (Request::DeletePods(_), _) => return ("delete the pods of old Jobs".into(), String::new()),
        (Request::EditJob(_, edit), _) => format!("{edit:?}").to_lowercase(),
        (Request::OpenJob(_), _) => "open".into(),
        (Request::ResumeJob(..), _) => "resume".into(),
        (Request::ReleaseJob(_) | Request::ReleasePod(..), _) => "release".into(),
        (Request::ForceDeletePod(..), _) => "force-delete".into(),
        (_, Verb::Post) if body["spec"]["suspend"] == true => "create suspended".into(),
        (_, Verb::Post) => "create".into(),
        (_, Verb::Get) => "get".into(),
        (_, Verb::Put) => "update".into(),
        (_, Verb::MergePatch | Verb::StrategicPatch) => "patch".into(),
        (_, Verb::Delete) => "delete".into(),
    };
    (format!("{verb} {:?}", call.kind), name)
}

/// The Events and the writes, but for those of the status. Those that came after `began` have their time.
pub(crate) fn actions(activities: &[(Timestamp, Activity)], began: Timestamp) -> Vec<String> {
    let mut runs: Vec<(String, Vec<String>)> = Vec::new();
    let (mut repeated, mut last_note) = (Vec::new(), None);
    for (time, activity) in activities {
        let (action, name, repeats) = match activity {
            Activity::Event(event) => {
                let is_echo = last_note.replace(&event.note) == Some(&event.note) && !event.repeats;
                let note = if is_echo { "(the same note)" } else { &event.note };
                let kind = if event.warning { "Warning" } else { "Event" };
                (format!("{kind} {}: {note}", event.reason), String::new(), event.repeats)
            }
            Activity::Request(request, _) if is_read(request) => continue,
            Activity::Request(request, _) if is_refusal(activity) => {
                let (action, name) = action_and_name(request);
                (format!("refused: {action}"), name, true)
            }
            // These show by their effect.
            Activity::Request(Request::SaveStatus(_) | Request::OpenJob(_) | Request::ReleaseJob(_), _) => {
                continue;
            }
            Activity::Request(request, _) => {
                let (action, name) = action_and_name(request);
                (action, name, false)
            }
            _ => continue,
        };
        // How often a refusal is met depends on the queue's delays.
        if repeats {
            if repeated.contains(&(action.clone(), name.clone())) {
                continue;
            }
            repeated.push((action.clone(), name.clone()));
        }
        let action = if *time == began { action } else { format!("{} {action}", second(*time)) };
        match runs.last_mut() {
            Some((last, names)) if *last == action && !name.is_empty() => names.push(name),
            Some(_) | None => runs.push((action, vec![name])),
        }
    }
    let line = |(action, mut names): (String, Vec<String>)| {
        names.sort();
        let names =
            if names.len() > MAX_NAMES { format!("({} of them)", names.len()) } else { names.join(", ") };
        format!("{action} {names}").replace('\n', "\\n")
    };
    runs.into_iter().map(line).collect()
}

/// The fields of the status that differ, one to a line.
pub(crate) fn status_changes(before: &Value, after: &Value) -> Vec<String> {
    let (before, after) = (fields(before), fields(after));
    let changed = after.iter().filter(|(key, value)| before.get(*key) != Some(value));
    let removed = before.keys().filter(|key| !after.contains_key(*key));
    let changed = changed.map(|(key, value)| format!(".{key}: {value}"));
    changed.chain(removed.map(|key| format!(".{key}: -"))).collect()
}

/// What a user reads of a status. Counters at zero are left out, and so are the stored forms of things.
fn fields(status: &Value) -> BTreeMap<String, String> {
    let mut fields = BTreeMap::new();
    for (key, value) in status.as_object().into_iter().flatten() {
        let items = value.as_array().map_or(&[][..], Vec::as_slice);
        match key.as_str() {
            "restarts" | "restartsCountTowardsMax" | "totalRestarts" | "executionAttempts" if *value == 0 => {
            }
            "conditions" => {
                let condition = |c: &Value| {
                    format!("{}={} ({})", text(&c["type"]), text(&c["status"]), text(&c["reason"]))
                };
                fields.insert(key.clone(), items.iter().map(condition).collect::<Vec<_>>().join(", "));
            }
            "replicatedJobsStatus" => {
                for item in items {
                    let counts = object(item, &["name", "indexState"]);
                    fields.insert(format!("{key}[{}]", text(&item["name"])), counts);
                }
            }
            "failures" => {
                for (position, record) in items.iter().enumerate() {
                    fields.insert(format!("{key}[{position}]"), text(record));
                }
            }
            // It changes with nearly every step. The cases that are about it expect its values.
            "timeSpent" => {}
            "incidents" => {
                fields.insert(key.clone(), format!("{} open", items.len()));
            }
            _ => {
                fields.insert(key.clone(), text(value));
            }
        }
    }
    fields
}

fn is_zero(value: &Value) -> bool {
    *value == 0 || value.as_array().is_some_and(|items| items.iter().all(is_zero))
}

fn text(value: &Value) -> String {
    match value {
        Value::String(text) => text.parse().map_or_else(|_| text.replace('\n', "\\n"), second),
        Value::Array(items) => format!("[{}]", items.iter().map(text).collect::<Vec<_>>().join(", ")),
        Value::Object(_) => object(value, &[]),
        Value::Null | Value::Bool(_) | Value::Number(_) => value.to_string(),
    }
}

fn object(value: &Value, left_out: &[&str]) -> String {
    let fields: BTreeMap<_, _> = value.as_object().into_iter().flatten().collect();
    let shown =
        fields.into_iter().filter(|(key, value)| !is_zero(value) && !left_out.contains(&key.as_str()));
    let shown: Vec<_> = shown.map(|(key, value)| format!("{key}: {}", text(value))).collect();
    format!("{{{}}}", shown.join(", "))
}

/// Such as `t=12`: the seconds since the case began.
fn second(time: Timestamp) -> String {
    format!("t={}", time.duration_since(START).as_secs_f64())
}
