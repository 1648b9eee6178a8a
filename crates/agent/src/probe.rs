//! The sidecar's startup probe. The kubelet starts the worker's container once it answers.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};

use anyhow::{Context, Result};
use axum::{
    Router,
    http::{StatusCode, Uri},
};
use tokio::net::TcpListener;

use crate::settings::Probe;

/// Opens the port and answers on it for the rest of the process.
pub(crate) async fn open(Probe { address, port, path }: Probe) -> Result<()> {
    // `::` takes IPv4 too, but a pod may have no IPv6.
    let everywhere = vec![IpAddr::from(Ipv6Addr::UNSPECIFIED), IpAddr::from(Ipv4Addr::UNSPECIFIED)];
    let addresses = address.map_or(everywhere, |address| vec![address]);
    let sockets: Vec<_> = addresses.into_iter().map(|address| SocketAddr::new(address, port)).collect();
    let listener =
        TcpListener::bind(&*sockets).await.with_context(|| format!("cannot listen on port {port}"))?;
    // Not a route, whose syntax would give a meaning to some characters of the path.
    let answer = move |uri: Uri| async move {
        if uri.path() == path { StatusCode::OK } else { StatusCode::NOT_FOUND }
    };
    tokio::spawn(axum::serve(listener, Router::new().fallback(answer)).into_future());
    Ok(())
}
