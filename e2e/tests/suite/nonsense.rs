//! Sets that admission would have refused, stored while no webhook ran.

use jobset_e2e::{Bed, Fate, JOBS, JOBSETS, Object};
use serde_json::{Value, json};

use crate::story::*;

async fn until_warning(bed: &Bed, set: &str, part: &str) {
    let warns = |event: &Value| event["type"] == "Warning" && event.text("/note").contains(part);
    bed.until(&format!("a warning with {part:?}"), async || bed.events(set).await.into_iter().find(warns))
        .await;
}

#[tokio::test]
async fn each_gets_a_warning_and_a_message_and_runs_what_it_can() {
    let fine = || replicated_job("fine", 1);
    let mut annotated = manifest([fine()], "{}");
    annotated["metadata"]["annotations"] = json!({"jobset-rs/policy": "failurePolicy: ["});
    let pattern =
        "failurePolicy: {rules: [{name: typo, action: FailJobSet, onJobFailureMessagePatterns: ['(']}]}";
    let cases = [
        (
            "dependency",
            "ghost",
            manifest(
                [fine(), replicated_job("w", 1).with("dependsOn: [{name: ghost, status: Ready}]")],
                "{}",
            ),
        ),
        (
            "target",
            "ghost",
            manifest([fine()], "successPolicy: {operator: All, targetReplicatedJobs: [ghost]}"),
        ),
        ("pattern", "onJobFailureMessagePatterns", manifest([fine()], pattern)),
        (
            "template",
            "completions",
            manifest([replicated_job("w", 1).job("completions: null"), fine()], "{}"),
        ),
        ("annotation", "jobset-rs/policy", annotated),
    ];
    let bed = Bed::new().await;
    for (name, _, set) in &cases {
        let mut set = set.clone();
        set["metadata"]["name"] = (*name).into();
        bed.api.create(JOBSETS, &set).await;
    }
    for (name, part, _) in cases {
        bed.running(&format!("{name}-fine-0"), FIRST).await;
        bed.until_set(name, part, |set| set.text("/status/message").contains(part)).await;
        until_warning(&bed, name, part).await;
    }
    submit(&bed, [fine()], "{}").await;
    bed.end("js-fine-0", FIRST, Fate::succeed()).await;
    bed.until_phase("js", "Completed").await;
}

#[tokio::test]
async fn a_job_whose_labels_were_mangled_is_still_judged() {
    let bed = start([replicated_job("w", 1)], "failurePolicy: {maxRestarts: 1}").await;
    until_count(&bed, "w", "ready", 1).await;
    let labels = json!({"jobset.sigs.k8s.io/restart-attempt": "many", "jobset.sigs.k8s.io/job-index": null});
    bed.api.patch(JOBS, "js-w-0", json!({"metadata": {"labels": labels}})).await;
    until_warning(&bed, "js", "js-w-0").await;

    bed.end("js-w-0", FIRST, Fate::exit(1)).await;
    bed.running("js-w-0", (1, 0)).await;
}
