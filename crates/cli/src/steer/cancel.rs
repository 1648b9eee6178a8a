//! `cancel`: give up some indexes, and let the rest go on.

use jobset_api::IndexSet;
use jobset_retry::IndexState;

use super::edit::{Change, edit, warn_if_managed_elsewhere};
use crate::Exit;
use crate::cluster::{Flags, parse_name};
use crate::output::Format;
use crate::set::StoredSet;
use crate::target::{Target, describe};

#[derive(clap::Args, Debug)]
pub(crate) struct Args {
    /// The JobSet
    #[arg(value_parser = parse_name)]
    name: String,
    /// The Jobs, such as shards/9 or shards/3,40-45; shards alone means all that have not finished
    #[arg(long, value_name = "REPLICATED_JOB[/INDEXES]")]
    pub(super) job: Target,
    /// Print the changed JobSet
    #[arg(short, long, value_name = "FORMAT")]
    output: Option<Format>,
}

pub(crate) async fn run(flags: &Flags, args: &Args) -> anyhow::Result<Exit> {
    let (client, set) = flags.open(&args.name).await?;
    warn_if_managed_elsewhere(&set);
    edit(&client, set, false, |set| decide(set, &args.job)).await?.unless_finished()?.print(args.output)?;
    Ok(Exit::Success)
}

pub(super) fn decide(set: &StoredSet, target: &Target) -> anyhow::Result<Change> {
    let (name, (position, asked)) = (&target.replicated_job, target.find(&set.typed.base)?);
    let (sweeps, (ledger, _)) = (set.sweeps()?, set.ledger());
    let state = |index: &u32| ledger.entries[position].state(*index);
    // The list can only grow, so an index that has failed stays off it and can still be retried.
    let open: IndexSet = asked.iter().filter(|index| state(index) == IndexState::Open).collect();
    let finished: IndexSet = asked
        .iter()
        .filter(|index| matches!(state(index), IndexState::Completed | IndexState::Failed))
        .collect();

    let mut change = Change::of(set, "has nothing to cancel there");
    if !finished.is_empty() && target.named_indexes.is_some() {
        change
            .warnings
            .push(format!("{} finished already, which cancelling does not undo", describe(name, &finished)));
    }
    if !open.is_empty() {
        let sweep = sweeps.iter().find(|sweep| sweep.replicated_job == *name);
        let before = sweep.map(|sweep| sweep.cancelled()).transpose()?.unwrap_or_default();
        let all = IndexSet::union([&before, &open]);
        change.draft.sweep(name, |sweep| sweep["cancelledIndexes"] = all.to_string().into())?;
        change.done = format!("cancelled {}", describe(name, &open));
    }
    Ok(change)
}
