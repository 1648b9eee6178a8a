//! The controller as a process: how it starts, stops, logs and treats the API server.

use jobset_e2e::{
    Bed, ControlPlane, Controller, ControllerOptions, Manager, Object, PlaneOptions, Setup, eventually,
    free_port,
};
use serde_json::Value;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpListener;

/// A JobSet of `replicas` Jobs of one pod, which restarts as a whole.
pub(crate) fn set(name: &str, replicas: u32) -> String {
    format!(
        "
        apiVersion: jobset.x-k8s.io/v1alpha2
        kind: JobSet
        metadata: {{name: {name}}}
        spec:
          failurePolicy: {{maxRestarts: 1}}
          replicatedJobs:
          - name: w
            replicas: {replicas}
            template:
              spec:
                backoffLimit: 0
                template: {{spec: {{restartPolicy: Never, containers: [{{name: main, image: busybox}}]}}}}"
    )
}

pub(crate) fn flags(args: &[&str]) -> ControllerOptions {
    ControllerOptions { args: args.iter().map(ToString::to_string).collect(), ..ControllerOptions::default() }
}

pub(crate) async fn bed(controller: ControllerOptions) -> Bed {
    Bed::with(Setup { controller, ..Setup::default() }).await
}

#[tokio::test]
async fn a_start_that_cannot_work_ends_in_one_line_that_says_what_to_do() {
    let bare = PlaneOptions { crd: None, manager: Manager::Off, audit: false, ..PlaneOptions::default() };
    let plane = ControlPlane::start(bare).await;
    let file = |text: &str| ControllerOptions { config: Some(text.to_owned()), ..flags(&[]) };
    let kubeconfig = |text: String| ControllerOptions { kubeconfig: Some(text), ..flags(&[]) };
    let nobody = format!("https://127.0.0.1:{}", free_port());
    let taken = format!("--health-probe-bind-address={}", plane.url().trim_start_matches("https://"));
    for (options, expected) in [
        (flags(&[]), "has no JobSet CRD; install the Helm chart"),
        (flags(&["-config=/no/such/file"]), "cannot read /no/such/file; check --config"),
        (flags(&[&taken]), "free it or change --health-probe-bind-address"),
        (file("webhook: {prot: 1}"), "webhook.prot: unknown field"),
        (file("webhook:\n\tport: ["), "not valid YAML"),
        (kubeconfig("clusters: [".to_owned()), "correct the kubeconfig"),
        (kubeconfig(plane.kubeconfig_text(&nobody, "token")), "cannot reach the API server"),
        (kubeconfig(plane.kubeconfig_text(&plane.url(), "expired")), "refused our credentials"),
    ] {
        let controller = Controller::new(&plane, None, options);
        controller.start();
        let (code, log) = (controller.exited().await.code(), controller.log());
        assert!(code == Some(1) && log.lines().count() == 1 && log.contains(expected), "{code:?}: {log}");
    }
}

#[tokio::test]
async fn it_finds_its_cluster_in_a_list_of_files_of_which_one_is_missing() {
    let plane = ControlPlane::shared().await;
    let list = format!("/no/such/file:{}", plane.kubeconfig().display());
    let options = ControllerOptions { env: vec![("KUBECONFIG".into(), list)], ..flags(&["--kubeconfig="]) };
    bed(options).await.controller.ready().await;
}

#[tokio::test]
async fn it_logs_json_keeps_to_its_request_rate_and_stops_cleanly() {
    let bed = bed(flags(&["-zap-encoder=json", "--kube-api-qps=5", "--kube-api-burst=1"])).await;
    bed.controller.ready().await;
    bed.create(&set("paced", 11)).await;
    let creations = bed
        .until("11 Jobs", async || {
            let mut writes = bed.writes();
            writes.retain(|write| write["objectRef"]["resource"] == "jobs" && write["verb"] == "create");
            Some(writes).filter(|writes| writes.len() == 11)
        })
        .await;
    assert!(creations[0].text("/userAgent").starts_with("jobset/"));
    // Counted from the set's creation, so that a slow machine can only lengthen it.
    let created =
        bed.api.get(jobset_e2e::JOBSETS, "paced").await.time("/metadata/creationTimestamp").unwrap();
    let last = creations.iter().filter_map(|write| write.time("/requestReceivedTimestamp")).max().unwrap();
    assert!(last.duration_since(created).as_secs_f64() >= 2.0, "{created} to {last}");

    assert!(bed.controller.stop().await.success());
    let lines: Vec<Value> =
        bed.controller.log().lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    assert!(lines.iter().any(|line| line["level"] == "INFO" && line["message"] == "stopping"), "{lines:?}");
}

#[tokio::test]
async fn passes_and_their_requests_reach_a_trace_collector() {
    let collector = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let endpoint = format!("http://{}", collector.local_addr().unwrap());
    let env = [
        ("OTEL_EXPORTER_OTLP_ENDPOINT", endpoint.as_str()),
        ("OTEL_BSP_SCHEDULE_DELAY", "200"),
        ("NO_PROXY", "127.0.0.1"),
    ];
    let env = env.map(|(name, value)| (name.to_owned(), value.to_owned())).into();
    let bed = bed(ControllerOptions { env, ..flags(&[]) }).await;
    bed.create(&set("traced", 1)).await;

    // Protobuf holds its strings as they are, so they can be found without decoding it.
    let jobs = bed.api.path(jobset_e2e::JOBS);
    let expected = ["POST /v1/traces", "jobset-controller", "reconcile", "traced", &jobs];
    let mut received = Vec::new();
    let all_spans = eventually("the spans", async || {
        let (mut connection, _) = collector.accept().await.unwrap();
        // One request: the exporter closes the connection when it has our answer.
        connection.read_buf(&mut received).await.unwrap();
        connection
            .write_all(b"HTTP/1.1 200 OK\r\ncontent-length: 0\r\nconnection: close\r\n\r\n")
            .await
            .unwrap();
        connection.read_to_end(&mut received).await.unwrap();
        let text = String::from_utf8_lossy(&received);
        expected.iter().all(|part| text.contains(part)).then_some(())
    });
    tokio::time::timeout(jobset_e2e::PATIENCE, all_spans).await.expect("the exporter went quiet");
}
