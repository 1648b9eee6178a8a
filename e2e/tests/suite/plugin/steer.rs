//! The commands that change a set, through the real webhooks, and `list`.

use futures::future::join_all;
use jobset_e2e::{Fate, JOBSETS, Object, yaml};
use serde_json::{Value, json};

use super::Plugin;
use crate::admission::fixture::Hooked;
use crate::story::{
    FIRST, assert_has, assert_mentions, manifest, replicated_job, start, submit, until_count, until_failed,
};

const POLICY: &str = "jobset-rs/policy";
const FAIL_JOB: &str = "failurePolicy: {rules: [{name: bad, action: FailJob}]}";

#[tokio::test]
async fn commands_that_race_all_take_effect_in_the_spec_and_in_the_annotation() {
    let bed = Hooked::new().await;
    let plugin = Plugin::new(&bed);
    let in_spec = manifest([replicated_job("w", 8)], "suspend: true");
    let mut annotated = in_spec.clone();
    annotated["metadata"] = json!({"name": "other", "annotations": {POLICY: "sweeps: [{replicatedJob: w}]"}});
    for set in [in_spec, annotated] {
        let name = set.name();
        bed.api.create(JOBSETS, &set).await;
        let lines = [
            "cancel --job w/1",
            "cancel --job w/3",
            "cancel --job w/5",
            "scale --replicas 9",
            "scale --max-active 2",
        ];
        let lines = lines.map(|line| format!("{line} {name}"));
        for output in join_all(lines.iter().map(|line| plugin.run(line))).await {
            output.success();
        }
        let stored = bed.api.get(JOBSETS, name).await;
        let home = stored["metadata"]["annotations"][POLICY].as_str().map_or(stored["spec"].clone(), yaml);
        assert_eq!(home["sweeps"], json!([{"replicatedJob": "w", "cancelledIndexes": "1,3,5"}]));
        assert_has(&stored["spec"], "indexPolicies: [{replicatedJob: w, maxActive: 2}]");
        assert_eq!(stored["spec"]["replicatedJobs"][0]["replicas"], 9);
    }
}

#[tokio::test]
async fn a_refusal_by_admission_is_reported_and_changes_nothing() {
    let bed = Hooked::new().await;
    submit(&bed, [replicated_job("w", 1), replicated_job("last", 1)], "suspend: true").await;
    let refused = Plugin::new(&bed).run("scale js --job w --replicas 2").await;
    assert_eq!(refused.code, Some(2));
    assert_mentions(&refused.stderr, &["spec.replicatedJobs[0].replicas"]);
    assert_eq!(bed.api.get(JOBSETS, "js").await["metadata"]["generation"], 1);
}

#[tokio::test]
async fn every_value_that_sweep_prints_reaches_the_cluster_as_typed() {
    let bed = Hooked::new().await;
    let plugin = Plugin::new(&bed);
    let long = "word  ".repeat(40);
    let awkward = [
        "007",
        "1e-3",
        "1_000",
        "0x1F",
        "1234e567",
        "1:30",
        "2001-01-01",
        "y",
        "Off",
        "null",
        "~",
        "",
        " a ",
        "-",
        "<<",
        "a: b #c",
        "*a",
        "$(A)",
        "a/b\\/c",
        "two\nlines\n",
        "\ttab",
        "é😀",
        &long,
    ];
    // A character of no width makes the plugin print another style of YAML.
    for (name, values) in [("plain", &awkward[..]), ("hidden", &["007", "é😀/", "a\u{200b}b", "\u{e0041}"])]
    {
        let rows: Vec<Value> = values.iter().map(|value| json!({"y": value})).collect();
        let file =
            plugin.dir.write("rows.jsonl", rows.iter().map(|row| format!("{row}\n")).collect::<String>());
        let mut set = manifest([replicated_job("w", 1)], "suspend: true");
        set["metadata"]["name"] = name.into();
        let printed = plugin
            .feed(&format!("sweep - --parameters {}", file.display()), &set.to_string())
            .await
            .success();
        let created =
            bed.kubectl.try_run(&["create", "--dry-run=server", "-o", "json", "-f", "-"], &printed).await;
        let created: Value = serde_json::from_str(&created.success()).unwrap();
        assert_eq!(created["spec"]["sweeps"][0]["parameters"], json!(rows));
    }
}

