//! The order in which the controller starts and stops.

use std::{sync::Arc, time::Duration};

use anyhow::{Context as _, anyhow};
use tokio::{
    signal::unix::{SignalKind, signal},
    task::{JoinError, JoinSet},
    time::timeout,
};
use tokio_util::sync::CancellationToken;
use tracing::{info, warn};

use crate::{
    client::Clients,
    cluster,
    config::Settings,
    context::Context,
    health::{self, Readiness},
    lease::{self, Leadership},
    metrics::Metrics,
    placement::{self, Placement},
    reconcile,
};

/// How long the reconcile loop gets to finish its writes.
const STOP_TIMEOUT: Duration = Duration::from_secs(10);

type Tasks = JoinSet<anyhow::Result<()>>;

/// Runs until a signal, or until any part fails.
pub(crate) async fn run(mut settings: Settings) -> anyhow::Result<()> {
    let shutdown = on_signal().context("cannot handle signals")?;
    // First, so that a slow start is not taken for a dead process.
    let readiness = Readiness::default();
    if let Some(endpoints) = settings.health.take() {
        health::start(endpoints, readiness.clone()).await?;
    }

    let leadership = Leadership::default();
    let metrics = Arc::new(Metrics::new(leadership.clone()));
    let cluster = cluster::find(settings.kubeconfig.as_deref()).await?;
    let clients = Clients::new(&cluster, settings.rate, leadership.clone(), &metrics)?;
    let check = cluster::check(&clients.direct, &cluster, settings.watch_namespace.as_deref());
    if shutdown.run_until_cancelled(check).await.transpose()?.is_none() {
        return Ok(());
    }
    info!(version = env!("CARGO_PKG_VERSION"), server = %cluster.cluster_url, "starting");

    // These outlive the reconcile loop: its last writes need the lease, and may need the webhooks.
    let mut services = Tasks::new();
    let stop_services = CancellationToken::new();
    if let Some(server) = settings.metrics {
        let (client, tls) = (clients.direct.clone(), settings.tls.clone());
        services.spawn(server.run(metrics.clone(), client, tls, stop_services.clone()));
    }
    let placement = Arc::<Placement>::default();
    match settings.webhooks {
        Some(server) => {
            let (client, stop) = (clients.direct.clone(), stop_services.clone());
            services.spawn(server.run(
                client,
                settings.features,
                placement.clone(),
                settings.tls,
                readiness.clone(),
                stop,
            ));
        }
        None => readiness.set(true),
    }
    match settings.election {
        Some(election) => {
            let client = clients.direct.clone();
            services.spawn(lease::run(client, election, leadership.clone(), stop_services.clone()));
        }
        None => leadership.assume(),
    }

    let context = Context {
        client: clients.paced,
        namespace: settings.watch_namespace,
        features: settings.features,
        teardown: settings.teardown,
        default_backoff_max_seconds: settings.default_backoff_max_seconds,
        metrics,
        placement,
        leadership,
        shutdown: shutdown.clone(),
    };
    services.spawn(placement::run(context.clone(), stop_services.clone()));
    let mut reconciler = tokio::spawn(reconcile::run(context));

    let overdue = async {
        shutdown.cancelled().await;
        info!("stopping");
        readiness.set(false);
        tokio::time::sleep(STOP_TIMEOUT).await;
    };
    // The early returns leave the lease to run out, because writes may still be on their way.
    tokio::select! {
        biased;
        Some(ended) = services.join_next() => return outcome(ended),
        () = overdue => return Err(anyhow!("writes were still unanswered {STOP_TIMEOUT:?} after the signal")),
        ended = &mut reconciler => outcome(ended)?,
    }
    stop_services.cancel();
    if timeout(STOP_TIMEOUT, services.join_all()).await.is_err() {
        warn!("stopping with requests still open");
    }
    Ok(())
}

fn outcome(ended: Result<anyhow::Result<()>, JoinError>) -> anyhow::Result<()> {
    ended.context("internal error")?
}

/// A token that SIGTERM and SIGINT cancel.
fn on_signal() -> std::io::Result<CancellationToken> {
    let token = CancellationToken::new();
    for kind in [SignalKind::terminate(), SignalKind::interrupt()] {
        let (mut signal, token) = (signal(kind)?, token.clone());
        tokio::spawn(async move {
            signal.recv().await;
            token.cancel();
        });
    }
    Ok(token)
}
