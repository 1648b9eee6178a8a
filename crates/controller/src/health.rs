//! The liveness and readiness endpoints.

use std::sync::{
    Arc,
    atomic::{AtomicBool, Ordering},
};

use axum::Router;
use http::{StatusCode, Uri};

use crate::address::Address;

#[derive(Debug)]
pub(crate) struct Endpoints {
    pub address: Address,
    pub liveness: String,
    pub readiness: String,
}

/// Whether this replica should be sent admission requests. It has nothing to do with leading.
#[derive(Clone, Default)]
pub(crate) struct Readiness(Arc<AtomicBool>);

impl Readiness {
    pub(crate) fn set(&self, ready: bool) {
        self.0.store(ready, Ordering::Relaxed);
    }
}

/// Answers probes for as long as the process lives.
pub(crate) async fn start(endpoints: Endpoints, ready: Readiness) -> anyhow::Result<()> {
    let Endpoints { address, liveness, readiness } = endpoints;
    let listener = address.listen("--health-probe-bind-address").await?;
    // The paths come from the user, and a router would take some of their characters for patterns.
    let probes = Router::new().fallback(async move |uri: Uri| match uri.path() {
        path if path == liveness => (StatusCode::OK, "ok"),
        path if path != readiness => (StatusCode::NOT_FOUND, "not found"),
        _ if ready.0.load(Ordering::Relaxed) => (StatusCode::OK, "ok"),
        _ => (StatusCode::SERVICE_UNAVAILABLE, "not ready"),
    });
    tokio::spawn(axum::serve(listener, probes).into_future());
    Ok(())
}
