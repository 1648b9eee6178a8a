//! Execution attempts, and resources that change while a set is suspended.

use jobset_e2e::{Bed, ControllerOptions, Fate, JOBSETS, Object, Setup};
use serde_json::{Value, json};

use super::{JOB_SPEC, example, resume, suspend, until_running};

const EXECUTION: &str = "jobset.sigs.k8s.io/execution-attempt";

async fn until_run(bed: &Bed, number: i32) {
    until_running(bed, 2, |pod| pod.annotation(EXECUTION) == number.to_string()).await;
    assert_eq!(bed.api.get(JOBSETS, "runs").await["status"]["executionAttempts"], number);
}

#[tokio::test]
async fn runs_are_numbered_by_resumes_and_restarts_of_the_whole_set() {
    let bed = Bed::new().await;
    let mut set = example("execution-attempts");
    set["spec"]["suspend"] = true.into();
    set["spec"]["failurePolicy"]["rules"] =
        json!([{"name": "alone", "action": "RestartJob", "onExitCodes": {"operator": "In", "values": [3]}}]);
    bed.api.create(JOBSETS, &set).await;
    assert_eq!(bed.until_phase("runs", "Suspended").await["status"]["executionAttempts"], Value::Null);
    resume(&bed, "runs").await;
    until_run(&bed, 0).await;

    bed.end("runs-workers-0", (0, 0), Fate::exit(1)).await;
    until_run(&bed, 1).await;
    bed.end("runs-workers-0", (1, 0), Fate::exit(3)).await;
    bed.running("runs-workers-0", (1, 1)).await;
    until_run(&bed, 1).await;

    suspend(&bed, "runs").await;
    bed.controller.kill();
    resume(&bed, "runs").await;
    bed.controller.start();
    until_run(&bed, 2).await;
}

#[tokio::test]
async fn with_the_gate_off_runs_are_not_numbered() {
    let config = Some("featureGates: {ExecutionAttemptsTracking: false}".to_owned());
    let controller = ControllerOptions { config, ..ControllerOptions::default() };
    let bed = Bed::with(Setup { controller, ..Setup::default() }).await;
    bed.api.create(JOBSETS, &example("execution-attempts")).await;
    until_running(&bed, 2, |pod| pod.annotation(EXECUTION).is_empty()).await;
    assert_eq!(bed.until_phase("runs", "Running").await["status"]["executionAttempts"], Value::Null);
}

/// This Kubernetes refuses to change a Job's resources, so the Job has to be replaced.
#[tokio::test]
async fn new_resources_replace_unfinished_jobs_at_no_cost() {
    let bed = Bed::new().await;
    let mut set = example("suspended-resources");
    set["spec"]["suspend"] = false.into();
    set["spec"]["failurePolicy"] = json!({"maxRestarts": 0, "maxConsecutiveRestarts": 1});
    bed.api.create(JOBSETS, &set).await;
    bed.end("resized-workers-0", (0, 0), Fate::succeed()).await;
    bed.until_set("resized", "one Job done", |set| set.replicated_job("workers")["succeeded"] == 1).await;

    for cpu in ["500m", "250m"] {
        suspend(&bed, "resized").await;
        let path = format!("{JOB_SPEC}/template/spec/containers/0/resources/requests/cpu");
        let edit = json!([
            {"op": "replace", "path": path, "value": cpu},
            {"op": "replace", "path": "/spec/suspend", "value": false},
        ]);
        bed.api.patch(JOBSETS, "resized", edit).await;
        until_running(&bed, 1, |pod| pod.text("/spec/containers/0/resources/requests/cpu") == cpu).await;
    }
    assert_eq!(bed.until_event("resized", "FailedResourcePropagation").await["type"], "Warning");
    assert_eq!(bed.attempts("resized-workers-0").await.len(), 1);
    assert_eq!(bed.attempts("resized-workers-1").await.len(), 3);
    let set = bed.until_phase("resized", "Running").await;
    assert_eq!(set.number("/status/restarts"), 0);
    assert!(set.items("/status/failures").is_empty(), "{}", set["status"]);
}
