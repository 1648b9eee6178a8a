use jobset_retry::write_ranges;
use serde_json::{Value, json};

use super::job::JobState;
use super::*;

const NOW: &str = "2026-01-01T01:00:00Z";

fn set(replicas: u32, status: Value) -> StoredSet {
    set_with(replicas, json!({}), status)
}

fn set_with(replicas: u32, more: Value, status: Value) -> StoredSet {
    let mut spec = json!({"failurePolicy": {"maxRestarts": 3}, "replicatedJobs": [{"name": "w", "replicas": replicas, "template": {}}]});
    json_patch::merge(&mut spec, &more);
    json!({"metadata": {"name": "s", "namespace": "ns"}, "spec": spec, "status": status}).try_into().unwrap()
}

fn counts(more: Value) -> Value {
    let mut counts =
        json!({"name": "w", "ready": 0, "succeeded": 0, "failed": 0, "active": 0, "suspended": 0});
    counts.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    json!([counts])
}

fn job(index: u32, attempt: &str, spec: Value, status: Value) -> (String, JobState) {
    let labels = json!({jobset_api::keys::RESTART_ATTEMPT: attempt});
    let owners = json!([{"kind": "JobSet", "name": "s", "uid": "u", "controller": true}]);
    let metadata = json!({"name": format!("s-w-{index}"), "labels": labels, "ownerReferences": owners});
    let job = json!({"metadata": metadata, "spec": spec, "status": status});
    let job: Job = serde_json::from_value(job).unwrap();
    (job.name_any(), job.state)
}

