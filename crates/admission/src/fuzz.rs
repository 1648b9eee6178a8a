//! Damaged reviews, sent through the routes of all four webhooks.

use std::sync::Arc;

use axum::Router;
use axum::body::{Body, to_bytes};
use axum::http::{Request, Response, StatusCode};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use jobset_api::{Features, keys};
use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};
use tower::{ServiceExt, service_fn};

use crate::{Domains, jobset_routes, pod_routes};

const SET_PATHS: [&str; 2] =
    ["/mutate-jobset-x-k8s-io-v1alpha2-jobset", "/validate-jobset-x-k8s-io-v1alpha2-jobset"];
const POD_PATHS: [&str; 2] = ["/mutate--v1-pod", "/validate--v1-pod"];

struct OneRack;

impl Domains for OneRack {
    async fn of_job(&self, _: &str) -> Result<String, String> {
        Ok("a".into())
    }
}

fn routes() -> Router {
    let unreachable =
        service_fn(async |_| Err::<Response<kube::client::Body>, _>(std::io::Error::other("no server")));
    jobset_routes(kube::Client::new(unreachable, "default"), Features::default())
        .merge(pod_routes(Arc::new(OneRack)))
}

fn set() -> Value {
    let container =
        json!({"name": "main", "image": "busybox", "volumeMounts": [{"name": "data", "mountPath": "/d"}]});
    let rule = json!({"action": "RestartJob", "onExitCodes": {"operator": "In", "values": [1]}});
    json!({
        "metadata": {"name": "js", "annotations": {keys::POLICY: "activeDeadlineSeconds: 9"}},
        "spec": {
            "replicatedJobs": [{"name": "w", "replicas": 2, "template": {"spec": {"template": {"spec": {"containers": [container]}}}}}],
            "failurePolicy": {"maxRestarts": 1, "backoff": {"maxSeconds": 1}, "rules": [rule]},
            "indexPolicies": [{"replicatedJob": "w", "maxActive": 1}],
            "volumeClaimPolicies": [{"templates": [{"metadata": {"name": "data"}}], "retentionPolicy": {"whenDeleted": "Retain"}}],
        },
    })
}

fn pod(index: &str) -> Value {
    json!({
        "metadata": {
            "labels": {keys::JOB_KEY: "key"},
            "annotations": {
                keys::JOBSET_NAME: "js", keys::EXCLUSIVE_TOPOLOGY: "rack", "batch.kubernetes.io/job-completion-index": index,
            },
            "ownerReferences": [{"uid": "job", "controller": true}],
        },
        "spec": {"priority": -1, "nodeSelector": {"rack": "a"}, "affinity": {"podAffinity": {}}},
    })
}

/// Every value in `value` that `path` can lead to, at about even odds for each depth.
fn reach<'a>(value: &'a mut Value, path: &[Index]) -> &'a mut Value {
    let count = value.as_object().map_or(0, |fields| fields.len()) + value.as_array().map_or(0, Vec::len);
    let Some((step, rest)) = path.split_first().filter(|_| count > 0) else { return value };
    match value {
        Value::Object(fields) => reach(fields.values_mut().nth(step.index(count)).unwrap(), rest),
        other => reach(&mut other[step.index(count)], rest),
    }
}

/// The paths that take a review, and that review with up to three values replaced by odd ones.
fn damaged() -> impl Strategy<Value = ([&'static str; 2], Value)> {
    let odd = json!([null, 0, -1, u64::MAX, 1e300, true, "", "~/\u{0}é", "../x?", "DELETE", [], [[]], [null], {}, {"": {}}]);
    let damage = (prop::collection::vec(any::<Index>(), 1..12), select(odd.as_array().unwrap().clone()));
    let objects = vec![(SET_PATHS, set()), (SET_PATHS, set()), (POD_PATHS, pod("0")), (POD_PATHS, pod("1"))];
    (select(objects), select(vec!["CREATE", "UPDATE"]), prop::collection::vec(damage, 0..4)).prop_map(
        |((paths, object), operation, damages)| {
            let mut request =
                json!({"uid": "u", "operation": operation, "namespace": "ns", "object": object, "oldObject": object});
            for (nth, (path, odd)) in damages.into_iter().enumerate() {
                let root = if nth < 2 { &mut request[["object", "oldObject"][nth]] } else { &mut request };
                *reach(root, &path[1..]) = odd;
            }
            (paths, request)
        },
    )
}

/// The response in the answer, or `None` for a 400. Any other code would be a panic or a wrong route.
fn ask(path: &str, body: Vec<u8>) -> Option<Value> {
    tokio::runtime::Builder::new_current_thread().enable_time().build().unwrap().block_on(async {
        let response = routes().oneshot(Request::post(path).body(Body::from(body)).unwrap()).await.unwrap();
        let (status, body) = (response.status(), to_bytes(response.into_body(), usize::MAX).await.unwrap());
        if status == StatusCode::BAD_REQUEST {
            assert!(body.starts_with(b"not an AdmissionReview: "));
            return None;
        }
        assert_eq!(status, StatusCode::OK);
        Some(serde_json::from_slice::<Value>(&body).unwrap()["response"].take())
    })
}

fn envelope(request: &Value) -> Vec<u8> {
    json!({"request": request}).to_string().into_bytes()
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 1000,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn any_review_gets_a_reason_or_a_patch_that_applies_once((paths, mut request) in damaged()) {
        let is_review = ["uid", "operation", "namespace"].iter().all(|field| request[field].is_string());
        for path in paths {
            let Some(answer) = ask(path, envelope(&request)) else {
                prop_assert!(!is_review);
                continue;
            };
            prop_assert_eq!(&answer["uid"], &request["uid"]);
            let has_reason = answer["status"]["message"].as_str().is_some_and(|text| !text.is_empty());
            prop_assert_eq!(answer["allowed"].as_bool(), Some(!has_reason));
            if let Some(patch) = answer["patch"].as_str() {
                let patch: json_patch::Patch = serde_json::from_slice(&BASE64_STANDARD.decode(patch).unwrap()).unwrap();
                json_patch::patch(&mut request["object"], &patch).unwrap();
                // The API server may call a mutating webhook twice.
                prop_assert_eq!(&ask(path, envelope(&request)).unwrap()["patch"], &Value::Null);
            }
        }
    }

    #[test]
    fn any_bytes_get_an_answer((paths, request) in damaged(), place: Index, noise: u8, is_cut: bool) {
        let mut body = envelope(&request);
        let at = place.index(body.len());
        if is_cut { body.truncate(at) } else { body[at] = noise }
        let is_json = serde_json::from_slice::<serde::de::IgnoredAny>(&body).is_ok();
        let answer = ask(paths[usize::from(noise % 2)], body);
        prop_assert!(answer.is_none_or(|answer| is_json && answer["allowed"].is_boolean()));
    }
}
