use clap::Parser;
use jobset_api::{Features, admission, keys};
use serde_json::{Value, json};

use super::edit::Change;
use super::{cancel, rerun, retry, scale};
use crate::parameters::Row;
use crate::set::StoredSet;
use crate::{Cli, Command};

/// `prepare` has succeeded. Of the six `shards`, 0 has succeeded and 1, 2 and 4 have failed. `merge` waits.
fn manifest() -> Value {
    let containers = json!([{"name": "main", "image": "old"}]);
    let template =
        json!({"spec": {"template": {"spec": {"restartPolicy": "Never", "containers": containers}}}});
    let job = |name, replicas| json!({"name": name, "replicas": replicas, "template": template});
    let counts = |name, completed, failed| json!({"name": name, "ready": 0, "succeeded": 0, "failed": 0, "active": 0, "suspended": 0, "completedIndexes": completed, "failedIndexes": failed});
    json!({
        "apiVersion": "jobset.x-k8s.io/v1alpha2", "kind": "JobSet",
        "metadata": {"name": "s", "namespace": "ns", "uid": "u", "resourceVersion": "7"},
        "spec": {"replicatedJobs": [job("prepare", 1), job("shards", 6), job("merge", 1)]},
        "status": {"replicatedJobsStatus": [counts("prepare", "0", ""), counts("shards", "0", "1,2,4")]},
    })
}

fn set(patch: Value) -> StoredSet {
    let mut manifest = manifest();
    json_patch::merge(&mut manifest, &patch);
    manifest.try_into().unwrap()
}

/// The same sweep in each place that can hold it.
fn homes(sweep: Value) -> [StoredSet; 3] {
    let annotated = |text: String| set(json!({"metadata": {"annotations": {keys::POLICY: text}}}));
    [
        set(json!({"spec": {"sweeps": [sweep]}})),
        annotated(json!({"sweeps": [sweep]}).to_string()),
        annotated(format!("activeDeadlineSeconds: 9\nsweeps:\n- {sweep}")),
    ]
}

fn decide(set: &StoredSet, line: &str, rows: Option<&[Row]>) -> Result<Change, String> {
    let change = match Cli::parse_from(["jobset"].into_iter().chain(line.split(' '))).command {
        Command::Retry(args) => retry::decide(set, &args),
        Command::Cancel(args) => cancel::decide(set, &args.job),
        Command::Scale(args) => scale::decide(set, &args, rows),
        other => panic!("{other:?}"),
    };
    change.map_err(|error| error.to_string())
}

fn after(set: &StoredSet, line: &str, rows: Option<&[Row]>) -> StoredSet {
    let changed: StoredSet = decide(set, line, rows).unwrap().draft.0.try_into().unwrap();
    if set.typed.spec.sweeps.is_empty() && !set.sweeps().unwrap().is_empty() {
        assert!(changed.typed.spec.sweeps.is_empty(), "they stay in the annotation");
    }
    changed
}

fn sweeps(set: &StoredSet) -> Value {
    json!(set.sweeps().unwrap())
}

#[test]
fn retry_asks_once_for_each_index_that_has_failed_for_good() {
    for set in homes(json!({"replicatedJob": "shards", "retries": [1]})) {
        let once = after(&set, "retry s --job shards/0-2", None);
        assert_eq!(sweeps(&once)[0]["retries"], json!([1, "2"]));
        let all = after(&once, "retry s", None);
        assert_eq!(sweeps(&all)[0]["retries"], json!([1, "2", "4"]));
        assert!(decide(&all, "retry s", None).err().unwrap().contains("nothing to retry"));
    }
    let acted_on = set(json!({
        "spec": {"sweeps": [{"replicatedJob": "shards", "retries": ["1"]}]},
        "status": {"sweeps": [{"replicatedJob": "shards", "retriesDone": 1}]},
    }));
    assert_eq!(sweeps(&after(&acted_on, "retry s", None))[0]["retries"], json!(["1", "1,2,4"]));
    assert_eq!(
        sweeps(&after(&set(json!({})), "retry s", None)),
        json!([{"replicatedJob": "shards", "retries": ["1,2,4"]}])
    );
}

#[test]
fn cancel_adds_the_unfinished_indexes_to_those_cancelled_before() {
    for set in homes(json!({"replicatedJob": "shards", "cancelledIndexes": 5})) {
        assert_eq!(sweeps(&after(&set, "cancel s --job shards/0-3", None))[0]["cancelledIndexes"], "3,5");
        let late = decide(&set, "cancel s --job shards/0,1,5", None).unwrap();
        assert!(late.draft.0 == set.json && late.warnings[0].starts_with("shards/0,1 finished already"));
    }
}

#[test]
fn scale_takes_the_parameters_of_the_new_indexes_or_of_all() {
    let rows: Vec<Row> = (0..8).map(|index| Row::from([("N".into(), format!("00{index}"))])).collect();
    for set in homes(json!({"replicatedJob": "shards", "parameters": rows[..6]})) {
        for given in [&rows[..], &rows[6..]] {
            let grown = after(&set, "scale s --job shards --replicas 8", Some(given));
            assert_eq!(
                (&sweeps(&grown)[0]["parameters"], grown.typed.base.spec.replicated_jobs[1].replicas),
                (&json!(rows), 8)
            );
        }
        let wrong = |given| decide(&set, "scale s --job shards --replicas 8", given).err().unwrap();
        assert!(wrong(None).contains("--parameters") && wrong(Some(&rows[..3])).contains("has 3 rows"));
    }
}

