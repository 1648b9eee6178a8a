//! How stale Jobs and their pods go away, in both modes.

use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;
use std::time::Duration;

use futures::future::join_all;
use jobset_e2e::{
    Bed, Change, ControlPlane, ControllerOptions, Fate, JOBS, Manager, Object, PATIENCE, PODS, PlaneOptions,
    Setup,
};
use serde_json::{Value, json};

use crate::story::*;

const BLOCKING: &str = "failurePolicy: {maxRestarts: 1, restartStrategy: BlockingRecreate}";
const SECOND: (u32, u32) = (1, 0);
/// The requests of a direct teardown, in order.
const STEPS: [&str; 4] = ["delete jobs", "deletecollection pods", "patch pods", "patch jobs"];

async fn plane(manager: Manager) -> Arc<ControlPlane> {
    ControlPlane::start(PlaneOptions { manager, ..PlaneOptions::default() }).await
}

async fn bed_on(plane: &Arc<ControlPlane>, flags: &[&str]) -> Bed {
    let args = flags.iter().map(ToString::to_string).collect();
    let controller = ControllerOptions { args, ..ControllerOptions::default() };
    Bed::with(Setup { plane: Some(plane.clone()), controller, ..Setup::default() }).await
}

async fn run_two_jobs(bed: &Bed) {
    submit(bed, [replicated_job("w", 2).pods(2)], BLOCKING).await;
    until_count(bed, "w", "ready", 2).await;
}

/// Which of [`STEPS`] the controller has taken.
fn steps_taken(bed: &Bed) -> BTreeSet<&'static str> {
    let step = |write: &Value| {
        let request = format!("{} {}", write.text("/verb"), write.text("/objectRef/resource"));
        STEPS.into_iter().find(|step| *step == request)
    };
    bed.writes().iter().filter_map(step).collect()
}

/// Waits until the second attempt has `count` running pods, and checks that the first left before it came.
async fn assert_clean_restart(bed: &Bed, count: usize) {
    let running = || bed.pods.live().iter().filter(|pod| pod.attempt() == SECOND && pod.is_running()).count();
    bed.until("the new pods", async || (running() == count).then_some(())).await;
    let mut old = HashSet::new();
    let mut has_restarted = false;
    for Change { object: pod, removed, .. } in bed.pods.history().await {
        match (pod.attempt(), removed) {
            (FIRST, true) => drop(old.remove(pod.name())),
            (FIRST, false) => drop(old.insert(pod.name().to_owned())),
            _ => {
                assert!(!pod.is_deleting(), "the current pod {} was deleted", pod.name());
                has_restarted = true;
            }
        }
        assert!(!has_restarted || old.is_empty(), "new pods exist beside {old:?}");
    }
    assert_eq!(bed.attempts("js-w-1").await, [FIRST, SECOND]);
    bed.until_set("js", "one restart", |set| set["status"]["restarts"] == 1).await;
}

#[tokio::test]
async fn only_direct_teardown_works_without_the_collector() {
    let plane = plane(Manager::Off).await;
    let manager = plane.start_manager();
    let (direct, collected) =
        tokio::join!(bed_on(&plane, &[]), bed_on(&plane, &["--teardown=garbage-collector"]));
    tokio::join!(run_two_jobs(&direct), run_two_jobs(&collected));
    drop(manager);

    tokio::join!(doom(&collected, "js-w-0"), doom(&direct, "js-w-0"));
    for job in ["js-w-0", "js-w-1"] {
        collected.until_job(job, "deleted", Object::is_deleting).await;
        direct.until_job(job, "replaced", |job| job.attempt() == SECOND).await;
    }
    assert_eq!(direct.api.list(PODS).await, [] as [Value; 0]);
    assert_eq!(collected.api.list(PODS).await.iter().filter(|pod| pod.is_running()).count(), 4);
    let told_to_stop = |change: &&Change| change.object["metadata"]["deletionGracePeriodSeconds"] == 30;
    let history = direct.pods.history().await;
    let graceful: HashSet<_> =
        history.iter().filter(told_to_stop).map(|change| change.object.uid()).collect();
    assert_eq!(graceful.len(), 4, "every pod gets its grace period");

    let _manager = plane.start_manager();
    tokio::join!(assert_clean_restart(&direct, 4), assert_clean_restart(&collected, 4));
    assert_eq!(steps_taken(&direct), STEPS.into());
    assert_eq!(steps_taken(&collected), [STEPS[0]].into());
}

