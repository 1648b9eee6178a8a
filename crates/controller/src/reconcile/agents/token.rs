//! Which pod a token stands for.

use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use jobset_planner::Uid;
use jobset_protocol::{AUDIENCE, Refusal};
use k8s_openapi::api::authentication::v1::{TokenReview, TokenReviewSpec, TokenReviewStatus};
use kube::{Api, Client, api::PostParams};
use serde_json::Value;
use tokio::sync::Semaphore;
use tracing::warn;

/// Anyone who can reach the port can make us ask the API server, so only this many may at once.
const CONCURRENT_REVIEWS: usize = 16;
const POD_UID: &str = "authentication.kubernetes.io/pod-uid";

pub(super) struct Tokens {
    api: Api<TokenReview>,
    turns: Semaphore,
}

#[derive(Debug, PartialEq)]
pub(super) struct PodIdentity {
    pub namespace: String,
    pub uid: Uid,
}

impl Tokens {
    pub(super) fn new(client: Client) -> Self {
        Self { api: Api::all(client), turns: Semaphore::new(CONCURRENT_REVIEWS) }
    }

    /// Asks the API server.
    pub(super) async fn review(&self, token: String) -> Result<PodIdentity, Refusal> {
        let spec = TokenReviewSpec { token, audiences: Some(vec![AUDIENCE.into()]) };
        let _turn = self.turns.acquire().await;
        match self.api.create(&PostParams::default(), &TokenReview { spec, ..TokenReview::default() }).await {
            Ok(review) => review.status.and_then(identity).ok_or(Refusal::Token),
            Err(error) => {
                warn!(%error, "cannot review an agent's token");
                Err(Refusal::Unavailable)
            }
        }
    }
}

fn identity(status: TokenReviewStatus) -> Option<PodIdentity> {
    // An authenticator that knows nothing of audiences accepts a token without echoing ours.
    let is_ours = status.audiences?.iter().any(|audience| audience == AUDIENCE);
    let user = status.user.filter(|_| is_ours && status.authenticated == Some(true))?;
    let (namespace, _) = user.username.as_ref()?.strip_prefix("system:serviceaccount:")?.split_once(':')?;
    Some(PodIdentity { namespace: namespace.into(), uid: user.extra?.get(POD_UID)?.first()?.as_str().into() })
}

/// The UID of the pod that a token for our audience names. Nothing vouches for it, so it may only decide how
/// the token is refused.
pub(super) fn claimed_pod(token: &str) -> Option<String> {
    let payload = BASE64_URL_SAFE_NO_PAD.decode(token.split('.').nth(1)?).ok()?;
    let claims: Value = serde_json::from_slice(&payload).ok()?;
    let uid = claims["kubernetes.io"]["pod"]["uid"].as_str()?;
    claims["aud"].as_array()?.contains(&AUDIENCE.into()).then(|| uid.into())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_a_service_accounts_token_for_a_pod_and_our_audience_is_an_identity() {
        let good = json!({
            "authenticated": true,
            "audiences": [AUDIENCE],
            "user": {"username": "system:serviceaccount:ml:default", "extra": {POD_UID: ["u1"]}},
        });
        let read = |status: &Value| identity(serde_json::from_value(status.clone()).unwrap());
        assert_eq!(read(&good), Some(PodIdentity { namespace: "ml".into(), uid: "u1".into() }));
        for (pointer, value) in [
            ("/authenticated", json!(false)),
            ("/audiences", json!(["https://kubernetes.default.svc"])),
            ("/audiences", json!(null)),
            ("/user/username", json!("ml:default")),
            ("/user/extra", json!({})),
        ] {
            let mut status = good.clone();
            *status.pointer_mut(pointer).unwrap() = value;
            assert_eq!(read(&status), None, "{status}");
        }
    }
}
