//! What a case insists on. Unlike its output, these lines are never rewritten.

use anyhow::{Context, Result, bail, ensure};
use serde_json::{Value, json};

use crate::{
    manifest::yaml,
    play::{Case, abbreviate, short},
    steps::{find, split},
};

pub(crate) fn check(case: &Case, expectation: &str) -> Result<()> {
    let (words, wanted) = split(expectation)?;
    let names = |kind| {
        let objects = case.cluster.server.list(kind);
        objects.map(|object| short(&object.name)).collect::<Value>()
    };
    match words[..] {
        [] => compare("status", &as_written(&case.status())?, &wanted),
        ["jobs"] => compare("jobs", &names("Job"), &wanted),
        ["pods"] => compare("pods", &names("Pod"), &wanted),
        ["events"] => compare("events", &json!(case.events), &wanted),
        ["status-writes", count] => compare("status writes", &json!(case.status_writes()), &yaml(count)?),
        ["event", reason, count] => {
            let sent = case.events.iter().filter(|sent| *sent == reason).count();
            compare(reason, &json!(sent), &yaml(count)?)
        }
        ["no", "set"] => compare("the set", &json!(case.set().map(|set| set.to_value())), &Value::Null),
        ["no", kind, name] => {
            ensure!(find(case, kind, name).is_err(), "there is a {kind} {name}");
            Ok(())
        }
        [kind, name] => compare(name, &as_written(&find(case, kind, name)?.to_value())?, &wanted),
        _ => bail!("unknown expectation"),
    }
}

fn as_written(value: &Value) -> Result<Value> {
    Ok(serde_json::from_str(&abbreviate(&value.to_string()))?)
}

/// An object may have further keys, and a list no further items. `null` stands for a key that is missing, and
/// so does `[]`. `~text` is a string that contains the text, and `!~text` is anything else.
fn compare(path: &str, actual: &Value, wanted: &Value) -> Result<()> {
    let agrees = match (wanted, actual) {
        (Value::Object(fields), _) => {
            ensure!(!fields.is_empty(), "{path} is held to nothing");
            for (key, wanted) in fields {
                compare(&format!("{path}.{key}"), &actual[key], wanted)?;
            }
            true
        }
        (Value::Array(wanted), Value::Array(actual)) if wanted.len() == actual.len() => {
            let mut pairs = actual.iter().zip(wanted).enumerate();
            let items =
                pairs.try_for_each(|(n, (actual, wanted))| compare(&format!("{path}[{n}]"), actual, wanted));
            items.with_context(|| format!("{path} is {}", json!(actual)))?;
            true
        }
        (Value::String(text), _) if text.starts_with('~') => contains(actual, &text[1..]),
        (Value::String(text), _) if text.starts_with("!~") => !contains(actual, &text[2..]),
        (_, Value::Null) => wanted.is_null() || *wanted == json!([]),
        _ => wanted == actual,
    };
    ensure!(agrees, "{path} is {actual}, not {wanted}");
    Ok(())
}

fn contains(value: &Value, part: &str) -> bool {
    value.as_str().map_or_else(|| value.to_string().contains(part), |text| text.contains(part))
}
