//! `retry`: run the indexes that have failed for good again.

use anyhow::{anyhow, ensure};
use jobset_api::IndexSet;
use jobset_retry::IndexState;
use kube::api::PostParams;
use kube::{Api, Client, ResourceExt};
use serde_json::{Value, json};

use super::edit::{Change, Edited, Receipt, edit, warn_if_managed_elsewhere};
use super::rerun::{self, Image, Rerun};
use crate::Exit;
use crate::cluster::{Flags, explain, parse_name};
use crate::output::{Format, note};
use crate::set::StoredSet;
use crate::target::{Target, describe};

#[derive(clap::Args, Debug)]
pub(crate) struct Args {
    /// The JobSet. One that runs retries in place; for one that has finished, a new set is created
    #[arg(value_parser = parse_name)]
    name: String,
    /// Only these Jobs, such as shards or shards/3,17
    #[arg(long, value_name = "REPLICATED_JOB[/INDEXES]")]
    job: Option<Target>,
    /// Another image for the new set; repeat it for several containers
    #[arg(long, value_name = "[CONTAINER=]IMAGE")]
    image: Vec<Image>,
    /// The name of the new set, in place of NAME-retry1
    #[arg(long = "name", value_name = "NAME", value_parser = parse_name)]
    new_name: Option<String>,
    /// Change nothing; with -o, print what would be stored
    #[arg(long, value_name = "MODE", num_args = 0..=1, require_equals = true, default_missing_value = "client")]
    dry_run: Option<DryRun>,
    /// Print the changed or the new JobSet
    #[arg(short, long, value_name = "FORMAT")]
    output: Option<Format>,
}

/// As in kubectl.
#[derive(Clone, Copy, Debug, PartialEq, clap::ValueEnum)]
enum DryRun {
    Client,
    Server,
}

pub(crate) async fn run(flags: &Flags, args: &Args) -> anyhow::Result<Exit> {
    let (client, set) = flags.open(&args.name).await?;
    warn_if_managed_elsewhere(&set);
    let mut receipt = match edit(&client, set, args.dry_run.is_some(), |set| decide(set, args)).await? {
        Edited::Done(receipt) => receipt,
        Edited::TooLate(finished) => create(&client, &finished, args).await?,
    };
    if args.dry_run.is_some() {
        receipt.done += " (dry run)";
    }
    receipt.print(args.output)?;
    Ok(Exit::Success)
}

/// Adds to `retries` of a set that is still running.
pub(super) fn decide(set: &StoredSet, args: &Args) -> anyhow::Result<Change> {
    ensure!(
        args.image.is_empty() && args.new_name.is_none(),
        "--image and --name are for the new set that retries a finished one, and {} has not finished",
        args.name
    );
    let asked = args.job.as_ref().map(|target| target.find(&set.typed.base)).transpose()?;
    let (sweeps, (mut ledger, _)) = (set.sweeps()?, set.ledger());
    let (mut change, mut retried) = (Change::of(set, ""), Vec::new());
    for (position, (replicated_job, accounts)) in
        set.typed.base.spec.replicated_jobs.iter().zip(&mut ledger.entries).enumerate()
    {
        let name = &replicated_job.name;
        let candidates = match &asked {
            Some((chosen, indexes)) if *chosen == position => indexes.clone(),
            Some(_) => continue,
            None => accounts.indexes(IndexState::Failed).collect(),
        };
        // A retry that the controller has yet to act on must not be asked for again.
        if let Some(sweep) = sweeps.iter().find(|sweep| sweep.replicated_job == *name) {
            let status = set.typed.status.sweeps.iter().find(|status| status.replicated_job == *name);
            accounts
                .apply_retries(sweep, status.map_or(0, |status| status.retries_done.try_into().unwrap_or(0)));
        }
        let (failed, others): (Vec<u32>, Vec<u32>) =
            candidates.iter().partition(|index| accounts.retry(*index));
        if !others.is_empty() && args.job.as_ref().is_some_and(|target| target.named_indexes.is_some()) {
            let others = describe(name, &others.into_iter().collect());
            change
                .warnings
                .push(format!("{others} did not fail for good, so there is nothing to retry there"));
        }
        if !failed.is_empty() {
            let failed = IndexSet::from_iter(failed);
            change.draft.sweep(name, |sweep| match &mut sweep["retries"] {
                Value::Array(retries) => retries.push(failed.to_string().into()),
                absent => *absent = json!([failed.to_string()]),
            })?;
            retried.push(describe(name, &failed));
        }
    }
    ensure!(!retried.is_empty(), rerun::nothing_to_retry(set, args.job.as_ref()));
    change.done = format!("retries {}", retried.join(" and "));
    Ok(change)
}

async fn create(client: &Client, finished: &StoredSet, args: &Args) -> anyhow::Result<Receipt> {
    let name = args.new_name.clone().unwrap_or_else(|| rerun::next_name(&finished.name_any()));
    let Rerun { manifest, warnings } = rerun::plan(finished, &name, args.job.as_ref(), &args.image)?;
    for warning in warnings {
        note(&format!("warning: {warning}"));
    }
    if args.dry_run == Some(DryRun::Client) {
        return Ok(Receipt { set: manifest, done: "created".into() });
    }
    let params = PostParams { dry_run: args.dry_run.is_some(), ..PostParams::default() };
    let sets = Api::<StoredSet>::default_namespaced(client.clone());
    match sets.create(&params, &StoredSet::try_from(manifest)?).await {
        Ok(created) => Ok(Receipt { set: created.json, done: "created".into() }),
        // The name is always the same, so that two people who retry at once do not run everything twice.
        Err(kube::Error::Api(status)) if status.code == 409 => {
            Err(anyhow!("JobSet {name} exists already: retry that one, or choose another name with --name"))
        }
        Err(error) => Err(explain(error).context(format!("cannot create JobSet {name}"))),
    }
}
