//! What is a cause, and what only looks like one.

use jobset_e2e::{Bed, Eviction, Exit, Fate, Object, PODS, Sigterm, next_second};
use serde_json::{Value, json};

use super::ranks::*;
use crate::story::*;

#[tokio::test]
async fn a_pod_that_its_kubelet_refuses_is_disrupted() {
    let spec = "
        failurePolicy:
          rules: [{name: disrupted, action: RestartJobSetAndIgnoreMaxRestarts, onPodFailureReasons: [Disrupted]}]";
    let bed = Bed::new().await;
    bed.nodes.refuse(|pod| (pod.attempt() == FIRST).then_some("UnexpectedAdmissionError"));
    submit(&bed, [replicated_job("w", 1)], spec).await;
    assert_has(&until_failure(&bed, 1).await, "{rule: disrupted, podReason: UnexpectedAdmissionError}");
    bed.running("js-w-0", (1, 0)).await;
}

#[tokio::test]
async fn a_pod_that_overfilled_its_own_storage_is_charged() {
    let ranks = Ranks::start(Layout::JobPerRank, "{}").await;
    ranks.bed.nodes.exit_container(&ranks.pods[1], Exit::code(137)).await;
    next_second().await;
    ranks.peers_crash().await;
    ranks.bed.nodes.report_eviction(&ranks.pods[1], Eviction::OwnStorage).await;
    ranks.assert_charged_restart(1, "{podReason: Evicted, rule: null}").await;
}

#[tokio::test]
async fn a_pod_that_its_kubelet_evicts_has_not_succeeded_by_answering_with_0() {
    in_both_layouts(async |layout| {
        let ranks = Ranks::start(layout, "{}").await;
        ranks.bed.nodes.exit_container(&ranks.pods[1], Exit::code(0)).await;
        next_second().await;
        ranks.bed.nodes.report_eviction(&ranks.pods[1], Eviction::NodePressure).await;
        ranks.assert_free_restart("TerminationByKubelet").await;
    })
    .await;
}

#[tokio::test]
async fn a_pod_that_a_person_deletes_has_the_reason_deleted() {
    let spec = "
        failurePolicy:
          rules: [{name: byHand, action: RestartJobSetAndIgnoreMaxRestarts, onPodFailureReasons: [Deleted]}]";
    in_both_layouts(async |layout| {
        let ranks = Ranks::start_on(Bed::new().await, layout, spec, POD_FAILURE_POLICY).await;
        ranks.linger(1);
        ranks.bed.api.delete(PODS, ranks.pods[1].name()).await;
        next_second().await;
        ranks.peers_crash().await;
        ranks.bed.nodes.exit(&ranks.pods[1], Exit::code(143)).await;
        ranks.assert_free_restart("Deleted").await;
    })
    .await;
}

#[tokio::test]
async fn running_out_of_memory_comes_before_the_peers_exits() {
    in_both_layouts(async |layout| {
        let ranks = Ranks::start(layout, "{}").await;
        ranks.bed.nodes.exit_container(&ranks.pods[1], Exit { reason: "OOMKilled", ..Exit::code(137) }).await;
        ranks.peers_crash().await;
        ranks.bed.nodes.report_phase(&ranks.pods[1]).await;
        ranks.assert_charged_restart(1, "podReason: OOMKilled").await;
    })
    .await;
}

#[tokio::test]
async fn a_disruption_that_begins_after_the_crash_excuses_nothing() {
    in_both_layouts(async |layout| {
        let ranks = Ranks::start(layout, "{}").await;
        let (bed, late) = (&ranks.bed, &ranks.pods[2]);
        ranks.linger(2);
        bed.nodes.exit(&ranks.pods[1], Exit::code(1)).await;
        ranks.until_told_to_stop(2).await;
        let drained = json!({
            "type": "DisruptionTarget", "status": "True", "reason": "EvictionByEvictionAPI",
            "lastTransitionTime": jiff::Timestamp::now().strftime("%FT%TZ").to_string(),
        });
        let patch = json!([{"op": "add", "path": "/status/conditions/-", "value": drained}]);
        bed.api.patch(PODS, &format!("{}/status", late.name()), patch).await;
        bed.nodes.exit(late, Exit::code(143)).await;
        ranks.assert_charged_restart(1, "exitCode: 1").await;
    })
    .await;
}

#[tokio::test]
async fn a_code_with_which_every_stopped_pod_answers_is_no_late_exit() {
    in_both_layouts(async |layout| {
        let ranks = Ranks::start(layout, "{}").await;
        for peer in [0, 2] {
            ranks.bed.nodes.on_sigterm(&ranks.pods[peer], Sigterm::Exit(Exit::code(42)));
        }
        ranks.bed.nodes.exit(&ranks.pods[1], Exit::code(1)).await;
        ranks.assert_charged_restart(1, "exitCode: 1").await;
    })
    .await;
}

#[tokio::test]
async fn a_preempted_shard_excuses_no_other() {
    let spec = "
        failurePolicy:
          maxRestarts: 3
          rules:
          - {name: disrupted, action: RestartJobAndIgnoreMaxRestarts, onPodFailureReasons: [Disrupted]}
          - {name: crash, action: RestartJob}";
    let bed = start([replicated_job("w", 2).job(POD_FAILURE_POLICY)], spec).await;
    let preempted = bed.running("js-w-0", FIRST).await;
    bed.nodes.on_sigterm(&preempted, Sigterm::Ignore);
    bed.nodes.set(&preempted, Fate::PREEMPT).await;
    bed.end("js-w-1", FIRST, Fate::exit(1)).await;
    assert_has(&until_failure(&bed, 1).await, "{job: js-w-1, rule: crash}");
    bed.nodes.exit(&preempted, Exit::code(143)).await;
    assert_has(&until_failure(&bed, 2).await, "{job: js-w-0, rule: disrupted}");
    let counted = |set: &Value| set["status"]["totalRestarts"] == 2;
    assert_eq!(bed.until_set("js", "two restarts", counted).await.number("/status/restartsRemaining"), 2);
}
