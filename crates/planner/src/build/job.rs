//! Building a Job.

use std::sync::{Arc, OnceLock};

use jobset_api::{JobSet, JobTemplate, Placement, ReplicatedJob, Supervisor, keys, names};
use serde_json::{Map, Value, json};

use super::parameters::{Parameters, add_variables};
use super::{AgentSetup, GangLink, append, items, object, owner_references, resume, write_digests};
use crate::Origin;

/// What the Jobs of one replicated Job have in common in one pass. The JSON is built when it is first
/// needed, which is outside the pass.
#[derive(Debug)]
pub(crate) struct JobBuilder {
    pub(crate) set: Arc<JobSet>,
    pub(crate) replicated_job: ReplicatedJob,
    pub(crate) position: usize,
    pub(crate) execution_attempt: Option<i32>,
    pub(crate) avoided_nodes: Vec<String>,
    pub(crate) always_label_job_attempt: bool,
    pub(crate) copy_resources: bool,
    pub(crate) gang_links: Vec<GangLink>,
    pub(crate) supervisor: Option<(Box<Supervisor>, Arc<AgentSetup>)>,
    /// As text, because a tree of JSON is many times its size.
    pub(crate) common: OnceLock<String>,
}

/// A Job to create.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct NewJob {
    /// Its name.
    pub name: Arc<str>,
    /// Its place and attempt.
    pub origin: Origin,
    /// Whether it is created suspended.
    pub suspend: bool,
    /// `None` unless it is part of a sweep.
    pub(crate) parameters: Option<Parameters>,
    pub(crate) builder: Arc<JobBuilder>,
}

const METADATA: [&[&str]; 2] = [&["metadata"], &["spec", "template", "metadata"]];
const POD_SPEC: &[&str] = &["spec", "template", "spec"];

fn stamp(job: &mut Value, maps: &[&str], pairs: &[(&str, String)]) {
    for path in METADATA {
        for map in maps {
            let target = object(job, &[path, &[map]].concat());
            target.extend(pairs.iter().map(|(key, value)| ((*key).into(), value.as_str().into())));
        }
    }
}

impl JobBuilder {
    /// The number of Jobs in the first `count` replicated Jobs: in all of them, and in this one's group.
    fn jobs_before(&self, count: usize) -> (i64, i64) {
        self.set.spec.replicated_jobs.iter().take(count).fold((0, 0), |(all, group), replicated_job| {
            let replicas = i64::from(replicated_job.replicas.max(0));
            (
                all + replicas,
                group
                    + if replicated_job.group_name == self.replicated_job.group_name { replicas } else { 0 },
            )
        })
    }

    fn build_common(&self) -> Value {
        let (set, replicated_job) = (&*self.set, &self.replicated_job);
        let set_name = set.metadata.name.clone().unwrap_or_default();
        let template = replicated_job.template.to_value();
        let mut job = json!({
            "apiVersion": "batch/v1",
            "kind": "Job",
            "metadata": {
                "namespace": set.metadata.namespace,
                "labels": template["metadata"]["labels"],
                "annotations": template["metadata"]["annotations"],
                "ownerReferences": owner_references(set),
            },
            "spec": template["spec"],
        });
        // It is put back once the outcome is recorded; else the Job could vanish unseen and run again.
        object(&mut job, &["spec"]).remove("ttlSecondsAfterFinished");

        let (all, group) = self.jobs_before(usize::MAX);
        let mut pairs = vec![
            (keys::JOBSET_NAME, set_name.clone()),
            (keys::JOBSET_UID, set.metadata.uid.clone().unwrap_or_default()),
            (keys::REPLICATED_JOB_NAME, replicated_job.name.clone()),
            (keys::REPLICATED_JOB_REPLICAS, replicated_job.replicas.to_string()),
            (keys::GLOBAL_REPLICAS, all.to_string()),
            (keys::GROUP_NAME, replicated_job.group_name.clone()),
            (keys::GROUP_REPLICAS, group.to_string()),
        ];
        pairs.extend(names::coordinator(set).map(|address| (keys::COORDINATOR, address)));
        stamp(&mut job, &["labels", "annotations"], &pairs);

        let mut notes = Vec::new();
        if let Some(placement) = Placement::of(set, replicated_job) {
            notes.push((keys::EXCLUSIVE_TOPOLOGY, placement.topology.to_owned()));
            if placement.by_node_selector {
                let own = template["metadata"]["annotations"][keys::NODE_SELECTOR_STRATEGY].as_str();
                let inherited =
                    || Some(set.metadata.annotations.as_ref()?.get(keys::NODE_SELECTOR_STRATEGY)?.as_str());
                notes.push((
                    keys::NODE_SELECTOR_STRATEGY,
                    own.or_else(inherited).unwrap_or_default().to_owned(),
                ));
            }
        }
        stamp(&mut job, &["annotations"], &notes);
        self.stamp_run(&mut job, &template);

        let pod = object(&mut job, POD_SPEC);
        if set.spec.network.as_ref().is_some_and(|network| network.enable_dns_hostnames == Some(true)) {
            pod.insert("subdomain".into(), names::subdomain(set).into());
        }
        for claim in set.spec.volume_claim_policies.iter().flat_map(|policy| &policy.templates) {
            if mounts(&template["spec"]["template"]["spec"], claim.name()) {
                let source = json!({"claimName": names::claim(claim.name(), &set_name)});
                append(pod, "volumes", json!({"name": claim.name(), "persistentVolumeClaim": source}));
            }
        }
        if let Some((supervisor, setup)) = &self.supervisor {
            setup.inject(supervisor, pod);
        }
        avoid(&mut job, &self.avoided_nodes);
        job
    }

