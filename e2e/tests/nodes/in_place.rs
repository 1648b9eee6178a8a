//! In-place restart with the agent as pid 1 of real containers, starting from `examples/in-place.yaml`.

use std::fs;

use jobset_e2e::{JOBSETS, Object, PODS, repo_path, yaml};
use serde_json::{Value, json};

use crate::site::{Site, variable, worker_image};

const JOB_SPEC: &str = "/spec/replicatedJobs/0/template/spec";

async fn site(name: &str) -> Site {
    let site = Site::new(name).await;
    site.kubectl
        .run(&["apply", "--server-side", "-f", repo_path("examples/in-place-rbac.yaml").to_str().unwrap()])
        .await;
    site
}

fn pod_spec(set: &mut Value) -> &mut Value {
    &mut set.pointer_mut(JOB_SPEC).unwrap()["template"]["spec"]
}

/// The example with this cluster's images, and with another worker if one is given.
fn example(worker: Option<&str>) -> Value {
    let mut set = yaml(&fs::read_to_string(repo_path("examples/in-place.yaml")).unwrap());
    let pod = pod_spec(&mut set);
    pod["initContainers"][0]["image"] = variable("CONTROLLER_IMAGE").into();
    pod["containers"][0]["image"] = worker_image().into();
    if let Some(script) = worker {
        let mut env = pod["containers"][0]["env"].as_array_mut().unwrap().iter_mut();
        env.find(|variable| variable["name"] == "WORKER_COMMAND").unwrap()["value"] = script.into();
    }
    set
}

/// What follows `prefix` in a line of each pod's log, once `count` running pods have such a line.
async fn until_logged(
    site: &Site,
    count: usize,
    prefix: &str,
    wanted: impl Fn(&Value) -> bool,
) -> Vec<String> {
    site.until(&format!("{count} pods to log {prefix:?}"), async || {
        let mut pods = site.pods.live();
        pods.retain(|pod| pod.is_running() && wanted(pod));
        (pods.len() == count).then_some(())?;
        let mut found = Vec::new();
        for pod in pods {
            let log = site.kubectl.try_run(&["logs", "--container=main", pod.name()], "").await.stdout;
            found.push(log.lines().find_map(|line| line.strip_prefix(prefix))?.to_owned());
        }
        Some(found)
    })
    .await
}

#[tokio::test]
async fn one_worker_fails_and_all_start_again_together_in_the_same_pods() {
    let site = site("in-place").await;
    site.submit(&example(None)).await.unwrap();
    let set = site.until_phase("in-place", "Completed").await;
    let status = ["previousInPlaceRestartAttempt", "currentInPlaceRestartAttempt", "restarts"];
    assert_eq!(status.map(|field| &set["status"][field]), [0, 1, 0]);
    assert_eq!(site.pods.created().await.len(), 4);

    let pods = site.api.list(PODS).await;
    let back =
        pods.iter().map(|pod| pod.time("/status/containerStatuses/0/state/terminated/startedAt").unwrap());
    let last_back = back.max().unwrap();
    for pod in &pods {
        assert_eq!(pod.number("/status/containerStatuses/0/restartCount"), 1, "{}", pod.name());
        let log = site.kubectl.run(&["logs", "--timestamps", "--container=main", pod.name()]).await;
        let line = log.lines().find(|line| line.ends_with("the barrier is down")).unwrap();
        let released: jiff::Timestamp = line.split(' ').next().unwrap().parse().unwrap();
        assert!(released >= last_back, "{} started before the last container was back at {last_back}", line);
    }
}

#[tokio::test]
async fn max_restarts_ends_a_crash_loop() {
    let site = site("crash-loop").await;
    let mut set = example(Some("sleep 1; exit 1"));
    set["spec"]["failurePolicy"]["maxRestarts"] = 1.into();
    set["spec"]["replicatedJobs"][0]["replicas"] = 1.into();
    site.submit(&set).await.unwrap();
    let set = site.until_phase("in-place", "Failed").await;
    assert_eq!(set.condition("Failed")["reason"], "ReachedMaxRestarts");
    assert_eq!(set["status"]["currentInPlaceRestartAttempt"], 1);
    assert_eq!(site.pods.created().await.len(), 2);
}

