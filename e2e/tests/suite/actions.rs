//! Which rule a failure meets, and what each action does.

use jobset_e2e::{Bed, Fate, JOBS, Object};
use serde_json::Value;

use crate::story::*;

/// Two replicated Jobs of two Jobs under one catch-all rule, after `js-w-1` has failed once and all is ready again.
async fn after_one_restart(action: &str, max_restarts: u32) -> (Bed, Value) {
    let spec =
        format!("failurePolicy: {{maxRestarts: {max_restarts}, rules: [{{name: only, action: {action}}}]}}");
    let bed = start([replicated_job("w", 2), replicated_job("other", 1)], &spec).await;
    until_count(&bed, "w", "ready", 2).await;
    until_count(&bed, "other", "ready", 1).await;
    bed.end("js-w-1", FIRST, Fate::exit(1)).await;
    assert_has(&until_failure(&bed, 1).await, &format!("{{job: js-w-1, rule: only, action: {action}}}"));
    let ready =
        |set: &Value| set.replicated_job("w")["ready"] == 2 && set.replicated_job("other")["ready"] == 1;
    bed.until_job("js-w-1", "replaced", |job| job.attempt() != FIRST && job["status"]["ready"] == 1).await;
    let set = bed.until_set("js", "ready again", |set| set.phase() == "Running" && ready(set)).await;
    assert_eq!(set["status"]["totalRestarts"], 1);
    let event = bed.until_event("js", &format!("{action}FailurePolicyAction")).await;
    assert_eq!(event["type"], "Warning");
    (bed, set)
}

/// The attempts of `js-w-0`, `js-w-1` and `js-other-0`.
async fn attempts(bed: &Bed) -> [Vec<(u32, u32)>; 3] {
    [bed.attempts("js-w-0").await, bed.attempts("js-w-1").await, bed.attempts("js-other-0").await]
}

#[tokio::test]
async fn restart_job_set_replaces_every_job_until_the_budget_is_spent() {
    let (bed, set) = after_one_restart("RestartJobSet", 1).await;
    assert_has(&set["status"], "{restarts: 1, restartsCountTowardsMax: 1, restartsRemaining: 0}");
    assert_has(set.condition("RestartingJobSet"), "{status: 'False', reason: JobsReady}");
    bed.until_event("js", "FailurePolicy_only").await;

    bed.end("js-w-0", (1, 0), Fate::exit(1)).await;
    let set = until_failed(&bed, "ReachedMaxRestarts").await;
    assert!(set.condition("Failed").text("/message").ends_with(" (first failed job: js-w-0)"));
    assert_eq!(set.items("/status/conditions").last().unwrap()["type"], "Failed");
    assert_eq!(attempts(&bed).await, [[FIRST, (1, 0)]; 3]);
}

#[tokio::test]
async fn restart_job_set_and_ignore_max_restarts_needs_no_budget() {
    let (bed, set) = after_one_restart("RestartJobSetAndIgnoreMaxRestarts", 0).await;
    assert_has(&set["status"], "{restarts: 1, restartsCountTowardsMax: null}");
    assert_eq!(attempts(&bed).await, [[FIRST, (1, 0)]; 3]);
}

#[tokio::test]
async fn restart_job_replaces_one_job_and_charges_the_set() {
    let (bed, set) = after_one_restart("RestartJob", 1).await;
    assert_has(set.replicated_job("w"), "{jobRestarts: [0, 1], jobRestartsCountTowardsMax: [0, 1]}");
    assert_has(&set["status"], "{restarts: 0, restartsRemaining: 0}");
    assert!(set.condition("RestartingJobSet").is_null());
    assert_eq!(attempts(&bed).await, [vec![FIRST], vec![FIRST, (0, 1)], vec![FIRST]]);

    bed.end("js-other-0", FIRST, Fate::exit(1)).await;
    until_failed(&bed, "ReachedMaxRestarts").await;
}

#[tokio::test]
async fn restart_job_and_ignore_max_restarts_needs_no_budget() {
    let (bed, set) = after_one_restart("RestartJobAndIgnoreMaxRestarts", 0).await;
    assert_has(set.replicated_job("w"), "{jobRestarts: [0, 1], jobRestartsCountTowardsMax: null}");
    assert_eq!(attempts(&bed).await, [vec![FIRST], vec![FIRST, (0, 1)], vec![FIRST]]);
}

#[tokio::test]
async fn restart_replicated_job_replaces_one_replicated_job_for_one_charge() {
    let (bed, set) = after_one_restart("RestartReplicatedJob", 2).await;
    assert_has(set.replicated_job("w"), "{restarts: 1, restartsCountTowardsMax: 1}");
    assert_has(&set["status"], "{restarts: 0, restartsRemaining: 1}");
    assert_eq!(attempts(&bed).await, [vec![FIRST, (0, 1)], vec![FIRST, (0, 1)], vec![FIRST]]);
}

#[tokio::test]
async fn restart_replicated_job_and_ignore_max_restarts_needs_no_budget() {
    let (bed, set) = after_one_restart("RestartReplicatedJobAndIgnoreMaxRestarts", 0).await;
    assert_has(set.replicated_job("w"), "{restarts: 1, restartsCountTowardsMax: null}");
    assert_eq!(attempts(&bed).await, [vec![FIRST, (0, 1)], vec![FIRST, (0, 1)], vec![FIRST]]);
}

