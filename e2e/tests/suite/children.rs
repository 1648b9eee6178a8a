//! The Jobs and the Service of a set.

use std::time::Duration;

use jobset_e2e::{Bed, Fate, JOBS, JOBSETS, Object, QUOTAS, SERVICES, yaml};
use serde_json::json;

use crate::story::*;

#[tokio::test]
async fn jobs_and_pods_carry_their_place_in_the_set() {
    let replicated_jobs = [
        replicated_job("lead", 1).with("groupName: train"),
        replicated_job("data", 2),
        replicated_job("work", 3).pods(2).with(
            "{groupName: train, template: {metadata: {labels: {team: a, jobset.sigs.k8s.io/job-index: mine}}}}",
        ),
    ];
    let spec = "{network: {enableDNSHostnames: true, subdomain: net}, coordinator: {replicatedJob: work, podIndex: 1}}";
    let bed = start(replicated_jobs, spec).await;
    let set = until_count(&bed, "work", "ready", 3).await;
    let job = bed.api.get(JOBS, "js-work-2").await;
    let pod = bed.running("js-work-2", FIRST).await;

    let expected = [
        ("jobset-name", "js"),
        ("jobset-uid", set.uid()),
        ("replicatedjob-name", "work"),
        ("replicatedjob-replicas", "3"),
        ("job-index", "2"),
        ("global-replicas", "6"),
        ("job-global-index", "5"),
        ("group-name", "train"),
        ("group-replicas", "4"),
        ("job-group-index", "3"),
        ("restart-attempt", "0"),
        ("job-restart-attempt", "0"),
        ("coordinator", "js-work-0-1.net"),
        ("job-key", job.label("jobset.sigs.k8s.io/job-key")),
    ];
    for (key, value) in expected {
        let key = format!("jobset.sigs.k8s.io/{key}");
        let found = [job.label(&key), job.annotation(&key), pod.label(&key), pod.annotation(&key)];
        assert_eq!(found, [value; 4], "{key}");
    }
    assert_eq!(job.label("jobset.sigs.k8s.io/job-key").len(), 40);
    assert_eq!(job.label("team"), "a");
    assert_eq!(job["spec"]["suspend"], false);
    assert_eq!(pod["spec"]["subdomain"], "net");
    let owner = &job["metadata"]["ownerReferences"][0];
    assert_has(
        owner,
        &format!("{{kind: JobSet, uid: '{}', controller: true, blockOwnerDeletion: true}}", set.uid()),
    );
    assert_has(set.replicated_job("work"), "{ready: 3, active: 3, succeeded: 0, failed: 0, suspended: 0}");
    assert_has(&set["status"], "{phase: Running, restarts: 0, terminalState: null}");
    assert!(set.time("/status/startTime").is_some());
}

#[tokio::test]
async fn a_deleted_service_or_job_comes_back_and_all_go_with_the_set() {
    let bed = start([replicated_job("w", 1)], "network: {enableDNSHostnames: true}").await;
    let job = bed.until_job("js-w-0", "ready", |job| job["status"]["ready"] == 1).await;
    let service = bed.api.get(SERVICES, "js").await;
    assert_has(
        &service["spec"],
        "{clusterIP: None, publishNotReadyAddresses: true, ports: null, selector: {jobset.sigs.k8s.io/jobset-name: js}}",
    );
    assert!(service.version() < bed.jobs.created().await[0].version(), "the Service comes first");

    bed.api.delete(SERVICES, "js").await;
    bed.api.delete(JOBS, "js-w-0").await;
    bed.until("the Service", async || bed.api.try_get(SERVICES, "js").await.unwrap()).await;
    bed.until_job("js-w-0", "a new one", |new| new.uid() != job.uid() && new["status"]["ready"] == 1).await;
    assert_eq!(bed.attempts("js-w-0").await, [FIRST, FIRST]);

    bed.api.delete(JOBSETS, "js").await;
    let gone = async || bed.pods.live().is_empty() && bed.api.list(SERVICES).await.is_empty();
    bed.until("the children to go", async || gone().await.then_some(())).await;
    assert!(bed.api.list(JOBS).await.is_empty());
}

