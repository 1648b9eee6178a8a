//! The chart's dashboard and alerts, in a real Prometheus that scrapes a real run.
//!
//! The queries are the chart's own, with seconds in the place of minutes.

use std::collections::BTreeSet;
use std::time::Duration;

use jobset_e2e::{
    ADMIN_USER, Bed, Call, Controller, ControllerOptions, Fate, Fault, Mishap, Object, Process, Proxy,
    ScratchDir, Setup, eventually, free_port, repo_path, tool, yaml,
};
use serde_json::{Value, json};

use crate::binary::{flags, set};

const JOB: &str = "jobset-metrics-service";

fn chart_file(name: &str) -> String {
    std::fs::read_to_string(repo_path("charts/jobset/files").join(name)).unwrap()
}

struct Prometheus {
    client: kube::Client,
    process: parking_lot::Mutex<Process>,
    _dir: ScratchDir,
}

impl Prometheus {
    fn start(target: u16, token: &str) -> Self {
        let mut alerts = yaml(&chart_file("alerts.yaml").replace("[10m]", "[10s]").replace("> 30", "> 0.5"));
        for rule in alerts["groups"][0]["rules"].as_array_mut().unwrap() {
            rule["for"] = "1s".into();
        }
        let (dir, port) = (ScratchDir::create(), free_port());
        let config = json!({
            "global": {"scrape_interval": "1s", "evaluation_interval": "1s"},
            "rule_files": [dir.write("alerts.yaml", alerts.to_string())],
            "scrape_configs": [{
                "job_name": JOB, "scheme": "https", "honor_labels": true, "bearer_token": token,
                "tls_config": {"insecure_skip_verify": true},
                "static_configs": [{"targets": [format!("127.0.0.1:{target}")]}],
            }],
        });
        let args = [
            format!("--config.file={}", dir.write("config.yaml", config.to_string()).display()),
            format!("--storage.tsdb.path={}", dir.join("data").display()),
            format!("--web.listen-address=127.0.0.1:{port}"),
        ];
        let process = Process::spawn(&tool("prometheus"), &args, &[], &dir.join("log")).into();
        let mut config = kube::Config::new(format!("http://127.0.0.1:{port}").parse().unwrap());
        config.default_retry = false;
        Self { client: config.try_into().unwrap(), process, _dir: dir }
    }

    /// The series that have a number now. A query that Prometheus refuses fails the test.
    async fn query(&self, query: &str) -> Vec<Value> {
        self.process.lock().assert_running();
        let encoded: String = query.bytes().map(|byte| format!("%{byte:02x}")).collect();
        let request = http::Request::get(format!("/api/v1/query?query={encoded}")).body(Vec::new()).unwrap();
        let answer: Value = match self.client.request(request).await {
            Ok(answer) => answer,
            Err(kube::Error::Api(status)) if status.code != 503 => panic!("{query}: {}", status.message),
            Err(_starting) => return Vec::new(),
        };
        let has_number = |series: &&Value| series.text("/value/1").parse().is_ok_and(f64::is_finite);
        answer.items("/data/result").iter().filter(has_number).cloned().collect()
    }

    async fn until_data(&self, query: &str) -> Vec<Value> {
        eventually(query, async || Some(self.query(query).await).filter(|series| !series.is_empty())).await
    }

