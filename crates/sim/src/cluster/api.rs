//! The API server. It reads the HTTP calls themselves, so a precondition counts only if it is sent.

use std::collections::BTreeMap;
use std::rc::Rc;

use jobset_api::{JobSet, keys};
use jobset_planner::{Call, Kind, Verb};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use serde_json::Value;

use super::wire::{CONTROLLER_UID, FOREGROUND, TRACKING};
use super::{Id, Job, Labels, Place, Pod, Service, Store};
use crate::Sabotage;
use crate::time::{Micros, timestamp, whole};

pub(crate) enum Answer {
    Json(String),
    /// Not as text, since encoding its templates is slow and proves nothing.
    Set(Rc<JobSet>),
    /// The code, reason and message of a Status.
    Error(u16, &'static str, &'static str),
    /// The model has no such call, and has to learn it.
    Unmodelled,
}

const NOT_FOUND: Answer = Answer::Error(404, "NotFound", "not found");
const EXISTS: Answer = Answer::Error(409, "AlreadyExists", "already exists");
const CONFLICT: Answer = Answer::Error(409, "Conflict", "a precondition failed");

/// An early answer is the error.
type Served<T = Answer> = Result<T, Answer>;

pub(crate) struct Server<'a> {
    pub(crate) store: &'a mut Store,
    pub(crate) now: Micros,
    /// The most Jobs that may exist.
    pub(crate) quota: usize,
    pub(crate) sabotage: Option<Sabotage>,
}

