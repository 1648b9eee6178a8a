//! The rules that hold for a set at any time. An update is held to them only where it makes things worse,
//! so a message must stay the same for as long as its fault does.

mod advice;
mod entries;
pub(super) mod extensions;
mod failure;
mod failure_reasons;
mod filters;
mod in_place;
mod indexes;
mod job;
pub(super) mod metadata;
mod placement;
pub(super) mod sweeps;
pub(super) mod syntax;
mod volumes;

use std::collections::HashMap;

use serde::Deserialize;
use serde_json::{Value, json};

use super::ViolationKind::{Invalid, NotFound, TooMany, TypeInvalid};
use super::finding::{did_you_mean, one_line, quote};
use super::json::{fields, text};
use super::{FieldPath, Findings, annotation};
use crate::{
    FailurePolicy, Features, IndexPolicy, JobSet, PolicyAnnotation, ReplicatedJob, SpecExtensions, keys,
};

/// A set, typed and raw.
struct Subject<'a> {
    set: &'a JobSet,
    spec: &'a Value,
    /// The extensions in force: the spec's, with the annotation's laid over them.
    #[allow(dead_code, reason = "for the rules of extensions")]
    extensions: &'a SpecExtensions,
    name: &'a str,
    entries: Vec<Entry<'a>>,
    positions: HashMap<&'a str, usize>,
    features: Features,
}

/// An item of `replicatedJobs`.
struct Entry<'a> {
    at: usize,
    spec: &'a ReplicatedJob,
    template: &'a Value,
}

/// A policy field, and where it was written: in the spec or in the annotation.
struct Located<'a, T: ?Sized> {
    value: &'a T,
    path: FieldPath,
}

/// The policies that apply.
struct InForce<'a> {
    failure: Option<Located<'a, FailurePolicy>>,
    indexes: Located<'a, [IndexPolicy]>,
}

pub(super) fn check(raw: &Value, features: Features) -> Findings {
    let mut findings = Findings::default();
    let Some((set, in_spec)) = decode(raw, &mut findings) else { return findings };
    let reading = annotation::read(
        text(&raw["metadata"]["annotations"][keys::POLICY]),
        &FieldPath::policy_annotation(),
    );
    let stand_in = reading.content.unwrap_or_default();
    let extensions = stand_in.lay_over(&in_spec).unwrap_or_default();
    let entries: Vec<Entry> = (set.spec.replicated_jobs.iter().enumerate())
        .map(|(at, spec)| Entry { at, spec, template: &raw["spec"]["replicatedJobs"][at]["template"] })
        .collect();
    let subject = Subject {
        set: &set,
        spec: &raw["spec"],
        extensions: &extensions,
        name: set.metadata.name.as_deref().unwrap_or_default(),
        positions: entries.iter().rev().map(|entry| (entry.spec.name.as_str(), entry.at)).collect(),
        entries,
        features,
    };
    entries::check(&subject, &mut findings);
    job::check(&subject, &mut findings);
    volumes::check(&subject, &mut findings);
    placement::check(&subject, &mut findings);

    findings.violations.extend(reading.violations);
    let in_force = check_policies(&subject, &stand_in.policy, &mut findings);
    for (written, value, path) in [
        (subject.spec, &in_spec, FieldPath::spec()),
        (&Value::Object(stand_in.extensions), &extensions, FieldPath::policy_annotation()),
    ] {
        extensions::check(&subject, written, &Located { value, path }, &mut findings);
    }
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
        fields(&metadata["annotations"]).map(|(key, value)| (key, text(value))).collect();
    let metadata =
        json!({"name": name, "namespace": text(&metadata["namespace"]), "annotations": annotations});
    let spec = if raw["spec"].is_null() { &json!({}) } else { &raw["spec"] };
    match (serde_path_to_error::deserialize(spec), serde_path_to_error::deserialize(spec)) {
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
            failure::check(subject, &policy, findings);
            in_force.failure = Some(policy);
        }
        if let Some(value) = indexes {
            in_force.indexes = Located { value, path: path.field("indexPolicies") };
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

impl<'a> Subject<'a> {
    fn entry(&self, name: &str) -> Option<&Entry<'a>> {
        self.entries.get(*self.positions.get(name)?)
    }

    /// The entry that the field at `path` names, which must exist.
    fn expect_entry(&self, name: &str, path: FieldPath, findings: &mut Findings) -> Option<&Entry<'a>> {
        let entry = self.entry(name);
        if entry.is_none() {
            let names =
                self.entries.iter().map(|entry| entry.spec.name.as_str()).filter(|name| name.len() < 64);
            // Hints are slow, and a request can hold very many wrong names.
            let hint = if findings.violations.len() < 20 { did_you_mean(name, names) } else { String::new() };
            findings.deny(path, NotFound, format!("replicatedJobs has no entry {}{hint}", quote(name)));
        }
        entry
    }

    /// The entries that a `targetReplicatedJobs` list stands for.
    fn targets(&self, names: &[String]) -> Vec<&Entry<'a>> {
        match names {
            [] => self.entries.iter().collect(),
            _ => names.iter().filter_map(|name| self.entry(name)).collect(),
        }
    }
}

impl<'a> Entry<'a> {
    fn path(&self) -> FieldPath {
        FieldPath::entry(self.at)
    }

    /// The path of a field of the Job's spec.
    fn job_path(&self, fields: &str) -> FieldPath {
        self.path().fields("template.spec").fields(fields)
    }

    fn job(&self) -> &'a Value {
        &self.template["spec"]
    }

    fn pod(&self) -> &'a Value {
        &self.job()["template"]["spec"]
    }

    /// The longest of the names of the entry's Jobs.
    fn last_job(&self, set: &str) -> String {
        crate::names::job(set, &self.spec.name, self.replicas().saturating_sub(1))
    }

    fn replicas(&self) -> u32 {
        self.spec.replicas.try_into().unwrap_or(0)
    }
}
