//! How a set succeeds, what stays finished, and when it goes.

use jobset_e2e::{Bed, Fate, JOBS, JOBSETS, Object, SERVICES};
use serde_json::json;

use crate::story::*;

#[tokio::test]
async fn any_completes_at_the_first_success_among_its_targets() {
    let spec = "successPolicy: {operator: Any, targetReplicatedJobs: [search]}";
    let bed = start([replicated_job("other", 1), replicated_job("search", 2)], spec).await;
    bed.end("js-other-0", FIRST, Fate::succeed()).await;
    assert_eq!(until_count(&bed, "other", "succeeded", 1).await.phase(), "Running");

    bed.end("js-search-1", FIRST, Fate::succeed()).await;
    let set = bed.until_phase("js", "Completed").await;
    assert_has(set.condition("Completed"), "{reason: AllJobsCompleted, observedGeneration: null}");
    assert_eq!(set["status"]["terminalState"], "Completed");
    assert!(set.time("/status/completionTime") >= set.time("/status/startTime"));
    assert_eq!(bed.until_event("js", "AllJobsCompleted").await["type"], "Normal");
    bed.until("the unfinished Job to go", async || (bed.jobs.live().len() == 2).then_some(())).await;
    assert_eq!(bed.api.try_get(JOBS, "js-search-0").await.unwrap(), None);
}

#[tokio::test]
async fn success_is_judged_before_failure() {
    let spec = "successPolicy: {operator: All, targetReplicatedJobs: [launcher]}";
    let bed = start([replicated_job("w", 1), replicated_job("launcher", 1)], spec).await;
    end_together(&bed, &[("js-w-0", Fate::exit(1)), ("js-launcher-0", Fate::succeed())]).await;
    bed.until_phase("js", "Completed").await;
}

#[tokio::test]
async fn a_finished_job_never_runs_again_once_it_is_removed() {
    let bed =
        start([replicated_job("brief", 1).job("ttlSecondsAfterFinished: 0"), replicated_job("w", 2)], "{}")
            .await;
    // No controller sees this Job finish, so its TTL must not be able to remove it yet.
    end_together(&bed, &[("js-brief-0", Fate::succeed()), ("js-w-0", Fate::succeed())]).await;
    until_count(&bed, "w", "succeeded", 1).await;
    bed.api.delete(JOBS, "js-w-0").await;
    bed.until("both Jobs to go", async || (bed.jobs.live().len() == 1).then_some(())).await;
    bed.controller.start();

    bed.end("js-w-1", FIRST, Fate::succeed()).await;
    let set = bed.until_phase("js", "Completed").await;
    assert_has(set.replicated_job("brief"), "{succeeded: 1, completedIndexes: '0'}");
    assert_eq!(bed.jobs.created().await.len(), 3);
}

#[tokio::test]
async fn a_finished_set_is_deleted_by_its_current_ttl() {
    let spec = "{ttlSecondsAfterFinished: 3600, network: {enableDNSHostnames: true}}";
    let bed = start_scripted([replicated_job("w", 1)], spec, |_| Fate::succeed()).await;
    let set = bed.until_phase("js", "Completed").await;
    assert!(!bed.api.get(SERVICES, "js").await.is_deleting());

    bed.edit("js", json!({"ttlSecondsAfterFinished": 3})).await;
    bed.until("the set to go", async || bed.sets.live().is_empty().then_some(())).await;
    let deleted = bed.sets.first("its deletion", |change| change.object.is_deleting()).await;
    let finished = set.condition("Completed").time("/lastTransitionTime").unwrap();
    assert!(deleted.seen.duration_since(finished).as_secs() >= 3);
    assert!(bed.api.list(JOBS).await.is_empty());
}

#[tokio::test]
async fn a_set_managed_elsewhere_is_left_alone() {
    let bed = Bed::new().await;
    let mut foreign = manifest([replicated_job("w", 1)], "managedBy: example.com/other");
    foreign["metadata"]["name"] = "foreign".into();
    let foreign = bed.api.create(JOBSETS, &foreign).await;
    submit(&bed, [replicated_job("w", 1)], "managedBy: jobset.sigs.k8s.io/jobset-controller").await;

    bed.until_phase("js", "Running").await;
    assert_eq!(bed.api.get(JOBSETS, "foreign").await, foreign);
    assert_eq!(bed.jobs.created().await.len(), 1);
    assert!(bed.api.list(SERVICES).await.is_empty(), "no `network` means no Service");
}

#[tokio::test]
async fn a_set_with_nothing_to_run_completes() {
    start([replicated_job("w", 0)], "{}").await.until_phase("js", "Completed").await;
}
