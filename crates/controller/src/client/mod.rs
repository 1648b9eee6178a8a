//! The API clients: timeouts, pacing, `Retry-After`, the write fence and request metrics.

mod body;
mod limiter;

use std::{sync::Arc, time::Duration};

use bytes::Bytes;
use http::{HeaderValue, Method, Request, Response, StatusCode, header};
use hyper::body::Incoming;
use jobset_kubeconfig::{Cluster, Transport};
use kube::client::Body;
use tower::{BoxError, ServiceExt, service_fn};
use tracing::{Instrument, field::Empty};

pub(crate) use self::limiter::Rate;
use self::{
    body::{Fenced, Timed},
    limiter::Limiter,
};
use crate::{lease::Leadership, metrics::Metrics};

const USER_AGENT: &str = concat!("jobset/", env!("CARGO_PKG_VERSION"), " (jobset-rs)");
/// Just over the server's own limit of a minute, whose error says more.
const REQUEST_TIMEOUT: Duration = Duration::from_secs(70);
/// What one request may wait in all to be sent again. After that its plan is stale.
const RETRY_BUDGET: Duration = Duration::from_secs(5);
const LONGEST_RETRY_AFTER: Duration = Duration::from_secs(60);
/// A watch that ends is opened again at once, which would spin behind a proxy that ends every watch.
const WATCH_RATE: Rate = Rate { interval: Duration::from_millis(200), burst: 20 };

#[derive(Debug, thiserror::Error)]
enum Error {
    #[error("this replica does not hold the lease, so it may not write")]
    NotLeader,
    #[error("the API server sent nothing for {REQUEST_TIMEOUT:?}")]
    Timeout,
}

/// Makes API clients. Each has its own connections, which run on the thread that makes and uses it.
#[derive(Clone)]
pub(crate) struct ClientFactory {
    pub cluster: Cluster,
    pub metrics: Arc<Metrics>,
}

impl ClientFactory {
    /// For the reconcile loop: held to the configured rate, and writes only while this replica leads.
    pub(crate) fn paced(&self, rate: Option<Rate>, leadership: Leadership) -> anyhow::Result<kube::Client> {
        self.client(Some(Limiter::new(rate)), Some(leadership))
    }

    /// For renewing the lease: it never queues, and writes only while this replica leads.
    pub(crate) fn fenced(&self, leadership: Leadership) -> anyhow::Result<kube::Client> {
        self.client(None, Some(leadership))
    }

    /// For taking the lease, certificates and requests that someone is waiting on. It never queues.
    pub(crate) fn direct(&self) -> anyhow::Result<kube::Client> {
        self.client(None, None)
    }

    fn client(&self, limiter: Option<Limiter>, fence: Option<Leadership>) -> anyhow::Result<kube::Client> {
        let sender = Arc::new(Sender {
            transport: self.cluster.transport()?,
            limiter,
            watches: Limiter::new(Some(WATCH_RATE)),
            fence,
            metrics: self.metrics.clone(),
        });
        let service = service_fn(move |request| sender.clone().send(request));
        Ok(kube::Client::new(service, &self.cluster.config.default_namespace))
    }
}

struct Sender {
    transport: Transport<Fenced>,
    limiter: Option<Limiter>,
    watches: Limiter,
    fence: Option<Leadership>,
    metrics: Arc<Metrics>,
}

impl Sender {
    async fn send(self: Arc<Self>, request: Request<Body>) -> Result<Response<Timed<Incoming>>, BoxError> {
        let verb = Verb::of(&request);
        let (mut head, body) = request.into_parts();
        head.headers.insert(header::USER_AGENT, HeaderValue::from_static(USER_AGENT));
        let body = body.collect_bytes().await?;
        let limiter = if verb == Verb::Watch { Some(&self.watches) } else { self.limiter.as_ref() };
        let mut waited = Duration::ZERO;
        loop {
            if let Some(limiter) = limiter {
                limiter.admit().await;
            }
            let response = self.attempt(verb, Request::from_parts(head.clone(), body.clone())).await?;
            if let Some(delay) = retry_after(&response) {
                let overloaded = response.status() == StatusCode::TOO_MANY_REQUESTS;
                // Reads also get 429 while one resource's cache is starting, which says nothing of the rest.
                if overloaded
                    && verb.writes()
                    && let Some(limiter) = limiter
                {
                    limiter.hold(delay);
                }
                waited += delay;
                if may_resend(verb, response.status(), waited) {
                    drop(response);
                    tokio::time::sleep(delay).await;
                    continue;
                }
            }
            return Ok(response.map(|body| Timed::new(body, verb)));
        }
    }

