use serde_json::{Value, json};

use super::*;
use crate::{JobSet, Scheduling};

fn yaml<T: serde::de::DeserializeOwned>(text: &str) -> T {
    serde_json::from_value(serde_saphyr::from_str(text).unwrap()).unwrap()
}

/// The set `train` in the namespace `ml`, whose replicated Jobs get an empty template unless they have one.
fn train(spec: &str) -> JobSet {
    let mut spec: Value = yaml(spec);
    for job in spec["replicatedJobs"].as_array_mut().unwrap() {
        job.as_object_mut().unwrap().entry("template").or_insert(json!({}));
    }
    serde_json::from_value(json!({"metadata": {"name": "train", "namespace": "ml"}, "spec": spec})).unwrap()
}

fn names_of(scheduling: &str) -> Vec<String> {
    let set = train("replicatedJobs: [{name: lead}, {name: work, replicas: 2}]");
    let scheduling: Scheduling = yaml(scheduling);
    let groups = groups(&set, &scheduling, SchedulerNames::default()).unwrap();
    groups.iter().map(|group| format!("{} {}", group.template_name, group.pod_group_name)).collect()
}

#[test]
fn names_are_those_of_the_reference() {
    assert_eq!(names::workload("ml", "train"), "train-8a3e49a5de");
    assert_eq!(names_of("{}"), ["train-8a3e49a5de train-8a3e49a5de"]);
    assert_eq!(
        names_of("replicatedJobs: [{targetReplicatedJobs: [lead, work]}]"),
        ["lead-work-f8aff0375a train-lead-work-f8aff0375a"]
    );
    let each =
        names_of("replicatedJobs: [{targetReplicatedJobs: [work], job: {}}, {targetReplicatedJobs: [lead]}]");
    assert_eq!(each[0], "work-0-6bc82cdea3 train-work-0-6bc82cdea3");
    assert!(each[1].starts_with("work-1-") && each[2].starts_with("lead-"), "{each:?}");
}

#[test]
fn long_names_are_cut_to_a_label_value() {
    let set = "s".repeat(60);
    assert_eq!(names::workload("ml", &set), format!("{}-e7b5e768aa", &set[..52]));
    assert_eq!(names::pod_group(&set, "ab"), format!("{set}-ab"));
    assert_eq!(names::pod_group(&set, "abc"), format!("{}-16f884719c", &set[..52]));
}

#[test]
fn a_job_item_counts_one_group_for_each_replica() {
    let scheduling: Scheduling = yaml("replicatedJobs: [{targetReplicatedJobs: [w], job: {}}]");
    for (replicas, expected) in
        [(0, Ok(0)), (8, Ok(8)), (9, Err(TooManyGroups)), (i32::MAX, Err(TooManyGroups))]
    {
        let set = train(&format!("replicatedJobs: [{{name: w, replicas: {replicas}}}]"));
        assert_eq!(groups(&set, &scheduling, SchedulerNames::default()).map(|all| all.len()), expected);
    }
}

#[test]
fn the_flag_adds_scheduler_names_and_overrides_the_usual_ones() {
    let mappings = ["default-scheduler=volcano", "default-scheduler=coscheduling", "volcano=kubernetes"];
    let (usual, mapped) =
        (SchedulerNames::default(), SchedulerNames::parse(&mappings.map(Into::into)).unwrap());
    for (name, before, after) in [
        ("default-scheduler", GangScheduler::Kubernetes, GangScheduler::Coscheduling),
        ("volcano", GangScheduler::Volcano, GangScheduler::Kubernetes),
        ("scheduler-plugins-scheduler", GangScheduler::Coscheduling, GangScheduler::Coscheduling),
    ] {
        assert_eq!((usual.resolve(name), mapped.resolve(name)), (before, after), "{name}");
    }
    for wrong in ["", "volcano", "=volcano", "a=Volcano", "A b=volcano"] {
        assert!(SchedulerNames::parse(&[wrong.into()]).is_err(), "{wrong}");
    }
}

#[test]
fn whatever_waits_for_its_own_gang_joins_it_late() {
    // Each case gives what b, c and d depend on, and then the gangs.
    for (depends_on, gangs, expected) in [
        (["", "", ""], "abcd", ""),
        (["a", "", ""], "abcd", "b"),
        (["a", "", ""], "a bcd", ""),
        (["a", "b", ""], "ac b d", "c"),
        (["", "a", "b"], "ad bc", "d"),
        (["", "a", "ab"], "bc ad", "d"),
    ] {
        let mut jobs = vec![json!({"name": "a"})];
        for (name, others) in ["b", "c", "d"].into_iter().zip(depends_on) {
            let others: Value = others.chars().map(|name| json!({"name": name, "status": "Ready"})).collect();
            jobs.push(json!({"name": name, "dependsOn": others}));
        }
        assert_eq!(late(json!({"replicatedJobs": jobs}), gangs), expected, "{depends_on:?} {gangs}");
    }
    let jobs = ["a", "b", "c", "d"].map(|name| json!({"name": name}));
    let in_order = json!({"replicatedJobs": jobs, "startupPolicy": {"startupPolicyOrder": "InOrder"}});
    assert_eq!(late(in_order, "a bd c"), "d");
}

fn late(spec: Value, gangs: &str) -> String {
    let set = train(&spec.to_string());
    let item = |gang: &str| json!({"targetReplicatedJobs": gang.chars().collect::<Vec<_>>()});
    let scheduling: Scheduling =
        serde_json::from_value(json!({"replicatedJobs": gangs.split(' ').map(item).collect::<Value>()}))
            .unwrap();
    let groups = groups(&set, &scheduling, SchedulerNames::default()).unwrap();
    late_joiners(&set.spec, &groups)
        .into_iter()
        .map(|at| set.spec.replicated_jobs[at].name.as_str())
        .collect()
}
