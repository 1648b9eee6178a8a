//! `logs`: the output of a set's containers, each line under its pod's name.

use std::collections::{HashSet, VecDeque};

use console::style;
use futures::stream::FuturesUnordered;
use futures::{AsyncBufReadExt, AsyncReadExt, StreamExt};
use jobset_api::{JobSet, keys};
use k8s_openapi::api::core::v1::{ContainerState, Pod};
use kube::api::LogParams;
use kube::{Api, Client, ResourceExt};
use kube_runtime::watcher::{self, Event};

use crate::Exit;
use crate::cluster::{self, Flags, explain, parse_name};
use crate::output::{note, plain, print};
use crate::target::Target;

/// A longer line is printed in pieces, so that one without an end cannot fill the memory.
const MAX_LINE: u64 = 1 << 20;

#[derive(clap::Args, Debug)]
pub(crate) struct Args {
    /// The JobSet
    #[arg(value_parser = parse_name)]
    name: String,
    /// Only the runs of containers that exited with an error
    #[arg(long)]
    failed: bool,
    /// Keep printing, through restarts, until the set has finished
    #[arg(short, long)]
    follow: bool,
    /// Only these Jobs, such as workers, workers/3 or workers/0-9
    #[arg(long, value_name = "ENTRY[/INDEXES]")]
    job: Option<Target>,
    /// Only containers of this name
    #[arg(short, long, value_name = "NAME")]
    container: Option<String>,
    /// Only the last lines of each log; -1 for all
    #[arg(long, value_name = "LINES", default_value_t = -1, allow_negative_numbers = true)]
    tail: i64,
    /// Begin each line with its time
    #[arg(long)]
    timestamps: bool,
    /// The most logs to follow at once
    #[arg(long, value_name = "COUNT", default_value_t = 100, value_parser = clap::value_parser!(u16).range(1..))]
    max_log_requests: u16,
}

/// One run of one container.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
struct Run {
    job: u32,
    pod: String,
    /// The container's place in the pod, init containers first.
    position: usize,
    number: i32,
    container: String,
}

/// The runs in a pod that are asked for, each with whether it is its container's previous one.
fn runs(pod: &Pod, args: &Args) -> Vec<(Run, bool)> {
    let Some(status) = &pod.status else { return Vec::new() };
    let job = pod.labels().get(keys::JOB_GLOBAL_INDEX).and_then(|index| index.parse().ok()).unwrap_or(0);
    let wanted = |state: &Option<ContainerState>| match state {
        Some(ContainerState { terminated: Some(end), .. }) => !args.failed || end.exit_code != 0,
        Some(ContainerState { running: Some(_), .. }) => !args.failed,
        _ => false,
    };
    let mut runs = Vec::new();
    let containers = status.init_container_statuses.iter().chain(&status.container_statuses).flatten();
    for (position, container) in containers.enumerate() {
        if args.container.as_ref().is_some_and(|name| *name != container.name) {
            continue;
        }
        let run =
            |number| Run { job, pod: pod.name_any(), position, number, container: container.name.clone() };
        // The count rises only when the next run starts, so until then the last state is the latest run.
        let between_runs = container.state.as_ref().is_some_and(|state| state.waiting.is_some());
        if wanted(&container.last_state) && (args.failed || between_runs) {
            runs.push((run(container.restart_count - i32::from(!between_runs)), true));
        }
        if wanted(&container.state) {
            runs.push((run(container.restart_count), false));
        }
    }
    runs
}

pub(crate) async fn run(flags: &Flags, args: &Args) -> anyhow::Result<Exit> {
    let (client, set) = flags.open(&args.name).await?;
    let mut selector = cluster::children(&set);
    let mut indexes = None;
    if let Some(target) = &args.job {
        indexes = Some(target.indexes(&set)?.iter().map(u32::to_string).collect::<HashSet<_>>());
        selector += &format!(",{}={}", keys::REPLICATED_JOB_NAME, target.entry);
    }
    let mut logs = Logs {
        args,
        pods: Api::default_namespaced(client.clone()),
        selector,
        indexes,
        seen: HashSet::new(),
        queue: VecDeque::new(),
        exit: Exit::Success,
    };
    let set = if args.follow { logs.follow(&client, set).await? } else { set };
    // After following too, since the watch of the pods may be behind that of the set.
    let (pods, selector) = (logs.pods.clone(), logs.selector.clone());
    cluster::list(&pods, &selector, |pod| logs.notice(&pod)).await?;
    logs.queue.make_contiguous().sort();
    while let Some((run, previous)) = logs.queue.pop_front() {
        logs.settle(copy(&pods, args, run, previous, false).await)?;
    }
    if logs.seen.is_empty() {
        explain_silence(&set, args);
    }
    Ok(logs.exit)
}

struct Logs<'a> {
    args: &'a Args,
    pods: Api<Pod>,
    selector: String,
    indexes: Option<HashSet<String>>,
    seen: HashSet<Run>,
    queue: VecDeque<(Run, bool)>,
    exit: Exit,
}

