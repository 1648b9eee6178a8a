//! The specs of Kubernetes' own Workload and PodGroup, `scheduling.k8s.io/v1beta1`.

use jobset_api::JobSet;
use jobset_api::gang::{GangScheduler, names};
use serde_json::{Value, json};

use super::{Difference, SizedGroup, WantedObject, priority_class};
use crate::Kind;
use crate::build::items;

const MIN_COUNT: &str = "/schedulingPolicy/gang/minCount";

pub(super) fn workload(set: &JobSet, groups: &[SizedGroup<'_>]) -> Option<WantedObject> {
    let mut templates = Vec::new();
    for sized in groups.iter().filter(|sized| sized.group.scheduler == GangScheduler::Kubernetes) {
        let mut template = settings(set, sized);
        template["name"] = json!(sized.group.template_name);
        templates.push(template);
    }
    if templates.is_empty() {
        return None;
    }
    let spec = json!({
        "controllerRef": {"apiGroup": "jobset.x-k8s.io", "kind": "JobSet", "name": set.metadata.name},
        "podGroupTemplates": templates,
    });
    Some(WantedObject { kind: Kind::Workload, name: workload_name(set), spec })
}

pub(super) fn pod_group(set: &JobSet, sized: &SizedGroup<'_>) -> Value {
    let mut spec = settings(set, sized);
    spec["workloadRef"] =
        json!({"workloadName": workload_name(set), "templateName": sized.group.template_name});
    spec
}

fn workload_name(set: &JobSet) -> String {
    let meta = &set.metadata;
    names::workload(meta.namespace.as_deref().unwrap_or_default(), meta.name.as_deref().unwrap_or_default())
}

/// What a template and its PodGroup have in common.
fn settings(set: &JobSet, SizedGroup { group, minimum }: &SizedGroup<'_>) -> Value {
    let policy = if group.is_gang { json!({"gang": {"minCount": minimum}}) } else { json!({"basic": {}}) };
    let mut settings = json!({"schedulingPolicy": policy});
    if !group.topology.is_empty() {
        settings["schedulingConstraints"] = json!({"topology": group.topology});
    }
    if let Some(mode) = group.disruption_mode.filter(|mode| mode.single.is_some() || mode.all.is_some()) {
        settings["disruptionMode"] = json!(mode);
    }
    if !group.resource_claims.is_empty() {
        settings["resourceClaims"] = json!(group.resource_claims);
    }
    if let Some(name) = priority_class(set, group) {
        settings["priorityClassName"] = json!(name);
    }
    settings
}

pub(super) fn workload_difference(wanted: &Value, stored: &Value) -> Difference {
    let (templates, stored_templates) =
        (items(&wanted["podGroupTemplates"]), items(&stored["podGroupTemplates"]));
    if wanted["controllerRef"] != stored["controllerRef"] || templates.len() != stored_templates.len() {
        return Difference::Replace;
    }
    let mut patched = stored_templates.to_vec();
    for (template, stored) in templates.iter().zip(&mut patched) {
        if !same_but_for_size(template, stored) {
            return Difference::Replace;
        }
        if let Some(count) = template.pointer(MIN_COUNT) {
            stored["schedulingPolicy"]["gang"]["minCount"] = count.clone();
        }
    }
    if patched == stored_templates {
        Difference::None
    } else {
        Difference::Patch(json!({"podGroupTemplates": patched}))
    }
}

pub(super) fn pod_group_difference(wanted: &Value, stored: &Value) -> Difference {
    if !same_but_for_size(wanted, stored) {
        Difference::Replace
    } else if wanted.pointer(MIN_COUNT) == stored.pointer(MIN_COUNT) {
        Difference::None
    } else {
        Difference::Patch(json!({"schedulingPolicy": wanted["schedulingPolicy"]}))
    }
}

/// What the server fills in or drops is no difference, or the object would be replaced for ever.
fn same_but_for_size(wanted: &Value, stored: &Value) -> bool {
    let same = |field: &str| wanted[field] == stored[field];
    // It drops a field whose feature gate is off.
    let same_or_dropped = |field: &str| same(field) || stored[field].is_null();
    let is_gang = |settings: &Value| settings["schedulingPolicy"]["gang"].is_object();
    let default_mode =
        wanted["disruptionMode"].is_null() && stored["disruptionMode"] == json!({"single": {}});
    same("name")
        && same("workloadRef")
        && is_gang(wanted) == is_gang(stored)
        && same_or_dropped("schedulingConstraints")
        && same_or_dropped("resourceClaims")
        && (same_or_dropped("disruptionMode") || default_mode)
        && (same_or_dropped("priorityClassName") || wanted["priorityClassName"].is_null())
}
