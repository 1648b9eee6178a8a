//! The rules that hold for a set at any time. An update is held to them only where it makes things worse,
//! so a message must stay the same for as long as its fault does.

mod advice;
mod deadline;
pub(super) mod extensions;
mod failure;
mod failure_reasons;
mod fields;
mod filters;
mod in_place;
mod indexes;
mod job;
pub(super) mod labels;
mod patterns;
mod placement;
mod replicated_jobs;
mod resources;
pub(super) mod scheduling;
mod subject;
mod supervisor;
pub(super) mod sweeps;
mod syntax;
mod volumes;

use serde::Deserialize;
use serde_json::{Value, json};

pub(super) use self::subject::Change;
use self::subject::{InForce, Located, Replicated, Subject};
use super::ViolationKind::{Invalid, TooMany, TypeInvalid};
use super::annotation::PolicyAnnotation;
use super::json::{self, text};
use super::wording::one_line;
use super::{FieldPath, Findings, annotation};
use crate::{Features, JobSet, JobSetSpec, JobTemplate, SpecExtensions, keys};

pub(super) fn check(raw: &Value, features: Features) -> Findings {
    let mut findings = Findings::default();
    let Some((set, in_spec)) = decode(raw, &mut findings) else { return findings };
    let reading = annotation::read(
        text(&raw["metadata"]["annotations"][keys::POLICY]),
        &FieldPath::policy_annotation(),
    );
    let stand_in = reading.content.unwrap_or_default();
    let extensions = stand_in.lay_over(&in_spec).unwrap_or_default();
    let replicated_jobs: Vec<Replicated> = (set.spec.replicated_jobs.iter().enumerate())
        .map(|(at, spec)| Replicated { at, spec, template: &raw["spec"]["replicatedJobs"][at]["template"] })
        .collect();
    let subject = Subject {
        set: &set,
        spec: &raw["spec"],
        extensions: &extensions,
        name: set.metadata.name.as_deref().unwrap_or_default(),
        positions: replicated_jobs
            .iter()
            .rev()
            .map(|replicated_job| (replicated_job.spec.name.as_str(), replicated_job.at))
            .collect(),
        replicated_jobs,
        features,
    };
    fields::check(&set.spec, subject.spec, &FieldPath::spec(), &mut findings);
    replicated_jobs::check(&subject, &mut findings);
    job::check(&subject, &mut findings);
    volumes::check(&subject, &mut findings);
    placement::check(&subject, &mut findings);

    for violation in reading.violations {
        findings.add(violation);
    }
    let in_force = check_policies(&subject, &stand_in.policy, &mut findings);
    let annotated = Value::Object(stand_in.extensions);
    let in_annotation = SpecExtensions::deserialize(&annotated).unwrap_or_default();
    for (written, value, path) in [
        (subject.spec, &in_spec, FieldPath::spec()),
        (&annotated, &in_annotation, FieldPath::policy_annotation()),
    ] {
        fields::check(value, written, &path, &mut findings);
        extensions::check(&subject, written, &Located { value, path }, &mut findings);
    }
    deadline::check(&subject, &stand_in.policy, &mut findings);
    in_place::check(&subject, &in_force, &mut findings);
    sweeps::advise_on_queue(&subject, &raw["metadata"]["labels"], &in_force, &mut findings);
    // Advice compares rules in pairs, which is only cheap within the limits.
    if !findings.violations.iter().any(|violation| violation.kind == TooMany) {
        advice::give(&subject, &in_force, &mut findings);
    }
    findings
}

/// Leaves out the status, which no rule reads and a newer controller may have written.
fn decode(raw: &Value, findings: &mut Findings) -> Option<(JobSet, SpecExtensions)> {
    let metadata = &raw["metadata"];
    let name = match text(&metadata["name"]) {
        // The API server cuts the prefix, and adds five characters.
        "" => text(&metadata["generateName"]).chars().take(58).chain("xxxxx".chars()).collect(),
        name => name.to_owned(),
    };
    let annotations: Value =
        json::fields(&metadata["annotations"]).map(|(key, value)| (key, text(value))).collect();
    let metadata =
        json!({"name": name, "namespace": text(&metadata["namespace"]), "annotations": annotations});
    let spec = if raw["spec"].is_null() { &json!({}) } else { &raw["spec"] };
    match (decode_spec(spec), serde_path_to_error::deserialize(spec)) {
        (Ok(spec), Ok(extensions)) => Some((
            JobSet { metadata: Deserialize::deserialize(metadata).ok()?, spec, status: None },
            extensions,
        )),
        (Err(error), _) | (_, Err(error)) => {
            findings.deny(FieldPath::spec(), TypeInvalid, one_line(&error.to_string(), 200));
            None
        }
    }
}

/// Decoding a template copies its tree, so templates are left out, and then made from the originals.
fn decode_spec(raw: &Value) -> Result<JobSetSpec, serde_path_to_error::Error<serde_json::Error>> {
    let mut spec: JobSetSpec = serde_path_to_error::deserialize(without_templates(raw))?;
    for (at, replicated_job) in spec.replicated_jobs.iter_mut().enumerate() {
        replicated_job.template = JobTemplate::new(&raw["replicatedJobs"][at]["template"]);
    }
    Ok(spec)
}

fn without_templates(value: &Value) -> Value {
    let copy = |key: &str, field: &Value| match (key, field) {
        ("template", Value::Object(_)) => json!({}),
        ("replicatedJobs", Value::Array(items)) => items.iter().map(without_templates).collect(),
        _ => field.clone(),
    };
    match value {
        Value::Object(object) => object.iter().map(|(key, field)| (key, copy(key, field))).collect(),
        other => other.clone(),
    }
}

/// Checks the spec's policies even where the annotation stands in, since it may be taken away.
fn check_policies<'a>(
    subject: &Subject<'a>,
    stand_in: &'a PolicyAnnotation,
    findings: &mut Findings,
) -> InForce<'a> {
    let spec = &subject.set.spec;
    let sources = [
        (FieldPath::spec(), spec.failure_policy.as_ref(), Some(&spec.index_policies)),
        (FieldPath::policy_annotation(), stand_in.failure_policy.as_ref(), stand_in.index_policies.as_ref()),
    ];
    let mut in_force = InForce { failure: None, indexes: Located { value: &[], path: FieldPath::spec() } };
    for (path, failure, indexes) in sources {
        if let Some(value) = failure {
            let policy = Located { value, path: path.field("failurePolicy") };
            fields::check(value, &json!(value), &policy.path, findings);
            failure::check(subject, &policy, findings);
            in_force.failure = Some(policy);
        }
        if let Some(value) = indexes {
            in_force.indexes = Located { value, path: path.field("indexPolicies") };
            fields::check(value, &json!(value), &in_force.indexes.path, findings);
            indexes::check(subject, &in_force.indexes, findings);
        }
    }
    let strategy = spec.failure_policy.as_ref().map(|policy| policy.restart_strategy).unwrap_or_default();
    if let Some(policy) = in_force.failure.as_ref().filter(|policy| policy.value.restart_strategy != strategy)
    {
        let message =
            format!("must be {strategy:?}, as in spec.failurePolicy, which is where agents read it");
        findings.deny(policy.path.field("restartStrategy"), Invalid, message);
    }
    in_force
}