#[tokio::test]
async fn retry_acts_in_place_while_the_set_runs_and_makes_one_new_set_afterwards() {
    let bed = Hooked::new().await;
    let plugin = Plugin::new(&bed);
    let shards = replicated_job("w", 2).with("dependsOn: [{name: prepare, status: Complete}]");
    submit(&bed, [replicated_job("prepare", 1), shards], FAIL_JOB).await;
    bed.end("js-prepare-0", FIRST, Fate::succeed()).await;
    bed.end("js-w-1", FIRST, Fate::exit(2)).await;
    until_count(&bed, "w", "failed", 1).await;

    assert_mentions(&plugin.run("retry js --dry-run").await.success(), &["retries w/1 (dry run)"]);
    assert!(bed.api.get(JOBSETS, "js").await["spec"]["sweeps"].is_null());
    assert_eq!(plugin.run("retry js").await.success(), "jobset.jobset.x-k8s.io/js retries w/1\n");
    bed.end("js-w-1", (0, 1), Fate::exit(2)).await;
    bed.end("js-w-0", FIRST, Fate::succeed()).await;
    bed.until_phase("js", "Failed").await;
    assert_mentions(&plugin.run("cancel js --job w/1").await.stderr, &["has finished"]);

    let draft = yaml(&plugin.run("retry js --dry-run -o yaml").await.success());
    assert_has(&draft, "metadata: {name: js-retry1}");
    assert_eq!(
        plugin.run("retry js --image mended").await.success(),
        "jobset.jobset.x-k8s.io/js-retry1 created\n"
    );
    assert_mentions(&plugin.run("retry js").await.stderr, &["js-retry1 exists already"]);
    let pod = bed.end("js-retry1-w-1", FIRST, Fate::succeed()).await;
    assert_eq!(pod["spec"]["containers"][0]["image"], "mended");
    bed.until_phase("js-retry1", "Completed").await;
    let jobs = bed.jobs.created().await;
    let new_jobs: Vec<_> =
        jobs.iter().map(|job| job.name()).filter(|name| name.starts_with("js-retry1")).collect();
    assert_eq!(new_jobs, ["js-retry1-w-1"]);
}

#[tokio::test]
async fn restart_and_stop_reach_the_controller_and_list_shows_them() {
    let bed = start([replicated_job("w", 2)], "{}").await;
    let plugin = Plugin::new(&bed);
    for attempt in 0..2 {
        bed.running("js-w-0", (attempt, 0)).await;
        plugin.run("restart js").await.success();
    }
    bed.end("js-w-0", (2, 0), Fate::succeed()).await;
    until_count(&bed, "w", "succeeded", 1).await;
    plugin.run("stop js --message=enough").await.success();
    until_failed(&bed, "Stopped").await;

    let table = plugin.run("list").await.success();
    let words: Vec<Vec<_>> = table.lines().map(|line| line.split_whitespace().collect()).collect();
    assert_eq!(words[0], ["NAME", "PHASE", "FINISHED", "FAILED", "RESTARTS", "AGE", "MESSAGE"]);
    assert_eq!([&words[1][..5], &words[1][6..]].concat(), ["js", "Failed", "1/2", "0", "2", "enough"]);
    bed.api.patch(JOBSETS, "js", json!({"metadata": {"labels": {"owner": bed.api.namespace}}})).await;
    let everywhere = plugin.run(&format!("list -A -n default -o json -l owner={}", bed.api.namespace)).await;
    let everywhere = yaml(&everywhere.success());
    assert_eq!(everywhere.items("").len(), 1);
    assert_has(&everywhere[0], &format!("{{namespace: {}, total: 2, succeeded: 1}}", bed.api.namespace));
}
