//! Statuses that someone has edited into nonsense.

use jobset_e2e::{Bed, Fate, JOBSETS, Object};
use serde_json::{Value, json};

use crate::story::*;

async fn run(bed: &Bed, name: &str) {
    let mut set = manifest([replicated_job("w", 1)], "failurePolicy: {maxRestarts: 1}");
    set["metadata"]["name"] = name.into();
    bed.api.create(JOBSETS, &set).await;
    bed.until_phase(name, "Running").await;
}

async fn put(bed: &Bed, name: &str, field: &str, value: &Value) {
    let patch = json!([{"op": "add", "path": format!("/status/{field}"), "value": value}]);
    bed.api.patch(JOBSETS, &format!("{name}/status"), patch).await;
}

async fn restart_once(bed: &Bed, name: &str) {
    bed.end(&format!("{name}-w-0"), FIRST, Fate::exit(1)).await;
    bed.end(&format!("{name}-w-0"), (1, 0), Fate::succeed()).await;
    assert_has(&bed.until_phase(name, "Completed").await["status"], "{restarts: 1, restartsRemaining: 0}");
}

#[tokio::test]
async fn a_field_that_means_nothing_is_named_in_an_event_and_the_set_goes_on() {
    let bed = Bed::new().await;
    let cases = [
        ("packed", "replicatedJobsStatus/0/indexState", json!("1:nonsense")),
        ("ranges", "replicatedJobsStatus/0/completedIndexes", json!("7-3")),
        ("negative", "restarts", json!(-4)),
        ("ending", "terminalState", json!("Bored")),
    ];
    let try_out = async |(name, field, value): (&str, &str, Value)| {
        run(&bed, name).await;
        put(&bed, name, field, &value).await;
        let event = bed.until_event(name, "InvalidStatus").await;
        assert_mentions(event.text("/note"), &[field.rsplit('/').next().unwrap()]);
        restart_once(&bed, name).await;
    };
    futures::future::join_all(cases.map(try_out)).await;
}

#[tokio::test]
async fn a_status_that_cannot_be_decoded_stops_only_its_own_set_until_it_is_mended() {
    let bed = Bed::new().await;
    run(&bed, "broken").await;
    // The schema's date-time lets this through.
    put(&bed, "broken", "startTime", &json!("9999-12-31T23:59:59-23:59")).await;
    assert_mentions(bed.until_event("broken", "UnreadableJobSet").await.text("/note"), &["status.startTime"]);
    // A new controller meets it in its first list.
    bed.controller.start();
    run(&bed, "sound").await;
    restart_once(&bed, "sound").await;

    put(&bed, "broken", "startTime", &json!("2026-01-01T00:00:00Z")).await;
    restart_once(&bed, "broken").await;
}
