//! `logs`: the output of a set's containers, each line under its pod's name.

use std::collections::{HashSet, VecDeque};

use console::style;
use futures::stream::FuturesUnordered;
use futures::{AsyncBufReadExt, AsyncReadExt, StreamExt};
use jiff::Timestamp;
use jobset_api::keys::{self, KEPT_FOR};
use jobset_api::{IndexSet, names};
use k8s_openapi::api::core::v1::{ContainerState, Pod, PodStatus};
use kube::api::LogParams;
use kube::{Api, Client, ResourceExt};
use kube_runtime::watcher::{self, Event};

use crate::Exit;
use crate::cluster::{self, Flags, explain, parse_name};
use crate::output::{note, plain, print};
use crate::set::StoredSet;
use crate::status::{cause, group_cause};
use crate::target::Target;

/// A longer line is printed in pieces, so that one without an end cannot fill the memory.
const MAX_LINE: u64 = 1 << 20;

#[derive(clap::Args, Debug)]
pub(crate) struct Args {
    /// The JobSet
    #[arg(value_parser = parse_name)]
    name: String,
    /// Only the runs of containers that exited with an error, and the pods that the set has kept
    #[arg(long)]
    failed: bool,
    /// Keep printing, through restarts, until the set has finished
    #[arg(short, long)]
    follow: bool,
    /// Only these Jobs, such as workers, workers/3 or workers/0-9
    #[arg(long, value_name = "REPLICATED_JOB[/INDEXES]")]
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
    created: Option<Timestamp>,
    pod: String,
    /// The container's place in the pod, init containers first.
    position: usize,
    number: i32,
    container: String,
}

/// One of the set's labels. A kept pod has lost them, and has only the annotations of the same names.
fn mark<'a>(pod: &'a Pod, key: &str) -> &'a str {
    pod.labels().get(key).or(pod.annotations().get(key)).map_or("", String::as_str)
}

fn has_failed_container(status: &PodStatus) -> bool {
    let containers = status.init_container_statuses.iter().chain(&status.container_statuses).flatten();
    let states = containers.flat_map(|container| [&container.state, &container.last_state]).flatten();
    states.filter_map(|state| state.terminated.as_ref()).any(|end| end.exit_code != 0)
}

/// The runs in a pod that are asked for, each with whether it is its container's previous one.
fn runs(pod: &Pod, args: &Args) -> Vec<(Run, bool)> {
    let Some(status) = &pod.status else { return Vec::new() };
    let job = mark(pod, keys::JOB_GLOBAL_INDEX).parse().unwrap_or(0);
    let created = pod.creation_timestamp().map(|time| time.0);
    // A kept pod caused a failure, even if it answered a disruption with exit 0.
    let any_exit = !args.failed || pod.labels().contains_key(KEPT_FOR) && !has_failed_container(status);
    let wanted = |state: &Option<ContainerState>| match state {
        Some(ContainerState { terminated: Some(end), .. }) => any_exit || end.exit_code != 0,
        Some(ContainerState { running: Some(_), .. }) => !args.failed,
        _ => false,
    };
    let mut runs = Vec::new();
    let containers = status.init_container_statuses.iter().chain(&status.container_statuses).flatten();
    for (position, container) in containers.enumerate() {
        if args.container.as_ref().is_some_and(|name| *name != container.name) {
            continue;
        }
        let run = |number| Run {
            job,
            created,
            pod: pod.name_any(),
            position,
            number,
            container: container.name.clone(),
        };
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
    if let Some(target) = &args.job {
        target.find(&set.typed.base)?;
        selector += &format!(",{}={}", keys::REPLICATED_JOB_NAME, target.replicated_job);
    }
    let mut logs = Logs {
        args,
        pods: Api::default_namespaced(client.clone()),
        selector,
        seen: HashSet::new(),
        queue: VecDeque::new(),
        exit: Exit::Success,
    };
    let set = if args.follow { logs.follow(&client, set).await? } else { set };
    // After following too, since the watch of the pods may be behind that of the set.
    let (pods, selector) = (logs.pods.clone(), logs.selector.clone());
    cluster::list(&pods, &selector, |pod| logs.notice(&pod)).await?;
    // After the others, so that a pod that is being kept just now is in one list or both.
    if args.failed {
        let uid = set.uid().unwrap_or_default();
        let notice_if_ours = |pod: Pod| {
            if pod.owner_references().iter().any(|owner| owner.uid == uid) {
                logs.notice(&pod);
            }
        };
        cluster::list(&pods, &format!("{KEPT_FOR}={uid}"), notice_if_ours).await?;
    }
    logs.queue.make_contiguous().sort();
    while let Some((run, previous)) = logs.queue.pop_front() {
        logs.settle(copy(&pods, args, run, previous, false).await)?;
    }
    if logs.seen.is_empty() {
        let kind = if args.failed { "failed" } else { "started" };
        let named = args.container.as_ref().map(|name| format!(" named {name}")).unwrap_or_default();
        let whose =
            args.job.as_ref().map_or(args.name.clone(), |target| format!("{target} in {}", args.name));
        note(&format!("No pod of {whose} has a {kind} container{named}."));
        if let Some(failure) = recorded_failure(&set, args) {
            note(&format!("Logs go with their pods. {failure}"));
        }
    }
    Ok(logs.exit)
}

struct Logs<'a> {
    args: &'a Args,
    pods: Api<Pod>,
    selector: String,
    seen: HashSet<Run>,
    queue: VecDeque<(Run, bool)>,
    exit: Exit,
}

