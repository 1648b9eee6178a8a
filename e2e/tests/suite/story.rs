//! Short ways to write a JobSet named `js`, and the steps that many stories about it share.

use jobset_e2e::{Bed, Fate, JOBS, JOBSETS, Object, yaml};
use serde_json::{Value, json};

/// The first attempt of the set and of the Job.
pub(crate) const FIRST: (u32, u32) = (0, 0);

/// One replicated Job.
pub(crate) struct ReplicatedJob(Value);

/// Jobs of one pod each, which fail when that pod does.
pub(crate) fn replicated_job(name: &str, replicas: u32) -> ReplicatedJob {
    let pod = json!({"restartPolicy": "Never", "containers": [{"name": "main", "image": "busybox"}]});
    let job = json!({"completionMode": "Indexed", "backoffLimit": 0, "template": {"spec": pod}});
    ReplicatedJob(json!({"name": name, "replicas": replicas, "template": {"spec": job}})).pods(1)
}

impl ReplicatedJob {
    pub(crate) fn pods(self, count: u32) -> Self {
        self.job(&format!("{{completions: {count}, parallelism: {count}}}"))
    }

    /// Merges YAML into the replicated Job.
    pub(crate) fn with(self, fields: &str) -> Self {
        self.merge("", fields)
    }

    /// Merges YAML into the Job's spec.
    pub(crate) fn job(self, fields: &str) -> Self {
        self.merge("/template/spec", fields)
    }

    /// Merges YAML into the pod's spec.
    pub(crate) fn pod(self, fields: &str) -> Self {
        self.merge("/template/spec/template/spec", fields)
    }

    fn merge(mut self, pointer: &str, fields: &str) -> Self {
        json_patch::merge(self.0.pointer_mut(pointer).unwrap(), &yaml(fields));
        self
    }
}

/// The JobSet `js`, with the rest of its spec in YAML.
pub(crate) fn manifest(replicated_jobs: impl IntoIterator<Item = ReplicatedJob>, spec: &str) -> Value {
    let mut spec = yaml(spec);
    spec["replicatedJobs"] = replicated_jobs.into_iter().map(|replicated_job| replicated_job.0).collect();
    json!({"apiVersion": "jobset.x-k8s.io/v1alpha2", "kind": "JobSet", "metadata": {"name": "js"}, "spec": spec})
}

pub(crate) async fn submit(
    bed: &Bed,
    replicated_jobs: impl IntoIterator<Item = ReplicatedJob>,
    spec: &str,
) -> Value {
    bed.api.create(JOBSETS, &manifest(replicated_jobs, spec)).await
}

/// A new bed with `js` submitted to it.
pub(crate) async fn start(replicated_jobs: impl IntoIterator<Item = ReplicatedJob>, spec: &str) -> Bed {
    let bed = Bed::new().await;
    submit(&bed, replicated_jobs, spec).await;
    bed
}

/// The same, with the fate of every pod decided beforehand.
pub(crate) async fn start_scripted(
    replicated_jobs: impl IntoIterator<Item = ReplicatedJob>,
    spec: &str,
    script: impl FnMut(&Value) -> Fate + Send + 'static,
) -> Bed {
    let bed = Bed::new().await;
    bed.nodes.script(script);
    submit(&bed, replicated_jobs, spec).await;
    bed
}

/// Waits until one of a replicated Job's counts, such as `ready`, has this value.
pub(crate) async fn until_count(bed: &Bed, replicated_job: &str, count: &str, value: u32) -> Value {
    bed.until_set("js", &format!("{replicated_job} has {count} = {value}"), |set| {
        set.replicated_job(replicated_job)[count] == value
    })
    .await
}

pub(crate) async fn until_message(bed: &Bed, part: &str) -> Value {
    let says = |set: &Value| set.text("/status/message").contains(part);
    bed.until_set("js", &format!("a message with {part:?}"), says).await
}

/// Waits until `js` fails, which must be for `reason`.
pub(crate) async fn until_failed(bed: &Bed, reason: &str) -> Value {
    let set = bed.until_phase("js", "Failed").await;
    assert_eq!(set.condition("Failed")["reason"], reason, "{:#}", set["status"]);
    set
}

/// Waits until `js` has recorded this many failures, and returns the newest.
pub(crate) async fn until_failure(bed: &Bed, count: usize) -> Value {
    let set = bed.until_set("js", "a failure", |set| set.items("/status/failures").len() >= count).await;
    assert_eq!(set.items("/status/failures").len(), count, "{:#}", set["status"]);
    set["status"]["failures"][count - 1].clone()
}

/// Ends pods of the first attempt while no controller runs, so that one pass sees all of it.
pub(crate) async fn end_together(bed: &Bed, endings: &[(impl AsRef<str>, Fate)]) {
    for (job, _) in endings {
        bed.running(job.as_ref(), FIRST).await;
    }
    bed.controller.kill();
    for (job, fate) in endings {
        bed.end(job.as_ref(), FIRST, fate.clone()).await;
    }
    for (job, _) in endings {
        bed.until_job(job.as_ref(), "finished", |job| job.is("Failed") || job.is("Complete")).await;
    }
    bed.controller.start();
}

/// Asserts that `value` has at least the fields of the YAML `expected`. A null stands for an absent field.
#[track_caller]
pub(crate) fn assert_has(value: &Value, expected: &str) {
    let mut merged = value.clone();
    json_patch::merge(&mut merged, &yaml(expected));
    assert!(merged == *value, "expected {expected}\nin {value:#}");
}

#[track_caller]
pub(crate) fn assert_mentions(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "{part:?} is not in {text:?}");
    }
}

/// Fails a Job as the Job controller would, without needing that controller.
pub(crate) async fn doom(bed: &Bed, job: &str) {
    let condition = json!({"type": "FailureTarget", "status": "True", "reason": "BackoffLimitExceeded"});
    bed.api.patch(JOBS, &format!("{job}/status"), json!({"status": {"conditions": [condition]}})).await;
}
