//! Clients for the controller's own ports: probes, webhooks and metrics.

use std::time::{Duration, Instant};

use jobset_e2e::free_port;
use serde_json::Value;

pub(crate) const MUTATE: &str = "/mutate-jobset-x-k8s-io-v1alpha2-jobset";
pub(crate) const VALIDATE: &str = "/validate-jobset-x-k8s-io-v1alpha2-jobset";

/// A loopback port and a client for it.
pub(crate) struct Endpoint {
    pub port: u16,
    client: kube::Client,
}

impl Endpoint {
    fn new(scheme: &str, token: Option<&str>) -> Self {
        let port = free_port();
        let mut config = kube::Config::new(format!("{scheme}://127.0.0.1:{port}").parse().unwrap());
        config.accept_invalid_certs = true;
        config.default_retry = false;
        config.auth_info.token = token.map(Into::into);
        Self { port, client: kube::Client::try_from(config).unwrap() }
    }

    pub(crate) async fn get(&self, path: &str) -> kube::Result<String> {
        self.client.request_text(http::Request::get(path).body(Vec::new()).unwrap()).await
    }
}

pub(crate) struct Endpoints {
    pub health: Endpoint,
    pub webhooks: Endpoint,
    pub metrics: Endpoint,
}

impl Endpoints {
    /// `token` is for the metrics.
    pub(crate) fn new(token: &str) -> Self {
        Self {
            health: Endpoint::new("http", None),
            webhooks: Endpoint::new("https", None),
            metrics: Endpoint::new("https", Some(token)),
        }
    }

    /// Asks a webhook about creating `set`, a JobSet as JSON, and returns whether it may be.
    pub(crate) async fn admits(&self, path: &str, set: &str) -> bool {
        let body = format!(
            r#"{{"request":{{"uid":"u","operation":"CREATE","namespace":"default","object":{set}}}}}"#
        );
        let request = http::Request::post(path).body(body.into_bytes()).unwrap();
        self.webhooks.client.request::<Value>(request).await.unwrap()["response"]["allowed"] == true
    }

    /// How many passes over sets the controller has made.
    pub(crate) async fn passes(&self) -> u32 {
        const SERIES: &str = r#"controller_runtime_reconcile_time_seconds_count{controller="jobset"} "#;
        let text = self.metrics.get("/metrics").await.unwrap();
        text.lines().find_map(|line| line.strip_prefix(SERIES)).unwrap().parse().unwrap()
    }
}

/// How long `request` takes.
pub(crate) async fn timed<T>(request: impl Future<Output = T>) -> Duration {
    let start = Instant::now();
    request.await;
    start.elapsed()
}