    async fn attempt(&self, verb: Verb, request: Request<Bytes>) -> Result<Response<Incoming>, BoxError> {
        let fence = self.fence.as_ref().filter(|_| verb.writes());
        if fence.is_some_and(|leadership| !leadership.is_held()) {
            return Err(Error::NotLeader.into());
        }
        // A request outside any pass, such as a lease renewal, is not worth a trace of its own.
        let span = if tracing::Span::current().is_none() {
            tracing::Span::none()
        } else {
            tracing::info_span!(
                target: crate::traces::TARGET,
                "request",
                otel.name = request.method().as_str(),
                otel.kind = "client",
                url.path = request.uri().path(),
                http.response.status_code = Empty,
            )
        };
        let request = request
            .map(|bytes| Fenced { bytes: (!bytes.is_empty()).then_some(bytes), fence: fence.cloned() });
        let response = tokio::time::timeout(REQUEST_TIMEOUT, self.transport.clone().oneshot(request))
            .instrument(span.clone())
            .await
            .unwrap_or_else(|_| Err(Error::Timeout.into()));
        let code = response.as_ref().ok().map(|response| response.status().as_u16());
        span.record("http.response.status_code", code.map(i64::from));
        self.metrics.api_request(verb.name(), code);
        response
    }
}

/// How long the server asks us to stay away, if it does.
fn retry_after<B>(response: &Response<B>) -> Option<Duration> {
    let overloaded = response.status() == StatusCode::TOO_MANY_REQUESTS;
    if !overloaded && !response.status().is_server_error() {
        return None;
    }
    let header = response.headers().get(header::RETRY_AFTER);
    let seconds = header.and_then(|value| value.to_str().ok()?.parse().ok()).or(overloaded.then_some(1))?;
    Some(Duration::from_secs(seconds).clamp(Duration::from_millis(500), LONGEST_RETRY_AFTER))
}

fn may_resend(verb: Verb, status: StatusCode, waited: Duration) -> bool {
    // After any other answer than 429, a write may have been carried out.
    (status == StatusCode::TOO_MANY_REQUESTS || !verb.writes()) && waited <= RETRY_BUDGET
}

/// What a request does. Lists count as `Get`, and deletions of a collection as `Delete`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Verb {
    Get,
    Watch,
    Create,
    Update,
    Patch,
    Delete,
}

impl Verb {
    fn of<B>(request: &Request<B>) -> Self {
        let mut query = request.uri().query().unwrap_or_default().split('&');
        match *request.method() {
            Method::POST => Self::Create,
            Method::PUT => Self::Update,
            Method::PATCH => Self::Patch,
            Method::DELETE => Self::Delete,
            _ if query.any(|pair| matches!(pair, "watch=true" | "watch=1")) => Self::Watch,
            _ => Self::Get,
        }
    }

    fn writes(self) -> bool {
        !matches!(self, Self::Get | Self::Watch)
    }

    fn name(self) -> &'static str {
        match self {
            Self::Get => "get",
            Self::Watch => "watch",
            Self::Create => "create",
            Self::Update => "update",
            Self::Patch => "patch",
            Self::Delete => "delete",
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_write_is_sent_again_only_if_it_was_not_carried_out_and_not_for_long() {
        for (method, status, waited, expected) in [
            ("POST", 429, 1, true),
            ("POST", 429, 6, false),
            ("POST", 503, 1, false),
            ("DELETE", 504, 1, false),
            ("GET", 503, 1, true),
            ("GET", 503, 6, false),
        ] {
            let verb = Verb::of(&Request::builder().method(method).body(()).unwrap());
            let resent = may_resend(verb, status.try_into().unwrap(), Duration::from_secs(waited));
            assert_eq!(resent, expected, "{method} {status} after {waited} s");
        }
    }

    #[test]
    fn retry_after_is_read_within_bounds() {
        for (status, header, millis) in [
            (429, Some("3"), Some(3000)),
            (429, None, Some(1000)),
            (429, Some("soon"), Some(1000)),
            (429, Some("0"), Some(500)),
            (429, Some("18446744073709551615"), Some(60_000)),
            (503, Some("2"), Some(2000)),
            (503, None, None),
            (409, Some("2"), None),
        ] {
            let mut response = Response::builder().status(status).body(()).unwrap();
            response.headers_mut().extend(header.map(|h| (header::RETRY_AFTER, HeaderValue::from_static(h))));
            assert_eq!(retry_after(&response), millis.map(Duration::from_millis), "{status} {header:?}");
        }
    }
}
