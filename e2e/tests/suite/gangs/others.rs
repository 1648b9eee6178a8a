//! The rest of v0.13: its gates, the deadline's counter, Service ports, and the TTL of sets managed elsewhere.

use jobset_e2e::{ADMIN_USER, Bed, ControllerOptions, Fate, JOBSETS, Object, SERVICES, Setup, free_port};
use serde_json::{Value, json};

use crate::metrics::scrape;
use crate::story::*;

#[tokio::test]
async fn with_their_gates_off_a_gang_and_a_deadline_are_ignored() {
    let gates = "featureGates: {JobSetWorkloadAwareSchedulingAPI: false, JobSetActiveDeadlineSeconds: false}";
    let controller = ControllerOptions { config: Some(gates.into()), ..ControllerOptions::default() };
    let bed = Bed::with(Setup { controller, start_controller: false, ..Setup::default() }).await;
    submit(&bed, [replicated_job("w", 1)], "{scheduling: {}, activeDeadlineSeconds: 1}").await;
    bed.api.patch(JOBSETS, "js/status", json!({"status": {"startTime": "2020-01-01T00:00:00Z"}})).await;
    bed.controller.start();
    let set = bed.until_phase("js", "Running").await;
    assert_eq!((set["status"].get("startTime"), &set["status"]["executionAttempts"]), (None, &json!(0)));
    assert_eq!(bed.jobs.live()[0].annotation("scheduling.k8s.io/group-template-name"), "");

    bed.edit("js", json!({"suspend": true})).await;
    bed.until_phase("js", "Suspended").await;
    bed.edit("js", json!({"suspend": false})).await;
    let resumed =
        |pod: &Value| pod.is_running() && pod.annotation("jobset.sigs.k8s.io/execution-attempt") == "1";
    bed.nodes.set(&bed.until_pod("of the second run", resumed).await, Fate::succeed()).await;
    assert_eq!(bed.until_phase("js", "Completed").await["status"]["executionAttempts"], 1);
}

#[tokio::test]
async fn an_expired_deadline_is_counted_twice_over() {
    let port = free_port();
    let args = vec![format!("--metrics-bind-address=127.0.0.1:{port}")];
    let bed =
        Bed::with(Setup { controller: ControllerOptions { args, ..Default::default() }, ..Setup::default() })
            .await;
    submit(&bed, [replicated_job("w", 1)], "activeDeadlineSeconds: 1").await;
    let token = bed.plane.token(ADMIN_USER);
    for counter in ["jobset_failed_total", "jobset_active_deadline_exceeded_total"] {
        let line = format!(r#"{counter}{{jobset_name="js",namespace="{}"}} 1"#, bed.api.namespace);
        let probe = async || {
            scrape(port, Some(&token)).await.filter(|(_, text)| text.lines().any(|found| found == line))
        };
        bed.until(&line, probe).await;
    }
}

#[tokio::test]
async fn a_service_from_before_ports_gains_them() {
    let ports = "containers: [{name: main, image: i, ports: [{name: web, containerPort: 8080}, {containerPort: 53, protocol: UDP}]}]";
    let jobs = [replicated_job("a", 1).pod(ports), replicated_job("b", 1).pod(ports)];
    let bed = start(jobs, "network: {enableDNSHostnames: true}").await;
    bed.until_phase("js", "Running").await;
    let expected = json!([
        {"name": "tcp-8080", "port": 8080, "targetPort": 8080, "protocol": "TCP"},
        {"name": "udp-53", "port": 53, "targetPort": 53, "protocol": "UDP"},
    ]);
    assert_eq!(bed.api.get(SERVICES, "js").await["spec"]["ports"], expected);
    let service_writes =
        || bed.writes().iter().filter(|write| write.text("/objectRef/resource") == "services").count();

    bed.api.patch(SERVICES, "js", json!({"spec": {"ports": null}})).await;
    bed.until("the ports", async || {
        (bed.api.get(SERVICES, "js").await["spec"]["ports"] == expected).then_some(())
    })
    .await;
    bed.controller.start();
    bed.end("js-a-0", FIRST, Fate::succeed()).await;
    until_count(&bed, "a", "succeeded", 1).await;
    assert_eq!(service_writes(), 2, "one to create it and one to mend it");
}

#[tokio::test]
async fn a_set_that_is_managed_elsewhere_is_deleted_after_its_ttl() {
    let bed =
        start([replicated_job("w", 1)], "{managedBy: example.com/other, ttlSecondsAfterFinished: 1}").await;
    let failed = json!({
        "type": "Failed", "status": "True", "reason": "Theirs", "message": "", "lastTransitionTime": "2020-01-01T00:00:00Z",
    });
    bed.api.patch(JOBSETS, "js/status", json!({"status": {"conditions": [failed]}})).await;
    bed.until("the set to go", async || {
        bed.api.try_get(JOBSETS, "js").await.unwrap().is_none().then_some(())
    })
    .await;
    assert!(
        bed.writes().iter().all(|write| write.text("/verb") == "delete"),
        "nothing else may be done to it"
    );
}
