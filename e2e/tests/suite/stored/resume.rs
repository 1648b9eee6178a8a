//! The controller, started on a cluster that holds a fixture.

use http::Method;
use jobset_e2e::{Bed, Fate, JOBS, JOBSETS, Object, Setup};
use serde_json::{Value, json};

use super::{announce, fixtures};
use crate::story::*;

/// Stores a fixture again, under new UIDs, and then starts a controller. Its Jobs get new pods.
pub(super) async fn restore(objects: &[Value]) -> Bed {
    restore_with(objects, Setup::default()).await
}

pub(super) async fn restore_with(objects: &[Value], setup: Setup) -> Bed {
    // A Job's key is a hash of its namespace and name.
    let namespace = Some(objects[0].text("/metadata/namespace").to_owned());
    let bed = Bed::with(Setup { namespace, start_controller: false, ..setup }).await;
    restore_into(&bed, objects).await;
    bed
}

pub(super) async fn restore_into(bed: &Bed, objects: &[Value]) {
    let (old, jobs) = objects.split_first().unwrap();
    let mut set = bed.api.create(JOBSETS, &as_new(old.clone())).await;
    set["status"] = old["status"].clone();
    let path = format!("{}/js/status?fieldValidation=Strict", bed.api.path(JOBSETS));
    let set = bed.api.send(Method::PUT, &path, "application/json", &set).await.unwrap();
    assert_eq!((&set["spec"], &set["status"]), (&old["spec"], &old["status"]), "the CRD must keep all of it");

    for job in jobs {
        let mut job = as_new(serde_json::from_str(&job.to_string().replace(old.uid(), set.uid())).unwrap());
        let labels = json!({"controller-uid": null, "batch.kubernetes.io/controller-uid": null});
        json_patch::merge(
            &mut job["spec"],
            &json!({"selector": null, "template": {"metadata": {"labels": labels}}}),
        );
        bed.api.create(JOBS, &job).await;
    }
    bed.controller.start();
}

fn as_new(mut object: Value) -> Value {
    json_patch::merge(
        &mut object,
        &json!({"metadata": {"uid": null, "resourceVersion": null}, "status": null}),
    );
    object
}

/// Asserts which Jobs the controller has created since, and that it found no fault with what was stored.
pub(super) async fn assert_created(bed: &Bed, expected: &[(&str, (u32, u32))]) {
    let writes = bed.writes();
    let jobs = writes.iter().map(|write| &write["responseObject"]).filter(|answer| answer["kind"] == "Job");
    let mut created: Vec<_> = jobs.map(|job| (job.name(), job.attempt())).collect();
    created.sort_unstable();
    assert_eq!(created, expected);
    let log = bed.controller.log();
    assert!(!log.contains("Invalid") && !log.contains("cannot read"), "{log}");
}

#[tokio::test]
async fn a_whole_set_restart_goes_on_with_its_streak_and_its_bad_nodes() {
    for objects in fixtures("whole-set") {
        let bed = restore(&objects).await;
        for attempt in [3, 4] {
            let pods = [bed.running("js-w-0", (attempt, 0)).await, bed.running("js-w-1", (attempt, 0)).await];
            assert!(pods.iter().all(|pod| pod.node() != "node-0"));
            let victim = pods.iter().find(|pod| pod.node() == "node-1").unwrap_or(&pods[0]);
            bed.nodes.set(victim, Fate::oom()).await;
        }
        let set = until_failed(&bed, "ReachedMaxConsecutiveRestarts").await;
        assert_has(&set["status"], "{restarts: 4, restartsRemaining: 1, avoidedNodes: [node-0, node-1]}");
        assert_eq!(set.items("/status/failures")[..3], *objects[0].items("/status/failures"));
        assert_created(
            &bed,
            &[("js-w-0", (3, 0)), ("js-w-0", (4, 0)), ("js-w-1", (3, 0)), ("js-w-1", (4, 0))],
        )
        .await;
    }
}

#[tokio::test]
async fn indexes_keep_their_outcomes_and_what_they_have_spent() {
    for objects in fixtures("indexes") {
        let bed = restore(&objects).await;
        // Its own budget of 2 is spent, so this is its last run.
        bed.end("js-shards-2", (0, 2), Fate::exit(1)).await;
        bed.end("js-group-0", (0, 1), Fate::succeed()).await;
        bed.end("js-solo-0", (0, 1), Fate::exit(1)).await;
        bed.end("js-solo-0", (0, 2), Fate::succeed()).await;

        let set = bed.until_phase("js", "Completed").await;
        assert_has(&set["status"], "{totalRestarts: 5, restartsRemaining: 0}");
        assert_has(
            set.replicated_job("shards"),
            "{completedIndexes: '0', failedIndexes: '1,2', jobRestarts: [0, 0, 2]}",
        );
        assert_created(&bed, &[("js-shards-2", (0, 2)), ("js-solo-0", (0, 2))]).await;
    }
}

#[tokio::test]
async fn a_wide_replicated_job_keeps_its_packed_counts() {
    for objects in fixtures("wide") {
        let bed = restore(&objects).await;
        bed.end("js-w-0", (0, 1), Fate::exit(1)).await;
        assert_eq!(until_failed(&bed, "ReachedMaxRestarts").await["status"]["totalRestarts"], 1);
        assert_created(&bed, &[("js-w-0", (0, 1))]).await;
    }
}

#[tokio::test]
async fn an_in_place_restart_passes_its_barrier_and_keeps_its_free_attempt() {
    for objects in fixtures("in-place") {
        let bed = restore(&objects).await;
        announce(&bed, &["js-w-0", "js-w-1"], 2).await;
        bed.until_set("js", "the barrier", |set| set["status"]["currentInPlaceRestartAttempt"] == 2).await;
        announce(&bed, &["js-w-0"], 3).await;
        until_failed(&bed, "ReachedMaxRestarts").await;
        assert_created(&bed, &[]).await;
        // An unknown digest of the template would have had them suspended and resumed.
        assert!(bed.jobs.history().await.iter().all(|change| change.object["spec"]["suspend"] == false));
    }
}

#[tokio::test]
async fn a_finished_set_does_not_run_again() {
    for objects in fixtures("finished") {
        let bed = restore(&objects).await;
        // Its deletion shows that the controller has looked at it.
        bed.edit("js", json!({"ttlSecondsAfterFinished": 0})).await;
        let gone = async || bed.api.try_get(JOBSETS, "js").await.unwrap().is_none().then_some(());
        bed.until("the set to expire", gone).await;
        assert_created(&bed, &[]).await;
    }
}
