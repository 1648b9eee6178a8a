//! `dependsOn` and `startupPolicy`.

use jobset_e2e::{Bed, Fate, Object};
use serde_json::{Value, json};

use crate::story::*;

/// Asserts that `later` was created only after `earlier` had passed `test`, in that attempt of the set.
async fn assert_waited(bed: &Bed, attempt: u32, later: &str, earlier: &str, test: impl Fn(&Value) -> bool) {
    let is = |job: &Value, name| job.name() == name && job.attempt().0 == attempt;
    let passed = bed.jobs.first(earlier, |change| is(&change.object, earlier) && test(&change.object)).await;
    let created = bed.jobs.first(later, |change| is(&change.object, later)).await;
    assert!(passed.object.version() < created.object.version(), "{later} did not wait for {earlier}");
}

fn is_ready(job: &Value) -> bool {
    job["status"]["ready"] == 1
}

#[tokio::test]
async fn dependencies_gate_creation_in_every_attempt() {
    let replicated_jobs = [
        replicated_job("setup", 1),
        replicated_job("server", 1).with("dependsOn: [{name: setup, status: Complete}]"),
        replicated_job("client", 1).with("dependsOn: [{name: server, status: Ready}]"),
        replicated_job("free", 1),
    ];
    let bed = start(replicated_jobs, "failurePolicy: {maxRestarts: 1}").await;
    bed.running("js-free-0", FIRST).await;
    until_message(&bed, "setup").await;
    bed.end("js-setup-0", FIRST, Fate::succeed()).await;
    bed.end("js-client-0", FIRST, Fate::exit(1)).await;
    bed.end("js-setup-0", (1, 0), Fate::succeed()).await;
    bed.running("js-client-0", (1, 0)).await;

    for attempt in 0..2 {
        assert_waited(&bed, attempt, "js-server-0", "js-setup-0", |job| job.is("Complete")).await;
        assert_waited(&bed, attempt, "js-client-0", "js-server-0", is_ready).await;
    }
}

#[tokio::test]
async fn in_order_starts_a_replicated_job_once_the_one_before_is_ready() {
    let fate = |pod: &Value| if pod.job() == "js-a-0" { Fate::Unready } else { Fate::Run };
    let spec = "startupPolicy: {startupPolicyOrder: InOrder}";
    let bed = start_scripted(
        [replicated_job("a", 1), replicated_job("none", 0), replicated_job("b", 1)],
        spec,
        fate,
    )
    .await;
    let set = until_count(&bed, "a", "active", 1).await;
    assert!(set.is("StartupPolicyInProgress"));
    assert_eq!(set.phase(), "Pending");

    bed.end("js-a-0", FIRST, Fate::Run).await;
    let set = bed.until_set("js", "started", |set| set.is("StartupPolicyCompleted")).await;
    assert!(!set.is("StartupPolicyInProgress"));
    assert_waited(&bed, 0, "js-b-0", "js-a-0", is_ready).await;

    // Some clients take the first true condition for the state.
    bed.end("js-a-0", FIRST, Fate::succeed()).await;
    bed.end("js-b-0", FIRST, Fate::succeed()).await;
    let set = bed.until_phase("js", "Completed").await;
    assert_eq!(set.items("/status/conditions").last().unwrap()["type"], "Completed");
}

#[tokio::test]
async fn in_order_creates_a_suspended_set_at_once_and_resumes_it_in_order() {
    let spec = "{suspend: true, startupPolicy: {startupPolicyOrder: InOrder}}";
    let bed = start_scripted([replicated_job("a", 1), replicated_job("b", 1)], spec, |_| Fate::Unready).await;
    until_count(&bed, "a", "suspended", 1).await;
    until_count(&bed, "b", "suspended", 1).await;

    bed.edit("js", json!({"suspend": false})).await;
    let set = until_count(&bed, "a", "active", 1).await;
    assert_eq!(set.replicated_job("b")["suspended"], 1);
    assert!(!set.is("Suspended"), "pods are running");
    bed.end("js-a-0", FIRST, Fate::Run).await;
    bed.running("js-b-0", FIRST).await;
}
