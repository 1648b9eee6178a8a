//! The order in which the controller starts and stops, and what runs on which thread.
//!
//! | Thread | Runs |
//! |---|---|
//! | main | Signals, the lease and the probes, none of which depends on what users send |
//! | `reconcile` | The watches, planning, its writes and the repair of placement |
//! | `webhooks` | The admission server and its certificates. Reviews compute on further threads |
//! | `agents` | The server for the supervisor's agents |
//! | `metrics` | The metrics server |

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
    cache_sync::CacheSync,
    client::ClientFactory,
    cluster,
    config::Settings,
    context::Context,
    health::{self, Readiness},
    lease::{self, Leadership},
    metrics::Metrics,
    placement::{self, Placement},
    reconcile, threads,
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

    let (leadership, caches) = (Leadership::default(), CacheSync::default());
    let metrics = Arc::new(Metrics::new(leadership.clone(), caches.clone()));
    let cluster = cluster::find(settings.kubeconfig.as_deref()).await?;
    let clients = ClientFactory { cluster, metrics: metrics.clone() };
    let client = clients.direct()?;
    let check = cluster::check(&client, &clients.cluster, settings.watch_namespace.as_deref());
    if shutdown.run_until_cancelled(check).await.transpose()?.is_none() {
        return Ok(());
    }
    info!(version = env!("CARGO_PKG_VERSION"), server = %clients.cluster.config.cluster_url, "starting");

    // These outlive the reconcile loop: its last writes need the lease, and may need the webhooks.
    let mut services = Tasks::new();
    let stop_services = CancellationToken::new();
    if let Some(server) = settings.metrics {
        let (clients, tls, stop) = (clients.clone(), settings.tls.clone(), stop_services.clone());
        services.spawn(threads::run("metrics", async move {
            server.run(clients.metrics.clone(), clients.direct()?, tls, stop).await
        }));
    }
    let placement = Arc::<Placement>::default();
    if let Some(server) = settings.webhooks {
        let (clients, placement) = (clients.clone(), placement.clone());
        let (readiness, stop) = (readiness.clone(), stop_services.clone());
        services.spawn(threads::run("webhooks", async move {
            server.run(clients.direct()?, settings.features, placement, settings.tls, readiness, stop).await
        }));
    } else {
        readiness.set(true);
    }
    let lease_clients = lease::Clients { direct: client, fenced: clients.fenced(leadership.clone())? };
    services.spawn(lease::run(
        lease_clients,
        settings.election,
        leadership.clone(),
        caches.clone(),
        stop_services.clone(),
    ));

    let stop_reconciling = shutdown.clone();
    let reconciler = threads::run("reconcile", async move {
        let context = Context {
            client: clients.paced(settings.rate, leadership.clone())?,
            namespace: settings.watch_namespace,
            features: settings.features,
            teardown: settings.teardown,
            default_backoff_max_seconds: settings.default_backoff_max_seconds,
            metrics,
            placement,
            leadership,
            caches,
            shutdown: stop_reconciling,
        };
        tokio::select! {
            panicked = tokio::spawn(placement::run(context.clone())) => Ok(panicked?),
            ended = reconcile::run(context, settings.agents.map(|server| (server, clients))) => ended,
        }
    });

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
        ended = reconciler => ended?,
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
