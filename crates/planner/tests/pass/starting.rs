use serde_json::json;

use crate::scene::State::*;
use crate::scene::{Scene, at};

#[test]
fn dependencies_hold_a_replicated_job_until_their_state_is_reached() {
    for (needs, first, starts) in [
        ("Ready", [Ready, Starting], false),
        ("Ready", [Ready, Ready], true),
        ("Ready", [Ready, Complete], true),
        ("Complete", [Ready, Complete], false),
        ("Complete", [Succeeding, Complete], false),
        ("Complete", [Complete, Complete], true),
    ] {
        let planned = Scene::new(&[("a", 2), ("b", 1)], json!({}))
            .with("/spec/replicatedJobs/1", "dependsOn", json!([{"name": "a", "status": needs}]))
            .jobs(&[("a-0", first[0]), ("a-1", first[1])])
            .after_saving()
            .plan();
        assert_eq!(planned.writes, ["create b-0"][..starts.into()], "{needs} {first:?}");
    }
}

#[test]
fn in_order_starts_one_replicated_job_at_a_time_but_creates_a_suspended_set_whole() {
    for (suspend, jobs, writes) in [
        (false, &[][..], &["create a-0"][..]),
        (false, &[("a-0", Starting)], &[]),
        (false, &[("a-0", Ready)], &["create b-0"]),
        (false, &[("a-0", Suspended), ("b-0", Suspended)], &["resume a-0"]),
        (false, &[("a-0", Ready), ("b-0", Suspended)], &["resume b-0"]),
        (true, &[], &["create a-0 suspended", "create b-0 suspended"]),
        (true, &[("a-0", Ready), ("b-0", Suspended)], &["suspend a-0"]),
    ] {
        let spec = json!({"suspend": suspend, "startupPolicy": {"startupPolicyOrder": "InOrder"}});
        assert_eq!(Scene::new(&[("a", 1), ("b", 1)], spec).jobs(jobs).plan().writes, writes, "{jobs:?}");
    }
}

#[test]
fn max_active_fills_free_places_with_the_lowest_open_indexes() {
    for (completed, failed, jobs, writes) in [
        ("", "", &[][..], &["create w-0", "create w-1"][..]),
        ("", "", &[("w-0", Ready), ("w-3", Starting)], &[]),
        ("0", "2", &[], &["create w-1", "create w-3"]),
        ("0", "", &[("w-0", Complete), ("w-1", Ready)], &["create w-2"]),
    ] {
        let planned =
            Scene::new(&[("w", 5)], json!({"indexPolicies": [{"replicatedJob": "w", "maxActive": 2}]}))
                .after_saving()
                .with("/status/replicatedJobsStatus/0", "completedIndexes", json!(completed))
                .with("/status/replicatedJobsStatus/0", "failedIndexes", json!(failed))
                .jobs(jobs)
                .plan();
        assert_eq!(planned.writes, writes, "{completed} {failed}");
    }
}

#[test]
fn only_blocking_recreate_waits_for_every_old_job() {
    for (strategy, writes) in
        [("Recreate", &["create w-1", "delete w-0"][..]), ("BlockingRecreate", &["delete w-0"])]
    {
        let planned = Scene::new(&[("w", 2)], json!({"failurePolicy": {"restartStrategy": strategy}}))
            .with("/status", "restarts", json!(1))
            .jobs(&[("w-0", Failed)])
            .plan();
        assert_eq!(planned.writes, writes);
    }
}

#[test]
fn a_wait_delays_creation_but_not_teardown() {
    let policy = json!({"maxRestarts": 9, "backoff": {"immediateRestarts": 0, "initialSeconds": 7}});
    let scene =
        Scene::new(&[("w", 1)], json!({"failurePolicy": policy})).jobs(&[("w-0", Failed)]).after_saving();
    assert_eq!(scene.plan().writes, ["delete w-0"]);

    let scene = scene.without_jobs();
    assert_eq!((scene.plan_at(6).writes, scene.plan_at(6).wake_at), (vec![], Some(at(7))));
    assert_eq!(scene.plan_at(7).writes, ["create w-0"]);
}

#[test]
fn a_huge_set_asks_for_a_bounded_number_of_jobs() {
    assert_eq!(Scene::new(&[("w", 100_000)], json!({})).plan().writes.len(), 500);
}

#[test]
fn planning_again_changes_nothing() {
    for (suspend, state) in
        [(false, Starting), (false, Ready), (false, Complete), (false, Failed), (true, Suspended)]
    {
        let scene = Scene::new(&[("w", 1)], json!({"suspend": suspend})).jobs(&[("w-0", state)]);
        let planned = scene.after_saving().plan_at(3600);
        assert_eq!((planned.saves, planned.writes, planned.wake_at), (false, vec![], None), "{state:?}");
    }
}
