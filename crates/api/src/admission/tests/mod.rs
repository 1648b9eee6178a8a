//! Tables of edits to one valid set, and what admission must say to each.

mod annotation;
mod claims;
mod create;
mod fuzz;
mod incidents;
mod limits;
mod properties;
mod scheduling;
mod supervisor;
mod sweeps;
mod update;
mod warnings;

use serde_json::Value;

use super::*;
use crate::Features;

const BASE: &str = "
apiVersion: jobset.x-k8s.io/v1alpha2
kind: JobSet
metadata: {name: js, namespace: ns}
spec:
  replicatedJobs:
  - name: a
    replicas: 2
    template: &template
      spec:
        parallelism: 2
        backoffLimit: 0
        template: {spec: {containers: [{name: main, image: busybox}]}}
  - {name: b, template: *template}
";

/// Short names for long paths, in edits and in expectations.
const ALIASES: [(&str, &str); 11] = [
    ("MAIN", "spec.replicatedJobs[0].template.spec.template.spec.containers[0]"),
    ("POD", "spec.replicatedJobs[0].template.spec.template.spec"),
    ("JOB", "spec.replicatedJobs[0].template.spec"),
    ("JOB_B", "spec.replicatedJobs[1].template.spec"),
    ("A", "spec.replicatedJobs[0]"),
    ("B", "spec.replicatedJobs[1]"),
    ("RULE", "spec.failurePolicy.rules[0]"),
    ("POLICY", "spec.failurePolicy"),
    ("INDEX", "spec.indexPolicies[0]"),
    ("CLAIM", "spec.volumeClaimPolicies[0].templates[0]"),
    ("NOTE", "metadata.annotations[jobset-rs/policy]"),
];

const CLAIM: &str = "CLAIM.metadata.name = data; MAIN.volumeMounts = [{name: data, mountPath: /data}]";

const IN_PLACE: &str = "POLICY = {restartStrategy: InPlaceRestart, maxRestarts: 1}; \
    JOB.backoffLimit = 2147483647; JOB.podReplacementPolicy = Failed; \
    JOB_B.backoffLimit = 2147483647; JOB_B.podReplacementPolicy = Failed";

fn yaml(text: &str) -> Value {
    serde_saphyr::from_str(text).unwrap()
}

fn expand(path: &str) -> String {
    let (head, tail) = path.split_at(path.find('.').unwrap_or(path.len()));
    format!("{}{tail}", ALIASES.iter().find(|(alias, _)| *alias == head).map_or(head, |(_, long)| long))
}

/// Applies `path = yaml` edits that are separated by `;`. A null removes.
fn edited(set: &Value, edits: &str) -> Value {
    let mut set = set.clone();
    for (path, value) in
        edits.split("; ").filter(|edit| !edit.is_empty()).map(|edit| edit.split_once(" = ").unwrap())
    {
        let path = expand(path);
        let steps: Vec<&str> = (path.split(['[', ']']).enumerate())
            .flat_map(|(at, part)| if at % 2 == 1 { vec![part] } else { part.split('.').collect() })
            .filter(|step| !step.is_empty())
            .collect();
        let (last, parents) = steps.split_last().unwrap();
        let parent = parents.iter().fold(&mut set, |value, step| child(value, step));
        match yaml(value) {
            Value::Null => drop(parent.as_object_mut().unwrap().remove(*last)),
            value => *child(parent, last) = value,
        }
    }
    set
}

fn child<'a>(value: &'a mut Value, step: &str) -> &'a mut Value {
    let Ok(index) = step.parse::<usize>() else { return &mut value[step] };
    let mut items = value.as_array().cloned().unwrap_or_default();
    items.resize(items.len().max(index + 1), Value::Null);
    *value = items.into();
    &mut value[index]
}

fn manifest(edits: &str) -> Value {
    edited(&yaml(BASE), edits)
}

/// A manifest as the API server would store it.
fn stored(manifest: &Value) -> Value {
    let mut set = manifest.clone();
    schema::fill(&mut set);
    apply_defaults(&mut set);
    set
}

/// An update as the API server would run it: the result, and what admission says.
fn updated(new: &Value, old: &Value, features: Features) -> (Value, Findings) {
    let mut set = new.clone();
    schema::fill(&mut set);
    let warnings = restore(&mut set, old);
    let mut findings = validate_update(&set, old, features);
    findings.warnings.extend(warnings);
    (set, findings)
}

/// Compares with `Kind path` items that are separated by `;`, in any order.
#[track_caller]
fn assert_violations(violations: &[Violation], expected: &str, case: &str) {
    let mut found: Vec<String> =
        violations.iter().map(|found| format!("{:?} {}", found.kind, found.path)).collect();
    let items = expected.split("; ").filter_map(|item| item.split_once(' '));
    let mut expected: Vec<String> = items.map(|(kind, path)| format!("{kind} {}", expand(path))).collect();
    found.sort();
    expected.sort();
    assert_eq!(found, expected, "{case}\n{violations:#?}");
}

/// Checks rows of edits and violations, each on top of the `shared` edits.
#[track_caller]
fn assert_creates(shared: &str, cases: &[(&str, &str)]) {
    for (edits, expected) in cases {
        let findings = review(&edited(&manifest(shared), edits), Features::default());
        assert_violations(&findings.violations, expected, edits);
    }
}
