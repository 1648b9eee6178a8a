//! What the API server says of a drill, without the times and UIDs that differ from run to run.

use std::collections::{BTreeMap, HashSet};
use std::time::{Duration, Instant};

use jobset_e2e::{Bed, JOBS, JOBSETS, Object, PATIENCE, PODS, SERVICES, yaml};
use serde_json::{Map, Value, json};

use super::drill::SET_UID;

/// The record of a drill with no faults. A Job is written with the attempt of its set and its own.
const EXPECTED: &str = "
gang:
  verdict: Failed ReachedMaxRestarts
  counters: {restarts: 2, restartsCountTowardsMax: 1, totalRestarts: 2, restartsRemaining: 0, executionAttempts: 2}
  streak: 2
  replicated_jobs: {w: {succeeded: 0, failed: 1, failedIndexes: '0'}}
  failures:
  - gang-w-0 exit 1 FailJobSet
  - gang-w-0 exit 1 RestartJobSet
  - gang-w-1 exit 42 RestartJobSetAndIgnoreMaxRestarts
  created: [gang-w-0 0/0, gang-w-0 1/0, gang-w-0 2/0, gang-w-1 0/0, gang-w-1 1/0, gang-w-1 2/0]
  left: [gang-w-0 2/0]
roles:
  verdict: Completed AllJobsCompleted
  counters: {restarts: 0, totalRestarts: 2, restartsRemaining: 0, executionAttempts: 1}
  streak: 0
  replicated_jobs:
    a: {succeeded: 1, failed: 0, completedIndexes: '0', jobRestarts: [1], jobRestartsCountTowardsMax: [1]}
    b: {succeeded: 2, failed: 0, completedIndexes: '0,1', restarts: 1, restartsCountTowardsMax: 1}
  failures: [roles-a-0 exit 1 RestartJob, roles-b-0 exit 1 RestartReplicatedJob]
  created: [roles-a-0 0/0, roles-a-0 0/1, roles-b-0 0/0, roles-b-0 0/1, roles-b-1 0/0, roles-b-1 0/1]
  left: [roles-a-0 0/1, roles-b-0 0/1, roles-b-1 0/1]
sweep:
  verdict: Completed AllJobsCompleted
  counters: {restarts: 0, totalRestarts: 2, restartsRemaining: 0, executionAttempts: 0}
  streak: 0
  replicated_jobs:
    w: {succeeded: 2, failed: 1, completedIndexes: '0,1', failedIndexes: '2', jobRestarts: [0, 1, 1]}
    report: {succeeded: 1, failed: 0, completedIndexes: '0'}
  failures: [sweep-w-1 exit 1 RestartJob, sweep-w-2 exit 1 FailJob, sweep-w-2 exit 1 RestartJob]
  created: [sweep-report-0 0/0, sweep-w-0 0/0, sweep-w-1 0/0, sweep-w-1 0/1, sweep-w-2 0/0, sweep-w-2 0/1]
  left: [sweep-report-0 0/0]
orphans: []";

/// Waits for the last deletions and counts. A Job or a charge too many never leaves the record.
pub(super) async fn assert_as_without_faults(bed: &Bed) {
    let (expected, deadline) = (yaml(EXPECTED), Instant::now() + PATIENCE);
    loop {
        let differences = json_patch::diff(&expected, &record(bed).await);
        if differences.is_empty() {
            return;
        }
        if Instant::now() > deadline {
            bed.fail(&format!("the record differs from that of a run with no faults: {differences:#}")).await;
        }
        tokio::time::sleep(Duration::from_secs(1)).await;
    }
}

async fn record(bed: &Bed) -> Value {
    let (sets, left) = (bed.api.list(JOBSETS).await, bed.api.list(JOBS).await);
    let created = created_jobs(bed).await;
    let mut record: Value = sets.iter().map(|set| (set.name(), of_set(set, &created, &left))).collect();

    let owners: HashSet<_> = sets.iter().chain(&left).map(Object::uid).collect();
    let children = [left.clone(), bed.api.list(PODS).await, bed.api.list(SERVICES).await].concat();
    let orphans =
        children.iter().filter(|child| !owners.contains(child.text("/metadata/ownerReferences/0/uid")));
    record["orphans"] = orphans.map(Object::name).collect();
    record
}

/// Both sources count: a killed server may not log its last request, and a watch has a gap at a 410.
async fn created_jobs(bed: &Bed) -> Vec<Value> {
    let logged = bed.writes().into_iter().map(|mut write| write["responseObject"].take());
    let watched = bed.jobs.created().await.into_iter().map(|job| (*job).clone());
    let jobs = logged.filter(|answer| answer["kind"] == "Job").chain(watched);
    jobs.map(|job| (job.uid().to_owned(), job)).collect::<BTreeMap<_, _>>().into_values().collect()
}

fn of_set(set: &Value, created: &[Value], left: &[Value]) -> Value {
    let jobs = |jobs: &[Value]| {
        let own = jobs.iter().filter(|job| job.label(SET_UID) == set.uid());
        sorted(own.map(|job| format!("{} {}/{}", job.name(), job.attempt().0, job.attempt().1)))
    };
    let failures = set.items("/status/failures").iter();
    let replicated_jobs = set.items("/status/replicatedJobsStatus").iter().map(|replicated_job| {
        let outcomes = ["succeeded", "failed", "completedIndexes", "failedIndexes"];
        let charges = ["restarts", "restartsCountTowardsMax", "jobRestarts", "jobRestartsCountTowardsMax"];
        (replicated_job.text("/name"), pick(replicated_job, &[outcomes, charges].concat()))
    });
    let counters =
        ["restarts", "restartsCountTowardsMax", "totalRestarts", "restartsRemaining", "executionAttempts"];
    json!({
        "verdict": format!("{} {}", set.text("/status/terminalState"), set.condition(set.phase()).text("/reason")),
        "counters": pick(&set["status"], &counters),
        "streak": set.number("/status/restartStreak/count"),
        "replicated_jobs": replicated_jobs.collect::<Value>(),
        "failures": sorted(failures.map(|f| format!("{} exit {} {}", f.text("/job"), f["exitCode"], f.text("/action")))),
        "created": jobs(created),
        "left": jobs(left),
    })
}

fn pick(object: &Value, fields: &[&str]) -> Map<String, Value> {
    fields.iter().filter_map(|&field| Some((field.to_owned(), object.get(field)?.clone()))).collect()
}

fn sorted(lines: impl Iterator<Item = String>) -> Vec<String> {
    let mut lines: Vec<_> = lines.collect();
    lines.sort();
    lines
}