#[test]
fn max_active_is_changed_where_the_index_policies_are() {
    let policy = "indexPolicies: [{replicatedJob: shards, maxActive: 2, maxRestartsPerIndex: 1}]";
    let annotated = after(
        &set(json!({"metadata": {"annotations": {keys::POLICY: policy}}})),
        "scale s --job shards --max-active 4",
        None,
    );
    let in_force = jobset_api::Policy::of(&annotated.typed.base).unwrap().indexes;
    assert_eq!(
        json!(in_force),
        json!([{"replicatedJob": "shards", "maxActive": 4, "maxRestartsPerIndex": 1}])
    );
    assert_eq!(annotated.json["spec"], manifest()["spec"]);
    let plain = after(&set(json!({})), "scale s --job shards --max-active 4", None);
    assert_eq!(plain.json["spec"]["indexPolicies"], json!([{"replicatedJob": "shards", "maxActive": 4}]));
}

#[test]
fn a_request_that_cannot_be_met_says_why() {
    let set = set(json!({"spec": {"sweeps": [{"replicatedJob": "shards", "indexes": "0-4"}]}}));
    for (line, cause) in [
        ("retry s --image new", "has not finished"),
        ("retry s --job shards/3", "nothing to retry"),
        ("cancel s --job shards/6", "its last is 5"),
        ("cancel s --job shard/1", "it has: prepare, shards, merge"),
        ("scale s --replicas 9", "--job"),
        ("scale s --job shards --replicas 5", "can only grow"),
        ("scale s --job shards --replicas 7", "would never run"),
    ] {
        let error = decide(&set, line, None).err().unwrap();
        assert!(error.contains(cause), "{line}: {error}");
    }
}

#[test]
fn a_rerun_has_the_failed_indexes_and_what_never_ran_and_nothing_of_the_old_run() {
    let parameters = vec![json!({"N": "1"}); 6];
    let sweep =
        json!({"replicatedJob": "shards", "parameters": parameters, "cancelledIndexes": 5, "retries": [1]});
    for mut old in homes(sweep) {
        old.json["metadata"]["annotations"][keys::STOP] = "enough".into();
        old.json["spec"]["network"] = json!({"subdomain": "s"});
        old.json["spec"]["replicatedJobs"][1]["template"]["spec"]["template"]["metadata"] =
            json!({"annotations": {"kueue.x-k8s.io/workload": "old"}});
        let new = rerun::plan(&old, "s-retry1", None, &["new".parse().unwrap()]).unwrap();
        assert_eq!(admission::review(&new.manifest, Features::default()).violations, []);
        assert!(new.warnings[0].starts_with("shards/3 never finished"));
        let text = new.manifest.to_string();
        assert!(
            !["status", "uid", "enough", "subdomain", "kueue"].iter().any(|word| text.contains(word)),
            "{text}"
        );
        let image = |at: usize| {
            &new.manifest["spec"]["replicatedJobs"][at]["template"]["spec"]["template"]["spec"]["containers"]
                [0]["image"]
        };
        assert_eq!([image(1), image(2)], ["new", "old"]);
        assert_eq!(
            sweeps(&new.manifest.try_into().unwrap()),
            json!([{"replicatedJob": "shards", "parameters": parameters, "indexes": "1,2,4"}, {"replicatedJob": "prepare", "cancelledIndexes": "0"}])
        );

        let named = rerun::plan(&old, "x", Some(&"shards/0,1,3".parse().unwrap()), &[]).unwrap();
        assert_eq!(sweeps(&named.manifest.try_into().unwrap())[0]["indexes"], "1,3");
        assert!(rerun::plan(&old, "x", Some(&"prepare".parse().unwrap()), &[]).is_err());
        assert!(rerun::plan(&old, "x", None, &["side=new".parse().unwrap()]).is_err());
    }
    assert_eq!(
        ["s", "s-retry1", "a-retry"].map(rerun::next_name),
        ["s-retry1", "s-retry2", "a-retry-retry1"]
    );
}

#[test]
fn a_rerun_cannot_succeed_by_targets_that_it_does_not_run() {
    for (before, after) in [("prepare", "shards"), ("merge", "merge")] {
        let old =
            set(json!({"spec": {"successPolicy": {"operator": "All", "targetReplicatedJobs": [before]}}}));
        let new = rerun::plan(&old, "x", None, &[]).unwrap().manifest;
        assert_eq!(new["spec"]["successPolicy"]["targetReplicatedJobs"], json!([after]));
    }
}

#[test]
fn a_part_of_an_in_place_set_cannot_be_run_again() {
    let old = set(json!({"spec": {"failurePolicy": {"restartStrategy": "InPlaceRestart"}}}));
    assert!(rerun::plan(&old, "x", None, &[]).err().unwrap().to_string().contains("under a new name"));
}

#[test]
fn growing_a_set_that_kueue_admits_whole_is_warned_of() {
    let queued = set(json!({"metadata": {"labels": {keys::KUEUE_QUEUE_NAME: "q"}}}));
    let warnings = |set| decide(set, "scale s --job merge --replicas 2", None).unwrap().warnings;
    assert!(warnings(&queued)[0].starts_with("Kueue stops") && warnings(&set(json!({}))).is_empty());
}
