//! The Job controller, for Indexed Jobs. It replaces a pod with no delay.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use jobset_memory_api::{HttpRequest, Object, Propagation, Server, Status};
use jobset_planner::Verb;
use serde_json::{Value, json};

use super::{has_condition, items, kubelet::is_live, now, patch_status, set_condition};

const TRACKING: &str = "batch.kubernetes.io/job-tracking";
const INDEX: &str = "batch.kubernetes.io/job-completion-index";

#[derive(Default)]
pub(super) struct JobController {
    /// By the Job's UID.
    tallies: BTreeMap<Arc<str>, Tally>,
    /// How many pods there have been under each Job's name and index.
    created: BTreeMap<String, u8>,
}

#[derive(Default)]
struct Tally {
    succeeded: BTreeSet<u64>,
    failed: u64,
}

impl JobController {
    pub(super) fn sync(&mut self, server: &mut Server) {
        let mut pods_by_job = BTreeMap::<Arc<str>, Vec<Arc<Object>>>::new();
        for pod in server.list("Pod") {
            let job = pod.controller().map(|owner| owner.uid.clone()).unwrap_or_default();
            pods_by_job.entry(job).or_default().push(pod.clone());
        }
        for job in server.list("Job").cloned().collect::<Vec<_>>() {
            let pods = pods_by_job.remove(&job.uid).unwrap_or_default();
            self.sync_job(server, &job, &pods);
        }
        for orphan in pods_by_job.values().flatten() {
            untrack(server, orphan);
        }
    }

    fn sync_job(&mut self, server: &mut Server, job: &Object, pods: &[Arc<Object>]) {
        let before = server.version();
        self.count_ended_pods(server, job, pods);
        let tally = self.tallies.entry(job.uid.clone()).or_default();
        let (succeeded, failed) = (tally.succeeded.clone(), tally.failed);
        let active: Vec<_> = pods.iter().filter(|pod| is_live(pod) && pod.deletion.is_none()).collect();
        let ready = active.iter().filter(|pod| has_condition(pod, "Ready")).count();
        let counts =
            json!({"active": active.len(), "ready": ready, "succeeded": succeeded.len(), "failed": failed});
        patch_status(server, job, counts);
        if server.version() != before || has_condition(job, "Failed") || has_condition(job, "Complete") {
            return;
        }

        let completions = job.spec["completions"].as_u64().unwrap_or(1);
        let is_failing = has_condition(job, "FailureTarget");
        let mut taken = BTreeSet::new();
        for pod in &active {
            let is_surplus = index_of(pod) >= completions || !taken.insert(index_of(pod));
            if is_failing || job.spec["suspend"] == true || is_surplus {
                // Suspended and surplus pods are no failures.
                if !is_failing {
                    untrack(server, pod);
                }
                server.delete(pod, Propagation::Background, None);
            }
        }
        if is_failing {
            if !pods.iter().any(|pod| is_live(pod)) {
                let target =
                    items(&job.status["conditions"]).iter().find(|one| one["type"] == "FailureTarget");
                let [reason, message] =
                    ["reason", "message"].map(|key| target.unwrap()[key].as_str().unwrap());
                set_condition(server, job, "Failed", "True", reason, message);
            }
        } else if succeeded.len() as u64 >= completions {
            for kind in ["SuccessCriteriaMet", "Complete"] {
                set_condition(server, job, kind, "True", "CompletionsReached", "");
            }
        } else if job.spec["suspend"] == true {
            if active.is_empty() {
                set_condition(server, job, "Suspended", "True", "JobSuspended", "");
            }
        } else if job.deletion.is_none() {
            if job.status["startTime"].is_null() || has_condition(job, "Suspended") {
                patch_status(server, job, json!({"startTime": now(server)}));
            }
            if has_condition(job, "Suspended") {
                set_condition(server, job, "Suspended", "False", "JobResumed", "");
            }
            self.create_pods(server, job, pods, (0..completions).filter(|index| !succeeded.contains(index)));
        }
    }

    fn count_ended_pods(&mut self, server: &mut Server, job: &Object, pods: &[Arc<Object>]) {
        let tally = self.tallies.entry(job.uid.clone()).or_default();
        for pod in pods.iter().filter(|pod| pod.has_finalizer(TRACKING) && !holds_its_index(job, pod)) {
            if pod.status["phase"] == "Succeeded" {
                tally.succeeded.insert(index_of(pod));
            } else {
                match failure_rule(job, pod) {
                    Some((action, _)) if action == "Ignore" => {}
                    Some((action, message)) if action == "FailJob" => {
                        tally.failed += 1;
                        fail(server, job, "PodFailurePolicy", &message);
                    }
                    Some(_) | None => tally.failed += 1,
                }
            }
            untrack(server, pod);
        }
        if tally.failed > job.spec["backoffLimit"].as_u64().unwrap_or(6) {
            fail(server, job, "BackoffLimitExceeded", "Job has reached the specified backoff limit");
        }
    }

