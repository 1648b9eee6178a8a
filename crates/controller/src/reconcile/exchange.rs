//! One request and its answer, reading no more of the answer than is needed.

use http::{Method, StatusCode, header};
use http_body_util::BodyExt;
use jobset_engine::Outgoing;
use jobset_planner::{Call, Reply, Request, Verb};
use kube::client::Body;
use tracing::debug;

const JSON: &str = "application/json";
const METADATA_ONLY: &str = "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1,application/json";

/// Sends one of the planner's requests.
pub(super) async fn send(client: &kube::Client, outgoing: &Outgoing) -> Reply {
    let call = outgoing.call();
    let (verb, path) = (call.verb, call.path.clone());
    let reply = match round_trip(client, call, accepted_type(&outgoing.request)).await {
        Ok((code, body)) if code.is_success() => return outgoing.request.decode(&body),
        Ok((code, body)) => Reply::from_status(code.as_u16(), &body),
        // The outer layers only say that a request failed.
        Err(error) => Reply::Failed(error.root_cause().to_string()),
    };
    debug!(?verb, path, ?reply, "a request did not succeed");
    reply
}

fn accepted_type(request: &Request) -> &'static str {
    match request {
        Request::SaveStatus(_) | Request::DeleteJob(_) | Request::ReleaseJob(_) | Request::ReleasePod(..) => {
            METADATA_ONLY
        }
        _ => JSON,
    }
}

async fn round_trip(
    client: &kube::Client,
    call: Call,
    accept: &'static str,
) -> anyhow::Result<(StatusCode, Vec<u8>)> {
    let is_deletion = call.verb == Verb::Delete;
    let response = client.send(http_request(call, accept)?).await?;
    let (code, mut frames, mut body) = (response.status(), response.into_body(), Vec::new());
    // The answer to a deletion can hold every pod that it deleted, and is not kept. It is still read to
    // its end, or its connection could not be used again.
    let keep = !(is_deletion && code.is_success());
    while let Some(frame) = frames.frame().await {
        if let Ok(data) = frame?.into_data()
            && keep
        {
            body.extend_from_slice(&data);
        }
    }
    Ok((code, body))
}

/// This consumes the call, since a tree of JSON is many times the size of its text.
fn http_request(call: Call, accept: &'static str) -> anyhow::Result<http::Request<Body>> {
    let (method, media_type) = match call.verb {
        Verb::Get => (Method::GET, JSON),
        Verb::Post => (Method::POST, JSON),
        Verb::Put => (Method::PUT, JSON),
        Verb::MergePatch => (Method::PATCH, "application/merge-patch+json"),
        Verb::StrategicPatch => (Method::PATCH, "application/strategic-merge-patch+json"),
        Verb::Delete => (Method::DELETE, JSON),
    };
    let query = form_urlencoded::Serializer::new(String::new())
        .extend_pairs(call.selector.map(|labels| ("labelSelector", labels)))
        .extend_pairs(call.field_selector.map(|fields| ("fieldSelector", fields)))
        .finish();
    let uri = if query.is_empty() { call.path } else { format!("{}?{query}", call.path) };
    let body = call.body.as_ref().map(serde_json::to_vec).transpose()?.unwrap_or_default();
    let request = http::Request::builder().method(method).uri(uri);
    Ok(request.header(header::CONTENT_TYPE, media_type).header(header::ACCEPT, accept).body(body.into())?)
}
