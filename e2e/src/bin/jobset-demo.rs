//! The story that `hack/demo` tells: a side service restarts alone, the whole set restarts, and it completes.

use std::collections::{HashMap, HashSet};
use std::convert::Infallible;
use std::time::{Duration, Instant};

use jobset_e2e::{Bed, Fate, Object, Setup};
use serde_json::Value;

const SET: &str = "side-service";
const CACHE: &str = "side-service-cache-0";
const WORKERS: [&str; 2] = ["side-service-workers-0", "side-service-workers-1"];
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
    heading("kubectl describe jobset side-service");
    print!("{}", fold_spec(&bed.kubectl.run(&["describe", "jobset", SET]).await));

    if std::env::args().any(|arg| arg == "--keep") {
        keep(&bed).await;
    }
}

async fn story(bed: &Bed) {
    heading("kubectl apply -f examples/side-service.yaml");
    bed.apply_example(SET).await;
    all_ready(bed, (0, 0)).await;

    heading("The cache crashes. Its rule replaces it alone, for free");
    bed.play(CACHE, (0, 0)).await;
    all_ready(bed, (0, 1)).await;

    heading("Worker 1 crashes. Its rule restarts the whole set, and spends one of three restarts");
    bed.play(WORKERS[1], (0, 0)).await;
    all_ready(bed, (1, 1)).await;

    heading("The workers succeed, which completes the set");
    for worker in WORKERS {
        bed.play(worker, (1, 0)).await;
    }
    bed.until_event(SET, "AllJobsCompleted").await;
    bed.until("the cache to stop", async || bed.pods.live().iter().all(|pod| pod.has_ended()).then_some(()))
        .await;
    tokio::time::sleep(PAUSE * 5).await;
}

async fn all_ready(bed: &Bed, cache_attempt: (u32, u32)) {
    bed.until_job(CACHE, "ready", |job| job.attempt() == cache_attempt && job["status"]["ready"] == 1).await;
    let ready = |set: &Value| {
        set.replicated_job("cache")["ready"] == 1 && set.replicated_job("workers")["ready"] == 2
    };
    bed.until_set(SET, "ready", |set| set.phase() == "Running" && ready(set)).await;
    // Time for the reader, and for the narrator to catch up.
    tokio::time::sleep(PAUSE * 10).await;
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
