//! How each cause is carried out.

use jobset_e2e::{Exit, Fate, JOBSETS, Object, Signal};
use serde_json::json;

use super::*;
use crate::story::assert_has;

#[tokio::test]
async fn crashes_restart_every_process_in_its_pod_and_are_each_charged_once() {
    let (bed, agents) = running::<3>("{}").await;
    let writes_before = bed.writes().len();
    for attempt in 1..=3 {
        agents[attempt as usize % 3].run("echo no such optimizer >&2; exit 3");
        until_attempt(&bed, &agents, attempt).await;
    }
    let status = until_records(&bed, 3).await;
    assert_has(&status, "{restarts: 0, totalRestarts: 3, restartsRemaining: 17, supervisor: {restarts: 3}}");
    for (record, culprit) in status.items("/failures").iter().zip([1, 2, 0]) {
        assert_eq!(record["pod"], agents[culprit].pod.name());
        assert_has(
            record,
            "{container: main, exitCode: 3, podReason: BadConfig, terminationMessage: no such optimizer}",
        );
    }
    assert!(agents.iter().all(|agent| agent.attempts() == [0, 1, 2, 3]));
    let writes = bed.writes().split_off(writes_before);
    assert!(writes.iter().all(|write| ["jobsets", "events"].contains(&write.text("/objectRef/resource"))));

    for agent in &agents {
        agent.run("exit 0");
        assert_eq!(agent.exit_code().await, 0);
        bed.nodes.set(&agent.pod, Fate::succeed()).await;
    }
    bed.until_phase("js", "Completed").await;
}

#[tokio::test]
async fn no_process_starts_while_an_old_one_runs_and_a_slow_exit_still_fails_the_set() {
    let (bed, [slow, victim]) = running("supervisor: {stopGraceSeconds: 100}").await;
    slow.call("trap '' TERM").await;
    victim.run("exit 1");
    bed.until_set("js", "the restart to begin", |set| set.pointer("/status/supervisor/restarting").is_some())
        .await;
    slow.run("exit 42");

    let set = bed.until_phase("js", "Failed").await;
    assert_has(&set["status"]["failures"][0], &format!("{{pod: {}, rule: fatal}}", slow.pod.name()));
    assert_eq!((slow.exit_code().await, victim.attempts()), (42, vec![0]));
}

#[tokio::test]
async fn a_verdict_to_fail_ends_the_container_with_its_own_code_and_keeps_its_pod() {
    let (bed, [culprit, peer]) = running("{}").await;
    culprit.run("exit 42");
    assert_eq!(culprit.exit_code().await, 42);
    bed.nodes.exit(&culprit.pod, Exit::code(42)).await;
    let set = bed.until_phase("js", "Failed").await;
    assert_has(&set["status"], "{totalRestarts: 0}");
    assert_has(&set["status"]["failures"][0], "{rule: fatal, exitCode: 42, job: js-w-0}");
    bed.until_job("js-w-0", "its failure", |job| job.is("Failed")).await;
    bed.until("the other pod to go", async || (bed.pods.live().len() == 1).then_some(())).await;
    assert_eq!((bed.pods.live()[0].name(), peer.attempts()), (culprit.pod.name(), vec![0]));
}

#[tokio::test]
async fn verdicts_on_one_job_leave_the_processes_of_the_others_alone() {
    let (bed, [restarted, given_up, other]) =
        running("indexPolicies: [{replicatedJob: w, maxFailedIndexes: 2, toleratedFailedIndexes: 2}]").await;
    restarted.run("exit 7");
    until_attempt(&bed, [&restarted], 1).await;
    given_up.run("exit 9");
    assert_eq!(given_up.exit_code().await, 9);
    let status = until_records(&bed, 2).await;
    assert_has(&status, "{totalRestarts: 1, restartsRemaining: 19}");
    assert_has(&status["replicatedJobsStatus"][0], "{failedIndexes: '1'}");
    other.call(":").await;
    assert_eq!((other.attempts(), bed.jobs.created().await.len()), (vec![0], 3));
}

