//! Requests as HTTP calls.

use jobset_api::{ExtendedJobSet, JobSet, SpecExtensions, StatusExtensions, keys};
use serde::Deserialize;
use serde_json::{Value, json};

use super::{GangAction, GangRequest, JobEdit, Kind, Reply, Request, TRACKING_FINALIZER};
use crate::build::owner_references;
use crate::observed::EventList;
use crate::{Child, JobRef, Pod};

/// An HTTP method, and for a patch its content type.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs, reason = "the names are HTTP's and Kubernetes'")]
pub enum Verb {
    Get,
    Post,
    Put,
    MergePatch,
    StrategicPatch,
    Delete,
}

/// One HTTP call. Reads must be consistent ones: no `resourceVersion` parameter.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Call {
    /// The method.
    pub verb: Verb,
    /// The kind.
    pub kind: Kind,
    /// The path, without a query.
    pub path: String,
    /// The `labelSelector` parameter, not yet URL-encoded.
    pub selector: Option<String>,
    /// The `fieldSelector` parameter, likewise.
    pub field_selector: Option<String>,
    /// The JSON body.
    pub body: Option<Value>,
}

impl Request {
    /// The call for this request of `set`, of which only the namespace, name, UID and subdomain are read.
    pub fn call(&self, set: &JobSet) -> Call {
        use {Kind::*, Verb::*};
        let meta = &set.metadata;
        let [namespace, name, uid] =
            [&meta.namespace, &meta.name, &meta.uid].map(|f| f.as_deref().unwrap_or_default());
        let call = |verb, kind: Kind, tail: &str, body| {
            let slash = if tail.is_empty() { "" } else { "/" };
            Call {
                verb,
                kind,
                path: format!("{}{slash}{}", kind.collection(namespace), escape(tail)),
                selector: None,
                field_selector: None,
                body,
            }
        };
        let status_of = |call: Call| Call { path: call.path + "/status", ..call };
        let pods = |verb, selector| Call { selector: Some(selector), ..call(verb, Pod, "", None) };
        match self {
            Self::GetSet => call(Get, JobSet, name, None),
            // The server takes only the status from a write to this subresource.
            Self::SaveStatus(save) => status_of(call(
                Put,
                JobSet,
                name,
                Some(json!({
                    "apiVersion": "jobset.x-k8s.io/v1alpha2",
                    "kind": "JobSet",
                    "metadata": {"name": name, "namespace": namespace, "uid": uid, "resourceVersion": save.version},
                    "status": save.whole_status(),
                })),
            )),
            Self::DeleteSet(version) => call(
                Delete,
                JobSet,
                name,
                Some(json!({
                    "propagationPolicy": "Foreground",
                    "preconditions": {"uid": uid, "resourceVersion": version},
                })),
            ),
            Self::CreateService(body) => call(Post, Service, "", Some(body.clone())),
            Self::GetService(name) => call(Get, Service, name, None),
            Self::PatchService(patch) => {
                call(MergePatch, Service, jobset_api::names::subdomain(set), Some(patch.clone()))
            }
            Self::Gang(GangRequest { kind, name, action }) => match action {
                GangAction::Read => call(Get, *kind, name, None),
                GangAction::Create(body) => call(Post, *kind, "", Some(body.clone())),
                GangAction::Patch(patch) => call(MergePatch, *kind, name, Some(patch.clone())),
                GangAction::Delete(uid) => {
                    call(Delete, *kind, name, Some(json!({"preconditions": {"uid": uid}})))
                }
            },
            Self::GetClaim(name, _) => call(Get, PersistentVolumeClaim, name, None),
            Self::CreateClaim(_, body) => call(Post, PersistentVolumeClaim, "", Some(body.clone())),
            Self::CreateJob(job) => call(Post, Job, "", Some(job.body())),
            Self::GetJob(name) => call(Get, Job, name, None),
            Self::EditJob(job, edit) => call(MergePatch, Job, &job.name, Some(patch(job, *edit, name))),
            Self::OpenJob(resume) => match resume.started_at_version {
                // The version proves that the Job is still suspended.
                Some(version) => status_of(call(
                    MergePatch,
                    Job,
                    &resume.job.name,
                    Some(json!({
                        "metadata": {"uid": resume.job.uid, "resourceVersion": version.to_string()},
                        "status": {"startTime": null},
                    })),
                )),
                None => call(Get, Job, &resume.job.name, None),
            },
            Self::ResumeJob(resume, body) => call(Put, Job, &resume.job.name, Some(body.clone())),
            Self::DeleteJob(job) => call(
                Delete,
                Job,
                &job.name,
                Some(json!({
                    "propagationPolicy": "Foreground",
                    "preconditions": {"uid": job.uid},
                })),
            ),
            Self::ReleaseJob(job) => {
                call(StrategicPatch, Job, &job.name, Some(release(&job.uid, "foregroundDeletion")))
            }
            Self::CheckDrained(jobs) => pods(Get, of_jobs(jobs.iter().map(|job| &*job.uid))),
            // By name, since the pods of a Job with a manual selector have no label for its UID.
            Self::ListEvidence(jobs) => {
                let keys: Vec<_> =
                    jobs.iter().map(|job| jobset_api::names::job_key(namespace, &job.name)).collect();
                pods(Get, format!("{} in ({})", keys::JOB_KEY, keys.join(",")))
            }
            Self::ListPods => pods(Get, format!("{}={uid}", keys::JOBSET_UID)),
            Self::DeletePods(jobs) => pods(Delete, of_jobs(jobs.iter().map(|uid| &**uid))),
            Self::ReleasePod(_, pod) => {
                call(StrategicPatch, Pod, &pod.name, Some(release(&pod.uid, TRACKING_FINALIZER)))
            }
            Self::KeepPod(_, pod) => call(MergePatch, Pod, &pod.name, Some(keep(&pod.uid, set))),
            Self::DeletePod(_, pod) | Self::DeleteKeptPod(pod) => {
                call(Delete, Pod, &pod.name, Some(json!({"preconditions": {"uid": pod.uid}})))
            }
            Self::FindRefusedPod(job) => Call {
                field_selector: Some(format!("involvedObject.uid={},reason=FailedCreate", job.uid)),
                ..call(Get, Event, "", None)
            },
            Self::ForceDeletePod(_, pod) | Self::DeleteLostPod(_, pod) => call(
                Delete,
                Pod,
                &pod.name,
                Some(json!({
                    "gracePeriodSeconds": 0,
                    "preconditions": {"uid": pod.uid},
                })),
            ),
        }
    }

