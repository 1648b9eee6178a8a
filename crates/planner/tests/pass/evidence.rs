use serde_json::{Value, json};

use crate::scene::State::*;
use crate::scene::{Scene, at};

fn exit(code: i32, reason: &str, second: i64) -> Value {
    json!({"terminated": {"exitCode": code, "reason": reason, "startedAt": at(-90), "finishedAt": at(second)}})
}

fn pod(phase: &str, state: Value, last: Value) -> Value {
    json!({"phase": phase, "containerStatuses": [{"name": "main", "state": state, "lastState": last}]})
}

/// The record of the verdict, or of the likeliest cause while a pod has yet to stop.
fn cause(status: &Value) -> &Value {
    status["failures"].get(0).unwrap_or(&status["incidents"][0]["cause"]["record"])
}

#[test]
fn only_a_pods_own_failure_picks_a_rule() {
    let failed = |code, reason, second| pod("Failed", exit(code, reason, second), json!({}));
    let crash_loop = pod("Running", json!({"waiting": {"reason": "CrashLoopBackOff"}}), exit(2, "Error", -9));
    let mut preempted = failed(143, "Error", -3);
    preempted["conditions"] = json!([
        {"type": "DisruptionTarget", "status": "True", "reason": "PreemptionByScheduler", "lastTransitionTime": at(-5)},
    ]);
    // It was told to stop five seconds ago.
    let stopped = json!({"deletionTimestamp": at(25), "deletionGracePeriodSeconds": 30});
    for (metadata, status, rule) in [
        (json!({}), failed(2, "Error", -9), "two"),
        (json!({}), failed(1, "Error", -9), "other"),
        (json!({}), failed(137, "OOMKilled", -9), "memory"),
        (json!({}), failed(143, "Error", -9), "other"),
        (json!({}), pod("Succeeded", exit(0, "Completed", -3), exit(2, "Error", -9)), "rest"),
        (stopped.clone(), failed(2, "Error", -9), "two"),
        (stopped.clone(), failed(2, "Error", -3), "rest"),
        (stopped.clone(), failed(143, "Error", -5), "rest"),
        (stopped.clone(), crash_loop, "two"),
        (stopped, preempted, "moved"),
    ] {
        let rules = json!([
            {"name": "two", "action": "FailJob", "onExitCodes": {"operator": "In", "values": [2]}},
            {"name": "memory", "action": "FailJob", "onPodFailureReasons": ["OOMKilled"]},
            {"name": "other", "action": "FailJob", "onExitCodes": {"operator": "NotIn", "values": [2]}},
            {"name": "moved", "action": "FailJob", "onPodFailureReasons": ["Disrupted"]},
            {"name": "rest", "action": "FailJob"},
        ]);
        let planned = Scene::new(&[("w", 1)], json!({"failurePolicy": {"rules": rules}}))
            .jobs(&[("w-0", Failing)])
            .pod("w-0", 0, metadata.clone(), status.clone())
            .plan();
        assert_eq!(cause(&planned.status)["rule"], rule, "{metadata} {status}");
    }
}

#[test]
fn the_record_names_the_pod_that_matched() {
    let rule = json!({"name": "r", "action": "RestartJob", "onExitCodes": {"operator": "In", "values": [3]}});
    let policy = json!({"maxRestarts": 1, "avoidNodeAfterFailures": 1, "rules": [rule]});
    let status = Scene::new(&[("w", 1)], json!({"failurePolicy": policy}))
        .jobs(&[("w-0", Failed)])
        .pod("w-0", 0, json!({}), pod("Failed", exit(1, "Error", -9), json!({})))
        .pod("w-0", 1, json!({}), pod("Failed", exit(3, "Error", -8), json!({})))
        .plan()
        .status;
    let named = ["pod", "node", "container", "exitCode"].map(|field| &status["failures"][0][field]);
    assert_eq!(json!(named), json!(["js-w-0-1", "node-1", "main", 3]));
    assert_eq!(status["avoidedNodes"], json!(["node-1"]));
}

