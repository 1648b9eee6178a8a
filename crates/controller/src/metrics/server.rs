//! `/metrics`, over HTTPS, for callers whom the API server allows to get that path.

use std::{path::PathBuf, sync::Arc};

use axum::{Router, extract::State, response::IntoResponse, routing::get};
use http::{HeaderMap, StatusCode, header};
use jobset_admission::{Identity, TlsOptions};
use k8s_openapi::api::{
    authentication::v1::{TokenReview, TokenReviewSpec, UserInfo},
    authorization::v1::{NonResourceAttributes, SubjectAccessReview, SubjectAccessReviewSpec},
};
use kube::{Api, Client, api::PostParams};
use tokio::sync::Semaphore;
use tokio_util::sync::CancellationToken;

use super::Metrics;
use crate::address::Address;

const PATH: &str = "/metrics";
/// Anyone who can reach the port can make us ask the API server, so only this many may at once.
const CONCURRENT_REVIEWS: usize = 2;

#[derive(Debug)]
pub(crate) struct MetricsServer {
    pub address: Address,
    /// Without one, the certificate is self-signed.
    pub cert_dir: Option<PathBuf>,
}

struct Shared {
    metrics: Arc<Metrics>,
    client: Client,
    reviews: Semaphore,
}

impl MetricsServer {
    /// Serves until `stop`.
    pub(crate) async fn run(
        self,
        metrics: Arc<Metrics>,
        client: Client,
        tls: TlsOptions,
        stop: CancellationToken,
    ) -> anyhow::Result<()> {
        let listener = self.address.listen("--metrics-bind-address").await?;
        let identity = match self.cert_dir {
            Some(dir) => Identity::from_dir(dir, stop.clone()),
            None => Identity::self_signed("localhost")?,
        };
        let shared = Arc::new(Shared { metrics, client, reviews: Semaphore::new(CONCURRENT_REVIEWS) });
        let routes = Router::new().route(PATH, get(scrape)).with_state(shared);
        jobset_admission::serve(listener, routes, identity, tls, stop).await;
        Ok(())
    }
}

type Refusal = (StatusCode, &'static str);

async fn scrape(State(shared): State<Arc<Shared>>, headers: HeaderMap) -> Result<impl IntoResponse, Refusal> {
    const UNAUTHORIZED: Refusal = (StatusCode::UNAUTHORIZED, "send a valid bearer token\n");
    let token = bearer_token(&headers).ok_or(UNAUTHORIZED)?;
    let _turn = shared.reviews.acquire().await;
    let user = authenticate(&shared.client, token).await.map_err(unavailable)?.ok_or(UNAUTHORIZED)?;
    if !may_read(&shared.client, user).await.map_err(unavailable)? {
        return Err((StatusCode::FORBIDDEN, "this user may not get the URL /metrics\n"));
    }
    let text = shared.metrics.encode().map_err(unavailable)?;
    Ok(([(header::CONTENT_TYPE, "application/openmetrics-text; version=1.0.0; charset=utf-8")], text))
}

fn unavailable(error: impl std::fmt::Display) -> Refusal {
    tracing::warn!(%error, "cannot answer a request for metrics");
    (StatusCode::SERVICE_UNAVAILABLE, "see the controller's log\n")
}

fn bearer_token(headers: &HeaderMap) -> Option<&str> {
    let (scheme, token) = headers.get(header::AUTHORIZATION)?.to_str().ok()?.trim().split_once(' ')?;
    scheme.eq_ignore_ascii_case("bearer").then_some(token.trim())
}

async fn authenticate(client: &Client, token: &str) -> kube::Result<Option<UserInfo>> {
    let spec = TokenReviewSpec { token: token.to_owned(), audiences: None };
    let review = TokenReview { spec, ..TokenReview::default() };
    let review = Api::all(client.clone()).create(&PostParams::default(), &review).await?;
    Ok(review.status.filter(|status| status.authenticated == Some(true)).and_then(|status| status.user))
}

async fn may_read(client: &Client, user: UserInfo) -> kube::Result<bool> {
    let request = NonResourceAttributes { path: Some(PATH.to_owned()), verb: Some("get".to_owned()) };
    let spec = SubjectAccessReviewSpec {
        user: user.username,
        uid: user.uid,
        groups: user.groups,
        extra: user.extra,
        non_resource_attributes: Some(request),
        resource_attributes: None,
    };
    let review = SubjectAccessReview { spec, ..SubjectAccessReview::default() };
    let review = Api::all(client.clone()).create(&PostParams::default(), &review).await?;
    Ok(review.status.is_some_and(|status| status.allowed))
}
