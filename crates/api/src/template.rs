//! Job and claim templates, kept as JSON so that fields of newer Kubernetes versions survive.

use std::borrow::Cow;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use k8s_openapi::api::batch::v1::JobTemplateSpec;
use k8s_openapi::api::core::v1::PersistentVolumeClaim;
use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::Value;

use crate::gang::PodScheduling;
use crate::{editable, keys};

/// A batch/v1 JobTemplateSpec. Clones share one compact text, and equal templates hash alike, so a
/// cache can keep one copy for many sets.
#[derive(Clone, Debug)]
pub struct JobTemplate(Arc<(Box<str>, TemplateFacts)>);

/// What the planner needs from a template, read once.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct TemplateFacts {
    /// `spec.parallelism`.
    pub parallelism: Option<i32>,
    /// `spec.completions`.
    pub completions: Option<i32>,
    /// Whether `spec.completionMode` is `Indexed`.
    pub indexed: bool,
    /// `spec.ttlSecondsAfterFinished`.
    pub ttl_seconds_after_finished: Option<i32>,
    /// The pods' `priorityClassName`.
    pub priority_class_name: Option<Box<str>>,
    /// The template's own exclusive-topology annotation.
    pub exclusive_topology: Option<Box<str>>,
    /// Whether the template has the annotation that selects the node-selector strategy.
    pub node_selector_strategy: bool,
    /// A digest of the pod labels, annotations, node selector, tolerations and scheduling gates.
    pub scheduling_digest: u64,
    /// A digest of the containers' requests and limits, by value.
    pub resources_digest: u64,
    /// Whether the pods have the label that Kueue gives them when it admits their set as a whole.
    pub admitted_by_kueue: bool,
    /// Whether the Job has the label that names a queue of Kueue.
    pub names_queue: bool,
    /// The pods' `terminationGracePeriodSeconds`.
    pub termination_grace_seconds: Option<i64>,
    /// `spec.podFailurePolicy`, as JSON.
    pub pod_failure_policy: Option<Box<str>>,
    /// The pods' scheduler, and the groups that the template puts them in.
    #[doc(hidden)]
    pub scheduling: PodScheduling,
    /// The number and the protocol of each port of the containers, in order. Init containers are left out.
    pub container_ports: Box<[(i32, Box<str>)]>,
}

impl JobTemplate {
    /// Wraps a template.
    pub fn new(template: &Value) -> Self {
        Self(Arc::new((template.to_string().into(), TemplateFacts::read(template))))
    }

    /// The whole template.
    pub fn to_value(&self) -> Value {
        // The text was written from a value, so it always parses.
        serde_json::from_str(&self.0.0).unwrap_or_default()
    }

    /// The fields that decisions depend on.
    pub fn facts(&self) -> &TemplateFacts {
        &self.0.1
    }

    /// Whether anything else holds this copy; a cache drops the ones that only it holds.
    pub fn is_shared(&self) -> bool {
        Arc::strong_count(&self.0) > 1
    }
}

impl TemplateFacts {
    fn read(template: &Value) -> Self {
        let (spec, annotations) = (&template["spec"], &template["metadata"]["annotations"]);
        let pod = &spec["template"];
        let int = |field: &str| spec[field].as_i64().and_then(|n| i32::try_from(n).ok());
        Self {
            parallelism: int("parallelism"),
            completions: int("completions"),
            indexed: spec["completionMode"] == "Indexed",
            ttl_seconds_after_finished: int("ttlSecondsAfterFinished"),
            priority_class_name: pod["spec"]["priorityClassName"].as_str().map(Into::into),
            exclusive_topology: annotations[keys::EXCLUSIVE_TOPOLOGY].as_str().map(Into::into),
            node_selector_strategy: annotations.get(keys::NODE_SELECTOR_STRATEGY).is_some(),
            admitted_by_kueue: pod["metadata"]["labels"].get("kueue.x-k8s.io/podset").is_some(),
            names_queue: template["metadata"]["labels"].get(keys::KUEUE_QUEUE_NAME).is_some(),
            termination_grace_seconds: pod["spec"]["terminationGracePeriodSeconds"].as_i64(),
            pod_failure_policy: spec.get("podFailurePolicy").map(|policy| policy.to_string().into()),
            scheduling_digest: editable::scheduling_digest(pod),
            resources_digest: editable::resources_digest(pod),
            scheduling: PodScheduling::read(pod),
            container_ports: container_ports(&pod["spec"]),
        }
    }
}

