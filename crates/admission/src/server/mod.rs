//! An HTTPS server that slow, idle or oversized requests cannot exhaust.
//!
//! `axum::serve` has no TLS and no limit on connections or headers, so this joins its parts by hand:
//! axum's listener, tokio-rustls' acceptor, hyper's connection and hyper-util's graceful shutdown.

mod body;
mod connection_limit;
mod tls;

use std::num::NonZeroUsize;
use std::sync::Arc;
use std::time::Duration;

use axum::serve::Listener;
use axum::{BoxError, Router};
use hyper::server::conn::http1;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::server::graceful::{GracefulShutdown, Watcher};
use hyper_util::service::TowerToHyperService;
use tokio::net::{TcpListener, TcpStream};
use tokio::time::timeout;
use tokio_rustls::TlsAcceptor;
use tokio_util::sync::CancellationToken;
use tower::ServiceBuilder;
use tracing::debug;

use self::connection_limit::ConnectionLimit;
pub use self::tls::{TlsError, TlsOptions};
use crate::certificates::Identity;

const MAX_CONNECTIONS: NonZeroUsize = NonZeroUsize::new(512).unwrap();
const MAX_HEADER_BYTES: usize = 64 << 10;
const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(10);

/// It also ends idle connections. The API server closes its own after 90 s, and if we closed first, a
/// request that it sent at that moment would fail.
const HEADER_TIMEOUT: Duration = Duration::from_secs(120);

/// How long requests get to finish after shutdown.
const DRAIN_TIMEOUT: Duration = Duration::from_secs(8);

struct Server {
    acceptor: TlsAcceptor,
    router: Router,
    connections: ConnectionLimit,
    shutdown: CancellationToken,
}

/// Serves until `shutdown` fires and the requests under way are answered. Handlers get whole bodies.
pub async fn serve(
    mut listener: TcpListener,
    router: Router,
    identity: Identity,
    tls: TlsOptions,
    shutdown: CancellationToken,
) {
    let server = Arc::new(Server {
        acceptor: tls.acceptor(identity),
        router: body::with_limits(router),
        connections: ConnectionLimit::new(MAX_CONNECTIONS),
        shutdown,
    });
    let graceful = GracefulShutdown::new();
    for id in 0.. {
        let Some((stream, peer)) = server.shutdown.run_until_cancelled(Listener::accept(&mut listener)).await
        else {
            break;
        };
        let (server, must_close, watcher) =
            (server.clone(), server.connections.opened(id), graceful.watcher());
        tokio::spawn(async move {
            if let Some(Err(error)) =
                must_close.run_until_cancelled(server.connection(id, stream, watcher)).await
            {
                debug!(%peer, %error, "connection ended");
            }
            server.connections.closed(id);
        });
        // Lets a connection that is over the limit close before the next one is opened.
        tokio::task::yield_now().await;
    }
    drop(listener);
    if timeout(DRAIN_TIMEOUT, graceful.shutdown()).await.is_err() {
        server.connections.close_all();
    }
}

impl Server {
    async fn connection(&self, id: u64, stream: TcpStream, watcher: Watcher) -> Result<(), BoxError> {
        stream.set_nodelay(true)?;
        let handshake = timeout(HANDSHAKE_TIMEOUT, self.acceptor.accept(stream));
        let Some(stream) = self.shutdown.run_until_cancelled(handshake).await else { return Ok(()) };
        let service = ServiceBuilder::new()
            .map_request(|request| {
                self.connections.used(id);
                request
            })
            .service(self.router.clone());
        let connection = http1::Builder::new()
            .timer(TokioTimer::new())
            .header_read_timeout(HEADER_TIMEOUT)
            .max_buf_size(MAX_HEADER_BYTES)
            .serve_connection(TokioIo::new(stream??), TowerToHyperService::new(service));
        Ok(watcher.watch(connection).await?)
    }
}
