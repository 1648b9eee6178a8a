//! Taking over from the Go controller, whose Lease, Jobs and status are written here as it leaves them.

use jobset_e2e::{Bed, ControllerOptions, Fate, JOBS, JOBSETS, Object, Setup, yaml};
use serde_json::{Value, json};

use crate::binary::flags;
use crate::leadership::{LEASE, LEASES};
use crate::story::{assert_has, replicated_job, submit, until_failed};

/// A Job of the first replicated Job, without the `job-restart-attempt` label and the annotations that are ours.
async fn their_job(bed: &Bed, set: &Value, index: u32, attempt: u32) {
    let keys: Value = [
        ("jobset-name", "js"),
        ("jobset-uid", set.uid()),
        ("replicatedjob-name", "w"),
        ("job-index", &index.to_string()),
        ("restart-attempt", &attempt.to_string()),
    ]
    .into_iter()
    .map(|(key, value)| (format!("jobset.sigs.k8s.io/{key}"), value))
    .collect();
    let mut job = set["spec"]["replicatedJobs"][0]["template"].clone();
    job["spec"]["suspend"] = (set["spec"]["suspend"] == true).into();
    job["spec"]["template"]["metadata"] = json!({"labels": keys, "annotations": keys});
    let owner = json!({
        "apiVersion": set["apiVersion"], "kind": "JobSet", "name": "js", "uid": set.uid(),
        "controller": true, "blockOwnerDeletion": true,
    });
    job["metadata"] = json!({"name": format!("js-w-{index}"), "labels": keys, "annotations": keys, "ownerReferences": [owner]});
    bed.api.create(JOBS, &job).await;
}

#[tokio::test]
async fn a_running_set_keeps_its_jobs_and_its_budget_once_their_lease_has_run_out() {
    let namespace = "migration";
    let config = Some(format!("leaderElection: {{resourceNamespace: {namespace}}}"));
    let controller = ControllerOptions { config, ..flags(&["--leader-elect=true"]) };
    let setup =
        Setup { namespace: Some(namespace.into()), controller, start_controller: false, ..Setup::default() };
    let bed = Bed::with(setup).await;
    let set = submit(&bed, [replicated_job("w", 2)], "failurePolicy: {maxRestarts: 2}").await;
    for index in 0..2 {
        their_job(&bed, &set, index, 1).await;
    }
    let status = "status:
        restarts: 1
        restartsCountTowardsMax: 1
        replicatedJobsStatus: [{name: w, active: 2, ready: 2, failed: 0, succeeded: 0, suspended: 0}]
        conditions:
        - {type: RestartingJobSet, status: 'False', reason: JobsReady, message: '',
           lastTransitionTime: '2020-01-01T00:00:00Z'}";
    bed.api.patch(JOBSETS, "js/status", yaml(status)).await;
    let theirs = json!({"holderIdentity": "go", "leaseDurationSeconds": 3});
    bed.api.create(LEASES, &json!({"metadata": {"name": LEASE}, "spec": theirs})).await;

    let started = jiff::Timestamp::now();
    bed.controller.start();
    assert_has(&bed.until_phase("js", "Running").await["status"], "{restarts: 1, restartsRemaining: 1}");
    let taken = bed.api.get(LEASES, LEASE).await.time("/spec/acquireTime").unwrap();
    assert!(taken.duration_since(started).as_secs() >= 3);

    bed.end("js-w-1", (1, 0), Fate::exit(1)).await;
    bed.running("js-w-1", (2, 0)).await;
    bed.end("js-w-0", (2, 0), Fate::exit(1)).await;
    until_failed(&bed, "ReachedMaxRestarts").await;
    for job in ["js-w-0", "js-w-1"] {
        assert_eq!(bed.attempts(job).await, [(1, 0), (2, 0)], "{job}");
    }
}

#[tokio::test]
async fn a_queued_set_starts_in_the_jobs_that_it_has() {
    let bed = Bed::with(Setup { start_controller: false, ..Setup::default() }).await;
    let limited = "containers: [{name: main, image: busybox, resources: {limits: {cpu: '1'}}}]";
    let set = submit(&bed, [replicated_job("w", 1).pod(limited)], "suspend: true").await;
    their_job(&bed, &set, 0, 0).await;
    bed.controller.start();
    bed.until_phase("js", "Suspended").await;
    bed.edit("js", json!({"suspend": false})).await;
    bed.end("js-w-0", (0, 0), Fate::succeed()).await;
    bed.until_phase("js", "Completed").await;
    assert_eq!(bed.jobs.created().await.len(), 1);
}
