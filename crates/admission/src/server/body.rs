//! Limits on request bodies: on the size of each, the time it takes to arrive, and their total size.

use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::body::{Bytes, HttpBody};
use axum::extract::{DefaultBodyLimit, FromRequest, Request, State};
use axum::http::StatusCode;
use axum::middleware::{Next, from_fn_with_state};
use axum::response::{Response, Result};
use tokio::sync::Semaphore;
use tokio::time::timeout;

/// A review holds two objects, and the API server takes none over 3 MiB.
const MAX_BYTES: u32 = 6 << 20;
const READ_TIMEOUT: Duration = Duration::from_secs(10);
/// Bodies up to this size, as nearly all are, never wait for larger ones.
const SMALL_BYTES: u32 = 128 << 10;
/// What all larger bodies may hold together.
const POOL_BYTES: usize = 24 << 20;

pub(super) fn with_limits(router: Router) -> Router {
    let pool = Arc::new(Semaphore::new(POOL_BYTES));
    router.layer(from_fn_with_state(pool, read_whole_body)).layer(DefaultBodyLimit::max(MAX_BYTES as usize))
}

async fn read_whole_body(
    State(pool): State<Arc<Semaphore>>,
    request: Request,
    next: Next,
) -> Result<Response> {
    // A body of unknown length may turn out to be the largest allowed.
    let length = request.body().size_hint().exact().unwrap_or(MAX_BYTES.into());
    let Ok(length @ ..=MAX_BYTES) = u32::try_from(length) else {
        return Err(
            (StatusCode::PAYLOAD_TOO_LARGE, format!("the body may be at most {MAX_BYTES} bytes")).into()
        );
    };
    let _reserved = timeout(READ_TIMEOUT, pool.acquire_many(if length > SMALL_BYTES { length } else { 0 }))
        .await
        .map_err(|_| (StatusCode::SERVICE_UNAVAILABLE, "too many large requests at once"))?;

    let (head, body) = request.into_parts();
    let bytes = timeout(READ_TIMEOUT, Bytes::from_request(Request::from_parts(head.clone(), body), &()))
        .await
        .map_err(|_| (StatusCode::REQUEST_TIMEOUT, format!("the body took over {READ_TIMEOUT:?}")))??;
    Ok(next.run(Request::from_parts(head, bytes.into())).await)
}

#[cfg(test)]
mod tests {
    use axum::body::Body;
    use axum::routing::post;
    use tower::ServiceExt;

    use super::*;

    #[tokio::test(start_paused = true)]
    async fn a_full_pool_holds_up_only_large_bodies() {
        let routes =
            Router::new().route("/hang", post(std::future::pending::<()>)).route("/", post(async || {}));
        let router = with_limits(routes);
        let send = |path: &str, bytes: u32| {
            router.clone().oneshot(Request::post(path).body(Body::from(vec![0; bytes as usize])).unwrap())
        };
        let hanging: Vec<_> =
            (0..POOL_BYTES / MAX_BYTES as usize).map(|_| tokio::spawn(send("/hang", MAX_BYTES))).collect();
        tokio::time::sleep(Duration::from_secs(1)).await;
        assert_eq!(send("/", SMALL_BYTES + 1).await.unwrap().status(), StatusCode::SERVICE_UNAVAILABLE);

        let waiting = tokio::spawn(send("/", MAX_BYTES));
        tokio::time::sleep(Duration::from_secs(1)).await;
        assert_eq!(send("/", SMALL_BYTES).await.unwrap().status(), StatusCode::OK);
        assert!(!waiting.is_finished());
        hanging[0].abort();
        assert_eq!(waiting.await.unwrap().unwrap().status(), StatusCode::OK);
    }
}
