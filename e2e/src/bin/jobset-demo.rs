//! The story that `hack/demo` tells: an eviction that looks like a bug is free, and a real crash is charged.

use std::collections::{HashMap, HashSet};
use std::convert::Infallible;
use std::time::{Duration, Instant};

use jobset_e2e::{Bed, Eviction, Exit, Fate, Object, Setup, Sigterm};
use serde_json::Value;

const SET: &str = "training";
const WORKERS: [&str; 2] = ["training-workers-0", "training-workers-1"];
const PAUSE: Duration = Duration::from_millis(100);

#[tokio::main(flavor = "current_thread")]
async fn main() {
    heading("Starting etcd, kube-apiserver, kube-controller-manager and the JobSet controller");
    let bed = Bed::with(Setup { namespace: Some("default".into()), ..Setup::default() }).await;
    bed.controller.ready().await;
    println!("The control plane is real, at {}. Only the nodes are simulated.", bed.plane.url());

    tokio::select! {
        () = story(&bed) => {}
        never = narrate(&bed) => match never {},
    }
    heading("kubectl describe jobset training");
    print!("{}", fold_spec(&bed.kubectl.run(&["describe", "jobset", SET]).await));

    if std::env::args().any(|arg| arg == "--keep") {
        keep(&bed).await;
    }
}

async fn story(bed: &Bed) {
    heading("kubectl apply -f examples/training.yaml");
    bed.apply_example(SET).await;
    let [first, second] = all_running(bed, 0).await;

    heading("Worker 0 exits with 1. That looks like a bug, and the restart begins at once");
    bed.nodes.on_sigterm(&second, Sigterm::Ignore);
    bed.nodes.exit_container(&second, Exit::code(137)).await;
    bed.nodes.exit(&first, Exit::code(1).saying("connection reset by peer")).await;
    bed.until_set(SET, "a restart", |set| set["status"]["restarts"] == 1).await;
    tokio::time::sleep(PAUSE * 10).await;

    heading(
        "Only now does worker 1's kubelet say that it had evicted its pod. That is the cause, and it is free",
    );
    bed.nodes.report_eviction(&second, Eviction::NodePressure).await;
    let [_, second] = all_running(bed, 1).await;

    heading(
        "Worker 1 crashes by itself. That costs one of twenty restarts, and a second in a row waits 10 s",
    );
    bed.nodes.exit(&second, Exit::code(1).saying("loss is NaN")).await;
    let workers = all_running(bed, 2).await;

    heading("The workers succeed, which completes the set");
    for worker in &workers {
        bed.nodes.exit(worker, Exit::code(0)).await;
    }
    bed.until_event(SET, "AllJobsCompleted").await;
    tokio::time::sleep(PAUSE * 5).await;
}

async fn all_running(bed: &Bed, attempt: u32) -> [Value; 2] {
    let pods = [bed.running(WORKERS[0], (attempt, 0)).await, bed.running(WORKERS[1], (attempt, 0)).await];
    let is_ready = |set: &Value| set.phase() == "Running" && set.replicated_job("workers")["ready"] == 2;
    bed.until_set(SET, "ready", is_ready).await;
    // Time for the reader, and for the narrator to catch up.
    tokio::time::sleep(PAUSE * 10).await;
    pods
}

/// Prints a line whenever the set, a pod or an Event has something new to say.
async fn narrate(bed: &Bed) -> Infallible {
    let start = Instant::now();
    let (mut said, mut notes) = (HashMap::new(), HashSet::new());
    loop {
        let mut lines = Vec::new();
        for pod in bed.pods.live() {
            lines.extend(pod_line(&pod).map(|line| (pod.uid().to_owned(), line)));
        }
        // A verdict and the condition that it sets have an Event each, with the same note.
        for event in bed.events(SET).await.iter().filter(|event| notes.insert(event.text("/note").to_owned()))
        {
            lines.push((
                event.uid().to_owned(),
                format!("event   {}: {}", event.text("/reason"), event.text("/note")),
            ));
        }
        for set in bed.sets.live().iter().filter(|set| !set.phase().is_empty()) {
            lines.push((set.uid().to_owned(), format!("jobset  {}", set.phase())));
        }
        for (uid, line) in lines {
            if said.insert(uid, line.clone()).as_ref() != Some(&line) {
                println!("{:5.1} s  {line}", start.elapsed().as_secs_f32());
            }
        }
        tokio::time::sleep(PAUSE).await;
    }
}

fn pod_line(pod: &Value) -> Option<String> {
    let code = pod.number("/status/containerStatuses/0/state/terminated/exitCode");
    let news = match pod.phase() {
        "Running" if !pod.is_deleting() => format!("runs on {}", pod.node()),
        "Succeeded" | "Failed" if !pod.is_deleting() => format!("exited with code {code}"),
        _ => return None,
    };
    Some(format!("pod     {} {news}", pod.name()))
}

/// Serves the cluster until this process is killed. hack/demo returns at the last line printed here.
async fn keep(bed: &Bed) -> Infallible {
    heading("The cluster stays up");
    println!("  export KUBECONFIG={}", bed.plane.kubeconfig().display());
    println!("  alias kubectl={}", jobset_e2e::tool("kubectl").display());
    println!("  kubectl apply -f examples/sweep.yaml");
    println!("  kubectl get jobsets,jobs,pods");
    println!("Pods in the namespace default run until you end them: kubectl annotate pod NAME exit-code=2");
    println!("Stop the cluster with: kill {}", std::process::id());
    loop {
        for pod in bed.pods.live().iter().filter(|pod| pod.is_running()) {
            if let Ok(code) = pod.annotation("exit-code").parse::<u8>() {
                // The note is removed, or a container that restarts would exit for ever.
                let forget = serde_json::json!({"metadata": {"annotations": {"exit-code": null}}});
                if bed.api.try_patch(jobset_e2e::PODS, pod.name(), &forget).await.is_ok() {
                    bed.nodes.set(pod, Fate::exit(code.into())).await;
                }
            }
        }
        tokio::time::sleep(PAUSE * 3).await;
    }
}

/// The spec is most of a description, and would push the story off the screen.
fn fold_spec(description: &str) -> String {
    let parts = description.split_once("\nSpec:\n").zip(description.split_once("\nStatus:\n"));
    parts.map_or_else(
        || description.into(),
        |((head, _), (_, tail))| {
            format!("{head}\nSpec:  (left out; see examples/{SET}.yaml)\nStatus:\n{tail}")
        },
    )
}

fn heading(text: &str) {
    println!("\n==> {text}");
}
