//! Sets that were stored with an incident open.

use jobset_e2e::{Exit, Fate, Object, Sigterm};
use serde_json::json;

use super::capture::{bed, save};
use super::fixtures;
use super::resume::{assert_created, restore};
use crate::story::*;

/// The second of two crashes is not charged yet, and the pod that was kept for the first has just expired.
#[tokio::test]
#[ignore = "writes a fixture"]
async fn capture() {
    let spec = "
        failureReasons:
        - {name: BadBatch, outputPattern: 'batch \\d+'}
        - {name: Worn, nodeCondition: {type: Worn, status: 'True'}}
        - {name: Maintenance, nodeTaint: example.com/stored}
        nodeFailurePolicy: {afterSeconds: 2000000000}
        failedPodsHistoryLimit: 2
        failurePolicy:
          maxRestarts: 3
          avoidNodeAfterFailures: 1
          backoff: {maxSeconds: 0}
          rules: [{name: badBatch, action: RestartJobSet, onPodFailureReasons: [BadBatch]}]";
    let bed = bed("incident").await;
    submit(&bed, [replicated_job("w", 2).pod("terminationGracePeriodSeconds: 2000000000")], spec).await;
    let crash = || Fate::Exit(Exit::code(1).saying("NaN in batch 7"));
    bed.running("js-w-1", FIRST).await;
    bed.end("js-w-0", FIRST, crash()).await;
    bed.until_set("js", "the first verdict", |set| set["status"]["restartsRemaining"] == 2).await;

    let (second, peer) = (bed.running("js-w-0", (1, 0)).await, bed.running("js-w-1", (1, 0)).await);
    bed.nodes.on_sigterm(&peer, Sigterm::Ignore);
    let idle =
        ["node-0", "node-1", "node-2"].into_iter().find(|node| ![second.node(), peer.node()].contains(node));
    bed.nodes.set_condition(idle.unwrap(), "Worn", "True").await;
    bed.nodes.set(&second, crash()).await;
    bed.running("js-w-0", (2, 0)).await;
    bed.edit("js", json!({"failedPodsHistoryLimit": 0})).await;
    save(&bed, "incident", |set| set["status"]["keptPods"][0]["expired"] == true).await;
}

#[tokio::test]
async fn an_open_incident_is_charged_once_for_the_cause_that_was_stored() {
    for objects in fixtures("incident") {
        let stored = &objects[0]["status"];
        let bed = restore(&objects).await;
        let is_settled = |set: &serde_json::Value| {
            set.items("/status/incidents").is_empty() && set.items("/status/keptPods").is_empty()
        };
        let set = bed.until_set("js", "the incident to close", is_settled).await;
        assert_has(&set["status"], "{restarts: 2, restartsCountTowardsMax: 2}");
        let causes = [stored["failures"][0].clone(), stored["incidents"][0]["cause"]["record"].clone()];
        assert_eq!(set.items("/status/failures"), causes);
        assert!(set.number("/status/timeSpent/runningSeconds") >= stored.number("/timeSpent/runningSeconds"));
    }
}

/// The second crash of one replicated Job is not charged yet, since its peer may still exit with 42.
#[tokio::test]
#[ignore = "writes a fixture"]
async fn capture_group() {
    let spec = "
        failurePolicy:
          maxRestarts: 3
          backoff: {maxSeconds: 0}
          rules:
          - {name: bug, action: FailJobSet, onExitCodes: {operator: In, values: [42]}}
          - {name: group, action: RestartReplicatedJob}";
    let bed = bed("group-incident").await;
    submit(&bed, [replicated_job("w", 2).pod("terminationGracePeriodSeconds: 2000000000")], spec).await;
    bed.running("js-w-1", FIRST).await;
    bed.end("js-w-0", FIRST, Fate::exit(1)).await;
    bed.until_set("js", "the first verdict", |set| set["status"]["restartsRemaining"] == 2).await;

    let peer = bed.running("js-w-1", (0, 1)).await;
    bed.nodes.on_sigterm(&peer, Sigterm::Ignore);
    bed.end("js-w-0", (0, 1), Fate::exit(2)).await;
    save(&bed, "group-incident", |set| set["status"]["incidents"][0]["first"]["replicatedJobRestarts"] == 1)
        .await;
}

#[tokio::test]
async fn a_replicated_jobs_open_incident_is_charged_once_and_restarts_its_jobs_once() {
    for objects in fixtures("group-incident") {
        let bed = restore(&objects).await;
        for job in ["js-w-0", "js-w-1"] {
            bed.end(job, (0, 2), Fate::succeed()).await;
        }
        let set = bed.until_phase("js", "Completed").await;
        assert_has(&set["status"], "{restarts: 0, restartsRemaining: 1, incidents: null}");
        let codes: Vec<_> = set.items("/status/failures").iter().map(|one| one.number("/exitCode")).collect();
        assert_eq!(codes, [1, 2]);
        assert_created(&bed, &[("js-w-0", (0, 2)), ("js-w-1", (0, 2))]).await;
    }
}
