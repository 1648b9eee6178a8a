//! `validate`: what a create would answer, without a cluster.

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::bail;
use clap::ValueHint;
use jobset_api::admission::{self, FieldPath, Segment, ViolationKind};
use jobset_api::{Features, JobSet};
use kube::Resource;
use serde::Serialize;
use serde_json::Value;

use crate::Exit;
use crate::finding::{self, Finding, Placed, Severity};
use crate::manifest::{self, Manifest, Object};
use crate::output::{Format, counted, note, plain, print};

#[derive(clap::Args, Debug)]
pub(crate) struct Args {
    /// Manifests, folders of them, or - for standard input
    #[arg(value_name = "FILE", value_hint = ValueHint::AnyPath, required_unless_present = "filename")]
    files: Vec<PathBuf>,
    /// The same, as kubectl spells it
    #[arg(short, long, value_name = "FILE", value_hint = ValueHint::AnyPath)]
    filename: Vec<PathBuf>,
    /// Print the findings for a program to read
    #[arg(short, long, value_name = "FORMAT")]
    output: Option<Format>,
}

/// The JobSets of one file, and all that was found in it.
pub(crate) struct Checked {
    /// By position among the file's objects, each with its namespace filled in.
    pub(crate) sets: BTreeMap<usize, Value>,
    pub(crate) findings: Vec<Placed>,
}

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
struct Report {
    valid: bool,
    job_sets: usize,
    findings: Vec<Placed>,
}

pub(crate) fn run(args: &Args, namespace: Option<&str>) -> anyhow::Result<Exit> {
    let (mut report, mut exit) = (Report::default(), Exit::Success);
    let mut files = Vec::new();
    for path in args.files.iter().chain(&args.filename) {
        files.extend(manifest::files(path)?);
    }
    for file in files {
        let manifest = match Manifest::read(&file) {
            Ok(manifest) => manifest,
            Err(error) => {
                note(&format!("error: {error:#}"));
                exit = Exit::Trouble;
                continue;
            }
        };
        let checked = check(&manifest, namespace);
        if args.output.is_none() {
            print(&format!(
                "{}{}: {}\n",
                checked.excerpts(),
                plain(&manifest.source.name),
                checked.verdict()
            ))?;
        }
        if !checked.is_valid() {
            exit = exit.max(Exit::Negative);
        }
        report.job_sets += checked.sets.len();
        report.findings.extend(checked.findings);
    }
    // An empty pipe from a template tool that failed must not pass for a valid manifest.
    if exit == Exit::Success && report.job_sets == 0 {
        note("error: no JobSet was found");
        exit = Exit::Negative;
    }
    if let Some(format) = args.output {
        format.print(&Report { valid: exit == Exit::Success, ..report })?;
    }
    Ok(exit)
}

/// Checks every JobSet in a file. `namespace` is that of the command line.
pub(crate) fn check(manifest: &Manifest, namespace: Option<&str>) -> Checked {
    let (mut sets, mut findings) = (BTreeMap::new(), manifest.findings.clone());
    for (position, object) in
        manifest.objects.iter().enumerate().filter(|(_, object)| is_meant_as_set(&object.value))
    {
        sets.insert(position, check_set(object, namespace, &mut findings));
        findings.extend(unnamed_rules(object));
    }
    Checked { sets, findings: finding::place(&manifest.source, findings) }
}

/// The position among a file's objects of its one JobSet, or of the one with this name.
pub(crate) fn choose(manifest: &Manifest, wanted: Option<&str>) -> anyhow::Result<usize> {
    let (mut names, mut matching) = (Vec::new(), Vec::new());
    for (position, object) in
        manifest.objects.iter().enumerate().filter(|(_, object)| is_meant_as_set(&object.value))
    {
        let metadata = &object.value["metadata"];
        let name = metadata["name"].as_str().or(metadata["generateName"].as_str()).unwrap_or_default();
        if wanted.is_none_or(|wanted| name == wanted) {
            matching.push(position);
        }
        names.push(name);
    }
    match matching[..] {
        [position] => Ok(position),
        _ => bail!("choose one JobSet with --name; the file has: {}", names.join(", ")),
    }
}

/// A slip in either `kind` or `apiVersion` must not make a set pass as some other kind.
fn is_meant_as_set(object: &Value) -> bool {
    let text = |field: &str| object[field].as_str().unwrap_or_default();
    text("kind").eq_ignore_ascii_case(&JobSet::kind(&()))
        || text("apiVersion").starts_with(&*JobSet::group(&()))
}

fn check_set(object: &Object, namespace: Option<&str>, findings: &mut Vec<Finding>) -> Value {
    let mut set = object.value.clone();
    let mut refuse = |field: &str, message| {
        let path: Vec<_> = field.split('.').map(|name| Segment::Field(name.into())).collect();
        findings.push(Finding {
            field: field.into(),
            ..Finding::error(object.node.locate(&path, false), message)
        });
    };
    for (field, right) in [("apiVersion", JobSet::api_version(&())), ("kind", JobSet::kind(&()))] {
        if set[field] != *right {
            refuse(field, format!("must be {right}"));
        }
    }
    if let Some(metadata) = set.get_mut("metadata").and_then(Value::as_object_mut) {
        let written = metadata.entry("namespace").or_insert(Value::Null);
        match namespace {
            _ if written.is_null() || written == "" => *written = namespace.unwrap_or("default").into(),
            Some(asked) if written != asked => {
                refuse("metadata.namespace", format!("differs from --namespace {asked}"))
            }
            _ => {}
        }
    }
    let found = admission::review(&set, Features::default());
    let mut add = |severity, path: FieldPath, at_key, message| {
        let span = object.node.locate(path.segments(), at_key);
        findings.push(Finding { severity, field: path.to_string(), message, span });
    };
    for violation in found.violations {
        add(
            Severity::Error,
            violation.path,
            violation.kind == ViolationKind::UnknownField,
            violation.message,
        );
    }
    for warning in found.warnings {
        add(Severity::Warning, warning.path, false, warning.message);
    }
    set
}

/// kubectl checks the items of a List against the schema itself, before admission has named any rule.
fn unnamed_rules(object: &Object) -> impl Iterator<Item = Finding> {
    let rules = object.value["spec"]["failurePolicy"]["rules"].as_array().filter(|_| object.in_list);
    let unnamed = rules.into_iter().flatten().enumerate().filter(|(_, rule)| rule["name"].is_null());
    unnamed.map(|(at, _)| {
        let mut path = Vec::from(["spec", "failurePolicy", "rules"].map(|name| Segment::Field(name.into())));
        path.push(Segment::Index(at));
        Finding {
            field: format!("spec.failurePolicy.rules[{at}].name"),
            ..Finding::error(object.node.locate(&path, false), "kubectl requires it inside a List")
        }
    })
}

impl Checked {
    fn count(&self, severity: Severity) -> usize {
        self.findings.iter().filter(|placed| placed.finding.severity == severity).count()
    }

    pub(crate) fn is_valid(&self) -> bool {
        self.count(Severity::Error) == 0
    }

    pub(crate) fn excerpts(&self) -> String {
        finding::excerpts(&self.findings)
    }

    pub(crate) fn verdict(&self) -> String {
        let mut verdict = match (self.count(Severity::Error), self.sets.len()) {
            (0, 0) => "no JobSet".to_owned(),
            (0, sets) => counted(sets, "valid JobSet"),
            (errors, _) => counted(errors, "error"),
        };
        if let warnings @ 1.. = self.count(Severity::Warning) {
            verdict += &format!(", {}", counted(warnings, "warning"));
        }
        verdict
    }
}