    /// Notes on a Job which run it is for and what it took from the template.
    pub(super) fn stamp_run(&self, job: &mut Value, template: &Value) {
        if let Some(attempt) = self.execution_attempt {
            stamp(job, &["annotations"], &[(keys::EXECUTION_ATTEMPT, attempt.to_string())]);
        }
        let notes = object(job, &["metadata", "annotations"]);
        notes.insert(
            keys::TEMPLATE_DIGEST.into(),
            write_digests(super::digests(&self.replicated_job.template)).into(),
        );
        match resume::parts(&template["spec"]["template"]) {
            Some(parts) => notes.insert(keys::TEMPLATE_PARTS.into(), parts.into()),
            None => notes.remove(keys::TEMPLATE_PARTS),
        };
    }
}

impl NewJob {
    /// The template that it is made from.
    pub fn template(&self) -> &JobTemplate {
        &self.builder.replicated_job.template
    }

    /// The whole object.
    pub fn body(&self) -> Value {
        let builder = &*self.builder;
        let namespace = builder.set.metadata.namespace.as_deref().unwrap_or_default();
        let common = builder.common.get_or_init(|| builder.build_common().to_string());
        // The text was written from a value, so it always parses.
        let mut job: Value = serde_json::from_str(common).unwrap_or_default();
        object(&mut job, &["metadata"]).insert("name".into(), self.name.as_ref().into());
        object(&mut job, &["spec"]).insert("suspend".into(), self.suspend.into());

        let index = i64::from(self.origin.index);
        let (all, group) = builder.jobs_before(builder.position);
        let mut pairs = vec![
            (keys::JOB_INDEX, index.to_string()),
            (keys::JOB_GLOBAL_INDEX, (all + index).to_string()),
            (keys::JOB_GROUP_INDEX, (group + index).to_string()),
            (keys::JOB_KEY, names::job_key(namespace, &self.name)),
            (keys::RESTART_ATTEMPT, self.origin.attempt.unwrap_or(0).to_string()),
        ];
        // Without the label a restarted Job would read as attempt 0, and be replaced for ever.
        if builder.always_label_job_attempt || self.origin.job_attempt > 0 {
            pairs.push((keys::JOB_RESTART_ATTEMPT, self.origin.job_attempt.to_string()));
        }
        stamp(&mut job, &["labels", "annotations"], &pairs);
        if let Some(link) = GangLink::of_job(&builder.gang_links, self.origin.index) {
            link.stamp(&mut job);
        }
        if let Some(parameters) = &self.parameters {
            add_variables(&mut job, self.origin.index, parameters);
        }

        if Placement::of(&builder.set, &builder.replicated_job)
            .is_some_and(|placement| placement.by_node_selector)
        {
            let reserved = names::namespaced_job(namespace, &self.name);
            object(&mut job, &[POD_SPEC, &["nodeSelector"]].concat())
                .insert(keys::NAMESPACED_JOB.into(), reserved.into());
            let toleration =
                json!({"key": keys::NO_SCHEDULE_TAINT, "operator": "Exists", "effect": "NoSchedule"});
            append(object(&mut job, POD_SPEC), "tolerations", toleration);
        }
        job
    }
}

fn mounts(pod: &Value, volume: &str) -> bool {
    let containers = items(&pod["initContainers"]).iter().chain(items(&pod["containers"]));
    containers.flat_map(|container| items(&container["volumeMounts"])).any(|mount| mount["name"] == volume)
}

/// Terms are alternatives, so each must rule the nodes out; and a field selector takes one value.
fn avoid(job: &mut Value, nodes: &[String]) {
    if nodes.is_empty() {
        return;
    }
    let path =
        [POD_SPEC, &["affinity", "nodeAffinity", "requiredDuringSchedulingIgnoredDuringExecution"]].concat();
    let required = object(job, &path);
    let mut terms = required.get("nodeSelectorTerms").map(items).unwrap_or_default().to_vec();
    if terms.is_empty() {
        terms.push(Value::Object(Map::new()));
    }
    for term in &mut terms {
        for node in nodes {
            append(
                object(term, &[]),
                "matchFields",
                json!({"key": "metadata.name", "operator": "NotIn", "values": [node]}),
            );
        }
    }
    required.insert("nodeSelectorTerms".into(), terms.into());
}
