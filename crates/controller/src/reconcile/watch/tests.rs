//! The watcher against servers that refuse it.

use std::sync::Arc;

use http::{Request, Response};
use jobset_engine::PriorityClass;
use jobset_planner::{Child, Service};
use kube::client::Body;
use parking_lot::Mutex;
use serde_json::json;
use tokio::time::timeout;

use super::*;

/// Watches for ten minutes a server on which `refusal` gives the code for a list's query, and no watch ever
/// answers. Returns the queries, and the events.
async fn run<T: View>(refusal: fn(&str) -> Option<u16>) -> (Vec<String>, Vec<WatchEvent<()>>) {
    let queries = Arc::new(Mutex::new(Vec::new()));
    let log = queries.clone();
    let server = tower::service_fn(move |request: Request<Body>| {
        let query = request.uri().query().unwrap().to_owned();
        log.lock().push(query.clone());
        async move {
            let (code, body) = match refusal(&query) {
                Some(code) => (code, json!({"kind": "Status", "code": code, "message": "no"})),
                None if query.contains("watch=true") => std::future::pending().await,
                None => (200, json!({"metadata": {"resourceVersion": "7"}, "items": []})),
            };
            Response::builder().status(code).body(Body::from(body.to_string().into_bytes()))
        }
    });
    let mut events = Vec::new();
    let watching = watch::<T>(kube::Client::new(server, "ns"), None, |event| events.push(event.map(drop)));
    timeout(Duration::from_secs(600), watching).await.unwrap_err();
    (queries.lock().clone(), events)
}

#[tokio::test(start_paused = true)]
async fn a_field_selector_that_the_server_refuses_is_left_off() {
    let (queries, events) =
        run::<Child<Service>>(|query| query.contains("fieldSelector").then_some(400)).await;
    let selects: Vec<_> = queries.iter().map(|query| query.contains("spec.clusterIP")).collect();
    assert_eq!(selects, [true, false, false]);
    assert!(queries[2].contains("watch=true"));
    assert_eq!(events.last(), Some(&WatchEvent::ListEnded));
}

#[tokio::test(start_paused = true)]
async fn only_a_kind_that_plans_can_do_without_is_unavailable_and_it_is_seldom_asked_for() {
    for refusal in [|_: &str| Some(403), |_: &str| Some(404)] {
        let (queries, events) = run::<PriorityClass>(refusal).await;
        assert_eq!(events.last(), Some(&WatchEvent::Unavailable));
        assert!((10..35).contains(&queries.len()), "{}", queries.len());

        let (queries, events) = run::<Child<Service>>(refusal).await;
        assert!(events.iter().all(|event| *event == WatchEvent::ListStarted));
        assert!(queries.len() >= 120, "{}", queries.len());
    }
    let (_, events) = run::<PriorityClass>(|_| Some(500)).await;
    assert!(!events.contains(&WatchEvent::Unavailable));
}