impl Server<'_> {
    pub(crate) fn serve(mut self, call: Call) -> Answer {
        let mut path = call.path.split('/').skip_while(|part| *part != "namespaces").skip(3);
        let (name, to_status) = (path.next(), path.next() == Some("status"));
        let body = call.body.unwrap_or_default();
        let served = match (call.kind, name) {
            (Kind::JobSet, Some(_)) => self.set(call.verb, body),
            (Kind::Job, None) if call.verb == Verb::Post => self.create_job(body),
            (Kind::Job, Some(name)) => self.job(call.verb, name, to_status, body),
            (Kind::Pod, None) => self.pods(call.verb, &call.selector.unwrap_or_default()),
            (Kind::Pod, Some(name)) => self.pod(call.verb, name, &body),
            (Kind::Service, _) => self.service(call.verb, &body),
            _ => Err(Answer::Unmodelled),
        };
        served.unwrap_or_else(|early| early)
    }

    fn check(&self, verb: Verb, body: &Value, id: Id, version: u64) -> Served<()> {
        let wanted = &body[if verb == Verb::Delete { "preconditions" } else { "metadata" }];
        let other = wanted["uid"].as_str().is_some_and(|uid| Id::parse(uid) != Some(id));
        if other && self.sabotage != Some(Sabotage::ServerIgnoresUids) {
            let patch = matches!(verb, Verb::MergePatch | Verb::StrategicPatch);
            return Err(if patch {
                Answer::Error(422, "Invalid", "metadata.uid: field is immutable")
            } else {
                CONFLICT
            });
        }
        let old = wanted["resourceVersion"].as_str().is_some_and(|text| text.parse() != Ok(version));
        if old && self.sabotage != Some(Sabotage::ServerIgnoresVersions) { Err(CONFLICT) } else { Ok(()) }
    }

    fn set(&mut self, verb: Verb, mut body: Value) -> Served {
        let old = self.store.set.clone().ok_or(NOT_FOUND)?;
        let version = old.metadata.resource_version.as_deref().and_then(|text| text.parse().ok());
        self.check(verb, &body, Id::of_set(&old), version.unwrap_or(0))?;
        let copy = |status| JobSet { metadata: old.metadata.clone(), spec: old.spec.clone(), status };
        let set = match verb {
            Verb::Get => return Ok(Answer::Set(old)),
            Verb::Put => copy(serde_json::from_value(body["status"].take()).or(Err(Answer::Unmodelled))?),
            Verb::Delete => {
                let mut set = copy(old.status.clone());
                set.metadata.deletion_timestamp.get_or_insert(Time(timestamp(whole(self.now))));
                set
            }
            _ => return Err(Answer::Unmodelled),
        };
        self.store.put_set(set, false);
        Ok(Answer::Json(format!(r#"{{"metadata":{{"resourceVersion":"{}"}}}}"#, self.store.version)))
    }

    fn create_job(&mut self, mut body: Value) -> Served {
        let meta = &body["metadata"];
        let name = meta["name"].as_str().ok_or(Answer::Unmodelled)?;
        // Quota is an admission plugin, so it has its say before the name is looked at.
        if self.store.jobs.len() >= self.quota {
            return Err(Answer::Error(403, "Forbidden", "exceeded quota"));
        }
        if self.store.job_named(name).is_some() {
            return Err(EXISTS);
        }
        let labels = Labels::read(&meta["labels"], &[keys::JOBSET_NAME]);
        let number = |key| labels.get(key).and_then(|text| text.parse().ok()).unwrap_or(0);
        let entry =
            labels.get(keys::REPLICATED_JOB_NAME).and_then(|name| name.bytes().next()?.checked_sub(b'a'));
        let place = Place {
            entry: entry.ok_or(Answer::Unmodelled)?.into(),
            index: number(keys::JOB_INDEX) as usize,
            attempt: (number(keys::RESTART_ATTEMPT), number(keys::JOB_RESTART_ATTEMPT)),
        };
        let pod_labels = &body["spec"]["template"]["metadata"]["labels"];
        let mut job = Job {
            id: self.store.new_id(),
            name: name.into(),
            owner: owner(meta),
            place,
            labels,
            pod_labels: Labels::read(pod_labels, &[keys::JOBSET_UID, keys::JOB_KEY]),
            ..Job::default()
        };
        merge(&mut job, &mut body);
        Ok(Answer::Json(self.store.put_job(job).json(false).to_string()))
    }

    fn job(&mut self, verb: Verb, name: &str, to_status: bool, mut body: Value) -> Served {
        let old = self.store.job_named(name).ok_or(NOT_FOUND)?.clone();
        self.check(verb, &body, old.id, old.version)?;
        let job = match verb {
            Verb::Get => old,
            Verb::Delete => {
                self.store.delete_job(&old, body["propagationPolicy"] == "Foreground", self.now);
                old
            }
            Verb::MergePatch if to_status => self.store.edit_job(&old, |job| {
                job.started.take_if(|_| body["status"].get("startTime") == Some(&Value::Null));
            }),
            Verb::MergePatch | Verb::StrategicPatch => self.store.edit_job(&old, |job| {
                job.foreground &= !releases(&body, FOREGROUND);
                merge(job, &mut body);
            }),
            Verb::Put => {
                let selector = |template: &Value| template["spec"]["nodeSelector"]["pool"].clone();
                let editable = old.suspend && old.started.is_none();
                if !editable && selector(&body["spec"]["template"]) != selector(&old.template) {
                    return Err(Answer::Error(422, "Invalid", "spec.template: field is immutable"));
                }
                self.store.edit_job(&old, |job| {
                    job.notes = Rc::default();
                    merge(job, &mut body);
                })
            }
            Verb::Post => return Err(Answer::Unmodelled),
        };
        Ok(Answer::Json(job.json(verb == Verb::Get || to_status).to_string()))
    }

    fn pods(&mut self, verb: Verb, selector: &str) -> Served {
        let (key, values) =
            selector.split_once(" in ").or(selector.split_once('=')).ok_or(Answer::Unmodelled)?;
        let selected = |pod: &&Rc<Pod>| {
            values.trim_matches(['(', ')']).split(',').any(|value| match key {
                CONTROLLER_UID => Id::parse(value) == Some(pod.job),
                _ => pod.labels.get(key) == Some(value),
            })
        };
        let pods: Vec<_> = self.store.pods.values().filter(selected).cloned().collect();
        if verb == Verb::Delete {
            pods.iter().for_each(|pod| self.store.delete_pod(pod.id, false, self.now));
            return Ok(Answer::Json(String::new()));
        }
        let shown = pods.iter().filter(|_| self.sabotage != Some(Sabotage::ServerListsNoPods));
        let items: Vec<_> = shown.map(|pod| pod.json().to_string()).collect();
        Ok(Answer::Json(format!(r#"{{"items":[{}]}}"#, items.join(","))))
    }

    fn pod(&mut self, verb: Verb, name: &str, body: &Value) -> Served {
        let pod = Id::parse(name).and_then(|id| self.store.pods.get(&id)).ok_or(NOT_FOUND)?.clone();
        self.check(verb, body, pod.id, pod.version)?;
        match verb {
            Verb::Delete => self.store.delete_pod(pod.id, body["gracePeriodSeconds"] == 0, self.now),
            _ if releases(body, TRACKING) => self.store.edit_pod(pod.id, |pod| pod.tracked = false),
            _ => return Err(Answer::Unmodelled),
        }
        Ok(Answer::Json(String::new()))
    }

    fn service(&mut self, verb: Verb, body: &Value) -> Served {
        match verb {
            Verb::Get => {}
            Verb::Post if self.store.service.is_some() => return Err(EXISTS),
            Verb::Post => {
                let (id, owner) = (self.store.new_id(), owner(&body["metadata"]).ok_or(Answer::Unmodelled)?);
                self.store.put_service(Service { id, owner });
            }
            _ => return Err(Answer::Unmodelled),
        }
        Ok(Answer::Json(self.store.service.as_ref().ok_or(NOT_FOUND)?.json().to_string()))
    }
}

fn owner(meta: &Value) -> Option<Id> {
    Id::parse(meta["ownerReferences"][0]["uid"].as_str()?)
}

fn releases(patch: &Value, finalizer: &str) -> bool {
    patch["metadata"]["$deleteFromPrimitiveList/finalizers"][0] == finalizer
}

/// Takes over the fields that `body` has.
fn merge(job: &mut Job, body: &mut Value) {
    let notes = body["metadata"]["annotations"].as_object().into_iter().flatten();
    let ours = notes.filter(|(key, _)| key.starts_with("jobset-rs/"));
    let ours: BTreeMap<_, _> =
        ours.filter_map(|(key, value)| Some((key.clone(), value.as_str()?.into()))).collect();
    if !ours.is_empty() {
        Rc::make_mut(&mut job.notes).extend(ours);
    }
    let Some(spec) = body.get_mut("spec") else { return };
    job.suspend = spec["suspend"].as_bool().unwrap_or(job.suspend);
    job.size = spec["parallelism"].as_u64().map_or(job.size, |size| size as u32);
    job.ttl = spec["ttlSecondsAfterFinished"].as_i64().or(job.ttl);
    if let Some(template) = spec.get_mut("template") {
        job.template = Rc::new(template.take());
    }
}