fn drawn(set: &StoredSet, jobs: &Jobs) -> String {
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
        "replicatedJobsStatus": counts(json!({"completedIndexes": "0", "failedIndexes": "1"})),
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
            json!({"replicatedJobsStatus": counts(json!({"completedIndexes": done, "failedIndexes": "7"}))});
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
fn an_empty_replicated_job_and_a_damaged_status_are_drawn() {
    assert!(drawn(&set(0, Value::Null), &Jobs::new()).contains("no controller has looked"));
    let status = json!({"replicatedJobsStatus": counts(json!({"indexState": "?"}))});
    assert!(drawn(&set(2, status), &Jobs::new()).contains("indexState is not readable"));
}

#[test]
fn a_set_that_is_managed_elsewhere_is_shown_by_its_counts() {
    let ended = |kind| json!([{"type": kind, "status": "True", "reason": "Why", "message": "", "lastTransitionTime": NOW}]);
    for (status, expected) in [
        (
            json!({"conditions": ended("Completed"), "replicatedJobsStatus": counts(json!({"succeeded": 4}))}),
            "4/4 finished\n  ✓ 4 succeeded\n",
        ),
        (json!({"conditions": ended("Completed")}), "4/4 finished\n  ✓ 4 succeeded\n"),
        (
            json!({"conditions": ended("Failed"), "replicatedJobsStatus": counts(json!({"succeeded": 1, "failed": 1, "active": 2}))}),
            "2/4 finished\n  ✓ 1 succeeded  · 2 idle  ✗ 1 failed\n",
        ),
        (
            json!({"replicatedJobsStatus": counts(json!({"succeeded": 1, "ready": 2, "active": 3}))}),
            "1/4 finished\n  ✓ 1 succeeded  ● 2 running  ○ 1 starting\n",
        ),
        (
            json!({"replicatedJobsStatus": counts(json!({"succeeded": 99, "failed": -1}))}),
            "4/4 finished\n  ✓ 4 succeeded\n",
        ),
    ] {
        let text = drawn(&set_with(4, json!({"managedBy": "example.com/other"}), status), &Jobs::new());
        assert!(text.ends_with(expected), "{text}");
    }
}

#[test]
fn a_rule_is_not_blamed_for_what_its_limit_did() {
    let rules = json!([{"name": "again", "action": "RestartJob"}, {"name": "bad", "action": "FailJob"}]);
    for (rule, action, expected) in [
        ("again", "FailJob", "FailJob, with no restart left for rule again (RestartJob)"),
        ("again", "FailJobSet", "FailJobSet, with no restart left for rule again (RestartJob)"),
        ("", "FailJobSet", "FailJobSet, with no restart left for the default, RestartJobSet"),
        ("again", "RestartJob", "RestartJob by rule again"),
        ("bad", "FailJob", "FailJob by rule bad"),
        ("", "ReplaceJob", "ReplaceJob"),
    ] {
        let status = json!({"failures": [{"time": NOW, "job": "s-w-0", "rule": rule, "action": action}]});
        let text = drawn(&set_with(1, json!({"failurePolicy": {"rules": rules}}), status), &Jobs::new());
        assert!(text.contains(&format!("s-w-0: {expected}\n")), "{text}");
    }
}

#[test]
fn a_sweep_shows_what_is_cancelled_or_left_out_and_its_failures_by_cause() {
    let sweeps = json!({"sweeps": [{"replicatedJob": "w", "indexes": "0-9", "cancelledIndexes": "0,8,9"}]});
    let group = json!({"replicatedJob": "w", "reason": "OOMKilled", "exitCode": 137, "count": 2, "indexes": "3,4", "terminationMessage": "no\u{200b} room"});
    let status = json!({
        "phase": "Running", "replicatedJobsStatus": counts(json!({"completedIndexes": "0-2", "failedIndexes": "3-5"})),
        "failureSummary": {"groups": [group], "omittedGroups": 1, "omittedIndexes": 1},
    });
    let expected = "  8/10 finished
   0  ✓✓✓✗✗✗··-- __
  _ 2 left out  ✓ 3 succeeded  - 2 cancelled  · 2 idle  ✗ 3 failed
  Cancelled: 8, 9
  Failed: 3-5

Failed for good, by cause:
       2  exit code 137 (OOMKilled): w/3,4
          no\\u{200b} room
       1  of 1 rarer cause
";
    let text = drawn(&set_with(12, sweeps, status), &Jobs::new());
    assert!(text.ends_with(expected), "{text}");
}

#[test]
fn the_share_of_running_counts_the_present_state_and_not_the_queue() {
    for (state, expected) in [
        (json!("Running"), "running for 90% of 20m, 30s starting, 1m30s recovering, 1h queued besides"),
        (json!("Recovering"), "running for 40% of 20m, 30s starting, 11m30s recovering, 1h queued besides"),
        (json!("Queued"), "running for 80% of 10m, 30s starting, 1m30s recovering, 1h10m queued besides"),
        (json!(null), "running for 80% of 10m, 30s starting, 1m30s recovering, 1h queued besides"),
    ] {
        let spent = json!({
            "queuedSeconds": 3600, "startingSeconds": 30, "runningSeconds": 480, "recoveringSeconds": 90,
            "since": "2026-01-01T00:50:00Z", "state": state,
        });
        let text = drawn(&set(1, json!({"timeSpent": spent})), &Jobs::new());
        assert!(text.contains(&format!("Time:         {expected}\n")), "{text}");
    }
    assert!(!drawn(&set(1, json!({"timeSpent": {}})), &Jobs::new()).contains("Time:"));
}

#[test]
fn open_incidents_show_their_first_failure_and_their_likeliest_cause() {
    let record =
        json!({"time": NOW, "job": "s-w-1", "action": "RestartJob", "podReason": "NodeLost", "node": "n1"});
    let incident = json!({
        "state": "Restarting", "scope": "Job", "openedAt": "2026-01-01T01:00:00.000000Z", "deadline": NOW, "failedJobs": 1,
        "first": {"job": "s-w-0", "attempt": 0, "jobAttempt": 0},
        "cause": {"kind": "Node", "since": NOW, "action": "RestartJob", "record": record},
    });
    let text = drawn(&set(2, json!({"incidents": vec![incident; 5]})), &Jobs::new());
    let text = text.split_whitespace().collect::<Vec<_>>().join(" ");
    let expected = "Incident: s-w-0 failed first; the restart has begun, and is not charged yet. \
                    The likeliest cause is in s-w-1: NodeLost on n1";
    assert_eq!(text.matches(expected).count(), 3, "{text}");
    assert!(text.contains("and 2 more"), "{text}");
}
