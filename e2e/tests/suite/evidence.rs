//! Rules on what happened to pods, and the record of it.

use jobset_e2e::{Bed, Exit, Fate, JOBSETS, Object};
use serde_json::Value;

use crate::story::*;

/// Every stopped pod exits 143, so `sibling` matches if a pod that was told to stop is taken as evidence.
const RULES: &str = "
    failurePolicy:
      maxRestarts: 9
      backoff: {maxSeconds: 0}
      rules:
      - {name: sibling, action: FailJobSet, onExitCodes: {operator: In, values: [143]}}
      - {name: preempted, action: RestartJobAndIgnoreMaxRestarts, onPodFailureReasons: [Disrupted]}
      - {name: memory, action: RestartJob, onPodFailureReasons: [OOMKilled]}
      - {name: helper, action: RestartJob, onExitCodes: {operator: In, values: [7], containerName: helper}}
      - {name: unknown, action: RestartJob, onExitCodes: {operator: NotIn, values: [1]}}
      - {name: theRest, action: RestartJob}";

/// Once all of that attempt's pods are ready, gives pod 1 its fate. Returns the pod and the failure's record.
async fn fail_pod(bed: &Bed, attempt: u32, fate: Fate) -> (Value, Value) {
    let attempt_is = |object: &Value| object.attempt() == (0, attempt);
    bed.until_job("js-w-0", "ready", |job| attempt_is(job) && job["status"]["ready"] == 3).await;
    let pod = bed.until_pod("index 1", |pod| attempt_is(pod) && pod.pod_index() == 1).await;
    bed.nodes.set(&pod, fate).await;
    let record = until_failure(bed, attempt as usize + 1).await;
    assert_has(&record, &format!("{{job: js-w-0, pod: {}, node: {}}}", pod.name(), pod.node()));
    (pod, record)
}

async fn exits_pick_their_rules(restart_policy: &str) {
    let pod = format!(
        "{{restartPolicy: {restart_policy}, containers: [{{name: main, image: a}}, {{name: helper, image: b}}]}}"
    );
    let bed = start([replicated_job("w", 1).pods(3).pod(&pod)], RULES).await;
    let in_helper =
        Exit { container: Some("helper".into()), code: 7, reason: "Error", message: String::new() };
    let cases = [
        (Fate::exit(1), "{rule: theRest, container: main, exitCode: 1}"),
        (Fate::exit(7), "{rule: unknown, container: main, exitCode: 7}"),
        (Fate::Exit(in_helper), "{rule: helper, container: helper, exitCode: 7}"),
        (Fate::oom(), "{rule: memory, exitCode: 137, podReason: OOMKilled}"),
    ];
    for (attempt, (fate, expected)) in (0..).zip(cases) {
        assert_has(&fail_pod(&bed, attempt, fate).await.1, expected);
    }
}

#[tokio::test]
async fn exits_pick_their_rules_and_stopped_siblings_match_nothing() {
    exits_pick_their_rules("Never").await;
}

#[tokio::test]
async fn exits_pick_their_rules_when_the_job_controller_deletes_the_culprit() {
    exits_pick_their_rules("OnFailure").await;
}

#[tokio::test]
async fn a_preempted_pod_that_is_deleted_at_once_matches_disrupted() {
    let bed = start([replicated_job("w", 1).pods(3)], RULES).await;
    let (_, record) = fail_pod(&bed, 0, Fate::PREEMPT).await;
    assert_has(&record, "{rule: preempted, podReason: PreemptionByScheduler}");
    bed.running("js-w-0", (0, 1)).await;
    assert_eq!(bed.api.get(JOBSETS, "js").await["status"]["restartsRemaining"], 9);
}

#[tokio::test]
async fn a_failed_pod_that_still_exists_matches_after_a_controller_restart() {
    let bed = start([replicated_job("w", 1)], RULES).await;
    end_together(&bed, &[("js-w-0", Fate::oom())]).await;
    assert_has(&until_failure(&bed, 1).await, "rule: memory");
}

#[tokio::test]
async fn evidence_that_vanished_unseen_cannot_match_but_a_pod_failure_policy_can() {
    let durable = "podFailurePolicy: {rules: [{action: FailJob, onPodConditions: [{type: DisruptionTarget, status: 'True'}]}]}";
    let spec = "
        failurePolicy:
          rules:
          - {name: seen, action: FailJob, onPodFailureReasons: [Disrupted]}
          - name: durable
            action: FailJob
            onJobFailureReasons: [PodFailurePolicy]
            onJobFailureMessagePatterns: [has condition DisruptionTarget]
          - {name: theRest, action: FailJob}";
    let bed = start([replicated_job("a", 1), replicated_job("b", 1).job(durable)], spec).await;
    let pods = [bed.running("js-a-0", FIRST).await, bed.running("js-b-0", FIRST).await];
    bed.controller.kill();
    for pod in &pods {
        bed.nodes.set(pod, Fate::PREEMPT).await;
        bed.until_job(pod.job(), "failed", |job| job.is("Failed")).await;
    }
    bed.until("the pods to go", async || bed.pods.live().is_empty().then_some(())).await;
    bed.controller.start();

    let set = until_failed(&bed, "FailedIndexes").await;
    let mut rules: Vec<_> =
        set.items("/status/failures").iter().map(|f| (f.text("/job"), f.text("/rule"))).collect();
    rules.sort_unstable();
    assert_eq!(rules, [("js-a-0", "theRest"), ("js-b-0", "durable")]);
}

#[tokio::test]
async fn the_verdict_names_its_cause_in_plain_text_of_bounded_length() {
    let bed = start(
        [replicated_job("w", 1).pods(3)],
        "failurePolicy: {maxRestarts: 3, rules: [{name: crash, action: RestartJobSet}]}",
    )
    .await;
    let noise = format!("{}\r\n\x1b[31mdisk 100% full\x1b[0m\r\n\x07", "é".repeat(2000));
    let (pod, record) = fail_pod(&bed, 0, Fate::exit_saying(42, &noise)).await;
    let said = record.text("/terminationMessage");
    assert!(said.ends_with("é disk 100% full") && said.len() <= 256, "{said}");

    let event = bed.until_event("js", "RestartJobSetFailurePolicyAction").await;
    let restarting =
        bed.sets.first("the restart", |change| change.object.is("RestartingJobSet")).await.object;
    for text in [event.text("/note"), restarting.condition("RestartingJobSet").text("/message")] {
        assert_mentions(text, &[pod.name(), pod.node(), "42", "crash", "2 "]);
        assert!(!text.contains(char::is_control), "{text:?}");
    }
    assert!(!said.contains(char::is_control), "{said:?}");
}

#[tokio::test]
async fn retries_stop_landing_on_a_node_that_fails_every_pod() {
    let spec = "
        failurePolicy:
          avoidNodeAfterFailures: 2
          backoff: {maxSeconds: 0}
          rules: [{name: retry, action: RestartJobAndIgnoreMaxRestarts}]";
    let fate = |pod: &Value| if pod.node() == "node-0" { Fate::exit(1) } else { Fate::succeed() };
    let bed = start_scripted([replicated_job("w", 1)], spec, fate).await;
    let set = bed.until_phase("js", "Completed").await;
    assert_has(&set["status"], "{avoidedNodes: [node-0], totalRestarts: 2}");
    assert!(set.items("/status/failures").iter().all(|failure| failure["node"] == "node-0"));
}