    /// Reads the body of a successful answer.
    pub fn decode(&self, body: &[u8]) -> Reply {
        use serde_json::from_slice;
        let reply = match self {
            Self::GetSet => from_slice(body).map(set_reply),
            Self::FindRefusedPod(_) => {
                from_slice(body).map(|list: EventList| Reply::LatestEvent(list.latest()))
            }
            Self::SaveStatus(_) => {
                from_slice(body).map(|set: Versioned| Reply::Version(set.metadata.resource_version))
            }
            Self::Gang(GangRequest { action: GangAction::Delete(_), .. }) => Ok(Reply::Done),
            Self::Gang(_) => from_slice(body).map(Reply::GangObject),
            Self::CreateService(_) | Self::GetService(_) | Self::PatchService(_) => {
                from_slice(body).map(Reply::Service)
            }
            Self::GetClaim(..) | Self::CreateClaim(..) => from_slice(body).map(Reply::Claim),
            Self::CreateJob(_) | Self::GetJob(_) | Self::EditJob(..) | Self::ResumeJob(..) => {
                from_slice(body).map(Reply::Job)
            }
            Self::OpenJob(_) => from_slice(body).map(Reply::Object),
            Self::CheckDrained(_) | Self::ListEvidence(_) | Self::ListPods => {
                from_slice(body).map(|list: PodList| {
                    Reply::Pods(list.items.into_iter().flatten().map(|pod| pod.view).collect())
                })
            }
            Self::DeleteSet(_)
            | Self::DeleteJob(_)
            | Self::ReleaseJob(_)
            | Self::DeletePods(_)
            | Self::ReleasePod(..)
            | Self::DeletePod(..)
            | Self::DeleteLostPod(..)
            | Self::KeepPod(..)
            | Self::DeleteKeptPod(_)
            | Self::ForceDeletePod(..) => Ok(Reply::Done),
        };
        reply.unwrap_or_else(|error| Reply::Failed(format!("unreadable answer: {error}")))
    }
}

fn set_reply(set: ExtendedJobSet) -> Reply {
    if set.spec == SpecExtensions::default() && set.status == StatusExtensions::default() {
        Reply::Set(Box::new(set.base))
    } else {
        Reply::ExtendedSet(Box::new(set))
    }
}

#[derive(Deserialize)]
struct Versioned {
    metadata: VersionOnly,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct VersionOnly {
    resource_version: String,
}

#[derive(Deserialize)]
struct PodList {
    items: Option<Vec<Child<Pod>>>,
}

/// A set stored without admission can name a claim or a subdomain anything.
fn escape(name: &str) -> String {
    let safe = |byte: u8| byte.is_ascii_alphanumeric() || byte == b'-' || byte == b'.';
    name.bytes().fold(String::new(), |mut path, byte| {
        if safe(byte) {
            path.push(byte.into());
        } else {
            path += &format!("%{byte:02X}");
        }
        path
    })
}

fn of_jobs<'a>(uids: impl Iterator<Item = &'a str>) -> String {
    format!("batch.kubernetes.io/controller-uid in ({})", uids.collect::<Vec<_>>().join(","))
}

/// A patch that names a UID is refused for any other object, since a UID cannot change.
fn release(uid: &str, finalizer: &str) -> Value {
    json!({"metadata": {"uid": uid, "$deleteFromPrimitiveList/finalizers": [finalizer]}})
}

/// The labels by which the set, its Service, its Jobs and their users select pods.
const SELECTOR_LABELS: &[&str] = &[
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
    "batch.kubernetes.io/controller-uid",
    "batch.kubernetes.io/job-completion-index",
    "batch.kubernetes.io/job-name",
    "controller-uid",
    "job-name",
];

fn keep(pod_uid: &str, set: &JobSet) -> Value {
    let mut labels: Value = SELECTOR_LABELS.iter().map(|key| (*key, Value::Null)).collect();
    labels[keys::KEPT_FOR] = json!(set.metadata.uid);
    json!({"metadata": {"uid": pod_uid, "labels": labels, "ownerReferences": owner_references(set)}})
}

fn patch(job: &JobRef, edit: JobEdit, set: &str) -> Value {
    let mut patch = match edit {
        JobEdit::Suspend => json!({"spec": {"suspend": true}}),
        JobEdit::Scale(pods) => json!({"spec": {"parallelism": pods, "completions": pods}}),
        JobEdit::Expire(seconds) => json!({"spec": {"ttlSecondsAfterFinished": seconds}}),
        JobEdit::LatchReady => json!({"metadata": {"annotations": {keys::WAS_READY: "true"}}}),
        JobEdit::Relabel => json!({"metadata": {"labels": {keys::JOBSET_NAME: set}}}),
    };
    patch["metadata"]["uid"] = json!(job.uid);
    patch
}