fn container_ports(pod: &Value) -> Box<[(i32, Box<str>)]> {
    let mut ports = Vec::new();
    for container in pod["containers"].as_array().into_iter().flatten() {
        for port in container["ports"].as_array().into_iter().flatten() {
            let protocol = port["protocol"].as_str().filter(|name| !name.is_empty()).unwrap_or("TCP");
            if let Some(number) = port["containerPort"].as_i64().and_then(|n| i32::try_from(n).ok()) {
                ports.push((number, protocol.into()));
            }
        }
    }
    ports.into()
}

impl PartialEq for JobTemplate {
    fn eq(&self, other: &Self) -> bool {
        self.0.0 == other.0.0
    }
}

impl Eq for JobTemplate {}

impl Hash for JobTemplate {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.0.0.hash(state);
    }
}

impl Serialize for JobTemplate {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.to_value().serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for JobTemplate {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        serde_json::Map::deserialize(deserializer).map(|map| Self::new(&Value::Object(map)))
    }
}

impl JsonSchema for JobTemplate {
    fn schema_name() -> Cow<'static, str> {
        "JobTemplate".into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        JobTemplateSpec::json_schema(generator)
    }
}

/// A core/v1 PersistentVolumeClaim.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(transparent)]
pub struct ClaimTemplate(#[schemars(with = "PersistentVolumeClaim")] Value);

impl ClaimTemplate {
    /// The whole template.
    pub fn as_value(&self) -> &Value {
        &self.0
    }

    /// `metadata.name`, by which containers mount the claim.
    pub fn name(&self) -> &str {
        self.0["metadata"]["name"].as_str().unwrap_or_default()
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn facts(pod_spec: Value) -> TemplateFacts {
        JobTemplate::new(&json!({"spec": {"template": {"spec": pod_spec}}})).facts().clone()
    }

    #[test]
    fn unknown_fields_survive() {
        let value = json!({"spec": {"fromTheFuture": {"a": 1}}});
        let template: JobTemplate = serde_json::from_value(value.clone()).unwrap();
        assert_eq!(serde_json::to_value(template).unwrap(), value);
    }

    #[test]
    fn digests_ignore_spelling_and_see_edits() {
        let pod = |cpu: Value, toleration: Value| {
            facts(
                json!({"tolerations": [toleration], "containers": [{"resources": {"limits": {"cpu": cpu}}}]}),
            )
        };
        let written = pod(json!(0.5), json!({"key": "gpu", "value": ""}));
        assert_eq!(written, pod(json!("500m"), json!({"key": "gpu"})));
        let edited = pod(json!("600m"), json!({"key": "tpu"}));
        assert_ne!(written.scheduling_digest, edited.scheduling_digest);
        assert_ne!(written.resources_digest, edited.resources_digest);
    }

    #[test]
    fn every_editable_part_is_in_the_digest_as_it_was_stored() {
        let pod = json!({
            "metadata": {"labels": {"l": "1"}, "annotations": {"n": "2"}},
            "spec": {"nodeSelector": {"s": "3"}, "tolerations": [{"key": "t", "value": ""}], "schedulingGates": [{"name": "g"}]},
        });
        let facts = JobTemplate::new(&json!({"spec": {"template": pod}})).facts().clone();
        assert_eq!(facts.scheduling_digest, 0xc367ee1348e158c9);
    }

    #[test]
    fn digests_keep_their_stored_values() {
        let facts =
            facts(json!({"nodeSelector": {"a": "b"}, "containers": [{"resources": {"limits": {"cpu": 1}}}]}));
        assert_eq!(
            (facts.scheduling_digest, facts.resources_digest),
            (0xbeeba95823f296b3, 0x485a61aa449a71b2)
        );
    }
}