/// Whether a rule on exit code 2 matches a Job with these versions of one pod.
fn blames_exit_two(versions: &[(Value, Value)]) -> bool {
    let rule = json!({"name": "two", "action": "FailJob", "onExitCodes": {"operator": "In", "values": [2]}});
    let mut scene =
        Scene::new(&[("w", 1)], json!({"failurePolicy": {"rules": [rule]}})).jobs(&[("w-0", Failing)]);
    for (mut metadata, status) in versions.iter().cloned() {
        metadata["finalizers"] = json!(["batch.kubernetes.io/job-tracking"]);
        scene = scene.pod("w-0", 0, metadata, status);
    }
    cause(&scene.plan().status)["rule"] == "two"
}

#[test]
fn the_kubelets_final_delete_does_not_turn_a_shutdown_into_a_failure() {
    let told = json!({"deletionTimestamp": at(20), "deletionGracePeriodSeconds": 30});
    let gone = json!({"deletionTimestamp": at(-2), "deletionGracePeriodSeconds": 0});
    let running = pod("Running", json!({"running": {"startedAt": at(-90)}}), json!({}));
    for (second, blamed) in [(-11, true), (-10, false), (-5, false)] {
        let ended = pod("Failed", exit(2, "Error", second), json!({}));
        let versions =
            [(told.clone(), running.clone()), (gone.clone(), ended.clone()), (gone.clone(), ended)];
        assert_eq!(blames_exit_two(&versions), blamed, "{second}");
    }
}

#[test]
fn a_sidecar_that_is_stopped_after_the_main_container_is_no_cause() {
    for (second, blamed) in [(-10, true), (-9, false), (-7, false)] {
        let mut status = pod("Failed", exit(1, "Error", -9), json!({}));
        status["initContainerStatuses"] = json!([{"name": "proxy", "state": exit(2, "Error", second)}]);
        assert_eq!(blames_exit_two(&[(json!({}), status)]), blamed, "{second}");
    }
}

#[test]
fn nor_is_one_that_is_stopped_because_an_init_container_failed() {
    for (second, blamed) in [(-10, true), (-7, false)] {
        let mut status = pod("Failed", json!({"waiting": {"reason": "PodInitializing"}}), json!({}));
        status["initContainerStatuses"] = json!([
            {"name": "proxy", "state": exit(2, "Error", second)},
            {"name": "setup", "state": exit(1, "Error", -9)},
        ]);
        assert_eq!(blames_exit_two(&[(json!({}), status)]), blamed, "{second}");
    }
}

#[test]
fn restarting_all_containers_does_not_hide_the_real_exit() {
    let crashed = pod("Running", exit(2, "Error", -4), json!({}));
    let running = json!({"running": {"startedAt": at(-2)}});
    let overwritten = pod("Running", running, exit(137, "RestartingAllContainers", -3));
    assert!(blames_exit_two(&[(json!({}), crashed), (json!({}), overwritten)]));
}

#[test]
fn a_container_that_recovered_long_ago_is_no_cause() {
    for (second, blamed) in [(-3, true), (-3600, false)] {
        let status =
            pod("Running", json!({"running": {"startedAt": at(second)}}), exit(2, "Error", second - 1));
        assert_eq!(blames_exit_two(&[(json!({}), status)]), blamed, "{second}");
    }
}

#[test]
fn a_pod_that_holds_up_a_current_job_is_named_but_not_touched() {
    let spec = json!({"failurePolicy": {"teardownDeadlineSeconds": 1}});
    for (state, grace_ended, named) in [(Starting, -10, true), (Starting, -9, false), (Ready, -10, false)] {
        let deleted = json!({"deletionTimestamp": at(grace_ended), "deletionGracePeriodSeconds": 30});
        let planned = Scene::new(&[("w", 1)], spec.clone())
            .jobs(&[("w-0", state)])
            .pod("w-0", 0, deleted, json!({"phase": "Running"}))
            .plan();
        let message = planned.status["message"].as_str().unwrap_or_default();
        assert_eq!(message.starts_with("Pod js-w-0-0 on node node-1 is still"), named, "{message}");
        assert_eq!(planned.writes, [""; 0]);
    }
}
