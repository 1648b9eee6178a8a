//! The two pod webhooks: the priority label, and exclusive placement's default strategy.

mod decide;

use std::sync::Arc;

use axum::{Router, extract::State, routing::post};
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

fn role(review: &Review) -> Role<'_> {
    if review.operation == Operation::Create { Role::of(&review.object) } else { Role::Untouched }
}

async fn domain(domains: &impl Domains, pod: &Value) -> Result<String, String> {
    domains.of_job(decide::owner(pod).ok_or("it belongs to no Job")?).await
}

fn refuse(review: &Review, why: &str) -> Answer {
    review.deny(403, format!("exclusive placement holds this pod back: {why}"))
}

async fn mutate<D: Domains>(State(domains): State<Arc<D>>, review: Review) -> Answer {
    let mut pod = review.object.clone();
    match role(&review) {
        Role::Untouched => return review.allow(),
        Role::Ordinary => {}
        Role::Leader { topology } => decide::lead(&mut pod, topology),
        Role::Follower { topology } => match domain(&*domains, &pod).await {
            Ok(domain) => decide::follow(&mut pod, topology, &domain),
            Err(why) => return refuse(&review, &why),
        },
    }
    decide::label_priority(&mut pod);
    review.patched(&pod)
}

/// Another webhook may have changed the selector since.
async fn validate<D: Domains>(State(domains): State<Arc<D>>, review: Review) -> Answer {
    let Role::Follower { topology } = role(&review) else { return review.allow() };
    match domain(&*domains, &review.object).await {
        Ok(domain) if review.object["spec"]["nodeSelector"][topology] == domain => review.allow(),
        Ok(domain) => {
            refuse(&review, &format!("spec.nodeSelector[{topology}] must be {domain:?}, like its leader's"))
        }
        Err(why) => refuse(&review, &why),
    }
}

#[cfg(test)]
mod tests {
    use jobset_api::keys;
    use serde_json::json;

    use super::*;

    struct OneJob;

    impl Domains for OneJob {
        async fn of_job(&self, uid: &str) -> Result<String, String> {
            if uid == "placed" { Ok("a".into()) } else { Err("no leader".into()) }
        }
    }

    fn follower(operation: Operation, job: Option<&str>, selected: Option<&str>) -> Review {
        let object = json!({
            "metadata": {
                "annotations": {keys::JOBSET_NAME: "js", keys::EXCLUSIVE_TOPOLOGY: "rack"},
                "ownerReferences": [{"uid": "placed"}, {"uid": job, "controller": true}],
            },
            "spec": {"nodeSelector": {"rack": selected}},
        });
        Review { uid: String::new(), operation, namespace: String::new(), object, old_object: Value::Null }
    }

    #[tokio::test]
    async fn a_new_follower_needs_a_leader_and_must_keep_its_selector() {
        for (operation, job, selected, allowed) in [
            (Operation::Create, Some("placed"), Some("a"), [true, true]),
            (Operation::Create, Some("placed"), Some("b"), [true, false]),
            (Operation::Create, Some("placed"), None, [true, false]),
            (Operation::Create, Some("other"), Some("a"), [false, false]),
            (Operation::Create, None, Some("a"), [false, false]),
            (Operation::Update, None, None, [true, true]),
        ] {
            let (state, review) = (State(Arc::new(OneJob)), || follower(operation, job, selected));
            let answers = [mutate(state.clone(), review()).await, validate(state, review()).await];
            assert_eq!(answers.map(|answer| answer.0["allowed"] == true), allowed, "{:?}", review());
        }
    }
}
