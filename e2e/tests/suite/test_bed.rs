//! The simulated nodes against the real Job controller, with no JobSet involved.

use jobset_e2e::{Bed, Eviction, Exit, Fate, JOBS, Object, PODS, Setup, Sigterm, next_second};
use serde_json::{Value, json};

use crate::endings::Ending;

async fn bed_with_job(restart_policy: &str) -> Bed {
    let bed = Bed::with(Setup { start_controller: false, ..Setup::default() }).await;
    let pod = json!({"restartPolicy": restart_policy, "containers": [{"name": "main", "image": "busybox"}]});
    let spec = json!({
        "completionMode": "Indexed", "completions": 2, "parallelism": 2, "backoffLimit": 0, "template": {"spec": pod},
    });
    bed.api.create(JOBS, &json!({"metadata": {"name": "plain"}, "spec": spec})).await;
    bed.until_job("plain", "ready", |job| job["status"]["ready"] == 2).await;
    bed
}

#[tokio::test]
async fn a_container_that_fails_under_on_failure_is_restarted_and_its_pod_deleted() {
    let bed = bed_with_job("OnFailure").await;
    let culprit = bed.end("plain", (0, 0), Fate::exit(3)).await;
    bed.until_job("plain", "failed", |job| job.is("Failed")).await;
    bed.until("its pods to go", async || bed.pods.live().is_empty().then_some(())).await;

    let history = bed.pods.history().await;
    let last: &Value = &history.iter().rfind(|change| change.object.uid() == culprit.uid()).unwrap().object;
    assert_eq!(last.number("/status/containerStatuses/0/lastState/terminated/exitCode"), 3);
    assert_eq!(last.number("/status/containerStatuses/0/restartCount"), 1);
}

#[tokio::test]
async fn a_dead_node_holds_its_pod_until_it_is_back() {
    let bed = bed_with_job("Never").await;
    let held = bed.until_pod("index 1", |pod| pod.pod_index() == 1).await;
    bed.nodes.kill(held.node());
    bed.end("plain", (0, 0), Fate::PREEMPT).await;
    bed.until_job("plain", "failing", |job| job.is("FailureTarget")).await;
    let held = bed.until_pod("told to stop", |pod| pod.uid() == held.uid() && pod.is_deleting()).await;
    assert_eq!(held.phase(), "Running");

    bed.nodes.revive(held.node());
    bed.until("its pods to go", async || bed.pods.live().is_empty().then_some(())).await;
}

#[tokio::test]
async fn pods_end_as_they_do_under_a_real_kubelet() {
    let bed = Bed::with(Setup { start_controller: false, ..Setup::default() }).await;
    bed.nodes.refuse(|pod| (pod.name() == "huge").then_some("OutOfcpu"));
    let create = async |name: &str, grace: u32| {
        let containers = json!([{"name": "main", "image": "busybox"}]);
        let spec = json!({"restartPolicy": "Never", "terminationGracePeriodSeconds": grace, "containers": containers});
        bed.api.create(PODS, &json!({"metadata": {"name": name}, "spec": spec})).await;
        bed.until_pod(name, |pod| pod.name() == name && pod.phase() != "Pending").await
    };
    Ending::Refused.assert_of(&create("huge", 30).await, &bed.pods).await;

    for (name, code, why, ending) in [
        ("evicted", 137, Eviction::NodePressure, Ending::NodePressure),
        ("greedy", 1, Eviction::OwnStorage, Ending::OwnStorage),
    ] {
        let pod = create(name, 30).await;
        bed.nodes.exit_container(&pod, Exit::code(code)).await;
        bed.nodes.report_eviction(&pod, why).await;
        ending.assert_of(&pod, &bed.pods).await;
    }

    for (name, grace, answer, ending) in [
        ("clean", 600, Sigterm::Exit(Exit::code(0)), Ending::Answered(0)),
        ("slow", 600, Sigterm::Ignore, Ending::Answered(42)),
        ("deaf", 2, Sigterm::Ignore, Ending::Killed),
    ] {
        let pod = create(name, grace).await;
        bed.nodes.on_sigterm(&pod, answer);
        bed.api.delete(PODS, name).await;
        if name == "slow" {
            next_second().await;
            bed.nodes.exit(&pod, Exit::code(42)).await;
        }
        ending.assert_of(&pod, &bed.pods).await;
    }
}
