//! What happens while an incident is open.

use jobset_e2e::{Eviction, Exit, Fate, JOBSETS, Object};
use serde_json::{Value, json};

use super::ranks::*;
use crate::story::*;

/// The peers have crashed, and rank 1 has been told to stop and runs on.
async fn open_incident(layout: Layout, spec: &str) -> Ranks {
    let ranks = Ranks::start(layout, spec).await;
    ranks.linger(1);
    ranks.peers_crash().await;
    ranks.until_told_to_stop(1).await;
    ranks
}

#[tokio::test]
async fn the_restart_begins_at_once_and_is_charged_when_the_last_pod_has_stopped() {
    let ranks = open_incident(Layout::JobPerRank, "{}").await;
    ranks.bed.running("js-w-0", (1, 0)).await;
    let set = ranks.bed.api.get(JOBSETS, "js").await;
    assert!(has_open_incident(&set));
    assert_has(&set["status"], "{restarts: 1, restartsRemaining: 3, failures: null, avoidedNodes: null}");
    ranks.bed.nodes.exit(&ranks.pods[1], Exit::code(143)).await;
    ranks.assert_charged_restart(0, "exitCode: 1").await;
}

#[tokio::test]
async fn a_verdict_that_would_fail_the_set_says_what_it_waits_for() {
    in_both_layouts(async |layout| {
        let ranks = open_incident(layout, "failurePolicy: {maxRestarts: 0}").await;
        assert!(!until_message(&ranks.bed, ranks.pods[1].name()).await.is("Failed"));
        ranks.bed.nodes.exit(&ranks.pods[1], Exit::code(143)).await;
        until_failed(&ranks.bed, "ReachedMaxRestarts").await;
        assert!(ranks.bed.jobs.created().await.iter().all(|job| job.attempt() == FIRST));
    })
    .await;
}

#[tokio::test]
async fn nothing_waits_where_no_evidence_could_change_the_outcome() {
    let ranks = Ranks::start(Layout::JobPerRank, "failurePolicy: null").await;
    ranks.linger(1);
    ranks.peers_crash().await;
    until_failed(&ranks.bed, "FailedJobs").await;
}

#[tokio::test]
async fn an_open_incident_survives_a_crash_and_takes_its_late_evidence() {
    in_both_layouts(async |layout| {
        let ranks = open_incident(layout, "{}").await;
        ranks.bed.controller.start();
        ranks.bed.controller.ready().await;
        // The new controller has read the set once it has answered this.
        ranks.bed.edit("js", json!({"failurePolicy": {"maxRestarts": 5}})).await;
        let set =
            ranks.bed.until_set("js", "the new budget", |set| set["status"]["restartsRemaining"] == 5).await;
        assert!(has_open_incident(&set));
        ranks.bed.nodes.exit_container(&ranks.pods[1], Exit::code(137)).await;
        ranks.bed.nodes.report_eviction(&ranks.pods[1], Eviction::NodePressure).await;
        ranks.assert_free_restart("TerminationByKubelet").await;
    })
    .await;
}

#[tokio::test]
async fn an_incident_whose_pods_all_went_during_a_crash_is_charged_once() {
    in_both_layouts(async |layout| {
        let ranks = open_incident(layout, "{}").await;
        let bed = &ranks.bed;
        bed.until_set("js", "the restart", |set| set["status"]["restarts"] == 1).await;
        bed.controller.kill();
        bed.nodes.exit(&ranks.pods[1], Exit::code(143)).await;
        let is_gone = || bed.pods.live().iter().all(|pod| pod.uid() != ranks.pods[1].uid());
        bed.until("rank 1 to go", async || is_gone().then_some(())).await;
        bed.controller.start();
        ranks.assert_charged_restart(0, "exitCode: 1").await;
    })
    .await;
}

#[tokio::test]
async fn a_suspension_does_not_wait_for_it() {
    let ranks = open_incident(Layout::JobPerRank, "{}").await;
    let bed = &ranks.bed;
    bed.running("js-w-0", (1, 0)).await;
    bed.edit("js", json!({"suspend": true})).await;
    bed.until_phase("js", "Suspended").await;
    bed.until("the new pods to stop", async || {
        bed.pods.live().iter().all(|pod| !pod.is_running()).then_some(())
    })
    .await;
    bed.nodes.exit(&ranks.pods[1], Exit::code(143)).await;
    bed.edit("js", json!({"suspend": false})).await;
    ranks.assert_charged_restart(0, "exitCode: 1").await;
}

/// Rank 1 cannot be replaced yet, and its new peers give up on it with `code`.
async fn half_an_attempt(code: i32) -> Ranks {
    let ranks = open_incident(Layout::JobPerRank, "failurePolicy: {avoidNodeAfterFailures: 2}").await;
    ranks.bed.running("js-w-2", (1, 0)).await;
    ranks.bed.end("js-w-0", (1, 0), Fate::exit(code)).await;
    ranks
}

#[tokio::test]
async fn half_an_attempt_costs_nothing_and_the_next_waits_to_be_whole() {
    let ranks = half_an_attempt(1).await;
    let (bed, straggler) = (&ranks.bed, &ranks.pods[1]);
    bed.until_set("js", "the second restart", |set| set["status"]["restarts"] == 2).await;
    bed.until("only the straggler", async || (bed.pods.live().len() == 1).then_some(())).await;
    until_message(bed, straggler.name()).await;
    bed.nodes.exit(straggler, Exit::code(143)).await;

    let whole = running(bed, 2).await;
    ranks.until_settled().await;
    let set = ranks.assert_cause(0, "exitCode: 1").await;
    assert_has(&set["status"], "{restartsCountTowardsMax: 1, restartStreak: {count: 1}, avoidedNodes: null}");
    assert_eq!(set["status"]["nodeFailures"], json!([{"node": ranks.pods[0].node(), "count": 1}]));
    let gone =
        bed.pods.first("it gone", |change| change.removed && change.object.uid() == straggler.uid()).await;
    let new = bed.jobs.first("a third attempt", |change| change.object.attempt().0 == 2).await;
    assert!(gone.object.version() < new.object.version());

    // A whole attempt answers for its own failure.
    bed.nodes.exit(&whole[2], Exit::code(1)).await;
    let charged = |set: &Value| set["status"]["restartsCountTowardsMax"] == 2;
    assert_eq!(bed.until_set("js", "a second charge", charged).await.items("/status/failures").len(), 2);
}

#[tokio::test]
async fn half_an_attempt_can_still_fail_the_set_by_its_exit_code() {
    let ranks = half_an_attempt(42).await;
    let bed = &ranks.bed;
    let has_stopped = || bed.pods.live().iter().all(|pod| !pod.is_running());
    bed.until("the new pods to stop", async || has_stopped().then_some(())).await;
    bed.nodes.exit(&ranks.pods[1], Exit::code(143)).await;
    let set = until_failed(bed, "FailJobSetFailurePolicyAction").await;
    assert_has(set.items("/status/failures").last().unwrap(), "{rule: badConfig, exitCode: 42}");
}