#[tokio::test]
async fn names_that_others_hold_are_reported_and_left_alone() {
    let bed = Bed::new().await;
    let template =
        manifest([replicated_job("w", 1)], "{}")["spec"]["replicatedJobs"][0]["template"]["spec"].take();
    let foreign = bed.api.create(JOBS, &json!({"metadata": {"name": "js-w-0"}, "spec": template})).await;
    let service =
        bed.api.create(SERVICES, &yaml("{metadata: {name: js}, spec: {ports: [{port: 80}]}}")).await;
    submit(&bed, [replicated_job("w", 2)], "network: {enableDNSHostnames: true}").await;

    until_message(&bed, "js-w-0").await;
    until_count(&bed, "w", "ready", 1).await;
    bed.until("a warning about the Service", async || {
        let events = bed.events("js").await;
        events.into_iter().find(|event| event["type"] == "Warning" && event.text("/note").contains("Service"))
    })
    .await;
    assert_eq!(bed.api.get(SERVICES, "js").await, service);
    assert_has(
        &bed.api.get(JOBS, "js-w-0").await["metadata"],
        &format!("{{uid: '{}', ownerReferences: null}}", foreign.uid()),
    );

    bed.api.delete(JOBS, "js-w-0").await;
    until_count(&bed, "w", "ready", 2).await;
}

#[tokio::test]
async fn a_refused_job_is_explained_and_does_not_block_suspension() {
    let bed = Bed::new().await;
    bed.api.create(QUOTAS, &yaml("{metadata: {name: few}, spec: {hard: {count/jobs.batch: '1'}}}")).await;
    let counted = async || bed.api.get(QUOTAS, "few").await["status"]["used"].is_object().then_some(());
    bed.until("the quota to be counted", counted).await;
    submit(&bed, [replicated_job("w", 2)], "{}").await;

    until_message(&bed, "exceeded quota").await;
    let event = bed.until_event("js", "JobCreationFailed").await;
    assert_has(&event, "{type: Warning, reportingController: jobset, action: Reconciling}");
    until_count(&bed, "w", "ready", 1).await;

    bed.edit("js", json!({"suspend": true})).await;
    until_count(&bed, "w", "suspended", 1).await;
    bed.api.delete(QUOTAS, "few").await;
    until_count(&bed, "w", "suspended", 2).await;
}

#[tokio::test]
async fn settled_sets_cause_no_writes_even_from_a_new_controller() {
    let spec =
        "{network: {enableDNSHostnames: true}, failurePolicy: {maxRestarts: 1, startupDeadlineSeconds: 900}}";
    let bed = start([replicated_job("w", 2)], spec).await;
    let named = |name: &str, spec| {
        let mut set = manifest([replicated_job("w", 1)], spec);
        set["metadata"]["name"] = name.into();
        set
    };
    bed.api.create(JOBSETS, &named("parked", "suspend: true")).await;
    bed.api.create(JOBSETS, &named("done", "{}")).await;
    bed.end("js-w-0", FIRST, Fate::exit(1)).await;
    bed.end("done-w-0", FIRST, Fate::succeed()).await;
    bed.until_event("js", "JobsReady").await;
    bed.until_event("parked", "SuspendedJobs").await;
    bed.until_event("done", "AllJobsCompleted").await;
    bed.until_set("parked", "counted", |set| set.replicated_job("w")["suspended"] == 1).await;
    bed.until_set("done", "counted", |set| set.replicated_job("w")["succeeded"] == 1).await;
    until_count(&bed, "w", "active", 2).await;
    assert!(bed.controller.stop().await.success());
    let before = bed.writes().len();
    assert!(before > 0, "the audit log must show writes");

    bed.controller.start();
    bed.controller.ready().await;
    for set in ["js", "parked", "done"] {
        bed.api.patch(JOBSETS, set, json!({"metadata": {"labels": {"touched": "yes"}}})).await;
    }
    // A set that comes later proves that the controller is at work, and has seen those edits.
    bed.api.create(JOBSETS, &named("later", "{}")).await;
    bed.until_phase("later", "Running").await;
    tokio::time::sleep(Duration::from_secs(2)).await;

    let mut writes = bed.writes().split_off(before);
    writes.retain(|write| !write.to_string().contains("\"later"));
    assert_eq!(writes, [""; 0]);
}