#[tokio::test]
async fn a_suspended_worker_has_time_to_checkpoint() {
    let site = site("checkpoint").await;
    // The outer shell dies of SIGTERM at once, and leaves the inner one to pid 1.
    let worker =
        "(trap 'sleep 2; printf saved >/dev/termination-log; exit 0' TERM; echo up; sleep 600 & wait); true";
    let mut set = example(Some(worker));
    set["spec"]["replicatedJobs"][0]["replicas"] = 1.into();
    site.submit(&set).await.unwrap();
    until_logged(&site, 2, "up", |_| true).await;
    site.api.patch(JOBSETS, "in-place", json!({"spec": {"suspend": true}})).await;
    site.until("the pods to go", async || site.pods.live().is_empty().then_some(())).await;
    let last_states: Vec<_> = site.pods.history().await.into_iter().filter(|change| change.removed).collect();
    assert_eq!(last_states.len(), 2);
    for change in last_states {
        let end = &change.object["status"]["containerStatuses"][0]["state"]["terminated"];
        assert_eq!((end.number("/exitCode"), end.text("/message")), (143, "saved"));
    }
}

/// Seconds from the crash of one worker until the last of `pods` workers runs again.
async fn time_a_restart(strategy: &str, pods: usize, round: usize) -> f64 {
    // The nodes share one kernel, whose uptime is finer than any time in a pod's status.
    let worker = r#"trap 'exit 1' TERM USR1; read -r now _ </proc/uptime; echo "up $now"; sleep 600 & wait"#;
    let mut set = example(Some(worker));
    let job = set.pointer_mut(JOB_SPEC).unwrap();
    (job["parallelism"], job["completions"]) = ((pods / 2).into(), (pods / 2).into());
    if strategy == "Recreate" {
        job["backoffLimit"] = 0.into();
        let container = json!({"name": "main", "image": worker_image(), "command": ["sh", "-c", worker]});
        *pod_spec(&mut set) = json!({"restartPolicy": "Never", "containers": [container]});
    }
    set["spec"]["failurePolicy"]["restartStrategy"] = strategy.into();
    let site = site(&format!("{}-{pods}-{round}", strategy.to_lowercase())).await;
    site.submit(&set).await.unwrap();
    until_logged(&site, pods, "up ", |_| true).await;

    let victim = site.pods.live()[0].clone();
    let crash = "cut -d' ' -f1 /proc/uptime; kill -USR1 1";
    let crashed =
        site.kubectl.try_run(&["exec", "--container=main", victim.name(), "--", "sh", "-c", crash], "").await;
    let crashed: f64 = crashed.stdout.trim().parse().unwrap_or_else(|_| panic!("{crashed:?}"));
    let again =
        |pod: &Value| pod.attempt().0 == 1 || pod.number("/status/containerStatuses/0/restartCount") == 1;
    let starts = until_logged(&site, pods, "up ", again).await;

    site.api.delete(JOBSETS, "in-place").await;
    site.until("the pods to go", async || site.pods.live().is_empty().then_some(())).await;
    starts.iter().map(|start| start.parse::<f64>().unwrap() - crashed).fold(f64::MIN, f64::max)
}

#[tokio::test]
#[ignore = "a benchmark: hack/test-nodes restart_times --ignored --nocapture"]
async fn restart_times() {
    println!("| Pods | Strategy | Median | Range of 5 |\n|---|---|---|---|");
    for pods in [4, 16] {
        // The strategies take turns, so that a change in the machine's load meets both.
        let mut results = [("InPlaceRestart", Vec::new()), ("Recreate", Vec::new())];
        for round in 0..5 {
            for (strategy, times) in &mut results {
                let seconds = time_a_restart(strategy, pods, round).await;
                eprintln!("{strategy} of {pods} pods, round {round}: {seconds:.2} s");
                times.push(seconds);
            }
        }
        for (strategy, mut times) in results {
            times.sort_by(f64::total_cmp);
            println!("| {pods} | `{strategy}` | {:.1} s | {:.1} to {:.1} s |", times[2], times[0], times[4]);
        }
    }
}
