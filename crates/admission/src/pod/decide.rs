//! What a new pod needs, and the changes that give it that. Pods stay raw JSON, so no field is lost.

use jobset_api::keys;
use serde_json::{Value, json};

const COMPLETION_INDEX: &str = "batch.kubernetes.io/job-completion-index";
const REQUIRED: &str = "requiredDuringSchedulingIgnoredDuringExecution";

/// A pod's part in exclusive placement.
#[derive(Debug, PartialEq)]
pub(super) enum Role {
    /// Not a JobSet's, or placed by the node-selector strategy.
    Untouched,
    /// Shares its domain with anyone.
    Ordinary,
    /// Pod 0, for which the scheduler picks a free domain.
    Leader { topology: String },
    /// Goes where its leader went, which is much cheaper to schedule than an affinity.
    Follower { topology: String },
}

impl Role {
    pub(super) fn of(pod: &Value) -> Self {
        let annotation = |key: &str| pod["metadata"]["annotations"][key].as_str();
        if annotation(keys::JOBSET_NAME).is_none() || annotation(keys::NODE_SELECTOR_STRATEGY).is_some() {
            return Self::Untouched;
        }
        match annotation(keys::EXCLUSIVE_TOPOLOGY).map(str::to_owned) {
            None => Self::Ordinary,
            Some(topology) if annotation(COMPLETION_INDEX) == Some("0") => Self::Leader { topology },
            Some(topology) => Self::Follower { topology },
        }
    }
}

/// The UID of the pod's Job.
pub(super) fn owner(pod: &Value) -> Option<&str> {
    pod["metadata"]["ownerReferences"].as_array()?.iter().find(|owner| owner["controller"] == true)?["uid"]
        .as_str()
}

/// A label value cannot start with a minus sign.
fn priority(pod: &Value) -> Option<String> {
    Some(pod["spec"]["priority"].as_i64()?.to_string().replace('-', "n"))
}

pub(super) fn label_priority(pod: &mut Value) {
    if let Some(priority) = priority(pod) {
        *field_at(pod, &["metadata", "labels", keys::PRIORITY]) = priority.into();
    }
}

/// Draws a leader to the other pods of its Job, and keeps it from other Jobs of the same priority.
pub(super) fn lead(pod: &mut Value, topology: &str) {
    let job = pod["metadata"]["labels"][keys::JOB_KEY].as_str().unwrap_or_default().to_owned();
    let own = vec![json!({"key": keys::JOB_KEY, "operator": "In", "values": [job]})];
    let mut other_jobs = vec![
        json!({"key": keys::JOB_KEY, "operator": "Exists"}),
        json!({"key": keys::JOB_KEY, "operator": "NotIn", "values": [job]}),
    ];
    if let Some(priority) = priority(pod) {
        other_jobs.push(json!({"key": keys::PRIORITY, "operator": "In", "values": [priority]}));
    }
    for (kind, expressions) in [("podAffinity", own), ("podAntiAffinity", other_jobs)] {
        let term = json!({
            "labelSelector": {"matchExpressions": expressions},
            "topologyKey": topology,
            "namespaceSelector": {},
        });
        match field_at(pod, &["spec", "affinity", kind, REQUIRED]) {
            // The API server may call a webhook twice.
            Value::Array(terms) if terms.contains(&term) => {}
            Value::Array(terms) => terms.push(term),
            absent => *absent = json!([term]),
        }
    }
}

pub(super) fn follow(pod: &mut Value, topology: &str, domain: &str) {
    *field_at(pod, &["spec", "nodeSelector", topology]) = domain.into();
}

/// The value at `path`, made if need be. Plain indexing would panic on a value that is no object.
fn field_at<'a>(root: &'a mut Value, path: &[&str]) -> &'a mut Value {
    path.iter().fold(root, |parent, key| {
        if !parent.is_object() {
            *parent = json!({});
        }
        &mut parent[key]
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn annotations_decide_the_role() {
        let set = (keys::JOBSET_NAME, "js");
        let rack = (keys::EXCLUSIVE_TOPOLOGY, "rack");
        for (annotations, expected) in [
            (vec![], Role::Untouched),
            (vec![rack], Role::Untouched),
            (vec![set, rack, (keys::NODE_SELECTOR_STRATEGY, "")], Role::Untouched),
            (vec![set, (COMPLETION_INDEX, "0")], Role::Ordinary),
            (vec![set, rack, (COMPLETION_INDEX, "0")], Role::Leader { topology: "rack".into() }),
            (vec![set, rack, (COMPLETION_INDEX, "10")], Role::Follower { topology: "rack".into() }),
            (vec![set, rack], Role::Follower { topology: "rack".into() }),
        ] {
            let pod = json!({"metadata": {"annotations": Value::from_iter(annotations)}});
            assert_eq!(Role::of(&pod), expected, "{pod}");
        }
    }

    #[test]
    fn every_priority_is_a_valid_label_value() {
        for (priority, label) in [
            (Some(0), Some("0")),
            (Some(1000), Some("1000")),
            (Some(i32::MIN), Some("n2147483648")),
            (None, None),
        ] {
            let mut pod = json!({"spec": {"priority": priority}});
            label_priority(&mut pod);
            assert_eq!(pod["metadata"]["labels"][keys::PRIORITY].as_str(), label);
        }
    }

    #[test]
    fn a_leader_keeps_its_own_terms_and_gains_ours_once() {
        let mut pod = json!({
            "metadata": {"labels": {keys::JOB_KEY: "k"}},
            "spec": {"priority": -10, "affinity": {"podAffinity": {REQUIRED: ["own"]}, "future": 1}},
        });
        lead(&mut pod, "rack");
        lead(&mut pod, "rack");
        let term = |expressions| json!({"labelSelector": {"matchExpressions": expressions}, "topologyKey": "rack", "namespaceSelector": {}});
        let expected = json!({
            "future": 1,
            "podAffinity": {REQUIRED: ["own", term(json!([{"key": keys::JOB_KEY, "operator": "In", "values": ["k"]}]))]},
            "podAntiAffinity": {REQUIRED: [term(json!([
                {"key": keys::JOB_KEY, "operator": "Exists"},
                {"key": keys::JOB_KEY, "operator": "NotIn", "values": ["k"]},
                {"key": keys::PRIORITY, "operator": "In", "values": ["n10"]},
            ]))]},
        });
        assert_eq!(pod["spec"]["affinity"], expected);
    }

    #[test]
    fn values_of_the_wrong_shape_are_replaced() {
        for mut pod in [json!(7), json!({"spec": []}), json!({"spec": {"nodeSelector": "x", "affinity": 1}})]
        {
            lead(&mut pod, "rack");
            follow(&mut pod, "rack", "a");
            assert_eq!(pod["spec"]["nodeSelector"], json!({"rack": "a"}));
        }
    }
}
