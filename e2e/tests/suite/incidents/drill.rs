//! The faults of distributed training. Rank 1 is the cause of each, and its peers' failures show first.

use jobset_e2e::{Bed, Eviction, Exit, Fate, Object, PODS, Sigterm, next_second, repo_path, yaml};
use serde_json::json;

use super::ranks::*;
use crate::story::*;

#[tokio::test]
async fn a_crash_is_charged_once_and_blames_its_own_node() {
    in_both_layouts(async |layout| {
        let ranks = Ranks::start(layout, "{}").await;
        ranks.bed.nodes.exit_container(&ranks.pods[1], Exit::code(1)).await;
        next_second().await;
        ranks.peers_crash().await;
        ranks.bed.nodes.report_phase(&ranks.pods[1]).await;
        let set = ranks.assert_charged_restart(1, "exitCode: 1").await;
        assert_eq!(set.items("/status/avoidedNodes"), [ranks.pods[1].node()]);
    })
    .await;
}

async fn preempt_with_a_slow_checkpoint(ranks: Ranks) {
    ranks.linger(1);
    ranks.bed.nodes.set(&ranks.pods[1], Fate::PREEMPT).await;
    ranks.peers_crash().await;
    ranks.bed.until_set("js", "a restart during the checkpoint", |set| set["status"]["restarts"] == 1).await;
    ranks.bed.nodes.exit(&ranks.pods[1], Exit::code(143)).await;
    ranks.assert_free_restart("PreemptionByScheduler").await;
}

#[tokio::test]
async fn a_preemption_with_a_slow_checkpoint_is_free() {
    in_both_layouts(async |layout| preempt_with_a_slow_checkpoint(Ranks::start(layout, "{}").await).await)
        .await;
}

#[tokio::test]
async fn it_is_free_under_the_fail_fast_example_too() {
    let example = yaml(&std::fs::read_to_string(repo_path("examples/fail-fast.yaml")).unwrap());
    let rules = &example["spec"]["failurePolicy"]["rules"];
    let spec = json!({"failurePolicy": {"maxRestarts": 0, "rules": rules}}).to_string();
    let policy = &example["spec"]["replicatedJobs"][0]["template"]["spec"]["podFailurePolicy"];
    let job = json!({"podFailurePolicy": policy}).to_string();
    in_both_layouts(async |layout| {
        preempt_with_a_slow_checkpoint(Ranks::start_on(Bed::new().await, layout, &spec, &job).await).await;
    })
    .await;
}

#[tokio::test]
async fn the_exit_of_a_pod_that_its_kubelet_stopped_is_not_its_own() {
    let spec = "
        failurePolicy:
          rules:
          - {name: bug, action: FailJobSet, onExitCodes: {operator: In, values: [1]}}
          - {name: disrupted, action: RestartJobSetAndIgnoreMaxRestarts, onPodFailureReasons: [Disrupted]}";
    in_both_layouts(async |layout| {
        let ranks = Ranks::start(layout, spec).await;
        ranks.bed.nodes.exit_container(&ranks.pods[1], Exit::code(1)).await;
        next_second().await;
        ranks.bed.nodes.report_eviction(&ranks.pods[1], Eviction::NodePressure).await;
        ranks.peers_crash().await;
        ranks.assert_free_restart("TerminationByKubelet").await;
    })
    .await;
}

#[tokio::test]
async fn a_kubelets_eviction_that_shows_last_saves_a_set_with_no_budget() {
    in_both_layouts(async |layout| {
        let ranks = Ranks::start(layout, "failurePolicy: {maxRestarts: 0}").await;
        ranks.linger(1);
        ranks.peers_crash().await;
        ranks.until_told_to_stop(1).await;
        ranks.bed.nodes.exit_container(&ranks.pods[1], Exit::code(137)).await;
        next_second().await;
        ranks.bed.nodes.report_eviction(&ranks.pods[1], Eviction::NodePressure).await;
        ranks.assert_free_restart("TerminationByKubelet").await;
    })
    .await;
}

#[tokio::test]
async fn exit_42_after_a_slow_cleanup_fails_the_set() {
    in_both_layouts(async |layout| {
        let ranks = Ranks::start(layout, "{}").await;
        ranks.linger(1);
        ranks.peers_crash().await;
        ranks.until_told_to_stop(1).await;
        ranks.bed.nodes.exit(&ranks.pods[1], Exit::code(42)).await;
        ranks.assert_set_fails("{rule: badConfig, exitCode: 42}").await;
    })
    .await;
}

