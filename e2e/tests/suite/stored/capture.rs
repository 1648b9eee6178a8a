//! The runs that the fixtures are taken from. Their deadlines are decades long, so that none goes stale.

use std::collections::BTreeMap;
use std::fs;
use std::io::Write;

use jobset_e2e::{Bed, Exit, Fate, JOBSETS, Object, Setup, repo_path};
use serde_json::{Value, json};

use super::announce;
use crate::admission::fixture::Hooked;
use crate::story::*;

/// The next release, whose folder is the only one that may still change.
const RELEASE: &str = "0.2.0";
const BACKOFF: &str =
    "{initialSeconds: 2, maxSeconds: 2, immediateRestarts: 1, resetAfterSeconds: 2000000000}";

/// With the webhooks, so that the set gets its defaults.
pub(super) async fn bed(name: &str) -> Hooked {
    bed_with(name, Setup::default()).await
}

pub(super) async fn bed_with(name: &str, setup: Setup) -> Hooked {
    let namespace = Some(format!("stored-{}-{name}", RELEASE.replace('.', "-")));
    Hooked::with(Setup { namespace, ..setup }, "").await
}

/// Saves the first version of the set that passes `test`, with its Jobs as they then were.
pub(super) async fn save(bed: &Bed, name: &str, test: impl Fn(&Value) -> bool) {
    bed.until_set("js", "the moment to capture", &test).await;
    let set = bed.sets.first("that moment", |change| test(&change.object)).await.object;
    let mut jobs = BTreeMap::new();
    for change in
        bed.jobs.history().await.into_iter().filter(|change| change.object.version() < set.version())
    {
        jobs.insert(change.object.name().to_owned(), (!change.removed).then_some(change.object));
    }
    let items: Vec<_> =
        [set].into_iter().chain(jobs.into_values().flatten()).map(|one| (*one).clone()).collect();
    let list = json!({"apiVersion": "v1", "kind": "List", "items": items});
    let folder = repo_path(&format!("e2e/fixtures/{RELEASE}"));
    fs::create_dir_all(&folder).unwrap();
    let file = fs::File::create_new(folder.join(format!("{name}.json")));
    writeln!(file.expect("a release's fixtures never change: raise RELEASE first"), "{list:#}").unwrap();
}

fn has_restarted(times: u32) -> impl Fn(&Value) -> bool {
    move |set| set["status"]["totalRestarts"] == times
}

#[tokio::test]
#[ignore = "writes a fixture"]
async fn whole_set() {
    let spec = format!(
        "
        activeDeadlineSeconds: 3000000000
        failurePolicy:
          maxRestarts: 5
          maxConsecutiveRestarts: 4
          restartStrategy: BlockingRecreate
          avoidNodeAfterFailures: 2
          startupDeadlineSeconds: 3600
          teardownDeadlineSeconds: 300
          backoff: {BACKOFF}
          rules:
          - name: memory
            action: RestartJobSet
            onJobFailureReasons: [BackoffLimitExceeded]
            onJobFailureMessagePatterns: ['backoff \\w+']
            onExitCodes: {{operator: In, values: [137], containerName: main}}
            onPodFailureReasons: [OOMKilled]
          - {{name: theRest, action: FailJobSet}}"
    );
    let bed = bed("whole-set").await;
    submit(&bed, [replicated_job("w", 2)], &spec).await;
    for (attempt, node) in (0..).zip(["node-0", "node-0", "node-1"]) {
        for job in ["js-w-0", "js-w-1"] {
            let latched =
                |job: &Value| job.attempt().0 == attempt && !job.annotation("jobset-rs/was-ready").is_empty();
            bed.until_job(job, "ready", latched).await;
        }
        let pod = bed.until_pod(node, |pod| pod.attempt().0 == attempt && pod.node() == node).await;
        let exit = Exit { container: None, code: 137, reason: "OOMKilled", message: "out of memory".into() };
        bed.nodes.set(&pod, Fate::Exit(exit)).await;
    }
    save(&bed, "whole-set", has_restarted(3)).await;
}

