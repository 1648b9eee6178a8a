//! The examples of docs/failure-policy.md. Each pod ends as its own script says; a test only sets the order.

use jobset_e2e::{Bed, Fate, Object};
use serde_json::Value;

use crate::story::{FIRST, assert_has, assert_mentions};

/// An example, once `pods` of its pods are running.
async fn apply(name: &str, pods: usize) -> Bed {
    let bed = Bed::new().await;
    bed.apply_example(name).await;
    let running = || bed.pods.live().iter().filter(|pod| pod.is_running()).count();
    bed.until("its pods", async || (running() == pods).then_some(())).await;
    bed
}

/// Waits for the end, and checks the rules that fired and that `kubectl describe` tells of them.
async fn finish(bed: &Bed, name: &str, phase: &str, rules: &[&str], story: &[&str]) -> Value {
    let set = bed.until_phase(name, phase).await;
    let fired: Vec<_> = set.items("/status/failures").iter().map(|failure| failure.text("/rule")).collect();
    assert_eq!(fired, rules);
    bed.until_event(name, set.condition(phase).text("/reason")).await;
    let description = bed.kubectl.run(&["describe", "jobset", name]).await;
    println!("{description}");
    // The spec holds the scripts, and with them every message.
    assert_mentions(description.split_once("\nStatus:").unwrap().1, story);
    let events = description.split_once("\nEvents:").unwrap().1;
    assert!(story.iter().map(|part| events.find(part).unwrap()).is_sorted(), "the Events are out of order");
    set
}

#[tokio::test]
async fn fail_fast() {
    let bed = apply("fail-fast", 2).await;
    bed.end("fail-fast-workers-1", FIRST, Fate::Disrupt("EvictionByEvictionAPI")).await;
    bed.play("fail-fast-workers-0", (1, 0)).await;
    let story = ["EvictionByEvictionAPI", "no such column: label"];
    finish(&bed, "fail-fast", "Failed", &["maintenance", "programError"], &story).await;
}

#[tokio::test]
async fn preemption() {
    let bed = apply("preemption", 2).await;
    // The second restart in a row would wait 10 s.
    bed.edit("preemption", serde_json::json!({"failurePolicy": {"backoff": {"initialSeconds": 1}}})).await;
    bed.play("preemption-workers-1", FIRST).await;
    bed.end("preemption-workers-0", (1, 0), Fate::PREEMPT).await;
    bed.play("preemption-workers-0", (2, 0)).await;
    bed.play("preemption-workers-1", (2, 0)).await;
    let set = finish(
        &bed,
        "preemption",
        "Completed",
        &["", "preempted"],
        &["loss is NaN", "PreemptionByScheduler"],
    )
    .await;
    assert_has(&set["status"], "{restarts: 2, restartsRemaining: 2}");
}

#[tokio::test]
async fn parameter_server() {
    let bed = apply("parameter-server", 4).await;
    bed.play("parameter-server-workers-2", FIRST).await;
    bed.running("parameter-server-workers-2", (0, 1)).await;
    bed.play("parameter-server-server-0", FIRST).await;
    for (index, job_attempt) in [(0, 0), (1, 0), (2, 1)] {
        bed.play(&format!("parameter-server-workers-{index}"), (1, job_attempt)).await;
    }
    let story = ["GPU fell off the bus", "shard table is corrupt"];
    let set = finish(&bed, "parameter-server", "Completed", &["replaceWorker", "serverLost"], &story).await;
    assert_has(&set["status"], "{restarts: 1, totalRestarts: 2, restartsRemaining: 1}");
}

#[tokio::test]
async fn spare_driver() {
    let bed = apply("spare-driver", 4).await;
    bed.play("spare-driver-workers-0", FIRST).await;
    for index in 0..3 {
        bed.running(&format!("spare-driver-workers-{index}"), (0, 1)).await;
    }
    bed.play("spare-driver-driver-0", FIRST).await;
    finish(&bed, "spare-driver", "Completed", &["restartWorkers"], &["all-reduce timed out"]).await;
    assert_eq!(bed.attempts("spare-driver-driver-0").await, [FIRST]);
}

#[tokio::test]
async fn sweep() {
    let bed = apply("sweep", 5).await;
    bed.play("sweep-shards-3", FIRST).await;
    bed.until_set("sweep", "a failed shard", |set| set.replicated_job("shards")["failed"] == 1).await;
    bed.nodes.script(Fate::of_command);
    for index in [0, 1, 2, 4] {
        bed.play(&format!("sweep-shards-{index}"), FIRST).await;
    }
    // Shard 5 may have started before the script was set.
    let pod = bed.until_pod("shard 5", |pod| pod.job_index() == 5 && pod.phase() != "Pending").await;
    bed.nodes.set(&pod, Fate::of_command(&pod)).await;

    let story = ["shard 3 is not valid CSV", "the object store is busy"];
    let set = finish(&bed, "sweep", "Completed", &["badInput", "passingFault"], &story).await;
    assert_has(set.replicated_job("shards"), "{failedIndexes: '3', completedIndexes: '0-2,4-9'}");
    assert_eq!(bed.attempts("sweep-shards-3").await, [FIRST]);
    assert_eq!(bed.attempts("sweep-shards-6").await, [FIRST, (0, 1)]);
}

#[tokio::test]
async fn side_service() {
    let bed = apply("side-service", 3).await;
    bed.play("side-service-cache-0", FIRST).await;
    bed.running("side-service-cache-0", (0, 1)).await;
    assert_eq!(bed.attempts("side-service-workers-0").await, [FIRST]);
    bed.play("side-service-workers-1", FIRST).await;
    bed.play("side-service-workers-0", (1, 0)).await;
    bed.play("side-service-workers-1", (1, 0)).await;
    let story = ["out of file descriptors", "lost the connection to worker 0"];
    finish(&bed, "side-service", "Completed", &["restartCache", "restartEverything"], &story).await;
}

#[tokio::test]
async fn training() {
    let bed = apply("training", 2).await;
    bed.edit("training", serde_json::json!({"failurePolicy": {"backoff": {"maxSeconds": 0}}})).await;
    let crashed = bed.play("training-workers-1", FIRST).await;
    bed.running("training-workers-1", (1, 0)).await;
    bed.end("training-workers-0", (1, 0), Fate::PREEMPT).await;
    bed.running("training-workers-1", (2, 0)).await;
    bed.play("training-workers-0", (2, 0)).await;
    let story = ["loss is NaN", "PreemptionByScheduler", "no such optimizer"];
    let set = finish(&bed, "training", "Failed", &["", "disrupted", "badConfigUnderTorchrun"], &story).await;
    assert_has(&set["status"], "{restarts: 2, restartsRemaining: 19}");
    assert!(!bed.api.get(jobset_e2e::PODS, crashed.name()).await.is_deleting());
}

#[test]
fn the_manual_begins_with_the_policy_of_the_training_example() {
    let read = |path| std::fs::read_to_string(jobset_e2e::repo_path(path)).unwrap();
    let page = read("docs/failure-policy.md");
    let (first_block, _) = page.split_once("```yaml").unwrap().1.split_once("```").unwrap();
    assert_has(&jobset_e2e::yaml(&read("examples/training.yaml")), first_block);
}