#[tokio::test]
async fn a_controller_killed_after_any_step_still_restarts_the_set_once() {
    let plane = plane(Manager::Off).await;
    let manager = plane.start_manager();
    // Slow requests leave the time to kill it between two of them.
    let beds = join_all(STEPS.map(|_| bed_on(&plane, &["--kube-api-qps=4", "--kube-api-burst=1"]))).await;
    join_all(beds.iter().map(run_two_jobs)).await;
    drop(manager);

    join_all(beds.iter().zip(STEPS).map(async |(bed, step)| {
        doom(bed, "js-w-0").await;
        let taken = async {
            while !steps_taken(bed).contains(step) {
                tokio::time::sleep(Duration::from_millis(80)).await;
            }
        };
        if tokio::time::timeout(PATIENCE, taken).await.is_err() {
            bed.fail(&format!("the controller never came to {step}")).await;
        }
        bed.controller.kill();
        let jobs = bed.api.list(JOBS).await;
        for pod in bed.api.list(PODS).await {
            let has_its_job = jobs.iter().any(|job| job.uid() == pod.text("/metadata/ownerReferences/0/uid"));
            assert!(has_its_job, "after {step}, {} has outlived its Job", pod.name());
        }
        bed.controller.start();
    }))
    .await;
    let _manager = plane.start_manager();
    join_all(beds.iter().map(|bed| assert_clean_restart(bed, 4))).await;
}

#[tokio::test]
async fn a_restart_in_mid_start_lets_no_old_pod_meet_a_new_one() {
    // At its default rate the Job controller needs about 15 s for these pods, so the failure comes in time.
    let bed = bed_on(&plane(Manager::Stock).await, &[]).await;
    submit(&bed, [replicated_job("w", 8).pods(40)], BLOCKING).await;
    bed.until_job("js-w-7", "created", |_| true).await;
    bed.until("the first pods", async || (bed.pods.live().len() >= 10).then_some(())).await;
    doom(&bed, "js-w-7").await;
    assert_clean_restart(&bed, 320).await;
    let started = bed.pods.created().await.iter().filter(|pod| pod.attempt() == FIRST).count();
    assert!(started < 320, "the restart came after the start had ended");
}

#[tokio::test]
async fn foreign_finalizers_are_left_alone_and_waited_for() {
    const HOLD: &str = "example.com/hold";
    let bed = Bed::new().await;
    run_two_jobs(&bed).await;
    let pod = bed.running("js-w-0", FIRST).await;
    let finalizers = [HOLD, "batch.kubernetes.io/job-tracking"];
    bed.api.patch(PODS, pod.name(), json!({"metadata": {"finalizers": finalizers}})).await;
    bed.api.patch(JOBS, "js-w-1", json!({"metadata": {"finalizers": [HOLD]}})).await;
    bed.end("js-w-1", FIRST, Fate::exit(1)).await;

    let only_held = |object: &Value| object.is_deleting() && object.items("/metadata/finalizers") == [HOLD];
    bed.until_pod("held by the foreign finalizer alone", |now| now.uid() == pod.uid() && only_held(now))
        .await;
    bed.until_job("js-w-1", "held by the foreign finalizer alone", only_held).await;
    assert_eq!(bed.api.get(JOBS, "js-w-0").await.attempt(), FIRST, "a Job outlives its pods");

    let release = json!({"metadata": {"finalizers": null}});
    bed.api.patch(PODS, pod.name(), release.clone()).await;
    bed.api.patch(JOBS, "js-w-1", release).await;
    assert_clean_restart(&bed, 4).await;
}
