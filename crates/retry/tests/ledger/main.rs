//! The ledger, through its public face and its stored form.
#![allow(clippy::unwrap_used, clippy::panic)]

mod backoff;
mod budgets;
mod fixtures;
mod fuzz;
mod model;
mod storage;
mod summary;
mod sweeps;

use jiff::{SignedDuration, Timestamp};
use jobset_api::{Action, JobSetSpec, JobSetStatus, Sweep};
use jobset_retry::{Attempt, Ledger, Limits, Ruling, Schedule, Slot};
use proptest::test_runner::{Config, RngSeed};
use serde_json::{Value, json};

fn seeded(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}

/// Replicated Jobs `e0`, `e1` and so on, of these sizes.
fn spec(sizes: &[u32]) -> JobSetSpec {
    let replicated_job =
        |(replicas, at): (&u32, u32)| json!({"name": format!("e{at}"), "replicas": replicas, "template": {}});
    serde_json::from_value(
        json!({"replicatedJobs": sizes.iter().zip(0..).map(replicated_job).collect::<Vec<_>>()}),
    )
    .unwrap()
}

/// A status whose one replicated Job has these fields.
fn status_with(mut item: Value) -> JobSetStatus {
    item["name"] = json!("e0");
    for count in ["ready", "succeeded", "failed", "active", "suspended"] {
        item[count] = json!(0);
    }
    serde_json::from_value(json!({"replicatedJobsStatus": [item]})).unwrap()
}

fn read(spec: &JobSetSpec, status: &JobSetStatus) -> Ledger {
    let (ledger, damage) = Ledger::read(spec, status);
    assert_eq!(damage, []);
    ledger
}

fn sweep(fields: Value) -> Sweep {
    serde_json::from_value(fields).unwrap()
}

fn fresh(sizes: &[u32]) -> Ledger {
    read(&spec(sizes), &JobSetStatus::default())
}

/// Seconds after a moment that is not a whole second.
fn at(seconds: i64) -> Timestamp {
    Timestamp::from_microsecond(1_800_000_000_123_456).unwrap() + SignedDuration::from_secs(seconds)
}

fn slot(entry: usize, index: u32) -> Slot {
    Slot { entry, index }
}

fn limits(max_restarts: u32) -> Limits {
    let schedule = Schedule::new(None, Schedule::DEFAULT_MAX_SECONDS);
    Limits { max_restarts, max_consecutive: None, max_per_index: None, schedule }
}

fn failed(time: Timestamp) -> Attempt {
    Attempt { failed_at: time, recorded_at: time, never_started: false }
}

/// Applies a restart that must go through, and returns its wait in seconds.
fn wait(ledger: &mut Ledger, action: Action, slot: Slot, limits: Limits, attempt: Attempt) -> i64 {
    match ledger.apply(action, slot, limits, attempt) {
        Ruling::Restart { streak, .. } => streak.not_before().duration_since(attempt.recorded_at).as_secs(),
        other => panic!("expected a restart, got {other:?}"),
    }
}