#[tokio::test]
async fn a_preemption_is_free_and_replaces_only_the_job_that_lost_a_pod() {
    let (bed, [mut lost, peer]) = running("{}").await;
    for attempt in 1..=2 {
        bed.nodes.set(&lost.pod, Fate::PREEMPT).await;
        lost.signal(Signal::SIGTERM);
        assert_eq!(lost.exit_code().await, 143);
        let pod = bed.running("js-w-0", (0, attempt)).await;
        assert_eq!(peer.attempts().len(), attempt as usize, "it must wait for the new pod's agent");
        lost = Agent::start(&bed.api, &pod).await;
        until_attempt(&bed, [&lost, &peer], attempt).await;
    }
    let status = until_records(&bed, 2).await;
    assert_has(&status, "{restarts: 0, totalRestarts: 2, restartsRemaining: 20}");
    assert_has(&status["failures"][1], "{rule: disrupted, podReason: PreemptionByScheduler}");
    assert_eq!(bed.attempts("js-w-1").await, [FIRST]);
}

#[tokio::test]
async fn jobs_are_replaced_after_too_many_restarts_in_a_row_and_after_a_success() {
    let (bed, agents) = running::<2>("supervisor: {maxProcessRestartsInARow: 1}").await;
    agents[0].run("exit 1");
    until_attempt(&bed, &agents, 1).await;
    agents[0].run("exit 1");
    let agents = start_agents::<2>(&bed, (1, 0)).await;
    until_attempt(&bed, &agents, 2).await;

    agents[1].run("exit 0");
    bed.nodes.exit(&agents[1].pod, Exit::code(agents[1].exit_code().await)).await;
    bed.until_set("js", "a success", |set| set.replicated_job("w")["succeeded"] == 1).await;
    agents[0].run("exit 1");
    until_attempt(&bed, &start_agents::<2>(&bed, (2, 0)).await, 3).await;
    assert_has(&until_records(&bed, 3).await, "{restarts: 2, totalRestarts: 3, restartsRemaining: 17}");
}

#[tokio::test]
async fn workers_that_die_because_their_launcher_has_finished_do_no_harm() {
    let (bed, [launcher, worker]) = running("successPolicy: {operator: Any}").await;
    launcher.run("exit 0");
    assert_eq!(launcher.exit_code().await, 0);
    worker.run("exit 1");
    bed.until("the exit", async || worker.log().contains("exited with 1").then_some(())).await;
    bed.nodes.exit(&launcher.pod, Exit::code(0)).await;
    assert_has(&bed.until_phase("js", "Completed").await["status"], "{totalRestarts: 0}");
}

#[tokio::test]
async fn a_change_of_leader_restarts_nothing_and_a_crash_in_the_gap_is_charged_once() {
    let (bed, agents) = running::<3>("{}").await;
    bed.controller.kill();
    agents[2].run("exit 3");
    bed.until("the exit", async || agents[2].log().contains("exited with 3").then_some(())).await;
    agents[0].run("exit 1");
    agents[1].call(":").await;
    bed.controller.start();
    until_attempt(&bed, &agents, 1).await;
    bed.controller.start();
    agents[1].run("exit 7");
    until_attempt(&bed, [&agents[1]], 2).await;

    let status = until_records(&bed, 2).await;
    assert_has(&status, "{totalRestarts: 2, restartsRemaining: 18}");
    assert_eq!(status["failures"][0]["pod"], agents[2].pod.name());
    assert_eq!(agents.each_ref().map(Agent::attempts), [vec![0, 1], vec![0, 1, 2], vec![0, 1]]);
}

#[tokio::test]
async fn a_suspension_costs_nothing_and_a_restarted_container_is_a_failure() {
    let (bed, agents) = running::<2>("{}").await;
    bed.edit("js", json!({"suspend": true})).await;
    bed.until("the pods to go", async || bed.pods.live().is_empty().then_some(())).await;
    for agent in &agents {
        agent.signal(Signal::SIGTERM);
        assert_eq!(agent.exit_code().await, 143);
    }
    bed.edit("js", json!({"suspend": false})).await;
    let agents = start_agents::<2>(&bed, FIRST).await;
    until_attempt(&bed, &agents, 0).await;
    assert_has(&bed.api.get(JOBSETS, "js").await["status"], "{totalRestarts: 0}");

    // What the kernel does to a container that is out of memory.
    agents[0].run("kill -s KILL $PPID $$");
    bed.until("the agent to die", async || agents[0].has_ended().then_some(())).await;
    agents[0].restart_container();
    until_attempt(&bed, &agents, 1).await;
    assert_has(&until_records(&bed, 1).await["failures"][0], "{job: js-w-0, exitCode: 137}");
}
