//! Who may speak for a pod, and what a peer that misbehaves can do to others.

use jobset_e2e::supervisor::{AUDIENCE, Peer, token};
use jobset_e2e::{JOBSETS, PODS};

use super::*;
use crate::story::assert_has;

async fn greet(bed: &Bed, pod: &Value, version: u32, token: &str) -> (Peer, Value) {
    bed.until("an answer", async || Peer::greet(pod, 1, version, token).await.ok()).await
}

/// Until the controller's cache has the pod, it refuses.
async fn join(bed: &Bed, pod: &Value) -> Peer {
    let token = token(&bed.api, pod, AUDIENCE).await;
    let join =
        async || Some(greet(bed, pod, 1, &token).await).filter(|(_, answer)| answer["order"].is_object());
    bed.until("an order", join).await.0
}

#[tokio::test]
async fn only_the_token_of_a_sets_own_pod_for_our_audience_is_taken() {
    let (bed, elsewhere) = tokio::join!(bed(), bed_in("supervised-elsewhere"));
    bed.create(&manifest("js", 1, "{}").to_string()).await;
    let pod = bed.running("js-w-0", FIRST).await;
    drop(join(&bed, &pod).await);

    let stranger = json!({"metadata": {"name": "other"}, "spec": pod["spec"]});
    let mut copy = stranger.clone();
    copy["metadata"] = json!({"name": pod.name(), "labels": pod["metadata"]["labels"]});
    let (stranger, copy) = tokio::join!(bed.api.create(PODS, &stranger), elsewhere.api.create(PODS, &copy));
    let own = token(&bed.api, &pod, AUDIENCE).await;
    let forged = format!("{}.AAAA", own.rsplit_once('.').unwrap().0);
    for (what, version, token, refusal) in [
        ("another pod", 1, token(&bed.api, &stranger, AUDIENCE).await, "unknownPod"),
        ("another namespace", 1, token(&elsewhere.api, &copy, AUDIENCE).await, "unknownPod"),
        ("another audience", 1, token(&bed.api, &pod, "https://kubernetes.default.svc").await, "token"),
        ("an administrator", 1, bed.plane.token(jobset_e2e::ADMIN_USER), "token"),
        ("another signature", 1, forged, "token"),
        ("a later version", 2, own, "version"),
    ] {
        assert_eq!(greet(&bed, &pod, version, &token).await.1, json!({"refused": refusal}), "{what}");
    }
}

#[tokio::test]
async fn peers_that_flood_stall_or_send_nonsense_hold_up_no_other_set() {
    let (bed, agents) = running::<2>("{}").await;
    bed.create(&manifest("rude", 3, "{}").to_string()).await;
    let pod = async |index| bed.running(&format!("rude-w-{index}"), FIRST).await;

    for nonsense in ["{\"report\": 7}".to_owned(), "x".repeat(40_000), "\0\u{fffd}".to_owned()] {
        let mut peer = join(&bed, &pod(0).await).await;
        _ = peer.send(nonsense).await;
        assert!(peer.receive().await.is_err(), "the connection must end");
    }
    let mut stalled = Vec::new();
    let target = pod(1).await;
    for _ in 0..200 {
        stalled.extend(Peer::dial(&target, 2).await);
    }
    let mut flooder = join(&bed, &pod(2).await).await;
    let flood = tokio::spawn(async move {
        for attempt in 0.. {
            flooder
                .send(json!({"report": {"attempt": attempt, "container": "x".repeat(20_000)}}))
                .await
                .unwrap();
        }
    });

    agents[0].run("exit 1");
    until_attempt(&bed, &agents, 1).await;
    let newcomer = join(&bed, &target).await;
    assert!(!flood.is_finished(), "a flood is slowed, so this one must still be going");
    flood.abort();
    drop((stalled, newcomer));
    assert_has(&bed.api.get(JOBSETS, "js").await["status"], "{totalRestarts: 1}");
}

#[tokio::test]
async fn a_second_connection_of_a_pod_takes_the_place_of_the_first() {
    let bed = bed().await;
    bed.create(&manifest("js", 1, "{}").to_string()).await;
    let pod = bed.running("js-w-0", FIRST).await;
    let (mut first, mut second) = (join(&bed, &pod).await, join(&bed, &pod).await);
    assert!(first.receive().await.is_err());
    let process = json!({"attempt": 0, "exit": {"code": 7, "time": jiff::Timestamp::now()}});
    second.send(json!({"report": {"attempt": 0, "process": process}})).await.unwrap();
    assert_has(&second.receive().await.unwrap(), "{order: {attempt: 1, step: hold}}");
}
