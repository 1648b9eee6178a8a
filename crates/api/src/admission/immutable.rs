//! What an update may change, and when.

use std::collections::HashMap;

use serde_json::Value;

use super::ViolationKind::{Forbidden, Invalid, Required};
use super::json::{fields, items, text};
use super::meaning::{Place, differences_except, field_differences};
use super::rules::sweeps::Growth;
use super::rules::{Change, extensions};
use super::wording::quote;
use super::{FieldPath, Findings, annotation, shape};
use crate::{Features, crd, editable, keys};

const SIZES: [&str; 2] = ["parallelism", "completions"];

const IMMUTABLE: &str = "field is immutable";

pub(super) fn check(set: &Value, old: &Value, features: Features) -> Findings {
    let mut findings = Findings::default();
    let (spec, old_spec, path) = (&set["spec"], &old["spec"], FieldPath::spec());
    // The schema compares most of these too, but not when one is added or removed.
    for name in ["managedBy", "network", "successPolicy", "startupPolicy", "volumeClaimPolicies"] {
        deny_all(field_differences(spec, old_spec, name, shape::spec(), &path), IMMUTABLE, &mut findings);
    }
    check_replicated_jobs(set, old, features, &mut findings);

    let (stand_in, old_stand_in) = (stand_in(set), stand_in(old));
    for name in annotation::FIELDS {
        let (overridden, was_overridden) = match (&stand_in, &old_stand_in) {
            (Some(new), Some(old)) => (new.get(name), old.get(name)),
            // A broken annotation is reported by the rules, and must be free to be mended.
            _ => (None, None),
        };
        check_policy(name, &spec[name], &old_spec[name], &path.field(name), &mut findings);
        if overridden.or(was_overridden).is_some() {
            let (new, old) = (overridden.unwrap_or(&spec[name]), was_overridden.unwrap_or(&old_spec[name]));
            check_policy(name, new, old, &FieldPath::policy_annotation().field(name), &mut findings);
        }
    }
    for key in crd::extension_keys() {
        let overridden = stand_in.as_ref().and_then(|fields| fields.get(key));
        let was_overridden = old_stand_in.as_ref().and_then(|fields| fields.get(key));
        let root = if overridden.is_some() { FieldPath::policy_annotation() } else { FieldPath::spec() };
        let change = Change {
            new: overridden.unwrap_or(&spec[key]),
            old: was_overridden.unwrap_or(&old_spec[key]),
            path: root.field(key),
            set,
            old_set: old,
        };
        if change.new != change.old {
            extensions::check_update(key, &change, &mut findings);
        }
    }
    findings
}

/// The fields of the policy annotation; `None` if it is broken.
fn stand_in(set: &Value) -> Option<Value> {
    let text = text(&set["metadata"]["annotations"][keys::POLICY]);
    annotation::parse(text, &FieldPath::default(), &mut Findings::default())
}

fn deny_all(paths: Vec<FieldPath>, message: &str, findings: &mut Findings) {
    for path in paths {
        findings.deny(path, Invalid, message);
    }
}

fn check_policy(name: &str, new: &Value, old: &Value, path: &FieldPath, findings: &mut Findings) {
    match (name, shape::spec().child(name)) {
        ("failurePolicy", _) if new.is_null() != old.is_null() => {
            findings.deny(path.clone(), Invalid, format!("{IMMUTABLE}: it cannot be added or removed"));
        }
        ("failurePolicy", Some(shape)) => {
            for fixed in ["rules", "restartStrategy"] {
                deny_all(field_differences(new, old, fixed, shape, path), IMMUTABLE, findings);
            }
            for (name, limit) in fields(old).filter(|(name, old)| *name != "maxRestarts" || **old != 0) {
                deny_removals(&new[name], limit, &path.field(name), findings);
            }
        }
        ("indexPolicies", _) => {
            let by_name: HashMap<_, _> = items(new).map(|(at, new)| (&new["replicatedJob"], at)).collect();
            for (_, old) in items(old) {
                match by_name.get(&old["replicatedJob"]) {
                    Some(&at) => deny_removals(&new[at], old, &path.index(at), findings),
                    None if fields(old).count() > 1 => {
                        let replicated_job = quote(text(&old["replicatedJob"]));
                        let message =
                            format!("the limits for {replicated_job} can be changed, but not removed");
                        findings.deny(path.clone(), Forbidden, message);
                    }
                    None => {}
                }
            }
        }
        // Unlike our own limits, the reference lets this one be removed.
        ("activeDeadlineSeconds", _) => {}
        _ => deny_removals(new, old, path, findings),
    }
}