    fn create_pods(
        &mut self,
        server: &mut Server,
        job: &Object,
        pods: &[Arc<Object>],
        open: impl Iterator<Item = u64>,
    ) {
        let template = &job.spec["template"];
        if let Some(class) = template["spec"]["priorityClassName"].as_str()
            && server.get("PriorityClass", "", class).is_none()
        {
            return report_refusal(server, job, &format!("no PriorityClass with name {class} was found"));
        }
        let taken: BTreeSet<_> =
            pods.iter().filter(|pod| holds_its_index(job, pod)).map(|pod| index_of(pod)).collect();
        let parallelism = usize::try_from(job.spec["parallelism"].as_u64().unwrap_or(1)).unwrap();
        for index in open.filter(|index| !taken.contains(index)).take(parallelism.saturating_sub(taken.len()))
        {
            self.create_pod(server, job, index);
        }
    }

    /// As when the answer to the pod's create was lost.
    pub(super) fn create_twin(&mut self, server: &mut Server, pod: &Object) {
        let owner = pod.controller().unwrap();
        let job = server.get("Job", &pod.namespace, &owner.name).unwrap().clone();
        self.create_pod(server, &job, index_of(pod));
    }

    fn create_pod(&mut self, server: &mut Server, job: &Object, index: u64) {
        let template = &job.spec["template"];
        let stem = format!("{}-{index}", job.name);
        let earlier = self.created.entry(stem.clone()).or_default();
        let suffix = char::from(b'a' + *earlier).to_string().repeat(5);
        let mut pod = json!({
            "apiVersion": "v1", "kind": "Pod", "metadata": template["metadata"], "spec": template["spec"],
            "status": {"phase": "Pending"},
        });
        let metadata = json!({
            "namespace": job.namespace, "name": format!("{stem}-{suffix}"), "generateName": format!("{stem}-"),
            "ownerReferences": [job.as_controller()], "finalizers": [TRACKING],
            "labels": {INDEX: index.to_string()}, "annotations": {INDEX: index.to_string()},
        });
        json_patch::merge(&mut pod["metadata"], &metadata);
        server.put(pod).unwrap();
        *earlier += 1;
    }
}

/// A pod that is being deleted has failed already, unless its Job waits for it to end.
fn holds_its_index(job: &Object, pod: &Object) -> bool {
    let waits = !job.spec["podFailurePolicy"].is_null() || job.spec["podReplacementPolicy"] == "Failed";
    is_live(pod) && (waits || pod.deletion.is_none())
}

fn index_of(pod: &Object) -> u64 {
    pod.label(INDEX).and_then(|index| index.parse().ok()).unwrap_or(0)
}

fn untrack(server: &mut Server, pod: &Object) {
    server.edit(pod, |pod| pod.finalizers.retain(|finalizer| finalizer != TRACKING));
}

/// The action of the first rule of the `podFailurePolicy` that matches, and Kubernetes' message for it.
fn failure_rule(job: &Object, pod: &Object) -> Option<(Value, String)> {
    let name = format!("{}/{}", pod.namespace, pod.name);
    for (position, rule) in items(&job.spec["podFailurePolicy"]["rules"]).iter().enumerate() {
        let found = |what: String| {
            let action = rule["action"].as_str().unwrap_or_default();
            Some((rule["action"].clone(), format!("{what} matching {action} rule at index {position}")))
        };
        for kind in items(&rule["onPodConditions"]).iter().filter_map(|wanted| wanted["type"].as_str()) {
            if has_condition(pod, kind) {
                return found(format!("Pod {name} has condition {kind}"));
            }
        }
        let codes = &rule["onExitCodes"];
        for container in items(&pod.status["containerStatuses"]) {
            let code = &container["state"]["terminated"]["exitCode"];
            let has_failed = code.is_number() && *code != 0;
            if has_failed
                && codes.is_object()
                && items(&codes["values"]).contains(code) == (codes["operator"] == "In")
            {
                let container = container["name"].as_str().unwrap_or_default();
                return found(format!("Container {container} for pod {name} failed with exit code {code}"));
            }
        }
    }
    None
}

pub(crate) fn fail(server: &mut Server, job: &Object, reason: &str, message: &str) {
    set_condition(server, job, "FailureTarget", "True", reason, message);
}

/// An Event is the only trace that a refused pod leaves.
fn report_refusal(server: &mut Server, job: &Object, why: &str) {
    let name = format!("{}.{}", job.name, job.uid);
    if server.get("Event", &job.namespace, &name).is_none() {
        let event = json!({
            "apiVersion": "v1", "kind": "Event", "metadata": {"namespace": job.namespace, "name": name},
            "involvedObject": {
                "apiVersion": "batch/v1", "kind": "Job", "namespace": job.namespace, "name": job.name, "uid": job.uid,
            },
            "type": "Warning", "reason": "FailedCreate", "source": {"component": "job-controller"},
            "message": format!("Error creating: pods \"{}-0-\" is forbidden: {why}", job.name),
            "firstTimestamp": now(server), "lastTimestamp": now(server), "count": 1,
        });
        server.put(event).unwrap();
    }
}

/// As a user does to debug a Job: the same labels, another name, and no owner.
pub(crate) fn copy(server: &mut Server, job: &Object, name: &str) -> Result<(), Status> {
    let copy = json!({
        "apiVersion": "batch/v1", "kind": "Job", "spec": job.spec,
        "metadata": {"name": name, "labels": job.labels, "annotations": job.annotations},
    });
    let path = format!("/apis/batch/v1/namespaces/{}/jobs", job.namespace);
    server.serve(HttpRequest::new(Verb::Post, path, copy)).map(drop)
}
