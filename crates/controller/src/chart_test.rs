//! What `helm test` runs. The image holds no kubectl to wait with.

use std::{sync::Arc, time::Duration};

use anyhow::{Context, bail};
use serde_json::Value;
use tokio::time::{Instant, sleep};

use crate::{
    cache_sync::CacheSync, client::ClientFactory, cluster, config::Settings, lease::Leadership,
    metrics::Metrics,
};

/// Under Helm's own five minutes, so that the log says what the set was waiting for.
const TIMEOUT: Duration = Duration::from_mins(4);

/// Succeeds when the JobSet `name` completes.
pub(crate) async fn await_jobset(settings: &Settings, name: &str) -> anyhow::Result<()> {
    let cluster = cluster::find(settings.kubeconfig.as_deref()).await?;
    let metrics = Arc::new(Metrics::new(Leadership::default(), CacheSync::default()));
    let client = ClientFactory { cluster, metrics }.direct()?;
    let path = format!("{}/{name}", cluster::jobsets_path(settings.watch_namespace.as_deref()));
    let deadline = Instant::now() + TIMEOUT;
    loop {
        let request = http::Request::get(&path).body(Vec::new())?;
        let set: Value =
            client.request(request).await.with_context(|| format!("cannot read JobSet {name}"))?;
        let status = &set["status"];
        match status["terminalState"].as_str() {
            Some("Completed") => {
                tracing::info!(name, "the JobSet completed");
                return Ok(());
            }
            None if Instant::now() < deadline => sleep(Duration::from_secs(1)).await,
            _ => bail!("JobSet {name} did not complete; its status is {status}"),
        }
    }
}
