//! Processes that make no progress, and agents that fall silent.

use std::time::Duration;

use jobset_e2e::{JOBSETS, Object, PODS, Signal};
use serde_json::json;

use super::*;
use crate::story::assert_has;

/// Lines come far more often than the limit, so that a busy machine is not taken for a hang.
const STEPS: &str = "(while [ -e input ] && [ ! -e hang ]; do echo step 1; : >beat; sleep 0.1; done) &";

#[tokio::test]
async fn one_rank_that_logs_is_enough_until_it_hangs_and_a_slow_first_step_is_no_hang() {
    let progress = r"{outputPattern: 'step \d', everySeconds: 3, dumpSignal: SIGUSR1}";
    let (bed, [logger, quiet]) = running(&format!("supervisor: {{progress: {progress}}}")).await;
    logger.call("echo loading").await;
    quiet.call("echo step 0; trap 'echo stacks' USR1").await;
    logger.run(STEPS);
    tokio::time::sleep(Duration::from_secs(4)).await;
    assert_eq!(logger.attempts(), [0]);

    logger.call(": >hang").await;
    until_attempt(&bed, [&logger, &quiet], 1).await;
    assert!(quiet.log().contains("stacks"));
    assert_has(&until_records(&bed, 1).await["failures"][0], "{podReason: Stalled, action: RestartJobSet}");

    tokio::time::sleep(Duration::from_secs(4)).await;
    assert_eq!(logger.attempts(), [0, 1], "the first step has no limit");
    bed.edit("js", json!({"supervisor": {"progress": {"firstWithinSeconds": 4}}})).await;
    let status = until_records(&bed, 2).await;
    assert_has(&status["failures"][1], "{message: There has been no progress within 4s of the start}");
}

#[tokio::test]
async fn each_job_can_answer_for_itself_by_a_file() {
    let rules = "[{name: hung, action: RestartJob, onPodFailureReasons: [Stalled]}]";
    let edits = format!(
        "{{failurePolicy: {{rules: {rules}}}, supervisor: {{progress: {{everySeconds: 3, per: Job}}}}}}"
    );
    let (bed, [moving, hung]) = running(&edits).await;
    moving.run(STEPS);
    hung.call("echo once").await;
    until_attempt(&bed, [&hung], 1).await;
    assert_eq!(moving.attempts(), [0]);

    // Here all processes share one file system, so they watch one file, and both stall when it rests.
    let file = moving.path("beat");
    bed.edit("js", json!({"supervisor": {"progress": {"file": file}}})).await;
    tokio::time::sleep(Duration::from_secs(4)).await;
    assert_eq!(hung.attempts(), [0, 1]);
    moving.call(": >hang").await;
    until_attempt(&bed, [&moving], 1).await;
    until_attempt(&bed, [&hung], 2).await;
}

#[tokio::test]
async fn a_silent_agent_loses_its_own_pod_and_stops_its_process_when_it_is_heard_again() {
    let (bed, [silent, peer]) = running("nodeFailurePolicy: {afterSeconds: 6}").await;
    silent.call("trap ': >stopped; exit 1' TERM").await;
    bed.nodes.on_sigterm(&silent.pod, jobset_e2e::Sigterm::Ignore);
    silent.signal(Signal::SIGSTOP);
    let replacement = start_agent(&bed, 0, (0, 1)).await;
    until_attempt(&bed, [&replacement, &peer], 1).await;
    let status = until_records(&bed, 1).await;
    assert_has(&status, "{restarts: 0, restartsRemaining: 20}");
    assert_has(&status["failures"][0], &format!("{{podReason: NodeLost, pod: {}}}", silent.pod.name()));
    assert_eq!(bed.api.try_get(PODS, silent.pod.name()).await.unwrap(), None);

    silent.signal(Signal::SIGCONT);
    let has_stopped = async || silent.path("stopped").exists().then_some(());
    bed.until("its process to be stopped", has_stopped).await;
    assert_eq!(silent.attempts(), [0]);
}

#[tokio::test]
async fn a_controller_that_was_deaf_takes_nobody_for_silent() {
    let (bed, agents) = running::<2>("nodeFailurePolicy: {afterSeconds: 5}").await;
    bed.controller.signal(Signal::SIGSTOP);
    tokio::time::sleep(Duration::from_secs(7)).await;
    bed.controller.signal(Signal::SIGCONT);
    agents[0].run("exit 7");
    until_attempt(&bed, [&agents[0]], 1).await;
    assert_has(&bed.api.get(JOBSETS, "js").await["status"], "{totalRestarts: 1}");
    assert_eq!(bed.pods.created().await.len(), 2);
}
