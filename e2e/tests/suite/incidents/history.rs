//! What is left to read afterwards: the pods of the causes, and where the time went.

use std::time::Duration;

use jobset_e2e::{Bed, Exit, Fate, JOBSETS, Object, PODS, next_second};
use serde_json::{Value, json};

use super::ranks::*;
use crate::story::*;

async fn until_old_pods_are(bed: &Bed, attempt: u32, kept: &[&Value]) {
    let mut wanted: Vec<_> = kept.iter().map(|pod| pod.uid()).collect();
    wanted.sort_unstable();
    let current = running(bed, attempt).await;
    bed.until("only the kept pods to be left", async || {
        let pods = bed.pods.live();
        let mut old: Vec<_> = pods.iter().map(|pod| pod.uid()).collect();
        old.retain(|uid| current.iter().all(|pod| pod.uid() != *uid));
        old.sort_unstable();
        (old == wanted).then_some(())
    })
    .await;
}

#[tokio::test]
async fn the_latest_causes_are_kept_out_of_sight_and_go_with_the_set() {
    let spec = "
        failedPodsHistoryLimit: 2
        failurePolicy: {avoidNodeAfterFailures: null, restartStrategy: BlockingRecreate}";
    in_both_layouts(async |layout| {
        let bed = Ranks::start(layout, spec).await.bed;
        let mut causes = Vec::new();
        for attempt in 0..3 {
            let [_, cause, _] = running(&bed, attempt).await;
            bed.nodes.exit(&cause, Exit::code(1)).await;
            until_failure(&bed, attempt as usize + 1).await;
            causes.push(cause);
        }
        until_old_pods_are(&bed, 3, &[&causes[1], &causes[2]]).await;

        let (set, kept) = (bed.api.get(JOBSETS, "js").await, bed.api.get(PODS, causes[2].name()).await);
        assert!(kept.phase() == "Failed" && !kept.is_deleting());
        let owners: Vec<_> =
            kept.items("/metadata/ownerReferences").iter().map(|it| it.text("/uid")).collect();
        assert_eq!(owners, [set.uid()]);
        for label in ["jobset.sigs.k8s.io/jobset-name", "batch.kubernetes.io/job-name", "job-name"] {
            let selector = format!("{label}={}", causes[2].label(label));
            let selected = bed.kubectl.run(&["get", "pods", "-o", "name", "-l", &selector]).await;
            assert!(!selected.is_empty() && !selected.contains(kept.name()), "{selector}: {selected}");
        }

        // A new controller knows them too.
        bed.controller.start();
        bed.edit("js", json!({"failedPodsHistoryLimit": 1})).await;
        until_old_pods_are(&bed, 3, &[&causes[2]]).await;
        bed.api.delete(JOBSETS, "js").await;
        bed.until("every pod to go", async || bed.pods.live().is_empty().then_some(())).await;
    })
    .await;
}

#[tokio::test]
async fn a_cause_that_someone_else_deletes_is_not_kept() {
    let ranks = Ranks::start(Layout::JobPerRank, "failedPodsHistoryLimit: 2").await;
    ranks.bed.nodes.set(&ranks.pods[1], Fate::PREEMPT).await;
    ranks.assert_free_restart("PreemptionByScheduler").await;
    until_old_pods_are(&ranks.bed, 1, &[]).await;
}

#[tokio::test]
async fn the_time_spent_adds_up_and_recovery_counts_from_the_fault() {
    let two_seconds = || tokio::time::sleep(Duration::from_secs(2));
    let spec = "{suspend: true, failurePolicy: {maxRestarts: 1}}";
    let bed = start_scripted([replicated_job("w", 1)], spec, |pod| match pod.attempt() {
        FIRST => Fate::Unready,
        _ => Fate::Run,
    })
    .await;
    bed.until_phase("js", "Suspended").await;
    two_seconds().await;
    bed.edit("js", json!({"suspend": false})).await;
    let pod = bed.running("js-w-0", FIRST).await;
    two_seconds().await;
    bed.nodes.set(&pod, Fate::Run).await;
    let running = bed.until_phase("js", "Running").await;
    two_seconds().await;
    assert_eq!(bed.api.get(JOBSETS, "js").await["status"]["timeSpent"], running["status"]["timeSpent"]);

    // The verdict comes three seconds after the fault.
    bed.controller.kill();
    bed.nodes.exit(&pod, Exit::code(1)).await;
    two_seconds().await;
    next_second().await;
    bed.controller.start();
    bed.end("js-w-0", (1, 0), Fate::succeed()).await;

    let set = bed.until_phase("js", "Completed").await;
    let spent = &set["status"]["timeSpent"];
    let seconds =
        ["queued", "starting", "running", "recovering"].map(|it| spent.number(&format!("/{it}Seconds")));
    assert!(seconds.iter().zip([2, 2, 2, 3]).all(|(spent, least)| *spent >= least), "{spent}");
    let end = set.time("/status/completionTime").unwrap();
    let life = end.duration_since(set.time("/metadata/creationTimestamp").unwrap()).as_secs();
    assert!(seconds.iter().sum::<i64>() <= life, "{spent} in {life} s");
}
