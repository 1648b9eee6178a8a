//! The defaults of a new set.

use serde_json::{Value, json};

use super::json::{ensure, items, items_mut};
use super::shape::{self, Shape};
use crate::quantity;

/// The keys of the lists to whose items [`apply_defaults`] adds fields.
pub(super) const LISTS_WITH_DEFAULTS: &[&str] =
    &["containers", "initContainers", "replicatedJobs", "rules", "templates", "volumeClaimPolicies"];

/// Fills in the defaults of a new set, and spells it as Go clients do. Nothing is removed, and
/// values of the wrong type are left for validation.
pub fn apply_defaults(set: &mut Value) {
    ensure(set, "spec", json!({}));
    let Some(spec @ Value::Object(_)) = set.get_mut("spec") else { return };
    ensure(spec, "network.enableDNSHostnames", true);
    ensure(spec, "network.publishNotReadyAddresses", true);
    ensure(spec, "successPolicy", json!({"operator": "All"}));
    ensure(spec, "startupPolicy", json!({"startupPolicyOrder": "AnyOrder"}));
    name_rules(spec);
    if spec["scheduling"].is_object() && items(&spec["scheduling"]["replicatedJobs"]).next().is_none() {
        ensure(spec, "scheduling.schedulingPolicy", json!({"gang": {}}));
    }
    for replicated_job in items_mut(spec, "/replicatedJobs") {
        if let Some(template @ Value::Object(_)) = replicated_job.get_mut("template") {
            default_job(template);
        }
    }
    for policy in items_mut(spec, "/volumeClaimPolicies").filter(|policy| policy.is_object()) {
        ensure(policy, "retentionPolicy.whenDeleted", "Delete");
        for claim in items_mut(policy, "/templates").filter(|claim| claim.is_object()) {
            add_structs(claim, &["metadata", "spec.resources", "status"]);
        }
    }
    shape::spec().walk(spec, &mut |shape, value| {
        if let Shape::Quantity = shape
            && let Some(text) = quantity::canonical(value)
        {
            *value = text.into();
        }
    });
}

/// Gives each rule without a name the one for its position.
pub(super) fn name_rules(spec: &mut Value) {
    for (at, rule) in items_mut(spec, "/failurePolicy/rules").enumerate() {
        if rule.is_object() && (rule["name"].is_null() || rule["name"] == "") {
            rule["name"] = format!("failurePolicyRule{at}").into();
        }
    }
}

fn default_job(template: &mut Value) {
    add_structs(template, &["metadata", "spec.template.metadata", "spec.template.spec"]);
    let Some(job @ Value::Object(_)) = template.get_mut("spec") else { return };
    // Kubernetes refuses a Job with the usual defaults in both cases below.
    if job["completionMode"].is_null() {
        job["completionMode"] = "Indexed".into();
        if let Some(parallelism) = job["parallelism"].as_i64() {
            ensure(job, "completions", parallelism);
        }
    }
    let restart_policy = if job["podFailurePolicy"].is_null() { "OnFailure" } else { "Never" };
    let Some(pod @ Value::Object(_)) = job.pointer_mut("/template/spec") else { return };
    if pod["restartPolicy"].is_null() || pod["restartPolicy"] == "" {
        pod["restartPolicy"] = restart_policy.into();
    }
    for list in ["/initContainers", "/containers"] {
        for container in items_mut(pod, list).filter(|container| container.is_object()) {
            add_structs(container, &["resources"]);
        }
    }
}

/// Go writes a struct that is not a pointer even when it is empty.
fn add_structs(value: &mut Value, paths: &[&str]) {
    paths.iter().for_each(|path| ensure(value, path, json!({})));
}
