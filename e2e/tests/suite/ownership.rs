//! A set touches its own pods, and all of them.

use jobset_e2e::{Fate, JOBS, Object};
use serde_json::json;

use crate::story::*;

async fn a_copy_is_left_alone(strategy: &str) {
    let spec = format!("failurePolicy: {{maxRestarts: 1, restartStrategy: {strategy}}}");
    let bed = start([replicated_job("w", 1)], &spec).await;
    let mut copy = bed.until_job("js-w-0", "created", |_| true).await;
    let generated = json!({
        "controller-uid": null, "batch.kubernetes.io/controller-uid": null,
        "job-name": null, "batch.kubernetes.io/job-name": null,
    });
    let changes = json!({
        "metadata": {"name": "debug", "uid": null, "resourceVersion": null, "ownerReferences": null, "finalizers": null},
        "spec": {"selector": null, "template": {"metadata": {"labels": generated}}},
        "status": null,
    });
    json_patch::merge(&mut copy, &changes);
    bed.api.create(JOBS, &copy).await;
    let pod = bed.running("debug", FIRST).await;
    assert_eq!(pod.label("jobset.sigs.k8s.io/jobset-name"), "js");

    bed.end("js-w-0", FIRST, Fate::exit(1)).await;
    bed.running("js-w-0", (1, 0)).await;
    // A new controller has only the objects to go by.
    bed.controller.start();
    bed.end("js-w-0", (1, 0), Fate::succeed()).await;
    bed.until_phase("js", "Completed").await;
    let history = bed.pods.history().await;
    assert!(!history.iter().any(|change| change.object.job() == "debug" && change.object.is_deleting()));
}

#[tokio::test]
async fn the_pods_of_a_copied_job_are_not_deleted_or_waited_for() {
    tokio::join!(a_copy_is_left_alone("Recreate"), a_copy_is_left_alone("BlockingRecreate"));
}

#[tokio::test]
async fn a_blocking_restart_stops_the_pod_that_a_deleted_job_left_behind() {
    let spec = "failurePolicy: {maxRestarts: 1, restartStrategy: BlockingRecreate}";
    let bed = start([replicated_job("w", 2)], spec).await;
    until_count(&bed, "w", "ready", 2).await;
    let orphan = bed.running("js-w-1", FIRST).await;
    // With no propagation policy, a Job leaves its pods running.
    bed.api.try_delete(JOBS, "js-w-1", &json!({})).await.unwrap();
    let owner = orphan.text("/metadata/ownerReferences/0/uid");
    bed.until_job("js-w-1", "made again", |job| job.uid() != owner).await;

    bed.end("js-w-0", FIRST, Fate::exit(1)).await;
    bed.running("js-w-1", (1, 0)).await;
    let gone =
        bed.pods.first("it gone", |change| change.removed && change.object.uid() == orphan.uid()).await;
    let new = bed.jobs.first("a new Job", |change| change.object.attempt() != FIRST).await;
    assert!(gone.object.version() < new.object.version());
}
