//! The two JobSet webhooks. What they decide is in `jobset_api::admission`.

use std::time::Duration;

use axum::Router;
use axum::extract::Request;
use axum::response::Result;
use axum::routing::post;
use futures::{StreamExt, stream};
use jobset_api::Features;
use jobset_api::admission::{self, Findings, PlannedClaim, Violation, Warning};
use k8s_openapi::api::core::v1::PersistentVolumeClaim;
use kube::api::{ApiResource, DynamicObject};
use kube::{Api, Client};
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::time::{Instant, timeout_at};

use crate::reason;
use crate::review::{Answer, Operation, Review, UnparsedReview};

/// Less than the API server's 10 s, so that the user is told which lookup hung.
const LOOKUP_TIMEOUT: Duration = Duration::from_secs(7);
const CONCURRENT_LOOKUPS: usize = 16;

/// The most violations, and the most warnings, in one answer. Nobody reads further.
const MAX_FINDINGS: usize = 500;

/// The mutating and the validating webhook, at their fixed paths. The client looks up existing claims.
pub fn jobset_routes(client: Client, features: Features) -> Router {
    let validating = async move |request: Request| -> Result<Answer> {
        let review = Review::read(request, refuse_if_too_large).await?;
        let (review, mut findings, claims) = review
            .compute(move |review| {
                let findings = validate(&review, features);
                let claims = match review.operation {
                    Operation::Create => admission::planned_claims(&review.object),
                    Operation::Update | Operation::Other => Vec::new(),
                };
                (review, findings, claims)
            })
            .await?;
        findings.violations.extend(claim_conflicts(client, &review.namespace, claims).await);
        Ok(review.compute(move |review| verdict(review, findings)).await?)
    };
    let mutating = async |request: Request| -> Result<Answer> {
        let review = Review::read(request, refuse_if_too_large).await?;
        Ok(review.compute(mutate).await?)
    };
    Router::new()
        .route("/mutate-jobset-x-k8s-io-v1alpha2-jobset", post(mutating))
        .route("/validate-jobset-x-k8s-io-v1alpha2-jobset", post(validating))
}

fn refuse_if_too_large(review: &UnparsedReview) -> Option<Answer> {
    #[derive(Default, Deserialize)]
    struct Named {
        metadata: Metadata,
    }
    #[derive(Default, Deserialize)]
    struct Metadata {
        name: String,
    }
    let old = match review.operation {
        Operation::Create => None,
        Operation::Update => Some(review.old_object.get()),
        Operation::Other => return None,
    };
    let violations = admission::too_large(review.object.get(), old);
    if violations.is_empty() {
        return None;
    }
    let Named { metadata } = serde_json::from_str(review.object.get()).unwrap_or_default();
    Some(refusal(&review.uid, &metadata.name, 422, "Invalid", &violations))
}

fn name(review: &Review) -> &str {
    review.object["metadata"]["name"].as_str().unwrap_or_default()
}

fn mutate(mut review: Review) -> Answer {
    let old = match review.operation {
        Operation::Create => None,
        Operation::Update => Some(&review.old_object),
        Operation::Other => return review.allow(),
    };
    let undecodable = admission::undecodable(&review.object, old);
    if !undecodable.is_empty() {
        return refusal(&review.uid, name(&review), 400, "BadRequest", &undecodable);
    }
    let warnings = match old {
        Some(old) => admission::restore(&mut review.object, old),
        None => {
            admission::apply_defaults(&mut review.object);
            vec![]
        }
    };
    with_warnings(review.allow_with_changes(), &warnings)
}

fn validate(review: &Review, features: Features) -> Findings {
    match review.operation {
        Operation::Create => admission::validate_create(&review.object, features),
        Operation::Update => admission::validate_update(&review.object, &review.old_object, features),
        Operation::Other => Findings::default(),
    }
}

async fn claim_conflicts(client: Client, namespace: &str, claims: Vec<PlannedClaim>) -> Vec<Violation> {
    let resource = ApiResource::erase::<PersistentVolumeClaim>(&());
    let api = &Api::<DynamicObject>::namespaced_with(client, namespace, &resource);
    let deadline = Instant::now() + LOOKUP_TIMEOUT;
    let look_up = |claim: PlannedClaim| async move {
        match timeout_at(deadline, api.get_opt(claim.name())).await {
            Ok(Ok(None)) => vec![],
            Ok(Ok(Some(existing))) => claim.conflicts_with(&json!(existing)),
            Ok(Err(error)) => vec![claim.unknown(&reason(error))],
            Err(_) => vec![claim.unknown("the API server did not answer in time")],
        }
    };
    stream::iter(claims).map(look_up).buffered(CONCURRENT_LOOKUPS).concat().await
}

fn verdict(review: Review, Findings { violations, warnings }: Findings) -> Answer {
    let answer = if violations.is_empty() {
        review.allow()
    } else {
        refusal(&review.uid, name(&review), 422, "Invalid", &violations)
    };
    with_warnings(answer, &warnings)
}

/// kubectl prints the causes, and most other clients the message, so both tell everything.
fn refusal(uid: &str, name: &str, code: u16, kind: &str, violations: &[Violation]) -> Answer {
    let (listed, unlisted) = violations.split_at(violations.len().min(MAX_FINDINGS));
    let mut lines: Vec<String> = listed.iter().map(Violation::to_string).collect();
    let mut causes: Vec<Value> = (listed.iter())
        .map(|cause| json!({"reason": cause.kind.reason(), "field": cause.path.to_string(), "message": cause.message}))
        .collect();
    if !unlisted.is_empty() {
        let more = format!("has more than {MAX_FINDINGS} violations; the others are not listed");
        causes.push(json!({"reason": "FieldValueTooMany", "field": "spec", "message": more}));
        lines.push(more);
    }
    let message = format!("JobSet.jobset.x-k8s.io {name:?} is invalid: [{}]", lines.join(", "));
    let Answer(mut answer) = Answer::denied(uid, code, message);
    answer["status"]["reason"] = kind.into();
    answer["status"]["details"] =
        json!({"group": "jobset.x-k8s.io", "kind": "JobSet", "name": name, "causes": causes});
    Answer(answer)
}

fn with_warnings(Answer(mut answer): Answer, warnings: &[Warning]) -> Answer {
    if !warnings.is_empty() {
        answer["warnings"] = warnings.iter().take(MAX_FINDINGS).map(Warning::to_string).collect();
    }
    Answer(answer)
}
