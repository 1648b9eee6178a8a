//! Exclusive placement, with the real scheduler.

use std::collections::{BTreeMap, BTreeSet};

use jobset_e2e::{Fate, JOBSETS, Kind, NODES, Object, PODS};
use serde_json::{Value, json};

use super::{
    job_spec,
    racks::{RACK, Racks, rack_of},
    scale, until_running,
};

const EXAMPLE: &str = "exclusive-placement";
const PRIORITY: &str = "jobset.sigs.k8s.io/priority";

fn distinct(racks: &BTreeMap<String, String>) -> usize {
    racks.values().collect::<BTreeSet<_>>().len()
}

#[tokio::test]
async fn each_job_has_a_rack_of_its_own_across_restarts_and_scaling() {
    let racks @ Racks { bed, .. } = &Racks::new("own", 3).await;
    let alone =
        json!({"name": "alone", "action": "RestartJob", "onExitCodes": {"operator": "In", "values": [3]}});
    racks.create(EXAMPLE, 3, |set| set["spec"]["failurePolicy"]["rules"] = json!([alone])).await;
    assert_eq!(distinct(&racks.until_placed(6, |_| true).await), 3);

    bed.end("racks-slice-1", (0, 0), Fate::exit(1)).await;
    let placed = racks.until_placed(6, |pod| pod.attempt() == (1, 0)).await;
    assert_eq!(distinct(&placed), 3);

    // A new process knows the leaders only from its first list.
    bed.controller.start();
    bed.controller.ready().await;
    bed.end("racks-slice-2", (1, 0), Fate::exit(3)).await;
    scale(bed, "racks", 3).await;
    assert_eq!(racks.until_placed(9, |pod| pod.job_index() != 2 || pod.attempt() == (1, 1)).await, placed);

    let about = |request: &Value, resource: &str| request["objectRef"]["resource"] == resource;
    let requests = bed.plane.audit(&bed.api.namespace);
    assert!(requests.iter().any(|request| about(request, "jobs")));
    assert!(!requests.iter().any(|request| about(request, "pods") && request["verb"] == "get"));
    assert!(bed.pods.history().await.iter().all(|change| !change.object.is("DisruptionTarget")));
}

#[tokio::test]
async fn only_equal_priorities_exclude_each_other_and_a_waiting_leader_is_named() {
    let racks @ Racks { bed, .. } = &Racks::new("priorities", 1).await;
    let classes = Kind::global("scheduling.k8s.io", "v1", "priorityclasses");
    for (class, value) in [("low", -10), ("high", 10)] {
        bed.api.create(classes, &json!({"metadata": {"name": class}, "value": value})).await;
    }
    let create = async |name: &str, class: &str| {
        let edit = |set: &mut Value| {
            set["metadata"]["name"] = name.into();
            job_spec(set)["template"]["spec"]["priorityClassName"] = class.into();
        };
        racks.create(EXAMPLE, 1, edit).await;
    };
    create("first", "low").await;
    racks.until_placed(2, |pod| pod.label(PRIORITY) == "n10").await;
    create("urgent", "high").await;
    assert_eq!(distinct(&racks.until_placed(4, |pod| ["n10", "10"].contains(&pod.label(PRIORITY))).await), 1);

    create("second", "low").await;
    let leader = bed.until_pod("the second leader", |pod| pod.job() == "second-slice-0").await;
    let set =
        bed.until_set("second", "naming it", |set| set.text("/status/message").contains(leader.name())).await;
    assert!(set.text("/status/message").contains("anti-affinity"), "{}", set["status"]);
    assert_eq!(bed.pods.created().await.len(), 5, "its follower is held back");

    bed.api.delete(JOBSETS, "first").await;
    racks.until_placed(4, |pod| pod.job() != "first-slice-0").await;
}

#[tokio::test]
async fn a_leader_with_no_rack_meets_the_startup_deadline() {
    let racks @ Racks { bed, .. } = &Racks::new("deadline", 0).await;
    let rule = json!({"name": "noRack", "action": "FailJobSet", "onPodFailureReasons": ["Unschedulable"]});
    let policy = json!({"maxRestarts": 100, "backoff": {"maxSeconds": 0}, "startupDeadlineSeconds": 3, "rules": [rule]});
    racks.create(EXAMPLE, 1, |set| set["spec"]["failurePolicy"] = policy).await;
    let set = bed.until_phase("racks", "Failed").await;
    let failure = set.items("/status/failures").last().unwrap();
    assert_eq!([&failure["reason"], &failure["rule"]], ["StartupDeadlineExceeded", "noRack"]);
    assert!(failure.text("/pod").starts_with("racks-slice-0-0-"), "{failure}");
}

