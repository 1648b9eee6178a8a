//! The supervisor, with its real agent beside simulated pods. `e2e/tests/nodes` has it in real containers.

mod hangs;
mod peers;
mod process;
mod restarts;
mod setup;

use std::sync::atomic::{AtomicU32, Ordering};

use jobset_e2e::supervisor::{self, Agent};
use jobset_e2e::{Bed, ControllerOptions, Object, Setup, yaml};
use serde_json::{Value, json};

use crate::story::FIRST;

const POLICY: &str = "
    supervisor: {maxProcessRestartsInARow: 100}
    failureReasons: [{name: BadConfig, outputPattern: 'no such \\w+'}]
    failurePolicy:
      maxRestarts: 20
      backoff: {maxSeconds: 0}
      rules:
      - {name: disrupted, action: RestartJobSetAndIgnoreMaxRestarts, onPodFailureReasons: [Disrupted]}
      - {name: fatal, action: FailJobSet, onExitCodes: {operator: In, values: [42]}}
      - {name: alone, action: RestartJob, onExitCodes: {operator: In, values: [7]}}
      - {name: giveUp, action: FailJob, onExitCodes: {operator: In, values: [9]}}";

pub(crate) async fn bed_in(namespace: &str) -> Bed {
    let controller = ControllerOptions { args: supervisor::flags(namespace), ..ControllerOptions::default() };
    let namespace = Some(namespace.to_owned());
    let bed = Bed::with(Setup { namespace, controller, start_controller: false, ..Setup::default() }).await;
    supervisor::prepare(&bed.api).await;
    bed
}

async fn bed() -> Bed {
    static COUNT: AtomicU32 = AtomicU32::new(0);
    let bed = bed_in(&format!("supervised-{}", COUNT.fetch_add(1, Ordering::Relaxed))).await;
    bed.controller.start();
    bed
}

/// A set of `jobs` Jobs of one pod, named `NAME-w-INDEX`, with `edits` merged into its spec.
pub(crate) fn manifest(name: &str, jobs: u32, edits: &str) -> Value {
    let container = json!({"name": "main", "image": "busybox", "command": ["sh", "-c", Agent::SCRIPT]});
    let pod = json!({"restartPolicy": "Never", "serviceAccountName": "default", "containers": [container]});
    let job =
        json!({"backoffLimit": 0, "completionMode": "Indexed", "completions": 1, "template": {"spec": pod}});
    let mut spec = yaml(POLICY);
    spec["replicatedJobs"] = json!([{"name": "w", "replicas": jobs, "template": {"spec": job}}]);
    json_patch::merge(&mut spec, &yaml(edits));
    json!({"apiVersion": "jobset.x-k8s.io/v1alpha2", "kind": "JobSet", "metadata": {"name": name}, "spec": spec})
}

/// The set `js`, with an agent in each pod and every process running.
async fn running<const JOBS: usize>(edits: &str) -> (Bed, [Agent; JOBS]) {
    let bed = bed().await;
    bed.create(&manifest("js", JOBS.try_into().unwrap(), edits).to_string()).await;
    let agents = start_agents(&bed, FIRST).await;
    until_attempt(&bed, &agents, 0).await;
    bed.until_set("js", "all to be ready", |set| set.replicated_job("w")["ready"] == JOBS).await;
    (bed, agents)
}

pub(crate) async fn start_agent(bed: &Bed, index: usize, attempt: (u32, u32)) -> Agent {
    Agent::start(&bed.api, &bed.running(&format!("js-w-{index}"), attempt).await).await
}

pub(crate) async fn start_agents<const JOBS: usize>(bed: &Bed, attempt: (u32, u32)) -> [Agent; JOBS] {
    let agents = futures::future::join_all((0..JOBS).map(|index| start_agent(bed, index, attempt))).await;
    agents.try_into().ok().unwrap()
}

pub(crate) async fn until_attempt<'a>(bed: &Bed, agents: impl IntoIterator<Item = &'a Agent>, attempt: u32) {
    for agent in agents {
        let what = format!("attempt {attempt} in {}", agent.pod.name());
        bed.until(&what, async || agent.attempts().contains(&attempt).then_some(())).await;
    }
}

/// The status, once it has this many failure records.
async fn until_records(bed: &Bed, count: usize) -> Value {
    let set = bed.until_set("js", "its records", |set| set.items("/status/failures").len() == count).await;
    set["status"].clone()
}
