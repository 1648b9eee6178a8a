//! `status`: a set's progress, once or live.

mod draw;
mod job;
mod screen;
mod state;
mod summary;
#[cfg(test)]
mod tests;

use std::time::Duration;

use anyhow::Context;
use futures::{StreamExt, stream};
use jiff::Timestamp;
use jobset_api::Phase;
use kube::{Api, Client, ResourceExt};
use kube_runtime::watcher::{self, Event};
use tokio::time::MissedTickBehavior;

pub(crate) use self::draw::{cause, group_cause, phase_word};
use self::job::Job;
pub(crate) use self::job::Jobs;
use self::screen::Screen;
pub(crate) use self::summary::{Progress, Summary};
use crate::Exit;
use crate::cluster::{self, Flags, parse_name};
use crate::output::{Format, plain, print, terminal_size};
use crate::set::StoredSet;

/// The time between frames. However fast events come, there is no more drawing than this.
const FRAME: Duration = Duration::from_millis(500);

#[derive(clap::Args, Debug)]
pub(crate) struct Args {
    /// The JobSet
    #[arg(value_parser = parse_name)]
    name: String,
    /// Keep it live until the set finishes, and exit 0 if it completed or 1 if it failed
    #[arg(short, long)]
    watch: bool,
    /// Print the status for a program to read; with --watch, once per change
    #[arg(short, long, value_name = "FORMAT")]
    output: Option<Format>,
}

pub(crate) async fn run(flags: &Flags, args: &Args) -> anyhow::Result<Exit> {
    let (client, mut set) = flags.open(&args.name).await?;
    if args.watch {
        set = watch(&client, set, args.output).await?;
    }
    let mut jobs = Jobs::new();
    let keep = |job: Job| _ = jobs.insert(job.name_any(), job.state);
    cluster::list(&Api::default_namespaced(client), &cluster::children(&set), keep).await?;
    let now = Timestamp::now();
    let summary = Summary::new(&set, &jobs, now);
    match args.output {
        Some(format) if args.watch => format.print_in_series(&summary)?,
        Some(format) => format.print(&summary)?,
        None => print(&draw::draw(&summary, now, false))?,
    }
    Ok(if args.watch && summary.phase == Phase::Failed { Exit::Negative } else { Exit::Success })
}

/// Shows the set until it has finished, and returns it as it finished.
async fn watch(client: &Client, mut set: StoredSet, format: Option<Format>) -> anyhow::Result<StoredSet> {
    let mut versions = cluster::watch_set(client, &set);
    // A log of changes needs only the set, which spares the server a watch of every Job.
    let needs_jobs = format.is_some() || terminal_size().is_some();
    let config = watcher::Config::default().labels(&cluster::children(&set));
    let mut changes = if needs_jobs {
        cluster::watch(Api::<Job>::default_namespaced(client.clone()), config).boxed()
    } else {
        stream::pending().boxed()
    };
    let (mut jobs, mut relisted, mut listed) = (Jobs::new(), Jobs::new(), !needs_jobs);
    let (mut screen, mut shown) = (Screen::default(), String::new());
    let mut frames = tokio::time::interval(FRAME);
    frames.set_missed_tick_behavior(MissedTickBehavior::Delay);
    while set.outcome().is_none() {
        tokio::select! {
            Some(version) = versions.next() => {
                set = version?.with_context(|| format!("JobSet {} was deleted before it finished", set.name_any()))?;
            }
            Some(change) = changes.next() => match change? {
                Event::Init => relisted.clear(),
                Event::InitApply(job) => _ = relisted.insert(job.name_any(), job.state),
                Event::InitDone => (jobs, listed) = (std::mem::take(&mut relisted), true),
                Event::Apply(job) => _ = jobs.insert(job.name_any(), job.state),
                Event::Delete(job) => _ = jobs.remove(&job.name_any()),
            },
            _ = frames.tick(), if listed => {
                let now = Timestamp::now();
                let summary = Summary::new(&set, &jobs, now);
                let mut is_news = |text: &str| std::mem::replace(&mut shown, text.to_owned()) != text;
                match (format, terminal_size()) {
                    (Some(format), _) if is_news(&serde_json::to_string(&summary)?) => format.print_in_series(&summary)?,
                    (Some(_), _) => {}
                    (None, Some(size)) => print(&screen.redraw(&draw::draw(&summary, now, true), size))?,
                    (None, None) => {
                        let line = log_line(&summary);
                        if is_news(&line) {
                            print(&format!("{now:.0}  {line}\n"))?;
                        }
                    }
                }
            }
        }
    }
    print(&screen.erase())?;
    Ok(set)
}

fn log_line(summary: &Summary) -> String {
    let Progress { total, succeeded, failed, .. } = summary.progress();
    let message =
        summary.message.as_deref().map(|message| format!(": {}", plain(message))).unwrap_or_default();
    format!(
        "{}  succeeded {succeeded}/{total}, failed {failed}, restarts {}{message}",
        summary.phase, summary.total_restarts
    )
}
