//! Nodes that are lost, return or report a fault.

use jobset_e2e::{
    Bed, ControlPlane, ControllerOptions, Exit, Fate, Fault, JOBSETS, Mishap, NODES, Node, Object,
    PlaneOptions, Proxy, Setup, next_second,
};
use serde_json::{Value, json};

use super::ranks::*;
use crate::story::*;

const PATIENT: &str = "nodeFailurePolicy: {afterSeconds: 3600}";

fn keeps_off(pod: &Value, node: &str) -> bool {
    pod["spec"]["affinity"].to_string().contains(node)
}

#[tokio::test]
async fn a_node_that_returns_in_time_costs_nothing() {
    let Ranks { bed, pods } = Ranks::start(Layout::JobPerRank, PATIENT).await;
    let node = pods[1].node();
    bed.nodes.lose(node).await;
    until_message(&bed, node).await;
    bed.nodes.restore(node).await;
    bed.until_set("js", "no word of the node", |set| !set.text("/status/message").contains(node)).await;

    // Had the loss been remembered, its time would now be up.
    bed.edit("js", json!({"nodeFailurePolicy": {"afterSeconds": 0}})).await;
    next_second().await;
    for pod in &pods {
        bed.nodes.set(pod, Fate::succeed()).await;
    }
    assert_has(&bed.until_phase("js", "Completed").await["status"], "{restarts: 0, failures: null}");
    assert_eq!(bed.pods.created().await.len(), 3);
}

#[tokio::test]
async fn without_a_policy_a_lost_node_is_named_and_a_policy_can_be_added_then() {
    let ranks = Ranks::start(Layout::OneIndexedJob, "nodeFailurePolicy: {}").await;
    ranks.bed.nodes.lose(ranks.pods[1].node()).await;
    assert_has(
        &until_message(&ranks.bed, ranks.pods[1].node()).await["status"],
        "{restarts: 0, incidents: null}",
    );
    ranks.bed.edit("js", json!({"nodeFailurePolicy": {"afterSeconds": 0}})).await;
    ranks.assert_free_restart("NodeLost").await;
}

#[tokio::test]
async fn a_node_that_is_deleted_is_lost() {
    let ranks = Ranks::start(Layout::JobPerRank, "nodeFailurePolicy: {afterSeconds: 0}").await;
    ranks.bed.nodes.kill(ranks.pods[1].node());
    ranks.bed.api.delete(NODES, ranks.pods[1].node()).await;
    ranks.assert_free_restart("NodeLost").await;
}

#[tokio::test]
async fn a_named_fault_stops_its_pod_gracefully_and_is_avoided_while_it_lasts() {
    let spec = "
        failureReasons: [{name: GpuFault, nodeCondition: {type: GpuXidError, status: 'True'}}]
        failurePolicy: {avoidNodeAfterFailures: 2}
        nodeFailurePolicy: {afterSeconds: 0}";
    in_both_layouts(async |layout| {
        let ranks = Ranks::start(layout, spec).await;
        let (bed, node) = (&ranks.bed, ranks.pods[1].node());
        ranks.linger(1);
        bed.nodes.set_condition(node, "GpuXidError", "True").await;
        ranks.until_told_to_stop(1).await;
        let stopping = bed.until_pod("stopping", |pod| pod.uid() == ranks.pods[1].uid()).await;
        assert_eq!(stopping["metadata"]["deletionGracePeriodSeconds"], 600);
        bed.nodes.exit(&stopping, Exit::code(143)).await;

        let second = running(bed, 1).await;
        assert!(second.iter().all(|pod| keeps_off(pod, node) && pod.node() != node));
        ranks.until_settled().await;
        let set = ranks.assert_cause(1, "{rule: disrupted, podReason: GpuFault}").await;
        assert_eq!(set["status"]["restartsRemaining"], 3);

        bed.nodes.set_condition(node, "GpuXidError", "False").await;
        next_second().await;
        bed.nodes.set(&second[0], Fate::PREEMPT).await;
        assert!(running(bed, 2).await.iter().all(|pod| !keeps_off(pod, node)));
    })
    .await;
}

