//! The YAML in a step, and the JobSet that `set` stands for.

use anyhow::{Context, Result, bail, ensure};
use jiff::SignedDuration;
use jobset_api::{
    Features,
    admission::{self, Findings},
};
use serde_json::{Value, json};

use crate::play::{NAMESPACE, SET, START};

/// Reads YAML in which `t=12` stands for the time 12 s after the case began.
pub(crate) fn yaml(text: &str) -> Result<Value> {
    let mut value = serde_saphyr::from_str(text).with_context(|| format!("cannot read {text}"))?;
    fill_in_times(&mut value);
    Ok(value)
}

fn fill_in_times(value: &mut Value) {
    match value {
        Value::String(text) => {
            if let Some(Ok(seconds)) = text.strip_prefix("t=").map(str::parse) {
                *value = json!(START + SignedDuration::from_secs(seconds));
            }
        }
        Value::Array(items) => items.iter_mut().for_each(fill_in_times),
        Value::Object(fields) => fields.values_mut().for_each(fill_in_times),
        Value::Null | Value::Bool(_) | Value::Number(_) => {}
    }
}

/// `sizes` are such as `w=3` for three Jobs of one pod, or `w=1x3` for one Job of three. Beside the fields of
/// a JobSet's spec, `spec` can have `job` and `pod` for those of every template, `metadata`, and the name of
/// a replicated Job for fields of that one.
pub(crate) fn job_set(sizes: &[&str], mut spec: Value) -> Result<Value> {
    let mut take = |key: &str| spec.as_object_mut().and_then(|spec| spec.remove(key)).unwrap_or(json!({}));
    let (job_fields, pod_fields, mut metadata) = (take("job"), take("pod"), take("metadata"));
    let mut replicated_jobs = Vec::new();
    for size in sizes {
        let (name, size) = size.split_once('=').context("write a replicated Job as w=3 or w=1x3")?;
        let (replicas, pods) = size.split_once('x').unwrap_or((size, "1"));
        let (replicas, pods): (u32, u32) = (replicas.parse()?, pods.parse()?);
        let mut pod = json!({"restartPolicy": "Never", "containers": [{"name": "main", "image": "worker"}]});
        json_patch::merge(&mut pod, &pod_fields);
        let mut job =
            json!({"backoffLimit": 0, "parallelism": pods, "completions": pods, "template": {"spec": pod}});
        json_patch::merge(&mut job, &job_fields);
        let mut replicated_job = json!({"name": name, "replicas": replicas, "template": {"spec": job}});
        json_patch::merge(&mut replicated_job, &take(name));
        replicated_jobs.push(replicated_job);
    }
    spec["replicatedJobs"] = replicated_jobs.into();
    (metadata["namespace"], metadata["name"]) = (NAMESPACE.into(), SET.into());
    let mut set = json!({"apiVersion": "jobset.x-k8s.io/v1alpha2", "kind": "JobSet", "metadata": metadata, "spec": spec});
    admit(admission::review(&set, Features::default()))?;
    admission::apply_defaults(&mut set);
    Ok(set)
}

pub(crate) fn check_update(old: &Value, new: &Value) -> Result<()> {
    ensure!(old != new, "the patch changes nothing");
    admit(admission::validate_update(new, old, Features::default()))
}

fn admit(findings: Findings) -> Result<()> {
    match findings.violations.first() {
        Some(violation) => bail!("admission refuses the set: {violation}"),
        None => Ok(()),
    }
}
