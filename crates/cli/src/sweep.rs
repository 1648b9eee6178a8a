//! `sweep`: a manifest with `replicas` and `parameters` filled in from a file.

use std::path::{Path, PathBuf};

use anyhow::ensure;
use clap::ValueHint;
use jobset_api::{ExtendedJobSet, Policy, admission};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::draft::Draft;
use crate::manifest::Manifest;
use crate::output::{Format, note, print_to_stderr};
use crate::parameters::{self, Row};
use crate::source::Source;
use crate::{Exit, target, validate};

#[derive(clap::Args, Debug)]
pub(crate) struct Args {
    /// The manifest, or - for standard input
    #[arg(value_hint = ValueHint::FilePath)]
    file: PathBuf,
    /// One row for each index: CSV with a header, JSON Lines, or a YAML list
    #[arg(long, value_name = "FILE", value_hint = ValueHint::FilePath)]
    parameters: PathBuf,
    /// The replicated Job, if the set has several and its sweeps do not tell
    #[arg(long, value_name = "REPLICATED_JOB")]
    job: Option<String>,
    /// Which JobSet, if the file has several
    #[arg(long)]
    name: Option<String>,
    /// The form of the printed manifest
    #[arg(short, long, value_name = "FORMAT", default_value = "yaml")]
    output: Format,
}

/// Prints nothing unless all is well, since the output is usually piped into `kubectl apply`.
pub(crate) fn run(args: &Args, namespace: Option<&str>) -> anyhow::Result<Exit> {
    let stdin = Path::new("-");
    ensure!(
        args.file != stdin || args.parameters != stdin,
        "only one of the two files can be standard input"
    );
    let mut manifest = Manifest::read(&args.file)?;
    let rows = match parameters::read(&Source::read(&args.parameters)?) {
        Ok(rows) => rows,
        Err(error) => {
            note(&format!("error: {error:#}"));
            return Ok(Exit::Negative);
        }
    };
    // A set that cannot be filled in is likely to be invalid as it stands, and those findings say more.
    let filled = validate::choose(&manifest, args.name.as_deref()).and_then(|position| {
        let object = &mut manifest.objects[position];
        object.value = fill(&object.value, args.job.as_deref(), &rows)?;
        Ok(())
    });
    let checked = validate::check(&manifest, namespace);
    print_to_stderr(&checked.excerpts());
    if !checked.is_valid() || checked.sets.is_empty() {
        note(&format!("error: {}: {}", manifest.source.name, checked.verdict()));
        return Ok(Exit::Negative);
    }
    filled?;
    for object in &manifest.objects {
        args.output.print_in_series(&object.value)?;
    }
    Ok(Exit::Success)
}

fn fill(manifest: &Value, replicated_job: Option<&str>, rows: &[Row]) -> anyhow::Result<Value> {
    let mut defaulted = manifest.clone();
    admission::apply_defaults(&mut defaulted);
    let set = ExtendedJobSet::deserialize(&defaulted)?;
    let extensions = set.spec_in_force()?;
    let name = match (replicated_job, &extensions.sweeps[..], &Policy::of(&set.base)?.indexes[..]) {
        (Some(name), ..) => Some(name.to_owned()),
        (None, [only], _) => Some(only.replicated_job.clone()),
        (None, [], [only]) => Some(only.replicated_job.clone()),
        (None, ..) => None,
    };
    let position = target::position(&set.base, name.as_deref())?;
    let mut draft = Draft(manifest.clone());
    draft.replicated_job(position)["replicas"] = rows.len().into();
    draft.sweep(&set.base.spec.replicated_jobs[position].name, |sweep| sweep["parameters"] = json!(rows))?;
    Ok(draft.0)
}
