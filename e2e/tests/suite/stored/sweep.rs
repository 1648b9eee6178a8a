//! A sweep in mid-run, with requests that are done and more causes than its summary shows.

use jobset_e2e::{Fate, JOBSETS, Object};
use serde_json::{Value, json};

use super::resume::{assert_created, restore};
use super::{capture, fixtures};
use crate::story::*;

/// Indexes 0 to 20 fail, each in its own way. 21 is cancelled, 22 runs and 23 is left out.
#[tokio::test]
#[ignore = "writes a fixture"]
async fn capture() {
    let bed = capture::bed("sweep").await;
    bed.nodes.script(|pod| match pod.job_index() {
        index @ 0..=20 => Fate::exit_saying(index as i32 + 1, "bad input"),
        _ => Fate::Run,
    });
    let shards = replicated_job("w", 24).job("ttlSecondsAfterFinished: 0");
    let mut set = manifest([shards], "failurePolicy: {rules: [{name: any, action: FailJob}]}");
    let parameters: Value = (0..24).map(|index| json!({"SEED": format!("{index:03}")})).collect();
    let mut sweep =
        json!({"replicatedJob": "w", "parameters": parameters, "indexes": "0-22", "cancelledIndexes": 21});
    set["spec"]["sweeps"] = json!([sweep]);
    set["metadata"]["annotations"] = json!({"jobset-rs/restart": "done"});
    bed.api.create(JOBSETS, &set).await;
    until_count(&bed, "w", "failed", 21).await;

    sweep["retries"] = json!([0]);
    bed.edit("js", json!({"sweeps": [sweep]})).await;
    let failed_again =
        |set: &Value| set["status"]["totalRestarts"] == 1 && set.replicated_job("w")["failed"] == 21;
    bed.until_set("js", "the retry to fail", failed_again).await;
    bed.until("the failed Jobs to expire", async || (bed.jobs.live().len() == 1).then_some(())).await;
    bed.api.patch(JOBSETS, "js", json!({"metadata": {"labels": {"kept": "yes"}}})).await;
    capture::save(&bed, "sweep", |set| set.label("kept") == "yes").await;
}

#[tokio::test]
async fn a_sweep_repeats_no_request_and_remembers_every_cause() {
    for objects in fixtures("sweep") {
        let bed = restore(&objects).await;
        let mut sweeps = objects[0]["spec"]["sweeps"].clone();
        sweeps[0]["retries"] = json!([0, 1]);
        bed.edit("js", json!({"sweeps": sweeps})).await;
        bed.end("js-w-1", (0, 1), Fate::succeed()).await;
        bed.end("js-w-22", FIRST, Fate::succeed()).await;

        let set = until_failed(&bed, "FailedIndexes").await;
        // The group that was left out has moved up.
        assert_has(&set["status"]["failureSummary"]["groups"][19], "{exitCode: 21, indexes: '20'}");
        assert_has(&set["status"], "{restarts: 0, totalRestarts: 2, failureSummary: {state: null}}");
        assert_created(&bed, &[("js-w-1", (0, 1))]).await;
    }
}
