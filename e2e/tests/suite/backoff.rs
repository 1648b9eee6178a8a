//! Waits between restarts. Their lengths are read from the status, since a busy machine stretches any clock.

use std::collections::BTreeSet;

use jiff::{SignedDuration, Timestamp};
use jobset_e2e::{Bed, ControllerOptions, Fate, JOBSETS, Object, Setup};
use serde_json::{Value, json};

use crate::story::*;

const WAIT_ENDS: &str = "/status/restartStreak/notBefore";

/// Fails the only Job of that attempt, and returns the set as it recorded the restart.
async fn fail(bed: &Bed, attempt: u32) -> Value {
    bed.end("js-w-0", (attempt, 0), Fate::exit(1)).await;
    bed.until_set("js", "a restart", |set| set["status"]["restarts"] == attempt + 1).await
}

/// In whole seconds: `startTime` is the moment at which the restart was recorded, rounded down.
fn wait_of(set: &Value) -> i64 {
    set.time(WAIT_ENDS).unwrap().as_second() - set.time("/status/startTime").unwrap().as_second()
}

#[tokio::test]
async fn waits_double_to_their_cap_through_edits_and_crashes() {
    let spec = "failurePolicy: {maxRestarts: 9, backoff: {initialSeconds: 1, maxSeconds: 3}}";
    let bed = start([replicated_job("w", 1)], spec).await;
    for (attempt, wait) in (0..).zip([0, 1, 2, 3]) {
        let set = fail(&bed, attempt).await;
        assert_eq!(wait_of(&set), wait, "restart {}", attempt + 1);
        bed.edit("js", json!({"ttlSecondsAfterFinished": 100 + attempt})).await;
        bed.controller.start();

        bed.running("js-w-0", (attempt + 1, 0)).await;
        let created = bed.jobs.first("the new Job", |change| change.object.attempt().0 > attempt).await;
        assert!(created.seen >= set.time(WAIT_ENDS).unwrap(), "restart {} came early", attempt + 1);
    }
    let history = bed.sets.history().await;
    let ends: BTreeSet<_> = history.iter().filter_map(|change| change.object.time(WAIT_ENDS)).collect();
    assert_eq!(ends.len(), 4, "each restart has one end to its wait");
    assert_has(&bed.api.get(JOBSETS, "js").await["status"], "{restarts: 4, restartStreak: {count: 4}}");
}

#[tokio::test]
async fn a_wait_is_kept_in_the_status_alone() {
    let spec = "failurePolicy: {maxRestarts: 9, backoff: {initialSeconds: 3600, maxSeconds: 7200, immediateRestarts: 0}}";
    let bed = start([replicated_job("w", 1)], spec).await;
    let waiting = fail(&bed, 0).await;
    assert_eq!(wait_of(&waiting), 3600);
    assert_eq!(waiting.time("/status/nextRestartTime"), waiting.time(WAIT_ENDS));
    assert_eq!(waiting.phase(), "Restarting");
    bed.until("the teardown, which does not wait", async || bed.jobs.live().is_empty().then_some(())).await;

    bed.edit("js", json!({"suspend": true, "failurePolicy": {"backoff": {"initialSeconds": 1}}})).await;
    bed.until_phase("js", "Suspended").await;
    bed.controller.start();
    bed.edit("js", json!({"suspend": false})).await;
    let resumed = bed.until_set("js", "resumed", |set| !set.is("Suspended")).await;
    assert_eq!(resumed["status"]["restartStreak"], waiting["status"]["restartStreak"]);
    assert!(!resumed.text("/status/message").is_empty());
    assert_eq!(bed.attempts("js-w-0").await, [FIRST]);

    // With the hour all but over, a new controller must wait for the rest of it and no longer.
    bed.controller.kill();
    let soon = format!("{:.6}", Timestamp::now() + SignedDuration::from_secs(2));
    bed.api.patch(JOBSETS, "js/status", json!({"status": {"restartStreak": {"notBefore": soon}}})).await;
    bed.controller.start();
    bed.running("js-w-0", (1, 0)).await;
}

#[tokio::test]
async fn one_indexs_wait_delays_no_other() {
    let spec = "
        failurePolicy:
          backoff: {initialSeconds: 3600, maxSeconds: 3600}
          rules: [{name: free, action: RestartJobAndIgnoreMaxRestarts}]";
    let bed = start([replicated_job("w", 2)], spec).await;
    bed.end("js-w-0", FIRST, Fate::exit(1)).await;
    bed.end("js-w-0", (0, 1), Fate::exit(1)).await;
    until_failure(&bed, 2).await;
    bed.controller.start();

    bed.end("js-w-1", FIRST, Fate::exit(1)).await;
    bed.running("js-w-1", (0, 1)).await;
    assert_eq!(bed.attempts("js-w-0").await, [FIRST, (0, 1)]);
    let set = until_count(&bed, "w", "ready", 1).await;
    let left = set.time("/status/nextRestartTime").unwrap().duration_since(Timestamp::now());
    assert!((3000..=3600).contains(&left.as_secs()), "{left}");
    assert_mentions(set.text("/status/message"), &["js-w-0"]);
}

#[tokio::test]
async fn a_long_attempt_ends_the_streak() {
    let spec = "failurePolicy: {maxRestarts: 9, backoff: {initialSeconds: 300, resetAfterSeconds: 2}}";
    let bed = start([replicated_job("w", 1)], spec).await;
    fail(&bed, 0).await;
    bed.running("js-w-0", (1, 0)).await;
    tokio::time::sleep(std::time::Duration::from_secs(3)).await;
    let set = fail(&bed, 1).await;
    assert_eq!((set.number("/status/restartStreak/count"), wait_of(&set)), (1, 0));
}

#[tokio::test]
async fn the_default_waits_apply_to_every_set_under_the_clusters_cap() {
    for (args, wait) in [(vec![], 10), (vec!["--default-backoff-max-seconds=4".to_owned()], 4)] {
        let controller = ControllerOptions { args, ..ControllerOptions::default() };
        let bed = Bed::with(Setup { controller, ..Setup::default() }).await;
        submit(&bed, [replicated_job("w", 1)], "failurePolicy: {maxRestarts: 9}").await;
        assert_eq!(wait_of(&fail(&bed, 0).await), 0);
        assert_eq!(wait_of(&fail(&bed, 1).await), wait);
    }
}

#[tokio::test]
async fn too_many_restarts_in_a_row_fail_the_set_even_when_they_are_free() {
    let spec = "
        failurePolicy:
          maxConsecutiveRestarts: 2
          backoff: {maxSeconds: 0}
          rules: [{name: free, action: RestartJobSetAndIgnoreMaxRestarts}]";
    let bed = start_scripted([replicated_job("w", 1)], spec, |_| Fate::exit(1)).await;
    until_failed(&bed, "ReachedMaxConsecutiveRestarts").await;
    assert_eq!(bed.attempts("js-w-0").await, [FIRST, (1, 0), (2, 0)]);
}
