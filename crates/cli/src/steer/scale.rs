//! `scale`: add indexes, or change how many run at once.

use std::path::PathBuf;

use anyhow::{bail, ensure};
use clap::{ArgGroup, ValueHint, value_parser};
use jobset_api::{MAX_JOBS, keys};
use kube::ResourceExt;
use serde_json::json;

use super::edit::{Change, edit, warn_if_managed_elsewhere};
use crate::Exit;
use crate::cluster::{Flags, parse_name};
use crate::output::{Format, counted};
use crate::parameters::{self, Row};
use crate::set::StoredSet;
use crate::source::Source;
use crate::target;

#[derive(clap::Args, Debug)]
#[command(group = ArgGroup::new("size").args(["replicas", "max_active"]).required(true).multiple(true))]
pub(crate) struct Args {
    /// The JobSet
    #[arg(value_parser = parse_name)]
    name: String,
    /// The replicated Job, if the set has several
    #[arg(long, value_name = "REPLICATED_JOB")]
    job: Option<String>,
    /// How many indexes it is to have; the number can only grow
    #[arg(long, value_name = "COUNT", value_parser = value_parser!(u32).range(..=i64::from(MAX_JOBS)))]
    replicas: Option<u32>,
    /// The parameters of the new indexes, or of all, in a file as for `sweep`
    #[arg(long, value_name = "FILE", value_hint = ValueHint::FilePath, requires = "replicas")]
    parameters: Option<PathBuf>,
    /// How many of its Jobs may run at once
    #[arg(long, value_name = "COUNT", value_parser = value_parser!(i32).range(1..))]
    max_active: Option<i32>,
    /// Print the changed JobSet
    #[arg(short, long, value_name = "FORMAT")]
    output: Option<Format>,
}

pub(crate) async fn run(flags: &Flags, args: &Args) -> anyhow::Result<Exit> {
    let rows = match &args.parameters {
        Some(file) => Some(parameters::read(&Source::read(file)?)?),
        None => None,
    };
    let (client, set) = flags.open(&args.name).await?;
    warn_if_managed_elsewhere(&set);
    let edited = edit(&client, set, false, |set| decide(set, args, rows.as_deref())).await?;
    edited.unless_finished()?.print(args.output)?;
    Ok(Exit::Success)
}

pub(super) fn decide(set: &StoredSet, args: &Args, rows: Option<&[Row]>) -> anyhow::Result<Change> {
    let position = target::position(&set.typed.base, args.job.as_deref())?;
    let mut change = Change::of(set, "scaled");
    if let Some(replicas) = args.replicas {
        grow(set, position, replicas as usize, rows, &mut change)?;
    }
    if let Some(max_active) = args.max_active {
        let name = &set.typed.base.spec.replicated_jobs[position].name;
        change.draft.index_policy(name, |policy| policy["maxActive"] = max_active.into())?;
    }
    Ok(change)
}

fn grow(
    set: &StoredSet,
    position: usize,
    replicas: usize,
    rows: Option<&[Row]>,
    change: &mut Change,
) -> anyhow::Result<()> {
    let replicated_job = &set.typed.base.spec.replicated_jobs[position];
    let (name, before) = (&replicated_job.name, usize::try_from(replicated_job.replicas).unwrap_or(0));
    let Some(added) = replicas.checked_sub(before) else {
        bail!("`{name}` has {before} replicas, and can only grow; use `cancel` to give up indexes");
    };
    if added == 0 && rows.is_none() {
        return Ok(());
    }
    let sweep = set.sweeps()?.into_iter().find(|sweep| sweep.replicated_job == *name).unwrap_or_default();
    ensure!(
        added == 0 || sweep.indexes.is_none(),
        "`{name}` runs only the `indexes` that it was created with, so a new one would never run"
    );
    if added > 0 && set.labels().contains_key(keys::KUEUE_QUEUE_NAME) {
        change.warnings.push("Kueue stops the running Jobs, and queues the set again at its new size".into());
    }
    let parameters = match rows {
        Some(rows) if rows.len() == replicas => {
            let edited = (0..).zip(sweep.parameters.iter().zip(rows)).filter(|(_, (old, new))| old != new);
            let edited: jobset_api::IndexSet = edited.map(|(index, _)| index).collect();
            if !edited.is_empty() {
                change
                    .warnings
                    .push(format!("this also changed the parameters of {}", target::describe(name, &edited)));
            }
            rows.to_vec()
        }
        Some(rows) if rows.len() == added => {
            let mut all = sweep.parameters;
            all.resize(before, Row::new());
            all.extend_from_slice(rows);
            all
        }
        Some(rows) => bail!(
            "the file has {}, and must have {added} for the new indexes or {replicas} for all",
            counted(rows.len(), "row")
        ),
        None if sweep.parameters.is_empty() => Vec::new(),
        None => bail!("`{name}` has parameters, so give those of the new indexes with --parameters FILE"),
    };
    change.draft.replicated_job(position)["replicas"] = replicas.into();
    // Only a replicated Job with an item in `sweeps` may grow.
    change.draft.sweep(name, |sweep| {
        if !parameters.is_empty() {
            sweep["parameters"] = json!(parameters);
        }
    })
}
