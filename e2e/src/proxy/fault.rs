//! What can go wrong with one request.

use std::time::Duration;

use bytes::Bytes;
use futures::{Stream, StreamExt, stream};
use http::{Method, Response, Uri, header};
use http_body_util::{BodyExt, StreamBody};
use hyper::body::Frame;
use serde_json::json;
use tokio::time::sleep;

use super::{Body, Cut, whole};

/// A request of the controller.
#[derive(Clone, Debug)]
pub struct Call {
    /// Its method.
    pub method: Method,
    /// Its path and query.
    pub uri: Uri,
    /// Its body. The proxy's log leaves this out.
    pub body: Bytes,
}

impl Call {
    /// The resource that it is about, such as `jobs`.
    pub fn resource(&self) -> &str {
        let path = self.uri.path();
        let mut segments = path.split('/').skip(if path.starts_with("/apis/") { 4 } else { 3 });
        match segments.next() {
            Some("namespaces") => segments.nth(1).unwrap_or("namespaces"),
            other => other.unwrap_or_default(),
        }
    }

    /// Whether it opens a watch.
    pub fn is_watch(&self) -> bool {
        self.parameters().any(|pair| pair == "watch=true")
    }

    /// Whether it changes a JobSet or one of its children, which writes to Events and the Lease do not.
    pub fn is_change(&self) -> bool {
        self.method != Method::GET && !matches!(self.resource(), "events" | "leases")
    }

    fn parameters(&self) -> impl Iterator<Item = &str> {
        self.uri.query().unwrap_or_default().split('&')
    }

    pub(super) fn rewound(&self) -> Uri {
        let others: Vec<_> = self.parameters().filter(|pair| !pair.starts_with("resourceVersion=")).collect();
        format!("{}?{}&resourceVersion=1", self.uri.path(), others.join("&")).parse().unwrap()
    }
}

/// What the proxy does to a request.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    /// It never reaches the server.
    Before(Mishap),
    /// The server carries it out, and the answer is lost.
    After(Mishap),
    /// It reaches the server this much later.
    Delay(Duration),
    /// A watch asks for a version that the server's cache no longer has, so the server ends it with 410.
    Rewind,
}

/// What the controller gets in place of the server's answer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mishap {
    /// An error as the API server words it. A 429 asks for a second's pause.
    Status(u16),
    /// An error page, as from a load balancer.
    Page(u16),
    /// Silence for this long, and then a closed connection.
    Hang(Duration),
    /// A closed connection.
    Cut,
    /// A 200 that breaks off in the middle of its body.
    Truncate,
    /// A 200 with no body.
    Empty,
}

impl Mishap {
    pub(super) async fn answer(self, real: Bytes) -> Result<Response<Body>, Cut> {
        let response = Response::builder();
        let response = match self {
            Self::Status(code) => {
                let status = json!({
                    "kind": "Status", "apiVersion": "v1", "status": "Failure", "code": code,
                    "message": format!("an injected {code}"),
                });
                let response = response.status(code).header(header::CONTENT_TYPE, "application/json");
                let response = if code == 429 { response.header(header::RETRY_AFTER, 1) } else { response };
                response.body(whole(status.to_string()))
            }
            Self::Page(code) => response.status(code).body(whole("<html>no healthy upstream</html>")),
            Self::Hang(time) => {
                sleep(time).await;
                return Err(Cut::other("hung"));
            }
            Self::Cut => return Err(Cut::other("cut")),
            Self::Empty => response.body(whole("")),
            Self::Truncate => response.body(streamed(broken_off(real))),
        };
        response.map_err(Cut::other)
    }
}

/// The first half of `bytes`, and then a closed connection.
pub(super) fn broken_off(bytes: Bytes) -> impl Stream<Item = Result<Bytes, Cut>> {
    stream::iter([Ok(bytes.slice(..bytes.len() / 2))]).chain(stream::once(async {
        // hyper sends what it has only when the body makes it wait.
        sleep(Duration::from_millis(1)).await;
        Err(Cut::other("broken off"))
    }))
}

pub(super) fn streamed(chunks: impl Stream<Item = Result<Bytes, Cut>> + Send + 'static) -> Body {
    StreamBody::new(chunks.map(|chunk| chunk.map(Frame::data))).boxed_unsync()
}
