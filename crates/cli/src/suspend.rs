//! `suspend` and `resume`.

use anyhow::bail;
use jobset_api::JobSet;
use kube::api::{Patch, PatchParams};
use kube::{Api, ResourceExt};
use serde_json::json;

use crate::Exit;
use crate::cluster::{self, Flags, explain, parse_name};
use crate::output::{Format, note, print};

/// The label by which Kueue takes charge of `spec.suspend`.
const KUEUE_QUEUE: &str = "kueue.x-k8s.io/queue-name";

#[derive(clap::Args, Debug)]
pub(crate) struct Args {
    /// The JobSets
    #[arg(required = true, value_name = "NAME", value_parser = parse_name)]
    names: Vec<String>,
    /// Print each changed JobSet
    #[arg(short, long, value_name = "FORMAT")]
    output: Option<Format>,
}

pub(crate) async fn run(flags: &Flags, args: &Args, suspend: bool) -> anyhow::Result<Exit> {
    let mut exit = Exit::Success;
    for name in &args.names {
        let (set, done) = match change(flags, name, suspend).await {
            Ok(changed) => changed,
            Err(error) => {
                note(&format!("error: {error:#}"));
                exit = Exit::Trouble;
                continue;
            }
        };
        match args.output {
            Some(format) => format.print_in_series(&set)?,
            None => print(&format!("jobset.jobset.x-k8s.io/{name} {done}\n"))?,
        }
    }
    Ok(exit)
}

async fn change(flags: &Flags, name: &str, suspend: bool) -> anyhow::Result<(JobSet, &'static str)> {
    let (client, set) = flags.open(name).await?;
    if let Some(outcome) = cluster::outcome(&set) {
        bail!("JobSet {name} has finished ({outcome}), and a finished set stays finished");
    }
    if set.spec.is_suspended() == suspend {
        return Ok((set, if suspend { "already suspended" } else { "not suspended" }));
    }
    if set.labels().contains_key(KUEUE_QUEUE) {
        note(&format!(
            "warning: Kueue manages {name} and will undo this; set spec.active of its Workload instead"
        ));
    }
    // The UID cannot change, so naming it refuses the patch if another set has taken the name.
    let patch = Patch::Merge(json!({"metadata": {"uid": set.uid()}, "spec": {"suspend": suspend}}));
    let changed =
        Api::<JobSet>::default_namespaced(client).patch(name, &PatchParams::default(), &patch).await;
    Ok((changed.map_err(explain)?, if suspend { "suspended" } else { "resumed" }))
}
