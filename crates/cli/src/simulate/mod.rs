//! `simulate`: the controller's engine, run against a cluster in memory.

mod agents;
mod draw;
mod fault;
mod kubernetes;
mod objects;
mod play;
mod story;
mod strike;
mod world;

use std::path::PathBuf;

use anyhow::Context;
use clap::ValueHint;
use jobset_api::{ExtendedJobSet, Policy, admission, keys};
use jobset_planner::Settings;
use kube::ResourceExt;
use serde_json::Value;

use self::fault::Fault;
use self::play::Play;
use self::story::Story;
use self::world::World;
use crate::manifest::Manifest;
use crate::output::{Format, note, print, print_to_stderr};
use crate::{Exit, validate};

const FAULTS: &str = "\
A failure names its Jobs, as workers, workers/3 or workers/0-9,20, and after a colon any of:
  exit=42         the exit code; 1 if nothing else is said
  container=NAME  the container that exits; the first if left out
  reason=REASON   OOMKilled, NodeLost, a disruption such as PreemptionByScheduler, a pod that never
                  starts such as Unschedulable, or a Job's reason such as DeadlineExceeded
  node=NAME       the pod's node
  after=15m       how long the Jobs run first; no time if left out
  times=3         repeat this failure
  peers=workers   Jobs that exit with 1 because of it, and fail first; join several with +
  late=8s         how long after its peers the pod ends, or its node turns not ready
  output=TEXT     the container's termination message; only message may follow it
  message=TEXT    the Job's failure message; it must come last

Example:
  kubectl jobset simulate train.yaml --fail workers/3:exit=42 --fail workers/0:reason=OOMKilled,after=2h";

#[derive(clap::Args, Debug)]
#[command(after_help = FAULTS)]
pub(crate) struct Args {
    /// The manifest, or - for standard input
    #[arg(value_hint = ValueHint::FilePath)]
    file: PathBuf,
    /// A failure; each comes once the one before has been dealt with
    #[arg(long, value_name = "JOBS[:KEY=VALUE,...]")]
    fail: Vec<Fault>,
    /// Which JobSet, if the file has several
    #[arg(long)]
    name: Option<String>,
    /// The controller's flag of this name, if your cluster sets it
    #[arg(long, value_name = "SECONDS", default_value_t = Settings::default().default_backoff_max_seconds)]
    default_backoff_max_seconds: u32,
    /// Print the result for a program to read
    #[arg(short, long, value_name = "FORMAT")]
    output: Option<Format>,
}

pub(crate) fn run(args: &Args, namespace: Option<&str>) -> anyhow::Result<Exit> {
    let manifest = Manifest::read(&args.file)?;
    let checked = validate::check(&manifest, namespace);
    print_to_stderr(&checked.excerpts());
    if !checked.is_valid() || checked.sets.is_empty() {
        note(&format!("error: nothing to simulate in {}: {}", manifest.source.name, checked.verdict()));
        return Ok(Exit::Negative);
    }
    let (set, notes) = prepare(checked.sets[&validate::choose(&manifest, args.name.as_deref())?].clone())?;
    for fault in &args.fail {
        for target in fault.peers.iter().chain([&fault.target]) {
            target.find(&set.base).with_context(|| format!("--fail {}", fault.text))?;
        }
    }
    let mut settings = Settings::default();
    settings.default_backoff_max_seconds = args.default_backoff_max_seconds;
    let world = World::start(&set, settings)?;
    let jobs = world.set()?.ledger().0.entries.iter().map(|accounts| i64::from(accounts.open())).sum();
    let (name, mut play, mut steps) = (set.base.name_any(), Play::new(world), Vec::new());
    for fault in &args.fail {
        for _ in 0..fault.times {
            let step = play.step(fault).with_context(|| format!("--fail {}", fault.text))?;
            let is_last = play.is_over() || !step.restarts();
            steps.push(step);
            if is_last {
                break;
            }
        }
    }
    let story = Story { name, jobs, notes, steps, end: play.finish()? };
    match args.output {
        Some(format) => format.print(&story)?,
        None => print(&draw::draw(&story))?,
    }
    Ok(Exit::Success)
}

/// The set as admission would store it and as it would be once it runs, and notes on the difference.
fn prepare(mut manifest: Value) -> anyhow::Result<(ExtendedJobSet, Vec<String>)> {
    admission::apply_defaults(&mut manifest);
    if manifest["spec"]["failurePolicy"]["restartStrategy"] == "InPlaceRestart" {
        // The barrier counts pods, and one for each Job stands for all.
        for replicated_job in
            manifest.pointer_mut("/spec/replicatedJobs").and_then(Value::as_array_mut).into_iter().flatten()
        {
            let job = &mut replicated_job["template"]["spec"];
            (job["parallelism"], job["completions"]) = (1.into(), 1.into());
        }
    }
    let mut whole: ExtendedJobSet = serde_json::from_value(manifest)?;
    (whole.spec, whole.status) = (whole.spec_in_force()?.into_owned(), Default::default());
    let set = &mut whole.base;
    let Policy { failure, indexes, active_deadline_seconds } = Policy::of(set)?;
    let (failure, indexes) = (failure.map(|policy| policy.into_owned()), indexes.into_owned());
    set.annotations_mut().remove(keys::POLICY);
    if set.metadata.name.as_deref().is_none_or(str::is_empty) {
        set.metadata.name = set.metadata.generate_name.take().map(|prefix| prefix + "xxxxx");
    }
    (set.status, set.metadata.deletion_timestamp) = (None, None);
    let spec = &mut set.spec;
    spec.ttl_seconds_after_finished = None;
    (spec.failure_policy, spec.index_policies, spec.active_deadline_seconds) =
        (failure, indexes, active_deadline_seconds);

    let mut notes = Vec::new();
    if spec.is_suspended() || spec.is_managed_elsewhere() {
        (spec.suspend, spec.managed_by) = (None, None);
        notes.push("It runs here at once, whatever suspend and managedBy say.".into());
    }
    // It decides when a Job runs and never what its failure costs, and any index must be there to fail.
    if spec.index_policies.iter_mut().filter_map(|policy| policy.max_active.take()).count() > 0 {
        notes.push("They all run at once here, whatever maxActive says.".into());
    }
    // The policy decides what restarts, and the supervisor only how.
    if whole.spec.supervisor.take().is_some() {
        notes.push(
            "Its restarts replace Jobs here, where the supervisor would restart only processes.".into(),
        );
    }
    Ok((whole, notes))
}