#[tokio::test]
async fn exit_42_under_torchrun_is_read_from_its_output() {
    let spec = r"
        failureReasons: [{name: BadConfig, outputPattern: 'exitcode\s*: 42\b'}]
        failurePolicy: {rules: [{name: badConfig, action: FailJobSet, onPodFailureReasons: [BadConfig]}]}";
    // The record keeps only the end of a message, and the pattern must see all of it.
    let report = |code| format!("Root Cause:\n  exitcode  : {code} (pid: 7)\n{}", "traceback\n".repeat(150));
    in_both_layouts(async |layout| {
        let ranks = Ranks::start(layout, spec).await;
        ranks.bed.nodes.exit_container(&ranks.pods[1], Exit::code(1).saying(&report(42))).await;
        ranks.peers_exit(Exit::code(1).saying(&report(1))).await;
        ranks.until_noticed().await;
        ranks.bed.nodes.report_phase(&ranks.pods[1]).await;
        ranks.assert_set_fails("{rule: badConfig, podReason: BadConfig, exitCode: 1}").await;
    })
    .await;
}

#[tokio::test]
async fn exit_0_under_an_eviction_is_no_success() {
    in_both_layouts(async |layout| {
        let ranks = Ranks::start_on(Bed::new().await, layout, "{}", POD_FAILURE_POLICY).await;
        ranks.bed.nodes.on_sigterm(&ranks.pods[1], Sigterm::Exit(Exit::code(0)));
        ranks.bed.nodes.set(&ranks.pods[1], Fate::Disrupt("EvictionByEvictionAPI")).await;
        ranks.assert_free_restart("EvictionByEvictionAPI").await;
    })
    .await;
}

#[tokio::test]
async fn a_dead_node_whose_peers_time_out_first_is_named_and_costs_nothing() {
    in_both_layouts(async |layout| {
        let ranks = Ranks::start(layout, "{}").await;
        let (bed, stuck) = (&ranks.bed, &ranks.pods[1]);
        bed.nodes.kill(stuck.node());
        ranks.peers_crash().await;
        next_second().await;
        bed.nodes.lose(stuck.node()).await;
        ranks.until_settled().await;
        until_message(bed, stuck.node()).await;

        // Without a nodeFailurePolicy, that takes a person.
        ranks.until_told_to_stop(1).await;
        assert_eq!(bed.api.get(PODS, stuck.name()).await["metadata"]["deletionGracePeriodSeconds"], 600);
        bed.api.try_delete(PODS, stuck.name(), &json!({"gracePeriodSeconds": 0})).await.unwrap();
        ranks.assert_free_restart("NodeLost").await;
    })
    .await;
}

async fn recover_from_a_lost_node(layout: Layout, strategy: &str, job: &str) {
    let spec =
        format!("{{nodeFailurePolicy: {{afterSeconds: 2}}, failurePolicy: {{restartStrategy: {strategy}}}}}");
    let ranks = Ranks::start_on(Bed::with_own_nodes().await, layout, &spec, job).await;
    let (bed, stuck) = (&ranks.bed, &ranks.pods[1]);
    let lost_at = jiff::Timestamp::now();
    bed.nodes.lose(stuck.node()).await;
    ranks.assert_free_restart("NodeLost").await;

    let restart = bed.sets.first("the restart", |change| change.object["status"]["restarts"] == 1).await;
    assert!(restart.seen.as_second() - lost_at.as_second() >= 2, "it did not wait for afterSeconds");
    let tells_of_force = |event: &serde_json::Value| {
        event["type"] == "Warning"
            && [stuck.name(), "force"].iter().all(|part| event.text("/note").contains(part))
    };
    bed.until("a Warning", async || bed.events("js").await.into_iter().find(tells_of_force)).await;
}

#[tokio::test]
async fn a_node_failure_policy_recovers_while_the_peers_wait_for_ever() {
    in_both_layouts(async |layout| recover_from_a_lost_node(layout, "Recreate", "{}").await).await;
}

#[tokio::test]
async fn it_recovers_under_blocking_recreate_and_a_pod_failure_policy() {
    in_both_layouts(async |layout| {
        recover_from_a_lost_node(layout, "BlockingRecreate", POD_FAILURE_POLICY).await
    })
    .await;
}
