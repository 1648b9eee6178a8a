//! AdmissionReview v1, with the objects kept as JSON.
//!
//! kube's admission types would put each object's metadata through k8s-openapi, and a patch must be
//! made against exactly what was sent.

use axum::Json;
use axum::extract::{FromRequest, Request};
use axum::http::StatusCode;
use axum::response::{ErrorResponse, IntoResponse, Response};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};

use crate::budget::{self, Lane, MAX_PARSED_BYTES, Reservation};

/// The request of an AdmissionReview.
///
/// Its methods take it by value so that they are called in [`Review::compute`]: even dropping a large one takes
/// long enough to delay other requests.
#[derive(Debug)]
pub(crate) struct Review {
    pub operation: Operation,
    pub namespace: String,
    /// A mutating webhook edits this in place, and then calls [`Review::allow_with_changes`].
    pub object: Value,
    pub old_object: Value,
    pub uid: String,
    object_as_sent: Box<RawValue>,
    /// Last, so that it is given back after the objects are dropped.
    memory: Reservation,
}

/// The same request with its objects still as text.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct UnparsedReview {
    pub uid: String,
    pub operation: Operation,
    #[serde(default)]
    namespace: String,
    #[serde(default)]
    pub object: Box<RawValue>,
    #[serde(default)]
    pub old_object: Box<RawValue>,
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
    type Rejection = Response;

    async fn from_request(request: Request, _: &S) -> Result<Self, Response> {
        Self::read(request, |_| None).await.map_err(|error| Err::<(), _>(error).into_response())
    }
}

impl Review {
    /// `refuse_early` may answer from the text alone, which spares the wait for memory and the parsing.
    pub(crate) async fn read(
        request: Request,
        refuse_early: fn(&UnparsedReview) -> Option<Answer>,
    ) -> Result<Self, ErrorResponse> {
        // The server has already bounded the body.
        let body = axum::body::to_bytes(request.into_body(), usize::MAX).await.map_err(not_a_review)?;
        let inspect = move || {
            let (review, size) = UnparsedReview::measure(&body)?;
            serde_json::Result::Ok((refuse_early(&review), review, size))
        };
        let (refusal, review, size) = Lane::Small.compute(inspect).await?.map_err(not_a_review)?;
        if let Some(refusal) = refusal {
            return Err(refusal.into());
        }
        let Some(memory) = budget::reserve(size).await else {
            let message = format!(
                "the object is too large to review: it would take {} MiB once parsed, and may take at most \
                 {} MiB; shorten its longest lists",
                size.div_ceil(1 << 20),
                MAX_PARSED_BYTES >> 20
            );
            return Err(Answer::denied(&review.uid, 413, message).into());
        };
        Ok(memory.lane.compute(move || review.parse(memory)).await?.map_err(not_a_review)?)
    }

    /// Runs `work` on the threads for reviews of this size.
    pub(crate) async fn compute<T: Send + 'static>(
        self,
        work: impl FnOnce(Self) -> T + Send + 'static,
    ) -> Result<T, StatusCode> {
        self.memory.lane.compute(move || work(self)).await
    }

    pub(crate) fn allow(self) -> Answer {
        Answer(json!({"uid": self.uid, "allowed": true}))
    }

    /// Allows the request, with a patch for whatever has been changed in `object`.
    pub(crate) fn allow_with_changes(mut self) -> Answer {
        // The original is parsed again in place of the old object, so there are never three in memory.
        self.old_object = Value::Null;
        let patch = match serde_json::from_str(self.object_as_sent.get()) {
            Ok(original) => json_patch::diff(&original, &self.object),
            Err(error) => return self.deny(500, error.to_string()),
        };
        let Answer(mut answer) = self.allow();
        if !patch.is_empty() {
            answer["patchType"] = "JSONPatch".into();
            answer["patch"] = BASE64_STANDARD.encode(patch.to_string()).into();
        }
        Answer(answer)
    }

    pub(crate) fn deny(self, code: u16, message: String) -> Answer {
        Answer::denied(&self.uid, code, message)
    }
}

impl UnparsedReview {
    /// The review in `body`, and the parsed size of the larger of its objects.
    fn measure(body: &[u8]) -> serde_json::Result<(Self, usize)> {
        #[derive(Deserialize)]
        struct Envelope {
            request: UnparsedReview,
        }
        let Envelope { request } = serde_json::from_slice(body)?;
        let size = budget::parsed_size(&request.object)?.max(budget::parsed_size(&request.old_object)?);
        Ok((request, size))
    }

    fn parse(self, memory: Reservation) -> serde_json::Result<Review> {
        Ok(Review {
            operation: self.operation,
            namespace: self.namespace,
            object: serde_json::from_str(self.object.get())?,
            old_object: serde_json::from_str(self.old_object.get())?,
            uid: self.uid,
            object_as_sent: self.object,
            memory,
        })
    }
}

fn not_a_review(error: impl std::error::Error) -> (StatusCode, String) {
    (StatusCode::BAD_REQUEST, format!("not an AdmissionReview: {error}"))
}

impl Answer {
    pub(crate) fn denied(uid: &str, code: u16, message: String) -> Self {
        let status = json!({"status": "Failure", "code": code, "message": message});
        Self(json!({"uid": uid, "allowed": false, "status": status}))
    }
}

impl IntoResponse for Answer {
    fn into_response(self) -> Response {
        Json(json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "response": self.0}))
            .into_response()
    }
}
