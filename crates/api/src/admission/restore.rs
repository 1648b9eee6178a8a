//! Gives an update back what its client left out without meaning to.

use serde_json::Value;

use super::added::{ADDED_TO_POLICY, ADDED_TO_RULE, added_to_spec};
use super::defaults::{LISTS_WITH_DEFAULTS, apply_defaults};
use super::json::{ensure, items, items_mut};
use super::older_client;
use super::rules::sweeps;
use super::shape::{self, Shape};
use super::{FieldPath, Findings, Warning, meaning, stale_annotation};

/// Restores from `old` the defaults, zero values and added fields that an update lacks, and the
/// stored spelling of equal quantities. The warnings tell of what a person may have meant to remove.
pub fn restore(set: &mut Value, old: &Value) -> Vec<Warning> {
    let mut findings = Findings::default();
    let mut defaulted = Value::from_iter([("spec", copy_for_defaults(&set["spec"], &old["spec"]))]);
    apply_defaults(&mut defaulted);
    if !old["spec"].is_null() {
        ensure(set, "spec", serde_json::Map::new());
    }
    older_client::keep_unknown_fields(set, old, &mut findings);
    let Some(spec) = set.get_mut("spec") else { return vec![] };
    let (defaulted, old_spec) = (&defaulted["spec"], &old["spec"]);
    keep_defaults(spec, defaulted, old_spec, shape::spec());
    keep_sizes(spec, defaulted, old_spec, &mut findings);
    keep_added_fields(spec, old_spec, &mut findings);
    sweeps::restore(spec, old_spec, &mut findings);
    meaning::respell(spec, old_spec, shape::spec());
    stale_annotation::keep_stored(set, old, &mut findings);
    findings.warnings
}

/// A copy of `new` without the lists in which no default can be missing. A parsed set takes up to 70
/// times the memory of its text, and nearly all of that is in lists.
fn copy_for_defaults(new: &Value, old: &Value) -> Value {
    match new {
        Value::Array(_) => items(new).map(|(at, item)| copy_for_defaults(item, &old[at])).collect(),
        Value::Object(object) => {
            let mut copy = serde_json::Map::new();
            for (key, field) in object {
                if !field.is_array() || (LISTS_WITH_DEFAULTS.contains(&key.as_str()) && *field != old[key]) {
                    copy.insert(key.clone(), copy_for_defaults(field, &old[key]));
                }
            }
            Value::Object(copy)
        }
        Value::Null | Value::Bool(_) | Value::Number(_) | Value::String(_) => new.clone(),
    }
}

/// Takes a default only where the stored set has that very value. Leaving out a value that was
/// chosen is an edit, which validation must see.
fn keep_defaults(new: &mut Value, defaulted: &Value, old: &Value, shape: &Shape) {
    match (shape, new, defaulted) {
        (Shape::List(list), Value::Array(new), Value::Array(defaulted)) => {
            for (at, (new, defaulted)) in new.iter_mut().zip(defaulted).enumerate() {
                keep_defaults(new, defaulted, &old[at], &list.item);
            }
        }
        (Shape::Object(_), Value::Object(new), Value::Object(fields)) => {
            for (name, default) in fields {
                let Some(child) = shape.child(name) else { continue };
                let is_stored = || {
                    meaning::field_differences(defaulted, old, name, shape, &FieldPath::default()).is_empty()
                };
                match new.get_mut(name).filter(|value| !value.is_null() && **value != "") {
                    Some(value) => keep_defaults(value, default, &old[name], child),
                    None if !old[name].is_null() && is_stored() => {
                        new.insert(name.clone(), old[name].clone());
                    }
                    None => {}
                }
            }
        }
        _ => {}
    }
}

fn keep_sizes(spec: &mut Value, defaulted: &Value, old: &Value, findings: &mut Findings) {
    let sent = Value::from_iter([("sweeps", spec["sweeps"].clone())]);
    for (at, replicated_job) in items_mut(spec, "/replicatedJobs").enumerate() {
        let old = &old["replicatedJobs"][at];
        if !replicated_job.is_object() || replicated_job["name"] != old["name"] {
            continue;
        }
        // Go clients leave out `replicas: 0`, and the schema's default has made it 1 by now. They
        // would have left out `sweeps` too, so beside a sweep the 1 is meant.
        if old["replicas"] == 0
            && replicated_job["replicas"] == 1
            && !sweeps::has_sweep(&sent, &replicated_job["name"])
        {
            replicated_job["replicas"] = 0.into();
            findings
                .warn(FieldPath::replicated_job(at).field("replicas"), "stays 0, since it cannot be changed");
        }
        // A manifest that never had `completions` scales by `parallelism` alone.
        let (old, completions) =
            (&old["template"]["spec"], &defaulted["replicatedJobs"][at]["template"]["spec"]["completions"]);
        if completions.is_i64() && old["completions"].is_i64() && old["completions"] == old["parallelism"] {
            ensure(replicated_job, "template.spec.completions", completions.clone());
        }
    }
}

fn keep_added_fields(spec: &mut Value, old: &Value, findings: &mut Findings) {
    let mut keep = |new: &mut Value, old: &Value, names: &[&str], path: &FieldPath| {
        let Value::Object(new) = new else { return };
        for name in names {
            let says_something = match &old[name] {
                Value::Array(items) => !items.is_empty(),
                Value::Object(fields) => !fields.is_empty() || *name == "supervisor",
                other => !other.is_null(),
            };
            if says_something && new.get(*name).is_none_or(Value::is_null) {
                new.insert((*name).into(), old[name].clone());
                findings.warn(
                    path.field(name),
                    match *name {
                        "failureReasons" => "was left out of the update and is kept; to remove it, write []",
                        "nodeFailurePolicy" => {
                            "was left out of the update and is kept; to turn it off, write {}"
                        }
                        "failedPodsHistoryLimit" => {
                            "was left out of the update and is kept; to turn it off, write 0"
                        }
                        _ => "was left out of the update and is kept, since it cannot be removed",
                    },
                );
            }
        }
    };
    let mut in_spec = added_to_spec();
    in_spec.retain(|name| !older_client::SPEC_FIELDS.contains(name));
    keep(spec, old, &in_spec, &FieldPath::spec());
    let Some(policy) = spec.get_mut("failurePolicy") else { return };
    let (old, path) = (&old["failurePolicy"], FieldPath::spec().field("failurePolicy"));
    keep(policy, old, ADDED_TO_POLICY, &path);
    for (rule, (at, old)) in items_mut(policy, "/rules").zip(items(&old["rules"])) {
        if rule["name"] == old["name"] {
            keep(rule, old, ADDED_TO_RULE, &path.field("rules").index(at));
        }
    }
}