#[tokio::test]
#[ignore = "writes a fixture"]
async fn indexes() {
    let spec = format!(
        "
        indexPolicies:
        - {{replicatedJob: shards, maxActive: 1, maxRestartsPerIndex: 2, maxFailedIndexes: 70%, toleratedFailedIndexes: 2}}
        failurePolicy:
          maxRestarts: 3
          backoff: {BACKOFF}
          rules:
          - {{name: badInput, action: FailJob, onExitCodes: {{operator: NotIn, values: [1]}}}}
          - {{name: group, action: RestartReplicatedJob, targetReplicatedJobs: [group]}}
          - {{name: job, action: RestartJob}}"
    );
    let bed = bed("indexes").await;
    let shards = replicated_job("shards", 3).job("ttlSecondsAfterFinished: 0");
    submit(&bed, [shards, replicated_job("group", 1), replicated_job("solo", 1)], &spec).await;
    for (job, code) in
        [("js-shards-0", 0), ("js-shards-1", 2), ("js-group-0", 1), ("js-solo-0", 1), ("js-shards-2", 1)]
    {
        bed.end(job, FIRST, Fate::exit(code)).await;
    }
    for job in ["js-group-0", "js-solo-0", "js-shards-2"] {
        bed.running(job, (0, 1)).await;
    }
    bed.until("finished Jobs to expire", async || (bed.jobs.live().len() == 3).then_some(())).await;
    bed.end("js-shards-2", (0, 1), Fate::exit(1)).await;
    save(&bed, "indexes", has_restarted(4)).await;
}

/// Too many replicas for the plain lists, and the policy in the annotation.
#[tokio::test]
#[ignore = "writes a fixture"]
async fn wide() {
    let policy = "
        indexPolicies: [{replicatedJob: w, maxActive: 1}]
        failurePolicy: {maxRestarts: 1, backoff: {maxSeconds: 0}, rules: [{name: job, action: RestartJob}]}";
    let mut set = manifest([replicated_job("w", 2000)], "{}");
    set["metadata"]["annotations"] = json!({"jobset-rs/policy": policy});
    let bed = bed("wide").await;
    bed.api.create(JOBSETS, &set).await;
    bed.end("js-w-0", FIRST, Fate::exit(1)).await;
    save(&bed, "wide", has_restarted(1)).await;
}

/// At the barrier of attempt 2, of which a resume has caused one and a crash the other.
#[tokio::test]
#[ignore = "writes a fixture"]
async fn in_place() {
    let (bed, both) = (bed("in-place").await, ["js-w-0", "js-w-1"]);
    let workers = replicated_job("w", 2).job("{backoffLimit: 2147483647, podReplacementPolicy: Failed}");
    submit(&bed, [workers], "failurePolicy: {maxRestarts: 1, restartStrategy: InPlaceRestart}").await;
    let reach = async |attempt| {
        announce(&bed, &both, attempt).await;
        bed.until_set("js", "the barrier", |set| set["status"]["currentInPlaceRestartAttempt"] == attempt)
            .await;
    };
    reach(0).await;
    bed.edit("js", json!({"suspend": true})).await;
    bed.until_phase("js", "Suspended").await;
    bed.until("the pods to go", async || bed.pods.live().is_empty().then_some(())).await;
    bed.edit("js", json!({"suspend": false})).await;
    reach(1).await;
    announce(&bed, &both[..1], 2).await;
    save(&bed, "in-place", |set| set["status"]["previousInPlaceRestartAttempt"] == 1).await;
}

#[tokio::test]
#[ignore = "writes a fixture"]
async fn finished() {
    let bed = bed("finished").await;
    bed.nodes.script(|_| Fate::succeed());
    submit(&bed, [replicated_job("w", 1).job("ttlSecondsAfterFinished: 0")], "{}").await;
    bed.until_phase("js", "Completed").await;
    bed.until("the Job to expire", async || bed.jobs.live().is_empty().then_some(())).await;
    // A new version of the set, from after its Job had gone.
    bed.api.patch(JOBSETS, "js", json!({"metadata": {"labels": {"kept": "yes"}}})).await;
    save(&bed, "finished", |set| set.label("kept") == "yes").await;
}
