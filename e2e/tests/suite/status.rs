//! The status always says why, in a form that other controllers can read.

use std::time::Duration;

use http::Method;
use jobset_e2e::{
    Bed, ControlPlane, ControllerOptions, Exit, Fate, Fault, Mishap, Object, PODS, PlaneOptions, Proxy, Setup,
};
use serde_json::{Value, json};

use crate::story::*;

#[tokio::test]
async fn a_refusal_that_happens_to_mention_metadata_uid_is_reported() {
    let env = "[{name: LABELS, valueFrom: {fieldRef: {fieldPath: metadata.labels}}}]";
    let pod = format!("containers: [{{name: main, image: busybox, env: {env}}}]");
    let bed = start([replicated_job("w", 1).pod(&pod)], "{}").await;
    until_message(&bed, "fieldRef.fieldPath").await;
    assert_mentions(bed.until_event("js", "JobCreationFailed").await.text("/note"), &["metadata.labels"]);
}

#[tokio::test]
async fn a_stray_404_on_a_status_write_does_not_retire_the_set() {
    let proxy = Proxy::start(&*ControlPlane::shared().await).await;
    let mut fault = Some(Fault::Before(Mishap::Status(404)));
    proxy.script(move |call| fault.take_if(|_| call.method != Method::GET && call.resource() == "jobsets"));
    let controller = ControllerOptions { kubeconfig: Some(proxy.kubeconfig()), ..Default::default() };
    let bed = Bed::with(Setup { controller, ..Setup::default() }).await;
    bed.nodes.script(|_| Fate::succeed());
    submit(&bed, [replicated_job("w", 1)], "{}").await;
    bed.until_phase("js", "Completed").await;
    assert_eq!(proxy.count(|one| one.fault.is_some() && one.call.uri.path().ends_with("/status")), 1);
}

#[tokio::test]
async fn pods_that_the_api_server_refuses_are_explained() {
    // The Job controller sends its Events one at a time, and among other tests' this one can wait for minutes.
    let plane = Some(ControlPlane::start(PlaneOptions::default()).await);
    let bed = Bed::with(Setup { plane, ..Setup::default() }).await;
    submit(&bed, [replicated_job("w", 1).pod("priorityClassName: no-such-class")], "{}").await;
    assert_mentions(until_message(&bed, "no-such-class").await.text("/status/message"), &["js-w-0"]);
}

#[tokio::test]
async fn a_container_that_has_exited_while_another_runs_on_is_named() {
    let containers = "containers: [{name: trainer, image: a}, {name: uploader, image: b}]";
    let bed = start([replicated_job("w", 1).pod(containers)], "{}").await;
    let pod = bed.running("js-w-0", FIRST).await;
    bed.nodes.exit_container(&pod, Exit::code(7)).await;
    assert_mentions(until_message(&bed, "trainer").await.text("/status/message"), &[pod.name(), " 7"]);
}

#[tokio::test]
async fn a_failed_set_counts_its_failed_job_while_a_pod_is_stuck() {
    let bed = start([replicated_job("w", 1).pods(2)], "{}").await;
    until_count(&bed, "w", "ready", 1).await;
    let stuck = bed.until_pod("index 1", |pod| pod.pod_index() == 1).await;
    let culprit = bed.until_pod("index 0", |pod| pod.pod_index() == 0).await;
    bed.nodes.kill(stuck.node());
    bed.nodes.set(&culprit, Fate::exit(1)).await;
    until_failed(&bed, "FailedJobs").await;
    let failed = bed.sets.first("the failure", |change| change.object.is("Failed")).await.object;
    assert_has(failed.replicated_job("w"), "{failed: 1, active: 0, ready: 0, succeeded: 0}");
    assert!(!bed.api.get(PODS, stuck.name()).await.has_ended());
}

/// Takes a set through every other condition first.
async fn the_outcome_is_the_last_condition(code: i32, outcome: &str) {
    let spec =
        "{suspend: true, startupPolicy: {startupPolicyOrder: InOrder}, failurePolicy: {maxRestarts: 1}}";
    let bed = start([replicated_job("w", 1)], spec).await;
    bed.until_phase("js", "Suspended").await;
    bed.edit("js", json!({"suspend": false})).await;
    bed.until_set("js", "started in order", |set| set.is("StartupPolicyCompleted")).await;
    bed.end("js-w-0", FIRST, Fate::exit(1)).await;
    bed.until_set("js", "running again", |set| set["status"]["restarts"] == 1 && set.phase() == "Running")
        .await;
    bed.end("js-w-0", (1, 0), Fate::exit(code)).await;
    bed.until_phase("js", outcome).await;

    for change in bed.sets.history().await.iter().filter(|change| change.object.is(outcome)) {
        let (last, earlier) = change.object.items("/status/conditions").split_last().unwrap();
        assert_has(last, &format!("{{type: {outcome}, observedGeneration: null}}"));
        assert!(earlier.len() >= 3 && earlier.iter().all(|other| other["status"] == "False"), "{earlier:#?}");
    }
}

#[tokio::test]
async fn the_terminal_condition_comes_last_is_the_only_true_one_and_has_no_generation() {
    tokio::join!(
        the_outcome_is_the_last_condition(0, "Completed"),
        the_outcome_is_the_last_condition(1, "Failed")
    );
}

#[tokio::test]
async fn an_in_place_barrier_takes_two_status_writes_however_many_pods_come_to_it() {
    let workers =
        replicated_job("w", 1).pods(10).job("{backoffLimit: 2147483647, podReplacementPolicy: Failed}");
    let bed = start([workers], "failurePolicy: {maxRestarts: 1, restartStrategy: InPlaceRestart}").await;
    until_count(&bed, "w", "ready", 1).await;
    let pass_the_barrier = async |attempt: u32| -> Value {
        let note = json!({"jobset.sigs.k8s.io/in-place-restart-attempt": attempt.to_string()});
        for pod in bed.api.list(PODS).await {
            bed.api.patch(PODS, pod.name(), json!({"metadata": {"annotations": note}})).await;
            // Or one pass could see them all.
            tokio::time::sleep(Duration::from_millis(250)).await;
        }
        bed.until_set("js", "the barrier", |set| set["status"]["currentInPlaceRestartAttempt"] == attempt)
            .await
    };
    let before = pass_the_barrier(0).await.version();
    let after = pass_the_barrier(1).await.version();
    let mut versions = bed.sets.history().await;
    versions.retain(|change| (before + 1..=after).contains(&change.object.version()));
    let statuses: Vec<_> = versions.iter().map(|change| &change.object["status"]).collect();
    assert_eq!(statuses.len(), 2, "{statuses:#?}");
}
