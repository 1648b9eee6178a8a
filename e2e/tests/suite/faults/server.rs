//! An API server that restarts, forgets its history, or refuses Jobs.

use std::time::Duration;

use http::Method;
use jobset_e2e::{Api, ControlPlane, Flow, JOBS, Manager, NAMESPACES, Object, PlaneOptions, QUOTAS};
use rand::rngs::StdRng;
use serde_json::{Value, json};
use tokio::time::sleep;

use super::trial::{Trial, WATCHED, rounds};

#[tokio::test]
async fn restarts_of_the_api_server() {
    let plane = ControlPlane::start(PlaneOptions { manager: Manager::Off, ..PlaneOptions::default() }).await;
    let mut manager = Some(plane.start_manager());
    for mut rng in rounds() {
        let trial = Trial::start_on(plane.clone()).await;
        // One a round, because a start costs more CPU than the whole drill.
        let mut is_due = true;
        let strike = async |held, _: &mut StdRng| {
            if std::mem::take(&mut is_due) {
                let _down = trial.server.write().await;
                // As if it had lost its lease. One that lives on can stall a new Job for five minutes.
                drop(manager.take());
                plane.stop_api_server().await;
                drop(held);
                plane.start_api_server().await;
                manager = Some(plane.start_manager());
            }
        };
        trial.play_with(&mut rng, 15..=60, strike).await;
        assert!(trial.proxy.count(|one| one.code.is_none()) > 0, "no request met the outage");
    }
}

/// Has etcd forget every version but the newest, which is made here so that each watch is behind it.
async fn compact(plane: &ControlPlane, api: &Api) {
    let mut revision = 0;
    for mark in [Some("1"), None] {
        let patch = json!({"metadata": {"labels": {"mark": mark}}});
        revision = api.patch(NAMESPACES, &api.namespace, patch).await.version();
    }
    let client = kube::Client::try_from(kube::Config::new(plane.etcd_url().parse().unwrap())).unwrap();
    let etcd = Api { client, namespace: String::new() };
    etcd.send(Method::POST, "/v3/kv/compaction", "application/json", &json!({"revision": revision}))
        .await
        .unwrap();
}

#[tokio::test]
async fn compactions_behind_watches_that_have_missed_events() {
    // The watch cache would hide a compaction from the controller.
    let api_server_args = vec!["--watch-cache=false".to_owned()];
    let plane = ControlPlane::start(PlaneOptions { api_server_args, ..PlaneOptions::default() }).await;
    for mut rng in rounds() {
        let trial = Trial::start_on(plane.clone()).await;
        let strike = async |held, _: &mut StdRng| {
            trial.proxy.watches(&WATCHED, Flow::Stalled);
            drop(held);
            sleep(Duration::from_secs(1)).await;
            compact(&plane, &trial.bed.api).await;
            trial.proxy.watches(&WATCHED, Flow::Cut);
        };
        trial.play_with(&mut rng, 10..=20, strike).await;
        assert!(trial.proxy.expiries() >= WATCHED.len(), "{} watches got 410", trial.proxy.expiries());
    }
}

/// Sets the most Jobs that the namespace may hold, and waits until admission can go by it.
async fn allow_jobs(trial: &Trial, most: &str) {
    let (api, hard) = (&trial.bed.api, json!({"count/jobs.batch": most}));
    api.ensure(QUOTAS, &json!({"metadata": {"name": "jobs"}, "spec": {"hard": hard}})).await;
    api.patch(QUOTAS, "jobs", json!({"spec": {"hard": hard}})).await;
    let in_force = |quota: &Value| quota["status"]["hard"] == hard && quota["status"]["used"].is_object();
    trial.bed.until("the quota", async || in_force(&api.get(QUOTAS, "jobs").await).then_some(())).await;
}

#[tokio::test]
async fn a_quota_that_refuses_jobs_and_is_then_raised() {
    for mut rng in rounds() {
        let trial = Trial::start().await;
        let answers =
            |code| trial.proxy.count(|one| one.call.resource() == JOBS.plural && one.code == Some(code));
        // Too few for the first attempt, and then none in the middle of later restarts.
        allow_jobs(&trial, "3").await;
        let strike = async |held, _: &mut StdRng| {
            let before = answers(403);
            allow_jobs(&trial, "0").await;
            drop(held);
            if before == 0 {
                trial.bed.until("a refusal", async || (answers(403) > 0).then_some(())).await;
            }
            sleep(Duration::from_secs(2)).await;
            allow_jobs(&trial, "100").await;
        };
        trial.play_with(&mut rng, 3..=6, strike).await;
        assert!(answers(403) > 0);
    }
}