#[tokio::test]
async fn without_a_policy_one_failure_fails_the_set_and_stops_the_rest() {
    let bed = start([replicated_job("w", 2)], "{}").await;
    until_count(&bed, "w", "ready", 2).await;
    bed.end("js-w-0", FIRST, Fate::exit(1)).await;
    let set = until_failed(&bed, "FailedJobs").await;
    assert_eq!(set["status"]["terminalState"], "Failed");
    assert_eq!(bed.until_event("js", "FailedJobs").await["type"], "Warning");
    bed.until("the running Job to go", async || (bed.jobs.live().len() == 1).then_some(())).await;
    assert!(!bed.api.get(JOBS, "js-w-0").await.is_deleting(), "the failed Job stays for inspection");
}

#[tokio::test]
async fn the_first_match_wins_and_a_last_rule_without_filters_takes_the_rest() {
    // `\Q…\E` and a bare `{` are Go's syntax, which stored policies use.
    let spec = r"
        failurePolicy:
          maxRestarts: 5
          rules:
          - {name: wrongReason, action: FailJobSet, onJobFailureReasons: [DeadlineExceeded]}
          - {name: wrongText, action: FailJobSet, onJobFailureMessagePatterns: ['{', 'Backoff Limit']}
          - name: worker
            action: RestartJob
            targetReplicatedJobs: [w]
            onJobFailureReasons: [BackoffLimitExceeded]
            onJobFailureMessagePatterns: ['\Qspecified backoff\E\s+limit$']
          - {name: theRest, action: FailJobSet}";
    let bed = start([replicated_job("w", 1), replicated_job("other", 1)], spec).await;
    bed.end("js-w-0", FIRST, Fate::exit(1)).await;
    assert_has(&until_failure(&bed, 1).await, "{rule: worker, reason: BackoffLimitExceeded}");

    bed.end("js-other-0", FIRST, Fate::exit(1)).await;
    let set = until_failed(&bed, "FailJobSetFailurePolicyAction").await;
    assert_mentions(set.condition("Failed").text("/message"), &["theRest", "(first failed job: js-other-0)"]);
    assert_eq!(set["status"]["restarts"], 0);
}

#[tokio::test]
async fn many_jobs_that_fail_together_cost_one_restart() {
    let spec = "failurePolicy: {maxRestarts: 1, rules: [{name: alone, action: RestartJob, targetReplicatedJobs: [side]}]}";
    let bed = start([replicated_job("side", 1), replicated_job("w", 12)], spec).await;
    let jobs = (0..12).map(|index| format!("js-w-{index}")).chain(["js-side-0".to_owned()]);
    end_together(&bed, &jobs.map(|job| (job, Fate::exit(1))).collect::<Vec<_>>()).await;

    bed.until_event("js", "DefaultFailurePolicy").await;
    let recovered = |set: &Value| set.condition("RestartingJobSet")["reason"] == "JobsReady";
    let set = bed.until_set("js", "ready again", recovered).await;
    assert_has(&set["status"], "{restarts: 1, restartsCountTowardsMax: 1, totalRestarts: 1}");
    // The wider restart overtook the side Job's own, which is dropped uncharged.
    assert_has(set.replicated_job("side"), "{jobRestarts: null}");
    assert_eq!(bed.jobs.created().await.len(), 26);
}

/// Restarts the set while the pod of `js-w-1` is on a dead node, and returns that pod.
async fn restart_with_a_straggler(strategy: &str) -> (Bed, Value) {
    let spec = format!("failurePolicy: {{maxRestarts: 1, restartStrategy: {strategy}}}");
    let bed = start([replicated_job("w", 2).pod("terminationGracePeriodSeconds: 1")], &spec).await;
    until_count(&bed, "w", "ready", 2).await;
    let straggler = bed.running("js-w-1", FIRST).await;
    bed.nodes.kill(straggler.node());
    bed.end("js-w-0", FIRST, Fate::exit(1)).await;
    (bed, straggler)
}

#[tokio::test]
async fn recreate_replaces_each_job_as_soon_as_its_predecessor_is_gone() {
    let (bed, straggler) = restart_with_a_straggler("Recreate").await;
    bed.running("js-w-0", (1, 0)).await;
    assert_eq!(bed.attempts("js-w-1").await, [FIRST]);
    bed.nodes.revive(straggler.node());
    bed.running("js-w-1", (1, 0)).await;
}

#[tokio::test]
async fn blocking_recreate_creates_nothing_while_an_old_pod_exists() {
    let (bed, straggler) = restart_with_a_straggler("BlockingRecreate").await;
    assert_eq!(until_message(&bed, straggler.name()).await.phase(), "Restarting");
    bed.nodes.revive(straggler.node());
    bed.running("js-w-0", (1, 0)).await;

    let gone =
        bed.pods.first("it gone", |change| change.removed && change.object.uid() == straggler.uid()).await;
    let new = bed.jobs.first("a new Job", |change| change.object.attempt() != FIRST).await;
    assert!(gone.object.version() < new.object.version());
}

#[tokio::test]
async fn a_failure_is_judged_while_the_jobs_other_pods_are_still_stopping() {
    let bed = start(
        [replicated_job("w", 1).pods(2), replicated_job("other", 1)],
        "failurePolicy: {maxRestarts: 1}",
    )
    .await;
    until_count(&bed, "w", "ready", 1).await;
    until_count(&bed, "other", "ready", 1).await;
    let sibling = bed.until_pod("index 1", |pod| pod.pod_index() == 1).await;
    bed.nodes.kill(sibling.node());
    let culprit = bed.until_pod("index 0", |pod| pod.job() == "js-w-0" && pod.pod_index() == 0).await;
    bed.nodes.set(&culprit, Fate::exit(1)).await;

    bed.running("js-other-0", (1, 0)).await;
    assert!(!bed.api.get(JOBS, "js-w-0").await.is("Failed"));
}
