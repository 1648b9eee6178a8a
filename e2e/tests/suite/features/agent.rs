//! The agent alone, with the test in the controller's part.

use jobset_e2e::{
    Bed, JOBSETS, Object, Output, PODS, ScratchDir, Setup, Signal, binary, eventually, repo_path,
};
use nix::{sys::signal::kill, unistd::Pid};
use serde_json::json;
use tokio::process::Command;

use super::{
    agent_process::{ATTEMPT, Agent, Launch, RESTART_CODE},
    example,
};

const SET: &str = "in-place";

async fn create_pod(bed: &Bed, name: &str) {
    let spec = json!({"serviceAccountName": "in-place-restart", "containers": [{"name": "main", "image": "busybox"}]});
    bed.api.create(PODS, &json!({"metadata": {"name": name}, "spec": spec})).await;
}

async fn bed() -> Bed {
    let bed = Bed::with(Setup { start_controller: false, ..Setup::default() }).await;
    bed.api.create(JOBSETS, &example(SET)).await;
    create_pod(&bed, "pod").await;
    bed
}

async fn publish(bed: &Bed, previous: Option<i32>, current: Option<i32>) {
    let status = json!({"previousInPlaceRestartAttempt": previous, "currentInPlaceRestartAttempt": current});
    bed.api.patch(JOBSETS, &format!("{SET}/status"), json!({"status": status})).await;
}

/// Starts an agent and lets it past the barrier.
async fn work(bed: &Bed, worker: &str, env: &[&str]) -> Agent {
    publish(bed, None, None).await;
    let agent = Launch { worker: Some(worker), env, ..Launch::sidecar(SET, "pod") }.start(bed);
    agent.until_logged("at attempt 0").await;
    assert!(!agent.process.log().contains("barrier is down"));
    publish(bed, None, Some(0)).await;
    agent
}

#[tokio::test]
async fn the_worker_s_end_is_the_agent_s() {
    let bed = bed().await;
    for (worker, code) in [("echo out; true", 0), ("echo out; exit 7", 7), ("echo out; kill -KILL $$", 137)] {
        let mut agent = work(&bed, worker, &[]).await;
        assert_eq!(agent.exit_code().await, code, "{worker}");
        assert!(agent.process.log().contains("\nout\n"));
    }
}

#[tokio::test]
async fn a_program_under_the_shell_gets_signals_and_time_to_checkpoint() {
    let bed = bed().await;
    // The outer shell dies of SIGTERM at once.
    let worker = "trap : USR1
        (trap 'echo >usr1' USR1; trap 'sleep 1; echo saved >checkpoint; exit 0' TERM; echo >up; idle); true";
    let mut agent = work(&bed, worker, &[]).await;
    agent.until_file("up").await;
    agent.process.signal(Signal::SIGUSR1);
    agent.until_file("usr1").await;
    agent.process.signal(Signal::SIGTERM);
    assert_eq!(agent.exit_code().await, 143);
    assert_eq!(agent.file("checkpoint").as_deref(), Some("saved"));
}

#[tokio::test]
async fn a_restart_ends_even_a_worker_that_will_not_stop() {
    let bed = bed().await;
    let worker = "(trap 'echo >warned' TERM; echo $BASHPID >pid; idle); true";
    for (grace, warned) in
        [("IN_PLACE_RESTART_GRACE_SECONDS=", false), ("IN_PLACE_RESTART_GRACE_SECONDS=4", true)]
    {
        let mut agent = work(&bed, worker, &[grace]).await;
        let pid = agent.until_file("pid").await;
        publish(&bed, Some(0), Some(0)).await;
        assert_eq!(agent.exit_code().await, RESTART_CODE);
        // Nothing may be left to reap it, and a zombie still takes signals.
        let zombie =
            || std::fs::read_to_string(format!("/proc/{pid}/stat")).is_ok_and(|stat| stat.contains(") Z "));
        let gone = || kill(Pid::from_raw(pid.parse().unwrap()), None).is_err();
        eventually("the worker to die", async || (gone() || zombie()).then_some(())).await;
        assert_eq!(agent.file("warned").is_some(), warned);
    }
}

