use serde_json::json;

use crate::scene::State::*;
use crate::scene::{Scene, at};

#[test]
fn success_is_judged_first_then_the_deadline_then_failures() {
    let of_a = |operator| json!({"operator": operator, "targetReplicatedJobs": ["a"]});
    for (success, deadline, states, expected) in [
        (json!(null), 101, [Complete, Complete, Ready], "Running"),
        (json!(null), 101, [Complete, Complete, Succeeding], "AllJobsCompleted"),
        (json!(null), 101, [Complete, Complete, Failing], "FailedJobs"),
        (json!(null), 100, [Complete, Complete, Failing], "DeadlineExceeded"),
        (of_a("All"), 101, [Complete, Ready, Complete], "Running"),
        (of_a("All"), 100, [Complete, Succeeding, Failed], "AllJobsCompleted"),
        (of_a("Any"), 101, [Ready, Ready, Complete], "Running"),
        (of_a("Any"), 101, [Failed, Complete, Ready], "AllJobsCompleted"),
    ] {
        let spec = json!({"successPolicy": success, "activeDeadlineSeconds": deadline});
        let jobs: Vec<_> = ["a-0", "a-1", "b-0"].into_iter().zip(states).collect();
        let planned = Scene::new(&[("a", 2), ("b", 1)], spec).jobs(&jobs).plan();
        assert_eq!(planned.state(), expected, "{success} {deadline} {states:?}");
    }
}

#[test]
fn failed_indexes_end_the_set_by_its_limits() {
    for (field, limit, last, expected) in [
        ("maxActive", json!(4), Ready, "Running"),
        ("maxActive", json!(4), Complete, "FailedIndexes"),
        ("toleratedFailedIndexes", json!(1), Complete, "FailedIndexes"),
        ("toleratedFailedIndexes", json!("50%"), Complete, "AllJobsCompleted"),
        ("maxFailedIndexes", json!(2), Ready, "Running"),
        ("maxFailedIndexes", json!("49%"), Ready, "MaxFailedIndexesExceeded"),
    ] {
        let spec = json!({
            "failurePolicy": {"rules": [{"name": "r", "action": "FailJob"}]},
            "indexPolicies": [{"replicatedJob": "w", field: limit}],
        });
        let jobs = [("w-0", Failed), ("w-1", Complete), ("w-2", Failed), ("w-3", last)];
        let planned = Scene::new(&[("w", 4)], spec).jobs(&jobs).plan();
        assert_eq!(planned.state(), expected, "{field} {limit} {last:?}");
        assert_eq!(planned.status["replicatedJobsStatus"][0]["failedIndexes"], "0,2");
    }
}

#[test]
fn a_spent_budget_names_its_limit() {
    for (policy, per_index, expected) in [
        (json!({"maxRestarts": 1}), json!(null), "ReachedMaxRestarts"),
        (
            json!({"maxRestarts": 9, "maxConsecutiveRestarts": 1}),
            json!(null),
            "ReachedMaxConsecutiveRestarts",
        ),
        (json!({"maxRestarts": 9}), json!(1), "FailedIndexes"),
        (json!({"maxRestarts": 0}), json!(2), "Running"),
    ] {
        let indexes = json!([{"replicatedJob": "w", "maxRestartsPerIndex": per_index}]);
        let planned = Scene::new(&[("w", 1)], json!({"failurePolicy": policy, "indexPolicies": indexes}))
            .with("/spec/failurePolicy", "rules", json!([{"name": "r", "action": "RestartJob"}]))
            .jobs(&[("w-0", Failed)])
            .after_saving()
            .without_jobs()
            .job("w-0", Failed, (0, 1))
            .plan();
        assert_eq!(planned.state(), expected, "{policy} {per_index}");
    }
}

#[test]
fn a_finished_set_keeps_its_verdict_until_its_ttl() {
    let scene = Scene::new(&[("w", 1)], json!({"ttlSecondsAfterFinished": 30}))
        .jobs(&[("w-0", Complete)])
        .after_saving()
        .without_jobs();
    let planned = scene.clone().jobs(&[("w-0", Failed)]).plan_at(29);
    assert_eq!((planned.state(), planned.wake_at), ("AllJobsCompleted", Some(at(30))));
    assert_eq!(scene.plan_at(29).writes, [""; 0]);
    assert_eq!(scene.plan_at(30).writes, ["delete the set"]);
}

#[test]
fn a_job_that_ends_late_does_not_keep_an_expired_set() {
    let spec = json!({"successPolicy": {"operator": "Any"}, "ttlSecondsAfterFinished": 0});
    let ended = Scene::new(&[("w", 2)], spec).jobs(&[("w-0", Complete)]).after_saving();
    for state in [Succeeding, Failing] {
        let scene = ended.clone().jobs(&[("w-1", state)]);
        assert_eq!(scene.after_saving().plan().writes, ["delete the set"], "{state:?}");
    }
}

#[test]
fn the_write_that_ends_a_set_lists_and_counts_every_certain_outcome() {
    let spec = json!({"successPolicy": {"operator": "Any"}});
    let jobs = [("w-0", Complete), ("w-1", Succeeding), ("w-2", Failing), ("w-3", Ready)];
    let scene = Scene::new(&[("w", 4)], spec).jobs(&jobs);
    let status = scene.plan().status;
    let fields = ["completedIndexes", "succeeded", "failedIndexes", "failed"];
    assert_eq!(
        json!(fields.map(|field| &status["replicatedJobsStatus"][0][field])),
        json!(["0,1", 2, "2", 1])
    );

    let next = scene.after_saving().plan();
    assert_eq!((next.saves, next.writes), (false, vec!["delete w-3".to_owned()]));
}

#[test]
fn the_last_few_unready_jobs_are_named() {
    for (second, message) in [
        (Ready, "Waiting for 3 Jobs to be ready: js-w-0, js-w-2, js-w-3"),
        (Starting, "Waiting for 4 Jobs to be ready"),
    ] {
        let jobs = [("w-0", Starting), ("w-1", second), ("w-2", Starting), ("w-3", Starting)];
        assert_eq!(Scene::new(&[("w", 4)], json!({})).jobs(&jobs).plan().status["message"], message);
    }
}