#[tokio::test]
async fn without_a_policy_a_named_taint_only_explains_a_failure() {
    let spec = "failureReasons: [{name: Maintenance, nodeTaint: example.com/maintenance}]";
    let ranks = Ranks::start(Layout::JobPerRank, spec).await;
    ranks.bed.nodes.taint(ranks.pods[1].node(), "example.com/maintenance").await;
    next_second().await;
    next_second().await;
    assert!(!has_open_incident(&ranks.bed.api.get(JOBSETS, "js").await));
    ranks.peers_crash().await;
    ranks.until_settled().await;
    let set = ranks.assert_cause(1, "{rule: disrupted, podReason: Maintenance}").await;
    assert_has(&set["status"], "{restarts: 1, restartsRemaining: 3}");
}

#[tokio::test]
async fn a_pod_that_had_ended_before_its_node_was_lost_is_no_cause() {
    let ranks = Ranks::start(Layout::JobPerRank, "nodeFailurePolicy: {afterSeconds: 0}").await;
    ranks.bed.nodes.exit(&ranks.pods[0], Exit::code(0)).await;
    until_count(&ranks.bed, "w", "succeeded", 1).await;
    next_second().await;
    ranks.bed.nodes.lose(ranks.pods[0].node()).await;
    next_second().await;
    ranks.bed.nodes.exit(&ranks.pods[1], Exit::code(1)).await;
    ranks.until_settled().await;
    assert_eq!(ranks.assert_cause(1, "exitCode: 1").await["status"]["restartsRemaining"], 2);
}

#[tokio::test]
async fn nothing_is_failed_or_forced_while_most_of_the_cluster_is_lost() {
    let plane = Some(ControlPlane::start(PlaneOptions::default()).await);
    let nodes = (0..5).map(|n| Node::new(&format!("node-{n}"), &[])).collect();
    let bed = Bed::with(Setup { plane, nodes, ..Setup::default() }).await;
    let ranks = Ranks::start_on(bed, Layout::JobPerRank, PATIENT, "{}").await;
    let bed = &ranks.bed;
    for node in ["node-3", "node-4", ranks.pods[1].node()] {
        bed.nodes.lose(node).await;
    }
    until_message(bed, "control plane").await;
    bed.edit("js", json!({"nodeFailurePolicy": {"afterSeconds": 2}})).await;
    tokio::time::sleep(std::time::Duration::from_secs(4)).await;
    assert!(bed.pods.live().iter().all(|pod| pod.is_running() && pod.attempt() == FIRST));

    let ended_at = jiff::Timestamp::now();
    bed.nodes.restore("node-4").await;
    ranks.assert_free_restart("NodeLost").await;
    let restart = bed.sets.first("the restart", |change| change.object["status"]["restarts"] == 1).await;
    assert!(restart.seen.as_second() - ended_at.as_second() >= 2, "afterSeconds did not start anew");
}

#[tokio::test]
async fn without_the_right_to_read_nodes_everything_else_works() {
    let proxy = Proxy::start(&*ControlPlane::shared().await).await;
    proxy.script(|call| (call.resource() == "nodes").then_some(Fault::Before(Mishap::Status(403))));
    let controller = ControllerOptions { kubeconfig: Some(proxy.kubeconfig()), ..Default::default() };
    let bed = Bed::with(Setup { controller, ..Setup::default() }).await;
    let ranks = Ranks::start_on(bed, Layout::JobPerRank, "nodeFailurePolicy: {afterSeconds: 0}", "{}").await;
    ranks.bed.nodes.exit(&ranks.pods[1], Exit::code(1)).await;
    ranks.assert_charged_restart(1, "{exitCode: 1, podReason: null}").await;
    assert!(proxy.count(|exchange| exchange.fault.is_some()) > 0);
}

#[tokio::test]
async fn avoided_nodes_explain_an_unschedulable_pod_and_a_higher_limit_releases_them() {
    let spec = "failurePolicy: {maxRestarts: 3, avoidNodeAfterFailures: 1, backoff: {maxSeconds: 0}}";
    let bed =
        start([replicated_job("w", 1).pod("nodeSelector: {kubernetes.io/hostname: node-0}")], spec).await;
    bed.end("js-w-0", FIRST, Fate::exit(1)).await;
    bed.until_pod("unschedulable", |pod| pod.condition("PodScheduled")["reason"] == "Unschedulable").await;
    until_message(&bed, "avoid").await;
    bed.edit("js", json!({"failurePolicy": {"avoidNodeAfterFailures": 2}})).await;
    bed.until_set("js", "no avoided node", |set| set.items("/status/avoidedNodes").is_empty()).await;
}
