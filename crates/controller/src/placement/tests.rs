//! The index, fed with pods as the server sends them.

use jobset_api::keys;
use serde_json::json;

use super::*;

fn pod(job: &str, index: u32, annotations: &[&str]) -> Child<Pod> {
    let mut pod = json!({"metadata": {
        "name": format!("{job}-{index}"),
        "uid": format!("{job}-{index}"),
        "ownerReferences": [{"kind": "Job", "uid": job, "controller": true}],
        "annotations": {"batch.kubernetes.io/job-completion-index": index.to_string()},
    }});
    for key in annotations {
        pod["metadata"]["annotations"][key] = "rack".into();
    }
    serde_json::from_value(pod).unwrap()
}

fn exclusive(job: &str, index: u32) -> Child<Pod> {
    pod(job, index, &[keys::EXCLUSIVE_TOPOLOGY])
}

fn due(placement: &Placement) -> Vec<String> {
    placement.index.lock().take_unchecked(Vec::new()).iter().map(ToString::to_string).collect()
}

#[test]
fn only_pods_of_the_default_strategy_are_kept_and_only_while_they_exist() {
    let placement = Placement::default();
    placement.pod_applied(&pod("a", 0, &[]));
    placement.pod_applied(&pod("a", 0, &[keys::EXCLUSIVE_TOPOLOGY, keys::NODE_SELECTOR_STRATEGY]));
    assert!(placement.index.lock().job("a").is_none());

    placement.pod_applied(&exclusive("a", 0));
    assert_eq!(placement.domain("a"), Err(NoDomain::Unscheduled("a-0".into())));
    placement.pod_deleted(&pod("a", 0, &[]));
    assert!(placement.index.lock().job("a").is_none());
    assert!(due(&placement).is_empty());
}

#[test]
fn a_job_is_checked_when_a_leader_or_a_follower_changes() {
    let placement = Placement::default();
    for index in [0, 1] {
        placement.pod_applied(&exclusive("a", index));
        assert_eq!(due(&placement), ["a"]);
        placement.pod_applied(&exclusive("a", index));
        assert!(due(&placement).is_empty());
    }
}

#[test]
fn a_list_takes_effect_at_its_end_and_drops_what_it_left_out() {
    let placement = Placement::default();
    placement.pod_applied(&exclusive("old", 0));
    placement.pods_listing();
    placement.pod_applied(&exclusive("new", 0));
    assert_eq!(placement.domain("old"), Err(NoDomain::Unscheduled("old-0".into())));
    assert!(due(&placement).is_empty());

    placement.pods_listed();
    assert_eq!(placement.domain("old"), Err(NoDomain::NoLeader));
    assert_eq!(due(&placement), ["new"]);
}

#[test]
fn the_misplaced_follower_of_a_copied_job_is_not_deleted() {
    for (job, deleted) in [("js-w-0", 1), ("debug-copy", 0)] {
        let placement = Placement::default();
        for index in ["0", "1"] {
            let pod = json!({
                "metadata": {
                    "name": index,
                    "uid": index,
                    "ownerReferences": [{"kind": "Job", "name": job, "uid": job, "controller": true}],
                    "labels": {keys::JOBSET_NAME: "js", keys::REPLICATED_JOB_NAME: "w", keys::JOB_INDEX: "0"},
                    "annotations": {"batch.kubernetes.io/job-completion-index": index, keys::EXCLUSIVE_TOPOLOGY: "rack"},
                },
                "spec": {"nodeName": "node", "nodeSelector": {"rack": "b"}},
            });
            placement.pod_applied(&serde_json::from_value(pod).unwrap());
        }
        let index = placement.index.lock();
        assert_eq!(index.job(job).unwrap().to_delete(|_| Some("a".into())).unwrap().len(), deleted, "{job}");
    }
}
