//! What goes into pods, and what the user is told when agents cannot work.

use jobset_e2e::JOBSETS;

use super::*;
use crate::story::assert_has;

#[tokio::test]
async fn the_agent_goes_into_the_named_container_and_leaves_the_pods_requests_and_the_set_as_they_were() {
    let (bed, mut set) = (bed().await, manifest("js", 1, "{suspend: true, supervisor: {container: train}}"));
    let pod = "/spec/replicatedJobs/0/template/spec/template/spec";
    set.pointer_mut(pod).unwrap()["containers"] = yaml(
        "[{name: proxy, image: envoy}, {name: train, image: torch, command: [python], args: [train.py],
          securityContext: {capabilities: {add: [IPC_LOCK]}, runAsUser: 7},
          resources: {limits: {cpu: '2', memory: 1Gi, example.com/gpu: '1'}}}]",
    );
    let stored = bed.create(&set.to_string()).await;
    bed.until_job("js-w-0", "it exists", |_| true).await;
    assert_eq!(bed.api.get(JOBSETS, "js").await["spec"], stored["spec"]);
    let resize =
        json!({"op": "replace", "path": format!("{pod}/containers/1/resources/limits/cpu"), "value": "1"});
    bed.api
        .patch(JOBSETS, "js", json!([resize, {"op": "replace", "path": "/spec/suspend", "value": false}]))
        .await;

    let spec = &bed.running("js-w-0", FIRST).await["spec"];
    assert_eq!(spec["containers"][0]["command"], Value::Null);
    let command = "[/.jobset-supervisor/agent/in-place-restart-agent, supervise, python]";
    assert_has(&spec["containers"][1], &format!("{{command: {command}, args: [train.py]}}"));
    let install = &spec["initContainers"][0];
    assert_eq!(install["resources"]["limits"], json!({"cpu": "1", "memory": "1Gi"}));
    assert_has(install, "{image: 'localhost/jobset-rs:test', securityContext: {runAsUser: 7}}");
    assert_eq!(install["securityContext"]["capabilities"], json!({"drop": ["ALL"]}));
}

#[tokio::test]
async fn a_pod_whose_agent_never_connects_is_named_with_the_address() {
    let bed = bed().await;
    bed.create(&manifest("js", 1, "{}").to_string()).await;
    let pod = bed.running("js-w-0", FIRST).await;
    let words = format!("agent in pod {} has not connected to the controller at 127.0.0.1:", pod.name());
    bed.until_set("js", &words, |set| set.text("/status/message").contains(&words)).await;
    let _agent = Agent::start(&bed.api, &pod).await;
    bed.until_set("js", "no message", |set| set.text("/status/message").is_empty()).await;
}

#[tokio::test]
async fn a_controller_without_the_supervisor_says_so_and_runs_nothing() {
    let bed = Bed::new().await;
    bed.create(&manifest("js", 1, "{}").to_string()).await;
    bed.until_set("js", "the reason", |set| set.text("/status/message").contains("--supervisor-image")).await;
    assert!(bed.jobs.created().await.is_empty());
}