    async fn firing(&self) -> BTreeSet<String> {
        let alerts = self.query(r#"ALERTS{alertstate="firing"}"#).await;
        alerts.iter().map(|alert| alert.text("/metric/alertname").to_owned()).collect()
    }
}

/// A bed whose controller is not started yet, goes through a proxy, and is scraped.
async fn scraped() -> (Bed, Proxy, Controller, Prometheus) {
    let bed = Bed::with(Setup { start_controller: false, ..Setup::default() }).await;
    let (proxy, port, namespace) = (Proxy::start(&bed.plane).await, free_port(), &bed.api.namespace);
    let options = ControllerOptions {
        kubeconfig: Some(proxy.kubeconfig()),
        config: Some(format!(
            "leaderElection: {{resourceNamespace: {namespace}, leaseDuration: 3m, renewDeadline: 2m}}"
        )),
        ..flags(&["--leader-elect=true", &format!("--metrics-bind-address=127.0.0.1:{port}")])
    };
    let controller = Controller::new(&bed.plane, Some(namespace), options);
    let prometheus = Prometheus::start(port, &bed.plane.token(ADMIN_USER));
    (bed, proxy, controller, prometheus)
}

#[tokio::test]
async fn every_query_of_the_dashboard_has_data_after_a_restart() {
    let (bed, _proxy, controller, prometheus) = scraped().await;
    controller.start();
    // A rate needs a sample from before the event.
    prometheus.until_data(&format!(r#"jobset_leader{{job="{JOB}"}} == 1"#)).await;
    bed.create(&set("js", 1)).await;
    for (attempt, fate) in [(0, Fate::exit(1)), (1, Fate::succeed())] {
        bed.running("js-w-0", (attempt, 0)).await;
        bed.until_phase("js", "Running").await;
        // Time is counted in whole seconds.
        tokio::time::sleep(Duration::from_secs(2)).await;
        bed.end("js-w-0", (attempt, 0), fate).await;
    }
    bed.until_phase("js", "Completed").await;

    let dashboard: Value = serde_json::from_str(&chart_file("dashboard.json")).unwrap();
    let filled = |target: &Value| {
        target.text("/expr").replace("$job", JOB).replace("$__rate_interval", "5m").replace("$__range", "5m")
    };
    let panels = dashboard.items("/panels");
    for target in panels.iter().flat_map(|panel| panel.items("/targets")) {
        let series = prometheus.until_data(&filled(target)).await;
        if let Some(label) = target.text("/legendFormat").strip_prefix("{{") {
            assert!(series[0]["metric"][label.trim_end_matches('}')].is_string(), "{target}: {series:?}");
        }
    }
    for (title, above_zero) in [
        ("Share of time spent running", None),
        ("Sets by phase", Some("Completed")),
        ("Restarts by cause", Some("Exit")),
        ("Restarts by action", Some("RestartJobSet")),
    ] {
        let panel = panels.iter().find(|panel| panel["title"] == title).unwrap();
        let query = format!("({}) > 0", filled(&panel["targets"][0]));
        eventually(&format!("{query} to hold only {above_zero:?}"), async || {
            let [series] = <[Value; 1]>::try_from(prometheus.query(&query).await).ok()?;
            let label = series["metric"].as_object()?.values().next().and_then(Value::as_str);
            (label == above_zero).then_some(())
        })
        .await;
    }
}

#[tokio::test]
async fn each_alert_fires_for_its_fault_and_not_without() {
    let (bed, proxy, controller, prometheus) = scraped().await;
    let mut fired = BTreeSet::new();
    let mut expect = async |names: &[&str], load: &dyn Fn() -> usize| {
        let expected: BTreeSet<_> = names.iter().map(ToString::to_string).collect();
        eventually(&format!("the alerts {expected:?}"), async || {
            for _ in 0..load() {
                bed.create(&set("any", 1).replace("name: any", "generateName: js-")).await;
            }
            let mut firing = prometheus.firing().await;
            // A busy machine alone can make sets wait for half a second.
            firing.retain(|name| name != "JobSetQueueSlow" || expected.contains(name));
            (firing == expected).then_some(())
        })
        .await;
        fired.extend(expected);
    };
    let idle = || 0;
    // Scrapes are let through, since each needs a review of its token now and then.
    let is_write = |call: &Call| call.is_change() && !call.resource().ends_with("reviews");
    expect(&["JobSetControllerDown"], &idle).await;

    proxy.script(|call| (call.resource() == "pods").then_some(Fault::Before(Mishap::Status(403))));
    controller.start();
    expect(&["JobSetCachesNotSynced", "JobSetNoLeader"], &idle).await;

    proxy.script(|_| None);
    prometheus.until_data("jobset_leader == 1").await;
    expect(&[], &idle).await;

    proxy.script(move |call| is_write(call).then_some(Fault::Before(Mishap::Status(500))));
    // A set's retries grow rarer, so new sets keep the errors coming.
    let now_and_then = || usize::from(rand::random_ratio(1, 5));
    expect(&["JobSetApiErrors", "JobSetReconcileErrors"], &now_and_then).await;

    // More sets than there are workers, each held up by a slow API server.
    proxy.script(move |call| is_write(call).then_some(Fault::Delay(Duration::from_secs(8))));
    for number in 0..20 {
        bed.create(&set(&format!("slow-{number}"), 0)).await;
    }
    expect(&["JobSetQueueSlow"], &idle).await;

    let alerts = yaml(&chart_file("alerts.yaml"));
    let all = alerts.items("/groups/0/rules").iter().map(|rule| rule.text("/alert").to_owned()).collect();
    assert_eq!(fired, all);
}
