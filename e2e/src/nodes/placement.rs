//! Simulated nodes, and which of them a pod may use.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use crate::object::Object;

/// A simulated node.
#[derive(Clone, Debug)]
pub struct Node {
    pub(super) name: String,
    labels: BTreeMap<String, String>,
}

impl Node {
    /// A node with these labels and `kubernetes.io/hostname`.
    pub fn new(name: &str, labels: &[(&str, &str)]) -> Self {
        let labels = labels.iter().copied().chain([("kubernetes.io/hostname", name)]);
        Self {
            name: name.to_owned(),
            labels: labels.map(|(key, value)| (key.into(), value.into())).collect(),
        }
    }

    pub(super) fn manifest(&self) -> Value {
        let room = json!({"cpu": "64", "memory": "256Gi", "pods": "1000"});
        let ready = json!({"type": "Ready", "status": "True", "lastTransitionTime": super::status::now()});
        json!({
            "metadata": {"name": self.name, "labels": self.labels},
            "status": {"capacity": room, "allocatable": room, "conditions": [ready]},
        })
    }

    /// Whether the pod's node selector and required node affinity allow this node.
    pub(super) fn suits(&self, pod: &Value) -> bool {
        let mut selector = pod["spec"]["nodeSelector"].as_object().into_iter().flatten();
        let terms = pod.items(
            "/spec/affinity/nodeAffinity/requiredDuringSchedulingIgnoredDuringExecution/nodeSelectorTerms",
        );
        selector.all(|(key, wanted)| self.labels.get(key).is_some_and(|value| wanted == value))
            && (terms.is_empty() || terms.iter().any(|term| self.meets(term)))
    }

    fn meets(&self, term: &Value) -> bool {
        term.items("/matchExpressions").iter().all(|rule| holds(rule, self.labels.get(rule.text("/key"))))
            && term.items("/matchFields").iter().all(|rule| holds(rule, Some(&self.name)))
    }
}

fn holds(rule: &Value, value: Option<&String>) -> bool {
    let listed = value.is_some_and(|value| rule.items("/values").iter().any(|item| item == value));
    match rule.text("/operator") {
        "In" => listed,
        "NotIn" => !listed,
        "Exists" => value.is_some(),
        "DoesNotExist" => value.is_none(),
        other => panic!("the simulated nodes do not know the operator {other}"),
    }
}
