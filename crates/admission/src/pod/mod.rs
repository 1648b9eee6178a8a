//! The two pod webhooks: the priority label, and exclusive placement's default strategy.

mod decide;

use std::sync::Arc;

use axum::{Router, extract::State, http::StatusCode, routing::post};
use serde_json::Value;

use self::decide::Role;
use crate::review::{Answer, Operation, Review};

/// Knows which topology domain each exclusive Job has taken.
pub trait Domains: Send + Sync + 'static {
    /// The domain for a new follower of the Job with this UID, or why there is none yet.
    fn of_job(&self, uid: &str) -> impl Future<Output = Result<String, String>> + Send;
}

/// The routes of the mutating and the validating pod webhook.
pub fn pod_routes<D: Domains>(domains: Arc<D>) -> Router {
    Router::new()
        .route("/mutate--v1-pod", post(mutate::<D>))
        .route("/validate--v1-pod", post(validate::<D>))
        .with_state(domains)
}

fn role(review: &Review) -> Role {
    if review.operation == Operation::Create { Role::of(&review.object) } else { Role::Untouched }
}

async fn domain(domains: &impl Domains, pod: &Value) -> Result<String, String> {
    domains.of_job(decide::owner(pod).ok_or("it belongs to no Job")?).await
}

async fn refuse(review: Review, why: String) -> Result<Answer, StatusCode> {
    review
        .compute(move |review| review.deny(403, format!("exclusive placement holds this pod back: {why}")))
        .await
}

async fn mutate<D: Domains>(State(domains): State<Arc<D>>, mut review: Review) -> Result<Answer, StatusCode> {
    match role(&review) {
        Role::Untouched => return review.compute(Review::allow).await,
        Role::Ordinary => {}
        Role::Leader { topology } => decide::lead(&mut review.object, &topology),
        Role::Follower { topology } => match domain(&*domains, &review.object).await {
            Ok(domain) => decide::follow(&mut review.object, &topology, &domain),
            Err(why) => return refuse(review, why).await,
        },
    }
    decide::label_priority(&mut review.object);
    review.compute(Review::allow_with_changes).await
}

/// Another webhook may have changed the selector since.
async fn validate<D: Domains>(State(domains): State<Arc<D>>, review: Review) -> Result<Answer, StatusCode> {
    if let Role::Follower { topology } = role(&review) {
        let domain = match domain(&*domains, &review.object).await {
            Ok(domain) => domain,
            Err(why) => return refuse(review, why).await,
        };
        if review.object["spec"]["nodeSelector"][&topology] != domain {
            let why = format!("spec.nodeSelector[{topology}] must be {domain:?}, like its leader's");
            return refuse(review, why).await;
        }
    }
    review.compute(Review::allow).await
}

#[cfg(test)]
mod tests {
    use axum::extract::{FromRequest, Request};
    use jobset_api::keys;
    use serde_json::json;

    use super::*;

    struct OneJob;

    impl Domains for OneJob {
        async fn of_job(&self, uid: &str) -> Result<String, String> {
            if uid == "placed" { Ok("a".into()) } else { Err("no leader".into()) }
        }
    }

    async fn follower(operation: &str, job: Option<&str>, selected: Option<&str>) -> Review {
        let object = json!({
            "metadata": {
                "annotations": {keys::JOBSET_NAME: "js", keys::EXCLUSIVE_TOPOLOGY: "rack"},
                "ownerReferences": [{"uid": "placed"}, {"uid": job, "controller": true}],
            },
            "spec": {"nodeSelector": {"rack": selected}},
        });
        let body = json!({"request": {"uid": "u", "operation": operation, "object": object}});
        Review::from_request(Request::new(body.to_string().into()), &()).await.unwrap()
    }

    #[tokio::test]
    async fn a_new_follower_needs_a_leader_and_must_keep_its_selector() {
        for (operation, job, selected, allowed) in [
            ("CREATE", Some("placed"), Some("a"), [true, true]),
            ("CREATE", Some("placed"), Some("b"), [true, false]),
            ("CREATE", Some("placed"), None, [true, false]),
            ("CREATE", Some("other"), Some("a"), [false, false]),
            ("CREATE", None, Some("a"), [false, false]),
            ("UPDATE", None, None, [true, true]),
        ] {
            let (state, review) = (State(Arc::new(OneJob)), || follower(operation, job, selected));
            let answers =
                [mutate(state.clone(), review().await).await, validate(state, review().await).await];
            assert_eq!(
                answers.map(|answer| answer.unwrap().0["allowed"] == true),
                allowed,
                "{job:?} {selected:?}"
            );
        }
    }
}
