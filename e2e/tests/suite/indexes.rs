//! Budgets and limits for single indexes.

use std::collections::{BTreeSet, HashSet};

use jobset_e2e::{Fate, JOBS, Object};
use serde_json::Value;

use crate::story::*;

#[tokio::test]
async fn a_hopeless_index_with_a_budget_of_two_runs_three_times_across_crashes() {
    let spec = "
        indexPolicies: [{replicatedJob: w, maxRestartsPerIndex: 2}]
        failurePolicy: {backoff: {initialSeconds: 1}, rules: [{name: retry, action: RestartJob}]}";
    let fate = |pod: &Value| if pod.job_index() == 2 { Fate::Run } else { Fate::succeed() };
    let bed = start_scripted([replicated_job("w", 5)], spec, fate).await;
    for run in 0..3 {
        // Killed once before the failure and once just after its verdict.
        let pod = bed.running("js-w-2", (0, run)).await;
        bed.controller.kill();
        bed.nodes.set(&pod, Fate::exit(10 + run.cast_signed())).await;
        bed.controller.start();
        until_failure(&bed, run as usize + 1).await;
        bed.controller.start();
    }

    let set = until_failed(&bed, "FailedIndexes").await;
    let last_run = ["exited with code 12", "rule retry", "(first failed job: js-w-2)"];
    assert_mentions(set.condition("Failed").text("/message"), &last_run);
    assert_mentions(set.text("/status/message"), &last_run);
    assert_has(
        set.replicated_job("w"),
        "{failedIndexes: '2', completedIndexes: '0,1,3,4', jobRestartsCountTowardsMax: null}",
    );
    assert_eq!(bed.attempts("js-w-2").await, [FIRST, (0, 1), (0, 2)]);
    let runs: Vec<_> = bed.pods.created().await.iter().map(|pod| pod.job_index()).collect();
    let runs_of = |index| runs.iter().filter(|&&run| run == index).count();
    assert_eq!([0, 1, 2, 3, 4].map(runs_of), [1, 1, 3, 1, 1]);
    assert!(!bed.api.get(JOBS, "js-w-2").await.is_deleting(), "its last Job stays for inspection");
}

#[tokio::test]
async fn pod_indexes_all_run_and_a_rule_on_failed_indexes_acts() {
    let job = "{completions: 5, parallelism: 2, backoffLimit: null, backoffLimitPerIndex: 0}";
    let spec = "failurePolicy: {maxRestarts: 9, rules: [{name: some, action: FailJobSet, onJobFailureReasons: [FailedIndexes]}]}";
    let fate = |pod: &Value| Fate::exit(if matches!(pod.pod_index(), 0 | 3) { 1 } else { 0 });
    let bed = start_scripted([replicated_job("w", 1).job(job)], spec, fate).await;

    until_failed(&bed, "FailJobSetFailurePolicyAction").await;
    let record = until_failure(&bed, 1).await;
    assert_has(&record, "{rule: some, reason: FailedIndexes}");
    assert_mentions(record.text("/message"), &["0,3"]);
    let ran: BTreeSet<_> = bed.pods.created().await.iter().map(|pod| pod.pod_index()).collect();
    assert_eq!(ran, (0..5).collect());
}

#[tokio::test]
async fn two_hundred_indexes_run_twenty_at_a_time_past_those_that_fail() {
    let spec = "
        indexPolicies: [{replicatedJob: w, maxActive: 20, toleratedFailedIndexes: 2%}]
        failurePolicy: {rules: [{name: giveUp, action: FailJob}]}";
    let fate = |pod: &Value| Fate::exit(if pod.job_index() % 50 == 7 { 2 } else { 0 });
    let bed = start_scripted([replicated_job("w", 200)], spec, fate).await;
    // Each stretch gets the full patience of a wait.
    for done in [50, 100, 150] {
        bed.until_set("js", "progress", |set| set.replicated_job("w").number("/succeeded") >= done).await;
    }
    let set = bed.until_phase("js", "Completed").await;
    assert_has(
        set.replicated_job("w"),
        "{failedIndexes: '7,57,107,157', completedIndexes: '0-6,8-56,58-106,108-156,158-199'}",
    );

    let (mut unfinished, mut most) = (HashSet::new(), 0);
    for change in bed.jobs.history().await {
        let job = change.object;
        if job.is("FailureTarget") || job.is("SuccessCriteriaMet") {
            unfinished.remove(job.uid());
        } else {
            unfinished.insert(job.uid().to_owned());
        }
        most = most.max(unfinished.len());
    }
    assert_eq!(most, 20);
    assert_eq!(bed.jobs.created().await.len(), 200);
}

#[tokio::test]
async fn one_failed_index_too_many_fails_the_set_at_once() {
    let spec = "
        indexPolicies: [{replicatedJob: w, maxFailedIndexes: 30%}]
        failurePolicy: {rules: [{name: giveUp, action: FailJob}]}";
    let bed = start([replicated_job("w", 4)], spec).await;
    bed.end("js-w-3", FIRST, Fate::exit(1)).await;
    let set = until_count(&bed, "w", "failed", 1).await;
    assert_has(&set["status"], "{phase: Running, totalRestarts: 0}");
    bed.until_event("js", "FailJobFailurePolicyAction").await;

    bed.end("js-w-1", FIRST, Fate::exit(1)).await;
    let set = until_failed(&bed, "MaxFailedIndexesExceeded").await;
    assert_eq!(set.replicated_job("w")["failedIndexes"], "1,3");
}

#[tokio::test]
async fn a_dependency_tolerates_failed_indexes_only_within_its_limit() {
    for (tolerated, phase, reports) in [(1, "Completed", 1), (0, "Failed", 0)] {
        let spec = format!(
            "{{indexPolicies: [{{replicatedJob: w, toleratedFailedIndexes: {tolerated}}}],
               failurePolicy: {{rules: [{{name: giveUp, action: FailJob}}]}}}}"
        );
        let replicated_jobs = [
            replicated_job("w", 2),
            replicated_job("report", 1).with("dependsOn: [{name: w, status: Complete}]"),
        ];
        let bed =
            start_scripted(replicated_jobs, &spec, |pod| Fate::exit((pod.job() == "js-w-0").into())).await;
        bed.until_phase("js", phase).await;
        assert_eq!(bed.attempts("js-report-0").await.len(), reports);
    }
}

#[tokio::test]
async fn restarting_the_set_runs_finished_indexes_again() {
    let spec = "
        failurePolicy:
          maxRestarts: 1
          rules: [{name: giveUp, action: FailJob, onExitCodes: {operator: In, values: [2]}}]";
    let bed = start([replicated_job("w", 3)], spec).await;
    bed.end("js-w-0", FIRST, Fate::succeed()).await;
    bed.end("js-w-1", FIRST, Fate::exit(2)).await;
    until_count(&bed, "w", "succeeded", 1).await;
    until_count(&bed, "w", "failed", 1).await;

    bed.end("js-w-2", FIRST, Fate::exit(1)).await;
    let set = until_count(&bed, "w", "ready", 3).await;
    assert_has(
        set.replicated_job("w"),
        "{succeeded: 0, failed: 0, completedIndexes: null, failedIndexes: null}",
    );
}
