//! What the agent does to its process, and for it.

use std::path::Path;

use jobset_e2e::Signal;

use super::*;
use crate::story::assert_has;

#[tokio::test]
async fn a_daemon_that_ignores_sigterm_is_killed_before_the_next_attempt() {
    let (bed, [agent]) = running("supervisor: {stopGraceSeconds: 1}").await;
    agent.call(r#"(setsid sh -c 'trap "" TERM; echo $$ >pid; exec sleep 120' &); until [ -s pid ]; do sleep 0.1; done"#).await;
    let daemon = format!("/proc/{}", agent.read("pid").trim());
    assert!(Path::new(&daemon).exists());
    agent.run("exit 1");
    until_attempt(&bed, [&agent], 1).await;
    assert!(!Path::new(&daemon).exists());
}

#[tokio::test]
async fn output_passes_unchanged_and_its_end_is_recorded() {
    let (bed, [agent]) = running("{}").await;
    agent.call("printf 'no newline'").await;
    bed.until("the output", async || (agent.log() == "no newline").then_some(())).await;
    agent.run("seq 200000; exit 42");
    assert_eq!(agent.exit_code().await, 42);
    let numbers: String = (1..=200_000).map(|number| format!("{number}\n")).collect();
    let own_line = "jobset-supervisor: the process exited with 42\n";
    assert!(agent.log().replacen(own_line, "", 1) == format!("no newline{numbers}"));
    let status = until_records(&bed, 1).await;
    assert!(status.text("/failures/0/terminationMessage").ends_with("199999 200000"), "{status}");
}

#[tokio::test]
async fn signals_are_passed_on_and_a_terminated_process_has_the_pods_whole_grace_period() {
    let (bed, [agent]) = running("supervisor: {stopGraceSeconds: 0}").await;
    agent.call("trap 'sleep 2; echo checkpoint; exit 0' TERM").await;
    agent.run("trap 'echo hangup' HUP; : >waiting; while [ -e input ]; do sleep 0.1; done");
    bed.until("its loop", async || agent.path("waiting").exists().then_some(())).await;
    agent.signal(Signal::SIGHUP);
    bed.until("the signal", async || agent.log().contains("hangup").then_some(())).await;
    agent.signal(Signal::SIGTERM);
    assert_eq!(agent.exit_code().await, 143, "0 after a checkpoint would pass for finished work");
    assert!(agent.log().contains("checkpoint"));
}

#[tokio::test]
async fn a_command_that_does_not_exist_fails_as_in_a_shell() {
    let (bed, mut set) = (bed().await, manifest("js", 1, "failurePolicy: null"));
    *set.pointer_mut("/spec/replicatedJobs/0/template/spec/template/spec/containers/0/command").unwrap() =
        json!(["/absent"]);
    bed.create(&set.to_string()).await;
    assert_eq!(start_agent(&bed, 0, FIRST).await.exit_code().await, 127);
    let record = &bed.until_phase("js", "Failed").await["status"]["failures"][0];
    assert_has(record, "{exitCode: 127}");
    assert!(record.text("/terminationMessage").starts_with("cannot run /absent"));
}
