//! The simulated nodes against the real Job controller, with no JobSet involved.

use jobset_e2e::{Bed, Fate, JOBS, Object, Setup};
use serde_json::{Value, json};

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
