//! The story of docs/sweeps.md, told with the plugin alone.

use jobset_e2e::{Fate, Object, repo_path};
use serde_json::Value;

use crate::admission::fixture::Hooked;
use crate::plugin::Plugin;
use crate::story::{FIRST, assert_has, assert_mentions};

fn variable<'a>(pod: &'a Value, name: &str) -> &'a str {
    let found = pod.items("/spec/containers/0/env").iter().find(|variable| variable["name"] == name);
    found.map_or("", |variable| variable.text("/value"))
}

/// The example's script decides, but for what a stand-in for the kubelet lacks: time and images.
fn fate(pod: &Value) -> Fate {
    match (variable(pod, "DATA"), pod.text("/spec/containers/0/image")) {
        (data, _) if data.starts_with("s3://stuck/") => Fate::Run,
        (data, "busybox:1.37") if data.ends_with(".zst") => Fate::succeed(),
        (data, _) if data.ends_with(".zst") => Fate::exit_saying(2, "this image cannot read .zst"),
        _ => Fate::of_command(pod),
    }
}

#[tokio::test]
async fn a_sweep_is_steered_from_its_spreadsheet_to_its_last_retry() {
    let bed = Hooked::new().await;
    let plugin = Plugin::new(&bed);
    let run = async |line: &str| plugin.run(line).await.success();
    let example = |suffix: &str| repo_path(&format!("examples/steered-sweep{suffix}")).display().to_string();
    let until_shards = async |completed: &str, failed: &str| {
        let has_them = |set: &Value| {
            let shards = set.replicated_job("shards");
            (shards.text("/completedIndexes"), shards.text("/failedIndexes")) == (completed, failed)
        };
        bed.until_set("steered", &format!("{completed} completed and {failed} failed"), has_them).await
    };
    bed.nodes.script(fate);

    let manifest = run(&format!("sweep {} --parameters {}", example(".yaml"), example(".csv"))).await;
    bed.kubectl.try_run(&["apply", "--filename=-"], &manifest).await.success();
    let set = until_shards("0,1,4,6,8,10,11", "2,3,5,7").await;
    assert_has(
        &set["status"]["failureSummary"],
        "groups:
         - {replicatedJob: shards, reason: BackoffLimitExceeded, exitCode: 2, count: 2, indexes: '2,7',
            terminationMessage: this image cannot read .zst}
         - {replicatedJob: shards, reason: BackoffLimitExceeded, exitCode: 3, count: 2, indexes: '3,5',
            terminationMessage: the object store is busy}",
    );
    assert_mentions(&run("status steered").await, &["2,7", "cannot read .zst", "3,5", "store is busy"]);
    let pod = bed.until_pod("of shard 8", |pod| pod.job_index() == 8).await;
    assert_eq!(["JOBSET_INDEX", "LR", "SEED"].map(|name| variable(&pod, name)), ["8", "1e-3", "008"]);

    run("retry steered --job shards/3,5").await;
    let set = until_shards("0,1,3-6,8,10,11", "2,7").await;
    assert_eq!(set.items("/status/failureSummary/groups").len(), 1);
    assert_eq!(bed.attempts("steered-shards-3").await, [FIRST, (0, 1), (0, 2)]);

    run(&format!("scale steered --job shards --replicas 14 --parameters {}", example("-more.csv"))).await;
    until_shards("0,1,3-6,8,10-13", "2,7").await;

    run("cancel steered --job shards/9").await;
    let set = bed.until_phase("steered", "Failed").await;
    assert_eq!(set.condition("Failed")["reason"], "FailedIndexes");
    assert_has(&set["status"]["sweeps"][0], "{retriesDone: 1, cancelled: 1, cancelledIndexes: '9'}");
    let is_gone = || bed.pods.live().iter().all(|pod| pod.job_index() != 9);
    bed.until("the cancelled shard to go", async || is_gone().then_some(())).await;

    assert_mentions(&run("retry steered --image busybox:1.37").await, &["steered-retry1"]);
    let rerun = bed.until_phase("steered-retry1", "Completed").await;
    assert_has(rerun.replicated_job("shards"), "{succeeded: 2, completedIndexes: '2,7'}");
    let jobs = bed.jobs.created().await;
    assert_eq!(jobs.iter().filter(|job| job.name().starts_with("steered-retry1")).count(), 2);
    let pod = bed.until_pod("of the rerun", |pod| pod.job() == "steered-retry1-shards-7").await;
    assert_eq!(["JOBSET_INDEX", "DATA"].map(|name| variable(&pod, name)), ["7", "s3://data/7.zst"]);
    assert_mentions(&run("list").await, &["steered ", "Failed", "steered-retry1", "Completed"]);
}
