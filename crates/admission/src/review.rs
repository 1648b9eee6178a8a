//! AdmissionReview v1, with the objects kept as JSON.
//!
//! kube's admission types would put each object's metadata through k8s-openapi, and a patch must be
//! made against exactly what was sent.

use axum::Json;
use axum::extract::{FromRequest, Request};
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde::Deserialize;
use serde_json::{Value, json};

/// The request of an AdmissionReview.
#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Review {
    pub uid: String,
    pub operation: Operation,
    #[serde(default)]
    pub namespace: String,
    #[serde(default)]
    pub object: Value,
    #[serde(default)]
    pub old_object: Value,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "UPPERCASE")]
pub(crate) enum Operation {
    Create,
    Update,
    #[serde(other)]
    Other,
}

/// The response of an AdmissionReview.
#[derive(Debug)]
pub(crate) struct Answer(pub Value);

impl<S: Sync> FromRequest<S> for Review {
    type Rejection = (StatusCode, String);

    async fn from_request(request: Request, _: &S) -> Result<Self, Self::Rejection> {
        #[derive(Deserialize)]
        struct Envelope {
            request: Review,
        }
        let bad = |error: &dyn std::error::Error| {
            (StatusCode::BAD_REQUEST, format!("not an AdmissionReview: {error}"))
        };
        // The server has already bounded the body.
        let body =
            axum::body::to_bytes(request.into_body(), usize::MAX).await.map_err(|error| bad(&error))?;
        serde_json::from_slice(&body).map(|Envelope { request }| request).map_err(|error| bad(&error))
    }
}

impl Review {
    pub(crate) fn allow(&self) -> Answer {
        Answer(json!({"uid": self.uid, "allowed": true}))
    }

    /// Allows the request, with `object` in place of the one sent.
    pub(crate) fn patched(&self, object: &Value) -> Answer {
        let Answer(mut answer) = self.allow();
        let patch = json_patch::diff(&self.object, object);
        if !patch.is_empty() {
            answer["patchType"] = "JSONPatch".into();
            answer["patch"] = BASE64_STANDARD.encode(json!(patch).to_string()).into();
        }
        Answer(answer)
    }

    pub(crate) fn deny(&self, code: u16, message: impl Into<String>) -> Answer {
        let status = json!({"status": "Failure", "code": code, "message": message.into()});
        Answer(json!({"uid": self.uid, "allowed": false, "status": status}))
    }
}

impl IntoResponse for Answer {
    fn into_response(self) -> Response {
        Json(json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "response": self.0}))
            .into_response()
    }
}
