//! What the simulated kubelet imitates, on the real one. The drill covers an eviction under node pressure.

use jobset_e2e::{Object, PODS, yaml};
use serde_json::{Value, json};

use crate::endings::Ending;
use crate::site::{Site, worker_image};

/// A pod that runs `script`, is then ready, and waits. `fields` is merged into its spec.
async fn start(site: &Site, name: &str, script: &str, fields: &str) -> Value {
    let script = format!("{script}; touch /tmp/ready; while :; do sleep 0.2; done");
    let container = json!({
        "name": "main", "image": worker_image(), "command": ["sh", "-c", script],
        "readinessProbe": {"exec": {"command": ["cat", "/tmp/ready"]}, "periodSeconds": 1, "timeoutSeconds": 30},
        "volumeMounts": [{"name": "scratch", "mountPath": "/scratch"}],
    });
    let mut spec = json!({
        "restartPolicy": "Never", "containers": [container],
        "volumes": [{"name": "scratch", "emptyDir": {"sizeLimit": "1Mi"}}],
    });
    json_patch::merge(&mut spec, &yaml(fields));
    site.create_pod(&json!({"metadata": {"name": name}, "spec": spec})).await
}

#[tokio::test]
async fn a_deleted_pod_ends_as_its_container_answers() {
    let site = Site::new("sigterm").await;
    let cases = [
        ("slow", "trap 'sleep 2; exit 42' TERM", "{terminationGracePeriodSeconds: 60}", Ending::Answered(42)),
        ("clean", "trap 'exit 0' TERM", "{terminationGracePeriodSeconds: 60}", Ending::Answered(0)),
        ("deaf", "trap '' TERM", "{terminationGracePeriodSeconds: 2}", Ending::Killed),
    ];
    let check = async |(name, script, fields, ending): (&str, &str, &str, Ending)| {
        let pod = start(&site, name, script, fields).await;
        site.until("the trap", async || site.api.get(PODS, name).await.is("Ready").then_some(())).await;
        site.api.delete(PODS, name).await;
        ending.assert_of(&pod, &site.pods).await;
    };
    futures::future::join_all(cases.map(check)).await;
}

#[tokio::test]
async fn a_full_volume_and_a_refusal_are_no_disruption_targets() {
    let site = Site::new("refusal").await;
    let script = "trap 'exit 1' TERM; head -c 2000000 /dev/zero >/scratch/full";
    let greedy = start(&site, "greedy", script, "{}").await;
    Ending::OwnStorage.assert_of(&greedy, &site.pods).await;

    // Naming the node takes the pod past the scheduler, which would have known better.
    let node = site.api.get(PODS, "greedy").await.node().to_owned();
    let container =
        json!({"name": "main", "image": worker_image(), "resources": {"requests": {"cpu": "9999"}}});
    let spec = json!({"nodeName": node, "restartPolicy": "Never", "containers": [container]});
    let huge = site.create_pod(&json!({"metadata": {"name": "huge"}, "spec": spec})).await;
    Ending::Refused.assert_of(&huge, &site.pods).await;
}