#[tokio::test]
async fn followers_that_start_after_their_leader_has_succeeded_go_where_it_was() {
    let racks @ Racks { bed, .. } = &Racks::new("late", 3).await;
    bed.nodes.script(|_| Fate::succeed());
    let one_by_one = |set: &mut Value| {
        job_spec(set)["parallelism"] = 1.into();
        job_spec(set)["completions"] = 3.into();
    };
    racks.create(EXAMPLE, 1, one_by_one).await;
    bed.until_phase("racks", "Completed").await;
    let pods = bed.api.list(PODS).await;
    let [leader, followers @ ..] = &pods[..] else { panic!("no pods") };
    let selected: Vec<_> = followers.iter().map(|pod| &pod["spec"]["nodeSelector"][RACK]).collect();
    assert_eq!(selected, [rack_of(leader); 2]);
}

#[tokio::test]
async fn a_node_that_causes_failures_is_avoided_by_leader_and_followers() {
    let racks @ Racks { bed, .. } = &Racks::new("avoid", 1).await;
    racks.create(EXAMPLE, 1, |set| set["spec"]["failurePolicy"]["avoidNodeAfterFailures"] = 1.into()).await;
    racks.until_placed(2, |_| true).await;
    let culprit = bed.end("racks-slice-0", (0, 0), Fate::exit(1)).await;
    let pods = until_running(bed, 2, |pod| pod.attempt() == (1, 0)).await;
    assert!(pods.iter().all(|pod| pod.node() != culprit.node()));
    assert!(pods[0]["spec"]["affinity"]["podAntiAffinity"].is_object());
}

#[tokio::test]
async fn misplaced_followers_are_replaced_and_a_rule_can_match_that() {
    let racks @ Racks { bed, .. } = &Racks::new("repair", 2).await;
    let rule = json!({
        "name": "misplaced", "action": "RestartJobAndIgnoreMaxRestarts",
        "onPodFailureReasons": ["ExclusivePlacementViolation"],
    });
    let edit = |set: &mut Value| {
        set["spec"]["failurePolicy"] = json!({"maxRestarts": 0, "rules": [rule]});
        job_spec(set)["backoffLimit"] = 1.into();
    };
    racks.create(EXAMPLE, 1, edit).await;

    // The first deletion is within the Job's backoffLimit, and the second is not.
    let mut pods = until_running(bed, 2, |_| true).await;
    let leader = pods[0].clone();
    for moved_to in ["elsewhere", "further"] {
        let follower = pods[1].clone();
        bed.controller.kill();
        bed.api.patch(NODES, leader.node(), json!({"metadata": {"labels": {RACK: moved_to}}})).await;
        bed.controller.start();
        pods = until_running(bed, 2, |pod| pod.uid() != follower.uid()).await;
        let history = bed.pods.history().await;
        let last = history.iter().rfind(|change| change.object.uid() == follower.uid()).unwrap();
        assert_eq!(last.object.condition("DisruptionTarget")["reason"], "ExclusivePlacementViolation");
        if moved_to == "elsewhere" {
            assert_eq!(pods[0].uid(), leader.uid());
            assert_eq!(pods[1]["spec"]["nodeSelector"][RACK], moved_to);
        }
    }
    assert!(pods.iter().all(|pod| pod.attempt() == (0, 1)));
    assert_eq!(bed.api.get(JOBSETS, "racks").await.text("/status/failures/0/rule"), "misplaced");
}

#[tokio::test]
async fn reserved_nodes_take_their_job_and_the_webhooks_keep_out() {
    let racks @ Racks { bed, .. } = &Racks::new("reserved", 2).await;
    for (node, job) in [("reserved-0.0", 1), ("reserved-1.1", 0)] {
        let label = format!("reserved_reserved-slice-{job}");
        let taint =
            json!({"key": "alpha.jobset.sigs.k8s.io/no-schedule", "value": "true", "effect": "NoSchedule"});
        let labels = json!({"alpha.jobset.sigs.k8s.io/namespaced-job": label});
        bed.api
            .patch(NODES, node, json!({"metadata": {"labels": labels}, "spec": {"taints": [taint]}}))
            .await;
    }
    racks.create("reserved-nodes", 2, |_| {}).await;
    let pods = until_running(bed, 4, |_| true).await;
    let nodes: Vec<_> = pods.iter().map(|pod| pod.node()).collect();
    assert_eq!(nodes, ["reserved-1.1", "reserved-1.1", "reserved-0.0", "reserved-0.0"]);
    for pod in &pods {
        assert_eq!((pod.label(PRIORITY), &pod["spec"]["affinity"]), ("", &Value::Null));
    }

    // The followers have no rack in their selector, and repair must not take that for a fault.
    bed.nodes.script(|_| Fate::succeed());
    scale(bed, "reserved", 3).await;
    bed.until_pod("a third one done", |pod| pod.phase() == "Succeeded").await;
    for pod in &pods {
        bed.nodes.set(pod, Fate::succeed()).await;
    }
    bed.until_phase("reserved", "Completed").await;
    assert_eq!(bed.pods.created().await.len(), 6);
}

#[tokio::test]
async fn an_outage_of_the_webhooks_blocks_no_other_pod() {
    let racks = Racks::new("outage", 0).await;
    racks.bed.controller.kill();
    racks.try_pod(false).await.unwrap();
    let refusal = racks.try_pod(true).await.unwrap_err().to_string();
    assert!(refusal.contains("failed calling webhook"), "{refusal}");
}
