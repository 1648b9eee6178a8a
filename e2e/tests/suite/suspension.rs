//! Suspending and resuming.

use jobset_e2e::{Bed, Fate, JOBS, JOBSETS, Node, Object, Setup};
use serde_json::{Value, json};

use crate::story::*;

/// A set of one Job, running on the spot node of two.
async fn running_on_spot() -> Bed {
    let nodes = vec![Node::new("spot", &[("spot", "yes")]), Node::new("reserved", &[("reserved", "yes")])];
    let bed = Bed::with(Setup { nodes, ..Setup::default() }).await;
    submit(
        &bed,
        [replicated_job("w", 1)
            .pod("{nodeSelector: {spot: 'yes'}, tolerations: [{key: spot, operator: Exists}]}")],
        "{}",
    )
    .await;
    until_count(&bed, "w", "ready", 1).await;
    assert_eq!(bed.running("js-w-0", FIRST).await.node(), "spot");
    bed
}

/// One request, as a queue sends it.
async fn move_to_reserved(bed: &Bed, suspend: bool) {
    let pod = "/spec/replicatedJobs/0/template/spec/template/spec";
    let patch = json!([
        {"op": "add", "path": "/spec/suspend", "value": suspend},
        {"op": "replace", "path": format!("{pod}/nodeSelector"), "value": {"reserved": "yes"}},
        {"op": "remove", "path": format!("{pod}/tolerations")},
    ]);
    bed.api.patch(JOBSETS, "js", patch).await;
}

async fn until_on_reserved(bed: &Bed) -> Value {
    bed.until_pod("on the reserved node", |pod| pod.node() == "reserved" && pod.is_running()).await;
    let template = bed.api.get(JOBS, "js-w-0").await["spec"]["template"].take();
    assert_eq!(template["spec"]["nodeSelector"], json!({"reserved": "yes"}));
    assert_eq!(template["spec"]["tolerations"], Value::Null);
    template
}

#[tokio::test]
async fn a_second_node_selector_replaces_the_first_on_resume() {
    let bed = running_on_spot().await;
    bed.edit("js", json!({"suspend": true})).await;
    let set = until_count(&bed, "w", "active", 0).await;
    assert_has(set.replicated_job("w"), "{suspended: 1, ready: 0}");
    assert_has(&set["status"], "{phase: Suspended, startTime: null}");
    assert_has(set.condition("Suspended"), "{status: 'True', reason: SuspendedJobs}");

    move_to_reserved(&bed, false).await;
    let template = until_on_reserved(&bed).await;
    assert_eq!(template.label("jobset.sigs.k8s.io/jobset-name"), "js");
    let set = bed.until_phase("js", "Running").await;
    assert_has(set.condition("Suspended"), "{status: 'False', reason: ResumeJobs, observedGeneration: 3}");
    assert!(set.time("/status/startTime").is_some());
    assert_eq!(bed.attempts("js-w-0").await, [FIRST]);
}

#[tokio::test]
async fn an_edit_reaches_the_jobs_even_if_no_controller_saw_the_suspension() {
    let bed = running_on_spot().await;
    bed.controller.kill();
    move_to_reserved(&bed, true).await;
    bed.edit("js", json!({"suspend": false})).await;
    bed.controller.start();
    until_on_reserved(&bed).await;
}

#[tokio::test]
async fn suspension_works_with_failed_and_completed_indexes_present() {
    let spec = "
        indexPolicies: [{replicatedJob: w, toleratedFailedIndexes: 1}]
        failurePolicy: {rules: [{name: giveUp, action: FailJob}]}";
    let bed = start([replicated_job("w", 4)], spec).await;
    bed.end("js-w-0", FIRST, Fate::exit(1)).await;
    bed.end("js-w-1", FIRST, Fate::succeed()).await;
    until_count(&bed, "w", "failed", 1).await;
    until_count(&bed, "w", "succeeded", 1).await;
    until_count(&bed, "w", "ready", 2).await;

    bed.edit("js", json!({"suspend": true})).await;
    let set = until_count(&bed, "w", "active", 0).await;
    assert_has(
        set.replicated_job("w"),
        "{suspended: 2, failed: 1, succeeded: 1, failedIndexes: '0', completedIndexes: '1'}",
    );
    assert_eq!(set.phase(), "Suspended");

    bed.nodes.script(|_| Fate::succeed());
    bed.edit("js", json!({"suspend": false})).await;
    let set = bed.until_phase("js", "Completed").await;
    assert_has(set.replicated_job("w"), "{failedIndexes: '0', completedIndexes: '1-3'}");
    assert_eq!(bed.attempts("js-w-0").await, [FIRST]);
    assert_eq!(bed.attempts("js-w-1").await, [FIRST]);
}

#[tokio::test]
async fn a_job_that_fails_while_suspended_is_replaced_for_free() {
    let bed =
        start([replicated_job("w", 1)], "failurePolicy: {rules: [{name: strict, action: FailJobSet}]}").await;
    let pod = bed.running("js-w-0", FIRST).await;
    until_count(&bed, "w", "ready", 1).await;
    // The pod's death is counted, and the suspension lands, before any controller looks.
    bed.controller.kill();
    bed.nodes.set(&pod, Fate::exit(143)).await;
    bed.until_job("js-w-0", "failed", |job| job.is("Failed")).await;
    bed.edit("js", json!({"suspend": true})).await;
    bed.api.patch(JOBS, "js-w-0", json!({"spec": {"suspend": true}})).await;
    bed.controller.start();

    assert_has(&until_failure(&bed, 1).await, "{action: ReplaceJob, rule: null}");
    bed.edit("js", json!({"suspend": false})).await;
    bed.running("js-w-0", (0, 1)).await;
    let set = bed.until_phase("js", "Running").await;
    assert_has(set.replicated_job("w"), "{jobRestarts: [1], jobRestartsCountTowardsMax: null}");
}

#[tokio::test]
async fn a_quick_resume_does_not_let_a_pod_failure_policy_judge_the_suspensions_kills() {
    let strict =
        "podFailurePolicy: {rules: [{action: FailJob, onExitCodes: {operator: NotIn, values: [0]}}]}";
    let bed =
        start([replicated_job("w", 1).job(strict).pod("terminationGracePeriodSeconds: 3600")], "{}").await;
    let pod = bed.running("js-w-0", FIRST).await;
    until_count(&bed, "w", "ready", 1).await;
    // Its shutdown lasts until the node is revived.
    bed.nodes.kill(pod.node());
    bed.edit("js", json!({"suspend": true})).await;
    bed.until_pod("told to stop", |pod| pod.is_deleting()).await;

    bed.edit("js", json!({"suspend": false})).await;
    until_message(&bed, "to stop before resuming").await;
    assert_eq!(bed.api.get(JOBS, "js-w-0").await["spec"]["suspend"], true);
    bed.nodes.revive(pod.node());
    bed.until_pod("its successor", |new| new.uid() != pod.uid() && new.is_running()).await;
    assert_eq!(until_count(&bed, "w", "ready", 1).await.phase(), "Running");
}
