//! `suspend`, `resume`, `restart` and `stop`.

use jiff::Timestamp;
use jobset_api::keys;
use kube::ResourceExt;

use super::edit::{Change, Receipt, edit, warn_if_managed_elsewhere};
use crate::Exit;
use crate::cluster::{Flags, parse_name};
use crate::output::{Format, note};
use crate::set::StoredSet;

#[derive(clap::Args, Debug)]
pub(crate) struct Args {
    /// The JobSets
    #[arg(required = true, value_name = "NAME", value_parser = parse_name)]
    names: Vec<String>,
    /// Print each changed JobSet
    #[arg(short, long, value_name = "FORMAT")]
    output: Option<Format>,
}

pub(crate) enum Order {
    Suspend,
    Resume,
    Restart,
    Stop { message: String },
}

pub(crate) async fn run(flags: &Flags, args: &Args, order: Order) -> anyhow::Result<Exit> {
    let mut exit = Exit::Success;
    for name in &args.names {
        match give(flags, name, &order).await {
            Ok(receipt) => receipt.print(args.output)?,
            Err(error) => {
                note(&format!("error: {error:#}"));
                exit = Exit::Trouble;
            }
        }
    }
    Ok(exit)
}

async fn give(flags: &Flags, name: &str, order: &Order) -> anyhow::Result<Receipt> {
    let (client, set) = flags.open(name).await?;
    if let Order::Restart | Order::Stop { .. } = order {
        warn_if_managed_elsewhere(&set);
    }
    edit(&client, set, false, |set| Ok(decide(set, order))).await?.unless_finished()
}

fn decide(set: &StoredSet, order: &Order) -> Change {
    match order {
        Order::Suspend if set.typed.base.spec.is_suspended() => Change::of(set, "already suspended"),
        Order::Resume if !set.typed.base.spec.is_suspended() => Change::of(set, "not suspended"),
        Order::Suspend => set_suspend(set, true, "suspended"),
        Order::Resume => set_suspend(set, false, "resumed"),
        Order::Restart => {
            let mut change = Change::of(set, "restart requested");
            // The controller acts once on each value. The version makes it new even if the clock is stuck.
            let value = format!("{:.0}/{}", Timestamp::now(), set.resource_version().unwrap_or_default());
            change.draft.annotate(keys::RESTART, &value);
            change
        }
        Order::Stop { message } => {
            let mut change = Change::of(set, "stop requested");
            change.draft.annotate(keys::STOP, message);
            change
        }
    }
}

fn set_suspend(set: &StoredSet, suspend: bool, done: &str) -> Change {
    let mut change = Change::of(set, done);
    change.draft.0["spec"]["suspend"] = suspend.into();
    if set.labels().contains_key(keys::KUEUE_QUEUE_NAME) {
        let name = set.name_any();
        change.warnings.push(format!(
            "Kueue manages {name} and will undo this; set spec.active of its Workload instead"
        ));
    }
    change
}
