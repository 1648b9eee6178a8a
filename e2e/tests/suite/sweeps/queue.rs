//! Jobs that a queue admits one by one. The test makes Kueue's edits.

use jobset_e2e::{Fate, JOBS, Object};
use serde_json::{Value, json};

use crate::story::*;

#[tokio::test]
async fn the_queue_alone_resumes_a_job_that_carries_its_label() {
    let queued =
        replicated_job("w", 2).with("template: {metadata: {labels: {kueue.x-k8s.io/queue-name: q}}}");
    let bed = start([queued], "indexPolicies: [{replicatedJob: w, maxActive: 1}]").await;
    let admit = async |job: &str| {
        bed.until_job(job, "waiting", |job| job.is("Suspended") && !job.is_deleting()).await;
        bed.api.patch(JOBS, job, json!({"spec": {"suspend": false}})).await;
        bed.running(job, FIRST).await;
    };
    until_message(&bed, "Kueue").await;
    admit("js-w-0").await;

    // An eviction.
    bed.api.patch(JOBS, "js-w-0", json!({"spec": {"suspend": true}})).await;
    until_count(&bed, "w", "suspended", 1).await;
    admit("js-w-0").await;

    // Kueue would resume a Job that it has admitted, so the set stops it by deleting it.
    bed.edit("js", json!({"suspend": true})).await;
    let is_empty = || bed.jobs.live().is_empty() && bed.pods.live().is_empty();
    bed.until("the Job and its pod to go", async || is_empty().then_some(())).await;
    bed.edit("js", json!({"suspend": false})).await;
    for job in ["js-w-0", "js-w-1"] {
        admit(job).await;
        bed.end(job, FIRST, Fate::succeed()).await;
    }

    assert_eq!(bed.until_phase("js", "Completed").await["status"]["totalRestarts"], 0);
    let edits_a_job = |write: &Value| write["objectRef"]["resource"] == "jobs" && write["verb"] == "patch";
    // Teardown may take a finalizer off the one Job that was deleted.
    assert!(bed.writes().iter().filter(|write| edits_a_job(write)).count() <= 1);
}