#[tokio::test]
async fn a_sidecar_waits_for_its_set_and_its_pod_and_can_be_switched_off() {
    let bed = Bed::with(Setup { start_controller: false, ..Setup::default() }).await;
    let launch = Launch { env: &["STARTUP_PROBE_PATH=/{up}"], ..Launch::sidecar(SET, "pod") };
    let mut agent = launch.start(&bed);
    agent.until_logged("waiting for JobSet").await;
    bed.api.create(JOBSETS, &example(SET)).await;
    agent.until_logged("cannot annotate").await;
    create_pod(&bed, "pod").await;
    bed.until_pod("at attempt 0", |pod| pod.annotation(ATTEMPT) == "0").await;
    assert_eq!(agent.get("/{up}").await, None);

    let off = json!({"metadata": {"annotations": {"jobset.sigs.k8s.io/disable-in-place-restart": ""}}});
    bed.api.patch(JOBSETS, SET, off).await;
    assert_eq!(eventually("the port to open", async || agent.get("/{up}").await).await, 200);
    assert_eq!(agent.get("/barrier-is-down").await, Some(404));
    agent.process.signal(Signal::SIGINT);
    assert_eq!(agent.exit_code().await, 130);
}

#[tokio::test]
async fn the_example_s_rights_are_enough_and_allow_nothing_else() {
    let bed = bed().await;
    create_pod(&bed, "other").await;
    bed.kubectl.run(&["apply", "-f", repo_path("examples/in-place-rbac.yaml").to_str().unwrap()]).await;
    let bound = ["--bound-object-kind=Pod", "--bound-object-name=pod"];
    let token = bed.kubectl.run(&[&["create", "token", "in-place-restart"][..], &bound].concat()).await;

    let dir = ScratchDir::create();
    let kubeconfig = dir.write("kubeconfig", bed.plane.kubeconfig_text(&bed.plane.url(), token.trim()));
    let worker = jobset_e2e::Api::connect(&kubeconfig, &bed.api.namespace).await;
    for (pod, patch, refusal) in [
        ("other", json!({"metadata": {"annotations": {ATTEMPT: "9"}}}), "only its own pod"),
        ("pod", json!({"metadata": {"annotations": {"a": "b"}}}), "only its attempt annotation"),
        ("pod", json!({"metadata": {"labels": {"a": "b"}}}), "only its attempt annotation"),
        ("pod", json!({"spec": {"activeDeadlineSeconds": 9}}), "only its attempt annotation"),
    ] {
        // The policy takes a moment to come into force.
        let dry_run = format!("{pod}?dryRun=All");
        bed.until(&format!("{patch} to be refused"), async || {
            worker
                .try_patch(PODS, &dry_run, &patch)
                .await
                .err()
                .filter(|error| error.to_string().contains(refusal))
        })
        .await;
    }

    let agent = Launch { token: Some(token.trim()), ..Launch::sidecar(SET, "pod") }.start(&bed);
    bed.until_pod("at attempt 0", |pod| pod.annotation(ATTEMPT) == "0").await;
    publish(&bed, None, Some(0)).await;
    agent.until_barrier_is_down().await;
}

#[tokio::test]
async fn an_installed_copy_runs_and_reports_bad_settings() {
    let dir = ScratchDir::create();
    for _ in 0..2 {
        Output::of(Command::new(binary("in-place-restart-agent")).arg("install").arg(dir.join("")), "")
            .await
            .success();
    }
    let output = Output::of(Command::new(dir.join("in-place-restart-agent")).env_clear(), "").await;
    assert_eq!(output.code, Some(1));
    assert!(output.stderr.contains("JOBSET_NAME is not set"), "{}", output.stderr);
}
