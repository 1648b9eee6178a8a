//! Bringing a suspended Job up to date with its template, and resuming it.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use jobset_api::editable::{CONTAINER_LISTS, LISTS, MAPS, RESOURCES};
use jobset_api::{JobTemplate, keys};
use serde_json::{Map, Value, json};

use super::{GangLink, JobBuilder, items, object};
use crate::JobRef;

/// The server refuses a Job whose annotations pass 256 KiB, and the user's own need room too.
const MAX_PARTS_BYTES: usize = 64 << 10;

/// A Job to resume.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Resume {
    /// The Job.
    pub job: JobRef,
    /// The Job's version, if it has a start time to clear.
    pub started_at_version: Option<u64>,
    /// Whether the template's requests or limits differ from those that the Job was given.
    pub resizes: bool,
    pub(crate) index: u32,
    pub(crate) builder: Arc<JobBuilder>,
}

/// Keys that the controller or Kubernetes put on pods, and that no template may change.
fn is_protected(key: &str) -> bool {
    [
        keys::JOBSET_NAME,
        keys::JOBSET_UID,
        keys::REPLICATED_JOB_NAME,
        keys::REPLICATED_JOB_REPLICAS,
        keys::JOB_INDEX,
        keys::GLOBAL_REPLICAS,
        keys::JOB_GLOBAL_INDEX,
        keys::GROUP_NAME,
        keys::GROUP_REPLICAS,
        keys::JOB_GROUP_INDEX,
        keys::JOB_KEY,
        keys::RESTART_ATTEMPT,
        keys::JOB_RESTART_ATTEMPT,
        keys::COORDINATOR,
        keys::EXCLUSIVE_TOPOLOGY,
        keys::NAMESPACED_JOB,
        "batch.kubernetes.io/controller-uid",
        "batch.kubernetes.io/job-name",
        "controller-uid",
        "job-name",
    ]
    .contains(&key)
}

/// What a pod template contributes, for the Job's annotation: the keys of its maps and the items of
/// its lists. `None` if that is nothing, or too much, in which case a resume only adds to the Job.
pub(super) fn parts(pod: &Value) -> Option<String> {
    let keys = MAPS.map(|[parent, map]| {
        (map, pod[parent][map].as_object().into_iter().flatten().map(|(key, _)| json!(key)).collect())
    });
    let lists = LISTS.map(|list| (list, items(&pod["spec"][list]).to_vec()));
    let parts: Map<_, _> = keys
        .into_iter()
        .chain(lists)
        .filter(|(_, values): &(_, Vec<Value>)| !values.is_empty())
        .map(|(name, values)| (name.to_owned(), values.into()))
        .collect();
    (!parts.is_empty()).then(|| Value::Object(parts).to_string()).filter(|text| text.len() <= MAX_PARTS_BYTES)
}

/// An item of a list in the form that the server stores, which has no empty strings.
fn stored_form(item: &Value) -> String {
    let fields =
        item.as_object().into_iter().flatten().filter(|(_, value)| **value != "" && !value.is_null());
    json!(fields.collect::<BTreeMap<_, _>>()).to_string()
}

fn stored_forms(list: &[Value]) -> HashSet<String> {
    list.iter().map(stored_form).collect()
}

impl Resume {
    /// The template that the Job is brought up to.
    pub fn template(&self) -> &JobTemplate {
        &self.builder.replicated_job.template
    }

    /// The Job as it should be written back, or `None` if `job` is another one, is no longer suspended,
    /// or has failed meanwhile and must be seen to have done so while suspended.
    pub(crate) fn apply(&self, mut job: Value) -> Option<Value> {
        let failed = items(&job["status"]["conditions"])
            .iter()
            .any(|c| c["status"] == "True" && (c["type"] == "FailureTarget" || c["type"] == "Failed"));
        if job["metadata"]["uid"] != *self.job.uid || job["spec"]["suspend"] != true || failed {
            return None;
        }
        let template = self.template().to_value();
        let wanted = &template["spec"]["template"];
        let given = job["metadata"]["annotations"][keys::TEMPLATE_PARTS].as_str();
        let given: Value = given.and_then(|text| serde_json::from_str(text).ok()).unwrap_or_default();

        let pod = object(&mut job, &["spec"]).entry("template").or_insert(Value::Null);
        for path @ [parent, name] in MAPS {
            let map = object(pod, &path);
            map.retain(|key, _| is_protected(key) || !items(&given[name]).iter().any(|old| old == key));
            for (key, value) in wanted[parent][name].as_object().into_iter().flatten() {
                if !(is_protected(key) && map.contains_key(key)) {
                    map.insert(key.clone(), value.clone());
                }
            }
        }
        for name in LISTS {
            let (current, new) = (items(&pod["spec"][name]), items(&wanted["spec"][name]));
            let (present, still_wanted) = (stored_forms(current), stored_forms(new));
            let dropped = &stored_forms(items(&given[name])) - &still_wanted;
            let kept = current.iter().filter(|item| !dropped.contains(&stored_form(item)));
            let added = new.iter().filter(|item| !present.contains(&stored_form(item)));
            let list: Vec<_> = kept.chain(added).cloned().collect();
            object(pod, &["spec"]).insert(name.into(), list.into());
        }
        if self.builder.copy_resources && self.resizes {
            copy_resources(object(pod, &["spec"]), &wanted["spec"]);
            super::supervisor::resize_install(&mut pod["spec"]);
        }

        if let Some(link) = GangLink::of_job(&self.builder.gang_links, self.index) {
            link.stamp_pod_metadata(&mut job);
        }
        self.builder.stamp_run(&mut job, &template);
        object(&mut job, &["metadata", "annotations"]).remove(keys::WAS_READY);
        object(&mut job, &["spec"]).insert("suspend".into(), false.into());
        Some(job)
    }
}

fn copy_resources(pod: &mut Map<String, Value>, wanted: &Value) {
    for list in CONTAINER_LISTS {
        for container in pod.get_mut(list).and_then(Value::as_array_mut).into_iter().flatten() {
            let Some(source) = items(&wanted[list]).iter().find(|c| c["name"] == container["name"]) else {
                continue;
            };
            let resources = object(container, &["resources"]);
            for field in RESOURCES {
                resources.insert(field.into(), source["resources"][field].clone());
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_list_is_not_copied_into_the_annotation() {
        let with = |count| parts(&json!({"spec": {"tolerations": vec![json!({"key": "a"}); count]}}));
        assert_eq!((with(1), with(30_000)), (Some(r#"{"tolerations":[{"key":"a"}]}"#.into()), None));
    }
}
