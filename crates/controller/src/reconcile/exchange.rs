//! One request and its answer, reading no more of the answer than is needed.

use http::{Method, header};
use http_body_util::BodyExt;
use jobset_api::JobSet;
use jobset_planner::{Reply, Request, Verb};
use kube::{client::Body, core::Status};
use serde_json::Value;
use tracing::debug;

const JSON: &str = "application/json";
const METADATA_ONLY: &str = "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1,application/json";

/// A request that did not succeed.
pub(super) struct Failure {
    /// The HTTP status, if an answer came.
    pub code: Option<u16>,
    reason: String,
    pub message: String,
}

impl Failure {
    fn unanswered(error: impl Into<anyhow::Error>) -> Self {
        // The outer layers only say that a request failed.
        Self { code: None, reason: String::new(), message: error.into().root_cause().to_string() }
    }
}

/// Sends one of the planner's requests for `set`.
pub(super) async fn carry_out(client: &kube::Client, request: &Request, set: &JobSet) -> Reply {
    let call = request.call(set);
    let mut uri = call.path;
    if let Some(selector) = &call.selector {
        uri.push_str("?labelSelector=");
        uri.extend(form_urlencoded::byte_serialize(selector.as_bytes()));
    }
    let accept = match request {
        Request::SaveStatus(_) | Request::DeleteJob(_) | Request::ReleaseJob(_) | Request::ReleasePod(..) => {
            METADATA_ONLY
        }
        _ => JSON,
    };
    let built = build(call.verb, &uri, accept, call.body.as_ref());
    // A tree of JSON is many times the size of its text.
    drop(call.body);
    // The answer to a deletion can hold every pod that it deleted.
    match send(client, built, call.verb != Verb::Delete).await {
        Ok(body) => request.decode(&body),
        Err(Failure { code, reason, message }) => {
            debug!(verb = ?call.verb, uri, code, error = message, "a request did not succeed");
            match code {
                Some(code) => Reply::from_error(code, &reason, &message),
                None => Reply::Failed(message),
            }
        }
    }
}

type Built = anyhow::Result<http::Request<Body>>;

fn build(verb: Verb, uri: &str, accept: &'static str, body: Option<&Value>) -> Built {
    let (method, media) = match verb {
        Verb::Get => (Method::GET, JSON),
        Verb::Post => (Method::POST, JSON),
        Verb::Put => (Method::PUT, JSON),
        Verb::MergePatch => (Method::PATCH, "application/merge-patch+json"),
        Verb::StrategicPatch => (Method::PATCH, "application/strategic-merge-patch+json"),
        Verb::Delete => (Method::DELETE, JSON),
    };
    let body = body.map(serde_json::to_vec).transpose()?.unwrap_or_default();
    let request = http::Request::builder().method(method).uri(uri);
    Ok(request.header(header::CONTENT_TYPE, media).header(header::ACCEPT, accept).body(body.into())?)
}

/// The answer is always read to its end, or its connection could not be used again.
async fn send(client: &kube::Client, request: Built, keep_answer: bool) -> Result<Vec<u8>, Failure> {
    let response = client.send(request.map_err(Failure::unanswered)?).await.map_err(Failure::unanswered)?;
    let (code, mut frames, mut answer) = (response.status(), response.into_body(), Vec::new());
    while let Some(frame) = frames.frame().await {
        if let Ok(data) = frame.map_err(Failure::unanswered)?.into_data()
            && (keep_answer || !code.is_success())
        {
            answer.extend_from_slice(&data);
        }
    }
    if code.is_success() {
        return Ok(answer);
    }
    Err(match serde_json::from_slice::<Status>(&answer) {
        Ok(Status { reason, message, .. }) if !message.is_empty() => {
            Failure { code: Some(code.as_u16()), reason, message }
        }
        // Not the API server's own word: a 404 from a proxy must not pass for a deleted object.
        _ => Failure::unanswered(anyhow::anyhow!("HTTP {code}: {:.200}", String::from_utf8_lossy(&answer))),
    })
}
