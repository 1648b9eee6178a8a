//! An HTTPS server that slow, idle or oversized requests cannot exhaust.

mod body;
mod seats;
mod tls;

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};
use tokio::net::{TcpListener, TcpStream};
use tokio::time::{sleep, timeout};
use tokio_rustls::TlsAcceptor;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;
use tracing::{debug, warn};

use self::body::Bodies;
use self::seats::{Seat, Seats};
pub use self::tls::{TlsError, TlsOptions};
use crate::Identity;

const MAX_CONNECTIONS: usize = 512;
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
    bodies: Bodies,
    shutdown: CancellationToken,
}

/// Serves until `shutdown` fires and the requests under way are answered. Handlers get whole bodies.
pub async fn serve(
    listener: TcpListener,
    router: Router,
    identity: Identity,
    tls: TlsOptions,
    shutdown: CancellationToken,
) {
    let server =
        Arc::new(Server { acceptor: tls.acceptor(identity), router, bodies: Bodies::default(), shutdown });
    let (seats, connections) = (Seats::new(MAX_CONNECTIONS), TaskTracker::new());
    while let Some(accepted) = server.shutdown.run_until_cancelled(listener.accept()).await {
        match accepted {
            Ok((stream, peer)) => {
                let (server, seat) = (server.clone(), seats.take());
                connections.spawn(async move {
                    if let Some(Err(error)) =
                        seat.lost.run_until_cancelled(server.converse(stream, &seat)).await
                    {
                        debug!(%peer, %error, "connection ended");
                    }
                });
                // Lets a connection that lost its seat close before the next one is opened.
                tokio::task::yield_now().await;
            }
            Err(error) => {
                warn!(%error, "cannot accept a connection");
                sleep(Duration::from_millis(100)).await;
            }
        }
    }
    drop(listener);
    connections.close();
    if timeout(DRAIN_TIMEOUT, connections.wait()).await.is_err() {
        seats.clear();
    }
}

impl Server {
    async fn converse(
        &self,
        stream: TcpStream,
        seat: &Seat,
    ) -> Result<(), Box<dyn std::error::Error + Send + Sync>> {
        stream.set_nodelay(true)?;
        let handshake = timeout(HANDSHAKE_TIMEOUT, self.acceptor.accept(stream));
        let Some(stream) = self.shutdown.run_until_cancelled(handshake).await else { return Ok(()) };
        let service = service_fn(|request| async {
            seat.touch();
            Ok::<_, Infallible>(self.bodies.read_and_route(request, self.router.clone()).await)
        });
        let mut connection = std::pin::pin!(
            http1::Builder::new()
                .timer(TokioTimer::new())
                .header_read_timeout(HEADER_TIMEOUT)
                .max_buf_size(MAX_HEADER_BYTES)
                .serve_connection(TokioIo::new(stream??), service)
        );
        if let Some(ended) = self.shutdown.run_until_cancelled(connection.as_mut()).await {
            return Ok(ended?);
        }
        connection.as_mut().graceful_shutdown();
        Ok(connection.await?)
    }
}
