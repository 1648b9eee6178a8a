//! Shorthand for the fields that tests read most.

use jiff::Timestamp;
use serde_json::Value;

/// Accessors on a Kubernetes object. What is absent reads as empty, null or 0.
pub trait Object {
    /// The string at a JSON pointer, such as `/status/message`.
    fn text(&self, pointer: &str) -> &str;
    /// The list at a JSON pointer.
    fn items(&self, pointer: &str) -> &[Value];
    /// The integer at a JSON pointer.
    fn number(&self, pointer: &str) -> i64;

    /// The time at a JSON pointer.
    fn time(&self, pointer: &str) -> Option<Timestamp> {
        self.text(pointer).parse().ok()
    }
    /// `metadata.name`.
    fn name(&self) -> &str {
        self.text("/metadata/name")
    }
    /// `metadata.uid`.
    fn uid(&self) -> &str {
        self.text("/metadata/uid")
    }
    /// `metadata.resourceVersion`. One etcd numbers all writes, so it orders objects of any kind.
    fn version(&self) -> u64 {
        self.text("/metadata/resourceVersion").parse().unwrap_or(0)
    }
    /// `status.phase` of a JobSet or a pod.
    fn phase(&self) -> &str {
        self.text("/status/phase")
    }
    /// Whether it has a deletion timestamp.
    fn is_deleting(&self) -> bool {
        !self.text("/metadata/deletionTimestamp").is_empty()
    }
    /// The value of a label.
    fn label(&self, key: &str) -> &str {
        self.text(&format!("/metadata/labels/{}", key.replace('/', "~1")))
    }
    /// The value of an annotation.
    fn annotation(&self, key: &str) -> &str {
        self.text(&format!("/metadata/annotations/{}", key.replace('/', "~1")))
    }
    /// The condition of that type.
    fn condition(&self, kind: &str) -> &Value {
        self.items("/status/conditions").iter().find(|item| item["type"] == kind).unwrap_or(&Value::Null)
    }
    /// Whether the condition of that type is true.
    fn is(&self, kind: &str) -> bool {
        self.condition(kind)["status"] == "True"
    }
    /// A JobSet's status of one replicated Job.
    fn replicated_job(&self, name: &str) -> &Value {
        let statuses = self.items("/status/replicatedJobsStatus");
        statuses.iter().find(|item| item["name"] == name).unwrap_or(&Value::Null)
    }
    /// The former name of [`Object::replicated_job`].
    #[deprecated(note = "use `replicated_job`")]
    fn entry(&self, name: &str) -> &Value {
        self.replicated_job(name)
    }
    /// The whole-set attempt and the Job's own attempt that a Job or a pod belongs to.
    fn attempt(&self) -> (u32, u32) {
        let read = |key| self.label(key).parse().unwrap_or(0);
        (read("jobset.sigs.k8s.io/restart-attempt"), read("jobset.sigs.k8s.io/job-restart-attempt"))
    }
    /// The `job-index` of a Job or a pod.
    fn job_index(&self) -> u32 {
        self.label("jobset.sigs.k8s.io/job-index").parse().unwrap_or(0)
    }
    /// The name of a pod's Job.
    fn job(&self) -> &str {
        self.label("batch.kubernetes.io/job-name")
    }
    /// A pod's completion index.
    fn pod_index(&self) -> u32 {
        self.annotation("batch.kubernetes.io/job-completion-index").parse().unwrap_or(0)
    }
    /// A pod's node.
    fn node(&self) -> &str {
        self.text("/spec/nodeName")
    }
    /// Whether a pod is running and has not been told to stop.
    fn is_running(&self) -> bool {
        self.phase() == "Running" && !self.is_deleting()
    }
    /// Whether a pod is in a final phase.
    fn has_ended(&self) -> bool {
        matches!(self.phase(), "Succeeded" | "Failed")
    }
}

impl Object for Value {
    fn text(&self, pointer: &str) -> &str {
        self.pointer(pointer).and_then(Value::as_str).unwrap_or_default()
    }
    fn items(&self, pointer: &str) -> &[Value] {
        self.pointer(pointer).and_then(Value::as_array).map_or(&[], Vec::as_slice)
    }
    fn number(&self, pointer: &str) -> i64 {
        self.pointer(pointer).and_then(Value::as_i64).unwrap_or_default()
    }
}
