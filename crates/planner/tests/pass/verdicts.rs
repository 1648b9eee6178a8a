use serde_json::{Value, json};

use crate::scene::Scene;
use crate::scene::State::*;

fn ruled(rules: Value) -> Scene {
    Scene::new(&[("a", 2), ("b", 1)], json!({"failurePolicy": {"maxRestarts": 3, "rules": rules}}))
}

#[test]
fn each_action_is_stored_before_anything_is_deleted() {
    let (set, group) = (["delete a-0", "delete a-1", "delete b-0"], ["delete a-0", "delete a-1"]);
    for (action, left, writes) in [
        ("RestartJobSet", 2, &set[..]),
        ("RestartJobSetAndIgnoreMaxRestarts", 3, &set),
        ("RestartReplicatedJob", 2, &group),
        ("RestartReplicatedJobAndIgnoreMaxRestarts", 3, &group),
        ("RestartJob", 2, &["delete a-0"]),
        ("RestartJobAndIgnoreMaxRestarts", 3, &["delete a-0"]),
        ("FailJob", 3, &[]),
        ("FailJobSet", 3, &["delete a-1", "delete b-0"]),
    ] {
        let scene = ruled(json!([{"name": "r", "action": action}])).jobs(&[
            ("a-0", Failing),
            ("a-1", Ready),
            ("b-0", Ready),
        ]);
        let first = scene.plan();
        assert_eq!(first.writes, [""; 0], "{action}");
        assert_eq!(first.status["failures"][0]["action"], action);

        let second = scene.after_saving().plan();
        assert_eq!(second.writes, writes, "{action}");
        assert_eq!(second.status["restartsRemaining"], left, "{action}");
    }
}

#[test]
fn failures_seen_together_cost_what_the_widest_verdict_leaves() {
    for (of_a, of_b, total, left) in [
        ("RestartJob", "RestartJob", 3, 0),
        ("RestartReplicatedJob", "RestartJob", 2, 1),
        ("RestartJobSet", "RestartJobSet", 1, 2),
        ("RestartJob", "RestartJobSet", 1, 2),
        ("RestartJob", "RestartJobSetAndIgnoreMaxRestarts", 1, 3),
    ] {
        let rules = json!([{"name": "a", "action": of_a, "targetReplicatedJobs": ["a"]}, {"name": "b", "action": of_b}]);
        let status = ruled(rules).jobs(&[("a-0", Failed), ("a-1", Failed), ("b-0", Failed)]).plan().status;
        assert_eq!([&status["totalRestarts"], &status["restartsRemaining"]], [total, left], "{of_a} {of_b}");
    }
}

#[test]
fn a_stale_job_is_never_judged() {
    let planned = ruled(json!([]))
        .with("/status", "restarts", json!(1))
        .job("a-0", Failed, (0, 0))
        .job("a-1", Ready, (1, 0))
        .job("b-0", Ready, (1, 0))
        .plan();
    assert_eq!(planned.writes, ["delete a-0"]);
    assert_eq!((&planned.status["restarts"], &planned.status["failures"]), (&json!(1), &Value::Null));
}

#[test]
fn a_job_killed_by_its_suspension_meets_no_rule() {
    let planned = ruled(json!([{"name": "r", "action": "FailJobSet"}]))
        .with("/spec", "suspend", json!(true))
        .jobs(&[("a-0", FailedWhileSuspended), ("a-1", Suspended), ("b-0", Suspended)])
        .plan();
    assert_eq!(planned.state(), "Suspended");
    assert_eq!(planned.status["replicatedJobsStatus"][0]["jobRestarts"], json!([1, 0]));
    assert_eq!(planned.status["restartsRemaining"], 3);
}

#[test]
fn the_startup_deadline_fails_only_jobs_that_were_never_ready() {
    for (state, seconds, reason) in
        [(Starting, 101, None), (Starting, 100, Some("StartupDeadlineExceeded")), (Ready, 100, None)]
    {
        let policy = json!({"maxRestarts": 1, "startupDeadlineSeconds": seconds});
        let planned = Scene::new(&[("w", 1)], json!({"failurePolicy": policy}))
            .with("/status", "startupDeadlineSince", json!(crate::scene::at(-500)))
            .jobs(&[("w-0", state)])
            .plan();
        assert_eq!(planned.status["failures"][0]["reason"].as_str(), reason, "{state:?} {seconds}");
    }
}

#[test]
fn a_watch_that_is_behind_fails_no_job_by_the_startup_deadline() {
    for (stored, restarts) in [(&[("w-0", Starting)][..], 1), (&[("w-0", Ready)], 0), (&[], 0)] {
        let policy = json!({"maxRestarts": 1, "startupDeadlineSeconds": 60});
        let planned = Scene::new(&[("w", 1)], json!({"failurePolicy": policy}))
            .with("/status", "startupDeadlineSince", json!(crate::scene::at(-500)))
            .jobs(&[("w-0", Starting)])
            .unseen(stored)
            .plan();
        assert_eq!(planned.status["restarts"], restarts, "{stored:?}");
    }
}