impl Logs<'_> {
    fn notice(&mut self, pod: &Pod) {
        let index = pod.labels().get(keys::JOB_INDEX);
        if self.indexes.as_ref().is_none_or(|wanted| index.is_some_and(|index| wanted.contains(index))) {
            self.queue
                .extend(runs(pod, self.args).into_iter().filter(|(run, _)| self.seen.insert(run.clone())));
        }
    }

    /// One log that cannot be read does not stop the others; an output that is closed does.
    fn settle(&mut self, copied: anyhow::Result<()>) -> anyhow::Result<()> {
        match copied {
            Err(error) if error.is::<std::io::Error>() => return Err(error),
            Err(error) => {
                note(&format!("error: {error:#}"));
                self.exit = Exit::Trouble;
            }
            Ok(()) => {}
        }
        Ok(())
    }

    /// Returns the set as it was last seen, once it is over and the open logs have ended.
    async fn follow(&mut self, client: &Client, mut set: JobSet) -> anyhow::Result<JobSet> {
        let (pods, limit) = (self.pods.clone(), usize::from(self.args.max_log_requests));
        let mut changes = cluster::watch(pods.clone(), watcher::Config::default().labels(&self.selector));
        let mut versions = cluster::watch_set(client, &set);
        let mut open = FuturesUnordered::new();
        let (mut over, mut warned) = (cluster::outcome(&set).is_some(), false);
        while !over || !open.is_empty() {
            tokio::select! {
                Some(change) = changes.next() => {
                    if let Event::InitApply(pod) | Event::Apply(pod) = change? {
                        self.notice(&pod);
                    }
                }
                Some(version) = versions.next(), if !over => match version? {
                    Some(version) => (over, set) = (cluster::outcome(&version).is_some(), version),
                    None => over = true,
                },
                Some(copied) = open.next() => self.settle(copied)?,
            }
            while open.len() < limit
                && let Some((run, previous)) = self.queue.pop_front()
            {
                open.push(copy(&pods, self.args, run, previous, true));
            }
            if !self.queue.is_empty() && !std::mem::replace(&mut warned, true) {
                note(&format!(
                    "warning: {limit} logs are open and the rest wait; use --job or --max-log-requests"
                ));
            }
        }
        Ok(set)
    }
}

async fn copy(pods: &Api<Pod>, args: &Args, run: Run, previous: bool, follow: bool) -> anyhow::Result<()> {
    let name = plain(&format!("{}/{}{}", run.pod, run.container, if previous { " previous" } else { "" }));
    let params = LogParams {
        container: Some(run.container),
        follow,
        previous,
        tail_lines: Some(args.tail).filter(|lines| *lines >= 0),
        timestamps: args.timestamps,
        ..LogParams::default()
    };
    let mut log = match pods.log_stream(&run.pod, &params).await {
        Ok(log) => Box::pin(log),
        Err(kube::Error::Api(status)) if status.code == 404 => {
            note(&format!("warning: {name} was deleted before its log could be read"));
            return Ok(());
        }
        Err(error) => return Err(explain(error).context(name)),
    };
    let prefix = style(format!("[{name}]")).cyan();
    let mut line = Vec::new();
    let broken = |error| anyhow::anyhow!("{name}: the log broke off: {error}");
    while (&mut log).take(MAX_LINE).read_until(b'\n', &mut line).await.map_err(broken)? > 0 {
        // A progress bar redraws itself after a carriage return; each drawing becomes a line.
        for piece in String::from_utf8_lossy(&line).trim_matches(['\r', '\n']).split('\r') {
            print(&format!("{prefix} {}\n", plain(piece)))?;
        }
        line.clear();
    }
    Ok(())
}

fn explain_silence(set: &JobSet, args: &Args) {
    let kind = if args.failed { "failed" } else { "started" };
    let named = args.container.as_ref().map(|name| format!(" named {name}")).unwrap_or_default();
    note(&format!("No pod of {} has a {kind} container{named}.", args.name));
    if let Some(last) = set.status.as_ref().and_then(|status| status.failures.last()) {
        note(&format!(
            "Logs go with their pods. The last failure was of {}: {}",
            last.job,
            crate::status::cause(last)
        ));
    }
}

#[cfg(test)]
mod tests {
    use clap::Parser;
    use serde_json::json;

    use super::*;

    #[derive(Parser)]
    struct Line {
        #[command(flatten)]
        args: Args,
    }

    #[test]
    fn each_run_has_one_number_whichever_state_shows_it() {
        let ended = |code| json!({"terminated": {"exitCode": code}});
        let (running, waiting, none) = (json!({"running": {}}), json!({"waiting": {}}), json!({}));
        for (state, last, count, all, failed) in [
            (&waiting, &none, 0, vec![], vec![]),
            (&running, &none, 0, vec![(0, false)], vec![]),
            (&ended(0), &none, 0, vec![(0, false)], vec![]),
            (&ended(1), &none, 0, vec![(0, false)], vec![(0, false)]),
            (&waiting, &ended(1), 0, vec![(0, true)], vec![(0, true)]),
            (&running, &ended(1), 1, vec![(1, false)], vec![(0, true)]),
            (&ended(2), &ended(1), 1, vec![(1, false)], vec![(0, true), (1, false)]),
        ] {
            let container = json!({"name": "main", "state": state, "lastState": last, "restartCount": count});
            let pod = serde_json::from_value(json!({"status": {"containerStatuses": [container]}})).unwrap();
            let found = |flags: &[&str]| -> Vec<_> {
                let args = Line::parse_from([&["logs", "set"], flags].concat()).args;
                runs(&pod, &args).into_iter().map(|(run, previous)| (run.number, previous)).collect()
            };
            assert_eq!(
                (found(&[]), found(&["--failed"]), found(&["-c", "other"])),
                (all, failed, vec![]),
                "{container}"
            );
        }
    }
}