impl Logs<'_> {
    fn notice(&mut self, pod: &Pod) {
        let (replicated_job, index) =
            (mark(pod, keys::REPLICATED_JOB_NAME), mark(pod, keys::JOB_INDEX).parse());
        let is_asked_for = |target: &Target| index.is_ok_and(|index| target.covers(replicated_job, index));
        if self.args.job.as_ref().is_none_or(is_asked_for) {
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
    async fn follow(&mut self, client: &Client, mut set: StoredSet) -> anyhow::Result<StoredSet> {
        let (pods, limit) = (self.pods.clone(), usize::from(self.args.max_log_requests));
        let mut changes = cluster::watch(pods.clone(), watcher::Config::default().labels(&self.selector));
        let mut versions = cluster::watch_set(client, &set);
        let mut open = FuturesUnordered::new();
        let (mut over, mut warned) = (set.outcome().is_some(), false);
        while !over || !open.is_empty() {
            tokio::select! {
                Some(change) = changes.next() => {
                    if let Event::InitApply(pod) | Event::Apply(pod) = change? {
                        self.notice(&pod);
                    }
                }
                Some(version) = versions.next(), if !over => match version? {
                    Some(version) => (over, set) = (version.outcome().is_some(), version),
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

/// What the status remembers about a failure of the Jobs and the container that were asked for.
fn recorded_failure(set: &StoredSet, args: &Args) -> Option<String> {
    let is_asked_for = |replicated_job: &str, index| {
        args.job.as_ref().is_none_or(|target| target.covers(replicated_job, index))
    };
    for record in set.typed.base.status.as_ref()?.failures.iter().rev() {
        if let Some((replicated_job, index)) = names::split_job(&args.name, &record.job)
            && is_asked_for(replicated_job, index)
            && (args.container.is_none() || args.container == record.container)
        {
            return Some(format!("The last failure was of {}: {}", record.job, cause(record)));
        }
    }
    // The records are only the latest ones. The summary reaches further back, but names no container.
    if args.container.is_some() {
        return None;
    }
    for group in &set.typed.status.failure_summary.as_ref()?.groups {
        let indexes: IndexSet = group.indexes.trim_end_matches([',', '.']).parse().unwrap_or_default();
        if let Some(index) = indexes.iter().find(|index| is_asked_for(&group.replicated_job, *index)) {
            let job = names::job(&args.name, &group.replicated_job, index);
            let mut text = format!("{job} failed with {}", group_cause(group));
            // The message is that of any one index of the group.
            match &group.termination_message {
                Some(message) if group.count == 1 => text += &format!(": {message}"),
                Some(message) => {
                    text += &format!(". One of the {} Jobs that did so said: {message}", group.count)
                }
                None => {}
            }
            return Some(text);
        }
    }
    None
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
    fn a_record_stands_in_only_for_the_jobs_and_the_container_asked_for() {
        let record = |job, code| json!({"time": "2026-01-01T00:00:00Z", "job": job, "action": "FailJob", "container": "main", "exitCode": code});
        let group = json!({"replicatedJob": "w", "reason": "OOMKilled", "count": 9, "indexes": "5,7,...", "terminationMessage": "m"});
        let status = json!({"failures": [record("s-w-3", 3), record("s-w-30", 30), record("s-x-3", 4)], "failureSummary": {"groups": [group]}});
        let set =
            StoredSet::try_from(json!({"metadata": {"name": "s"}, "spec": {}, "status": status})).unwrap();
        for (flags, expected) in [
            ("--failed", Some("s-x-3: main exited with 4")),
            ("--job w", Some("s-w-30: main exited with 30")),
            ("--job w/3", Some("s-w-3: main exited with 3")),
            ("--job w/7", Some("s-w-7 failed with OOMKilled. One of the 9 Jobs that did so said: m")),
            ("--job w/4", None),
            ("--job x/7", None),
            ("--job w/3 -c side", None),
        ] {
            let args = Line::parse_from(["logs", "s"].into_iter().chain(flags.split(' '))).args;
            let found = recorded_failure(&set, &args);
            assert_eq!(
                found.as_deref().map(|text| text.trim_start_matches("The last failure was of ")),
                expected,
                "{flags}"
            );
        }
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
