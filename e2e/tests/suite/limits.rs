//! Deadlines, limits that change in mid-run, and the policy as an annotation.

use jobset_e2e::{Bed, Fate, JOBSETS, Object};
use serde_json::{Value, json};

use crate::story::*;

#[tokio::test]
async fn the_active_deadline_counts_from_the_resume() {
    let bed = start([replicated_job("w", 1)], "{suspend: true, activeDeadlineSeconds: 2}").await;
    until_count(&bed, "w", "suspended", 1).await;
    tokio::time::sleep(std::time::Duration::from_secs(3)).await;
    let resumed = bed.edit("js", json!({"suspend": false})).await;
    assert_eq!(resumed.phase(), "Suspended");

    let set = until_failed(&bed, "DeadlineExceeded").await;
    let since = |start| {
        set.time("/status/completionTime").unwrap().duration_since(set.time(start).unwrap()).as_secs()
    };
    assert!(since("/status/startTime") >= 2 && since("/metadata/creationTimestamp") >= 5);
    bed.until("the Job to go", async || bed.jobs.live().is_empty().then_some(())).await;
}

#[tokio::test]
async fn a_job_that_never_starts_is_explained_and_then_meets_the_rules() {
    let spec = "
        failurePolicy:
          startupDeadlineSeconds: 3600
          rules:
          - {name: image, action: FailJob, onPodFailureReasons: [ImagePullBackOff]}
          - name: noRoom
            action: RestartJobAndIgnoreMaxRestarts
            onJobFailureReasons: [StartupDeadlineExceeded]
            onPodFailureReasons: [Unschedulable]
          - {name: theRest, action: FailJobSet}";
    let bed = start_scripted([replicated_job("w", 3)], spec, |pod| match (pod.job_index(), pod.attempt()) {
        (1, FIRST) => Fate::Wait("ImagePullBackOff"),
        (2, FIRST) => Fate::Unschedulable,
        _ => Fate::Run,
    })
    .await;
    until_count(&bed, "w", "ready", 1).await;
    bed.until_pod("unschedulable", |pod| pod.condition("PodScheduled")["reason"] == "Unschedulable").await;
    until_message(&bed, "ImagePullBackOff").await;
    // Having been ready once is enough.
    bed.end("js-w-0", FIRST, Fate::Unready).await;
    until_count(&bed, "w", "ready", 0).await;

    // The replacement must not meet the short deadline too, so it is lengthened again.
    bed.edit("js", json!({"failurePolicy": {"startupDeadlineSeconds": 1, "backoff": {"immediateRestarts": 0, "initialSeconds": 3}}}))
        .await;
    let set = bed.until_set("js", "two failures", |set| set.items("/status/failures").len() >= 2).await;
    bed.edit("js", json!({"failurePolicy": {"startupDeadlineSeconds": 3600}})).await;
    for (job, rule) in [("js-w-1", "image"), ("js-w-2", "noRoom")] {
        let record = set.items("/status/failures").iter().find(|record| record["job"] == job).unwrap();
        assert_has(record, &format!("{{rule: {rule}, reason: StartupDeadlineExceeded}}"));
    }
    bed.until_job("js-w-1", "suspended for good", |job| job["spec"]["suspend"] == true).await;
    bed.running("js-w-2", (0, 1)).await;
    assert_eq!(bed.attempts("js-w-0").await, [FIRST]);
}

#[tokio::test]
async fn a_pod_on_a_dead_node_is_named_and_then_deleted_by_force() {
    let spec = "failurePolicy: {maxRestarts: 1, teardownDeadlineSeconds: 3600}";
    let bed = start([replicated_job("w", 2).pod("terminationGracePeriodSeconds: 1")], spec).await;
    until_count(&bed, "w", "ready", 2).await;
    let stuck = bed.running("js-w-1", FIRST).await;
    bed.nodes.kill(stuck.node());
    bed.end("js-w-0", FIRST, Fate::exit(1)).await;
    assert_mentions(until_message(&bed, stuck.name()).await.text("/status/message"), &[stuck.node()]);
    let grace_ended = bed.until_pod("stuck", |pod| pod.uid() == stuck.uid() && pod.is_deleting()).await;
    let grace_ended = grace_ended.time("/metadata/deletionTimestamp").unwrap();

    bed.edit("js", json!({"failurePolicy": {"teardownDeadlineSeconds": 4}})).await;
    assert_ne!(bed.running("js-w-1", (1, 0)).await.node(), stuck.node());
    let gone = bed.pods.first("it gone", |change| change.removed && change.object.uid() == stuck.uid()).await;
    assert!(gone.seen.duration_since(grace_ended).as_secs() >= 4);
    let warns = |event: &Value| event["type"] == "Warning" && event.text("/note").contains(stuck.name());
    bed.until("a warning", async || bed.events("js").await.into_iter().find(warns)).await;
}

#[tokio::test]
async fn limits_raised_in_mid_run_apply_to_the_next_verdict() {
    let spec = "
        indexPolicies: [{replicatedJob: w, maxActive: 1, maxRestartsPerIndex: 0}]
        failurePolicy: {maxRestarts: 0, rules: [{name: retry, action: RestartJob, targetReplicatedJobs: [w]}]}";
    let bed = start([replicated_job("w", 3), replicated_job("other", 1)], spec).await;
    until_count(&bed, "w", "ready", 1).await;
    assert_eq!(bed.attempts("js-w-1").await, []);

    let raised = json!([{"replicatedJob": "w", "maxActive": 3, "maxRestartsPerIndex": 1}]);
    bed.edit("js", json!({"indexPolicies": raised, "failurePolicy": {"maxRestarts": 1}})).await;
    until_count(&bed, "w", "ready", 3).await;
    bed.end("js-w-0", FIRST, Fate::exit(1)).await;
    bed.running("js-w-0", (0, 1)).await;
    bed.end("js-other-0", FIRST, Fate::exit(1)).await;
    bed.end("js-other-0", (1, 0), Fate::exit(1)).await;
    until_failed(&bed, "ReachedMaxRestarts").await;

    // A finished set stays finished. Deletion by TTL shows that the edit was seen.
    bed.edit("js", json!({"failurePolicy": {"maxRestarts": 9}, "ttlSecondsAfterFinished": 0})).await;
    bed.until("the set to go", async || bed.sets.live().is_empty().then_some(())).await;
    assert_eq!(bed.attempts("js-other-0").await, [FIRST, (1, 0)]);
}

#[tokio::test]
async fn the_annotation_takes_the_place_of_the_specs_policy() {
    let policy = "
        indexPolicies: [{replicatedJob: w, maxRestartsPerIndex: 1, toleratedFailedIndexes: 1}]
        failurePolicy:
          rules: [{name: retry, action: RestartJob, onExitCodes: {operator: In, values: [3]}}]";
    let mut set =
        manifest([replicated_job("w", 2)], "failurePolicy: {rules: [{name: fromSpec, action: FailJobSet}]}");
    set["metadata"]["annotations"] = json!({"jobset-rs/policy": policy});
    let bed = Bed::new().await;
    bed.nodes.script(|pod| Fate::exit(if pod.job_index() == 0 { 3 } else { 0 }));
    bed.api.create(JOBSETS, &set).await;

    assert_eq!(bed.until_phase("js", "Completed").await.replicated_job("w")["failedIndexes"], "0");
    assert_eq!(bed.attempts("js-w-0").await, [FIRST, (0, 1)]);
}
