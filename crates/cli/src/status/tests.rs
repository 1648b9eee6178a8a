use jobset_retry::write_ranges;
use serde_json::{Value, json};

use super::*;

const NOW: &str = "2026-01-01T01:00:00Z";

fn set(replicas: u32, status: Value) -> JobSet {
    let spec = json!({"failurePolicy": {"maxRestarts": 3}, "replicatedJobs": [{"name": "w", "replicas": replicas, "template": {}}]});
    serde_json::from_value(
        json!({"metadata": {"name": "s", "namespace": "ns"}, "spec": spec, "status": status}),
    )
    .unwrap()
}

fn entry(more: Value) -> Value {
    let mut entry =
        json!({"name": "w", "ready": 0, "succeeded": 0, "failed": 0, "active": 0, "suspended": 0});
    entry.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    json!([entry])
}

fn job(index: u32, attempt: &str, spec: Value, status: Value) -> (String, JobState) {
    let labels = json!({jobset_api::keys::RESTART_ATTEMPT: attempt});
    let owners = json!([{"kind": "JobSet", "name": "s", "uid": "u", "controller": true}]);
    let metadata = json!({"name": format!("s-w-{index}"), "labels": labels, "ownerReferences": owners});
    let job = json!({"metadata": metadata, "spec": spec, "status": status});
    let job: Job = serde_json::from_value(job).unwrap();
    (job.name_any(), job.state)
}

fn drawn(set: &JobSet, jobs: &Jobs) -> String {
    let now = NOW.parse().unwrap();
    console::strip_ansi_codes(&draw::draw(&Summary::new(set, jobs, now), now, false)).into_owned()
}

#[test]
fn a_small_set_shows_every_job() {
    let failure = json!({
        "time": "2026-01-01T00:57:55Z", "job": "s-w-1", "action": "FailJob", "rule": "bad", "container": "main",
        "exitCode": 2, "node": "n1", "terminationMessage": "no\u{7}\nrows",
    });
    let status = json!({
        "phase": "Running", "restarts": 1, "restartsCountTowardsMax": 1, "startTime": "2026-01-01T00:00:00Z",
        "message": "a backoff", "nextRestartTime": "2026-01-01T01:00:09.200000Z", "failures": [failure],
        "replicatedJobsStatus": entry(json!({"completedIndexes": "0", "failedIndexes": "1"})),
    });
    let jobs = Jobs::from([
        job(2, "1", json!({"parallelism": 2}), json!({"ready": 1, "succeeded": 1})),
        job(3, "1", json!({"parallelism": 2}), json!({"ready": 1})),
        job(4, "0", json!({}), json!({"ready": 1})),
        job(5, "1", json!({"suspend": true}), json!({})),
    ]);
    let expected = "\
JobSet ns/s: Running, started 1h ago
  Waiting:      a backoff
  Next restart: in 10s
  Restarts:     1; maxRestarts has 2 of 3 left

w  ██▒▒▒░░░░░░░░░░░░░░░  2/7 finished
  ✓✗●○↻=·     ✓ 1 succeeded  · 1 idle  = 1 suspended  ● 1 running  ○ 1 starting  ↻ 1 restarting  ✗ 1 failed

Failures, newest first:
    2m5s ago  s-w-1: FailJob by rule bad
              main exited with 2 on n1: no\\u{7} rows
";
    assert_eq!(drawn(&set(7, status), &jobs), expected);
}

#[test]
fn a_huge_set_stays_short_and_hides_no_failure() {
    for replicas in [11, 251, 10_000, 100_000] {
        let done = write_ranges((0..replicas).filter(|index| *index != 7), usize::MAX);
        let status =
            json!({"replicatedJobsStatus": entry(json!({"completedIndexes": done, "failedIndexes": "7"}))});
        let text = drawn(&set(replicas, status), &Jobs::new());
        assert!(text.lines().count() <= 12 && text.lines().all(|line| line.chars().count() <= 80), "{text}");
        assert_eq!(text.matches('✗').count(), 2, "one in the map and one in the legend:\n{text}");
        assert!(text.contains("█▒") && text.ends_with("Failed: 7\n"), "{text}");
    }
}

#[test]
fn a_set_of_another_controller_is_read_from_its_conditions_and_jobs() {
    let condition = |kind| json!({"type": kind, "status": "True", "reason": "Why", "message": "so", "lastTransitionTime": NOW});
    let status =
        json!({"terminalState": "Failed", "conditions": [condition("Suspended"), condition("Failed")]});
    let ended = |index, kind| job(index, "0", json!({}), json!({"conditions": [condition(kind)]}));
    let jobs =
        Jobs::from([ended(0, "Complete"), ended(1, "Failed"), job(2, "0", json!({}), json!({"ready": 1}))]);
    let text = drawn(&set(3, status), &jobs);
    assert!(
        text.starts_with("JobSet ns/s: Failed (Why)\n  Why:          so\n") && text.contains("✓✗·"),
        "{text}"
    );
}

#[test]
fn an_empty_entry_and_a_damaged_status_are_drawn() {
    assert!(drawn(&set(0, Value::Null), &Jobs::new()).contains("no controller has looked"));
    let status = json!({"replicatedJobsStatus": entry(json!({"indexState": "?"}))});
    assert!(drawn(&set(2, status), &Jobs::new()).contains("indexState is not readable"));
}