/// Refuses the loss of any number or percentage in `old`.
fn deny_removals(new: &Value, old: &Value, path: &FieldPath, findings: &mut Findings) {
    if new.is_null() && (old.is_number() || text(old).ends_with('%')) {
        findings.deny(path.clone(), Forbidden, "a limit can be changed, but not removed");
    }
    for (name, old) in fields(old) {
        deny_removals(&new[name], old, &path.field(name), findings);
    }
}

fn check_replicated_jobs(set: &Value, old: &Value, features: Features, findings: &mut Findings) {
    let (spec, growth) = (&set["spec"], Growth::new(set, old));
    let suspended = spec["suspend"] == true || old["spec"]["suspend"] == true;
    let finished = items(&old["status"]["conditions"]).any(|(_, condition)| {
        matches!(text(&condition["type"]), "Completed" | "Failed") && condition["status"] == "True"
    });
    let path = FieldPath::spec().field("replicatedJobs");
    let (replicated_jobs, old_replicated_jobs) = (&spec["replicatedJobs"], &old["spec"]["replicatedJobs"]);
    if !items(replicated_jobs)
        .map(|(_, replicated_job)| &replicated_job["name"])
        .eq(items(old_replicated_jobs).map(|(_, replicated_job)| &replicated_job["name"]))
    {
        let message = format!("{IMMUTABLE}: replicated Jobs cannot be added, removed, renamed or reordered");
        return findings.deny(path, Invalid, message);
    }
    let Some(shape::Shape::List(list)) = shape::spec().child("replicatedJobs") else { return };
    let (always, while_suspended) = (sizes(), editable_parts(features));
    for ((at, replicated_job), (_, old_replicated_job)) in
        items(replicated_jobs).zip(items(old_replicated_jobs)).filter(|(new, old)| new != old)
    {
        growth.check(at, replicated_job, old_replicated_job, findings);
        let path = path.index(at);
        let (job, old_job) = (&replicated_job["template"]["spec"], &old_replicated_job["template"]["spec"]);
        check_scaling(job, old_job, &path.fields("template.spec"), finished, features, findings);

        let changes =
            |allowed| differences_except(replicated_job, old_replicated_job, &list.item, &path, allowed);
        let forbidden = changes(&while_suspended);
        if !suspended && forbidden.is_empty() {
            deny_all(changes(&always), &format!("{IMMUTABLE} unless the JobSet is suspended"), findings);
        } else {
            deny_all(if suspended { forbidden } else { changes(&always) }, IMMUTABLE, findings);
        }
    }
}

/// A replicated Job's sizes, which have rules of their own.
fn sizes() -> Vec<Place> {
    let mut places = vec![vec!["replicas"]];
    places.extend(SIZES.map(|name| vec!["template", "spec", name]));
    places
}

/// The places in a replicated Job that may change while the set is suspended.
fn editable_parts(features: Features) -> Vec<Place> {
    let in_pod = |steps: &[&'static str]| [&["template", "spec", "template"], steps].concat();
    let mut places = sizes();
    places.extend(editable::MAPS.map(|steps| in_pod(&steps)));
    places.extend(editable::LISTS.map(|name| in_pod(&["spec", name])));
    if features.mutable_pod_resources {
        for list in editable::CONTAINER_LISTS {
            places.extend(editable::RESOURCES.map(|name| in_pod(&["spec", list, "resources", name])));
        }
    }
    places
}

fn check_scaling(
    job: &Value,
    old: &Value,
    path: &FieldPath,
    finished: bool,
    features: Features,
    findings: &mut Findings,
) {
    let changed: Vec<&str> = SIZES.into_iter().filter(|name| job[name] != old[name]).collect();
    if changed.is_empty() {
        return;
    }
    let obstacle = [
        (!features.elastic_job_set, "while the feature gate ElasticJobSet is off"),
        (old["completionMode"] != "Indexed", "unless completionMode is Indexed"),
        (finished, "once the JobSet has finished"),
    ]
    .into_iter()
    .find(|(applies, _)| *applies);
    if let Some((_, when)) = obstacle {
        let paths = changed.iter().map(|name| path.field(name)).collect();
        return deny_all(paths, &format!("{IMMUTABLE} {when}"), findings);
    }
    for name in SIZES {
        match job[name].as_i64() {
            None => {
                findings.deny(path.field(name), Required, "scaling needs both parallelism and completions")
            }
            Some(..1) if changed.contains(&name) => {
                findings.exceed(path.field(name), Invalid, 1, format!("{name} must be >= 1"));
            }
            Some(_) => {}
        }
    }
    if SIZES.iter().all(|name| job[name].is_i64()) && job["parallelism"] != job["completions"] {
        let message = "completions must be equal to parallelism for Elastic Indexed Jobs";
        findings.deny(path.field("completions"), Invalid, message);
    }
}
