//! Reads request bodies within bounds on size, time and total memory.

use std::time::Duration;

use axum::Router;
use axum::body::Body;
use axum::http::header::CONNECTION;
use axum::http::{Request, StatusCode};
use axum::response::{IntoResponse, Response};
use http_body_util::BodyExt;
use hyper::body::{Body as _, Incoming};
use tokio::sync::{Semaphore, SemaphorePermit};
use tokio::time::timeout;
use tower::ServiceExt;

/// A review holds two objects, and the API server takes none over 3 MiB.
const MAX_BYTES: usize = 6 << 20;
const READ_TIMEOUT: Duration = Duration::from_secs(10);

/// Bodies up to this size, as nearly all are, share nothing, so large ones cannot starve them.
const SMALL_BYTES: usize = 128 << 10;
/// What all larger bodies may hold together.
const POOL_BYTES: usize = 64 << 20;
/// Parsed JSON is many times the size of its text, so few large bodies are handled at once.
const LARGE_HANDLERS: usize = 2;

pub(super) struct Bodies {
    pool: Semaphore,
    large_handlers: Semaphore,
}

impl Default for Bodies {
    fn default() -> Self {
        Self { pool: Semaphore::new(POOL_BYTES), large_handlers: Semaphore::new(LARGE_HANDLERS) }
    }
}

impl Bodies {
    pub(super) async fn read_and_route(&self, request: Request<Incoming>, router: Router) -> Response {
        let (head, body) = request.into_parts();
        let (bytes, share) = match timeout(READ_TIMEOUT, self.read(body)).await {
            Ok(Ok(read)) => read,
            Ok(Err(refusal)) => return *refusal,
            Err(_) => {
                return *refuse(StatusCode::REQUEST_TIMEOUT, format!("the body took over {READ_TIMEOUT:?}"));
            }
        };
        let _turn = if share.is_some() { self.large_handlers.acquire().await.ok() } else { None };
        let Ok(response) = router.oneshot(Request::from_parts(head, Body::from(bytes))).await;
        response
    }

    /// The body, and its share of the pool if it is large.
    async fn read(
        &self,
        mut body: Incoming,
    ) -> Result<(Vec<u8>, Option<SemaphorePermit<'_>>), Box<Response>> {
        let (mut bytes, mut share) = (Vec::new(), None::<SemaphorePermit>);
        loop {
            if body.size_hint().lower().saturating_add(bytes.len() as u64) > MAX_BYTES as u64 {
                return Err(refuse(
                    StatusCode::PAYLOAD_TOO_LARGE,
                    format!("the body may be at most {MAX_BYTES} bytes"),
                ));
            }
            let Some(frame) = body.frame().await else { return Ok((bytes, share)) };
            let frame = frame.map_err(|error| refuse(StatusCode::BAD_REQUEST, error.to_string()))?;
            let Ok(data) = frame.into_data() else { continue };
            bytes.extend_from_slice(&data);
            if bytes.len() > SMALL_BYTES {
                let more =
                    u32::try_from(data.len()).ok().and_then(|count| self.pool.try_acquire_many(count).ok());
                let more = more.ok_or_else(|| {
                    refuse(StatusCode::SERVICE_UNAVAILABLE, "too many large requests at once".into())
                })?;
                match &mut share {
                    Some(share) => share.merge(more),
                    None => share = Some(more),
                }
            }
        }
    }
}

/// The rest of the body is never read, so the connection cannot be used again.
fn refuse(status: StatusCode, reason: String) -> Box<Response> {
    Box::new((status, [(CONNECTION, "close")], reason).into_response())
}
