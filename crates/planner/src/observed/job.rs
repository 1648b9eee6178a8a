//! The view of a Job.

use std::sync::Arc;

use jiff::Timestamp;
use jobset_api::{IndexSet, names};
use serde::{Deserialize, Deserializer};

use super::wire::{self, Condition, Meta, condition, or_default};
use super::{Child, Origin, Pod, Uid};
use crate::text;

/// Names one Job and no successor of it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct JobRef {
    /// The name.
    pub name: Arc<str>,
    /// The UID.
    pub uid: Uid,
}

/// What decisions need to know about a Job.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Job {
    /// Its name and UID.
    pub id: JobRef,
    /// Its resourceVersion.
    pub version: u64,
    /// Its place, taken from its name since that cannot be edited. `None` if the name is not one of ours.
    pub origin: Option<Origin>,
    /// Whether a label for its place or attempt is missing or wrong.
    pub mislabelled: bool,
    /// Whether it has lost the label by which Jobs are watched.
    pub unwatched: bool,
    /// `spec.suspend`.
    pub suspend: bool,
    /// `spec.parallelism`.
    pub parallelism: Option<i32>,
    /// `spec.completions`.
    pub completions: Option<i32>,
    /// Whether it has `spec.ttlSecondsAfterFinished`.
    pub has_ttl: bool,
    /// Whether it has `spec.podFailurePolicy`.
    pub(crate) has_pod_failure_policy: bool,
    /// The scheduling and resource digests of the template that it was given.
    pub digests: Option<(u64, u64)>,
    /// The digest of the parameters that its sweep gave it.
    pub(crate) parameters_digest: Option<u64>,
    /// The group that it was created in, if its set has `spec.scheduling`.
    pub(crate) gang: Option<Box<GangNames>>,
    /// Whether its first readiness is latched in its annotation.
    pub was_ready: bool,
    /// Whether it has a deletion timestamp.
    pub terminating: bool,
    /// Whether it has the `foregroundDeletion` finalizer.
    pub foreground: bool,
    /// `status.active`.
    pub active: i32,
    /// `status.ready`.
    pub ready: i32,
    /// `status.succeeded`.
    pub succeeded: i32,
    /// How many indexes `status.failedIndexes` lists.
    pub(crate) failed_pod_indexes: i32,
    /// `status.startTime`.
    pub start_time: Option<Timestamp>,
    /// Whether the Job controller has confirmed its suspension.
    pub halted: bool,
    /// How it ends, from the moment that this is certain.
    pub end: Option<JobEnd>,
    /// Whether it has the final condition, `Complete` or `Failed`.
    pub finished: bool,
}

/// The names by which a Job refers to its group.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct GangNames {
    pub(crate) template: String,
    /// From the pods' `schedulingGroup`, which only Kubernetes' own PodGroups use.
    pub(crate) pod_group: Option<String>,
}

/// How a Job ends.
#[derive(Clone, Debug, PartialEq)]
pub enum JobEnd {
    /// `SuccessCriteriaMet` or `Complete`.
    Succeeded,
    /// `FailureTarget` or `Failed`.
    Failed(Box<JobFailure>),
}

/// A Job's failure.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct JobFailure {
    /// When it failed; tools that write Job status by hand leave this out.
    pub time: Option<Timestamp>,
    /// The condition's reason.
    pub reason: String,
    /// The condition's message.
    pub message: String,
    /// `status.failedIndexes`.
    pub failed_indexes: String,
    /// Whether the Job was suspended when its failure was first seen.
    pub while_suspended: bool,
    /// Whether it failed only once it was being deleted.
    pub while_deleted: bool,
}

impl Job {
    pub(crate) fn failure(&self) -> Option<&JobFailure> {
        match &self.end {
            // Deleting a Job kills its pods, and the Job controller may count that against it.
            Some(JobEnd::Failed(failure)) if !failure.while_deleted => Some(failure),
            _ => None,
        }
    }

    pub(crate) fn has_succeeded(&self) -> bool {
        self.end == Some(JobEnd::Succeeded)
    }

    /// How many pods it runs at a time when none is done.
    pub(crate) fn width(&self) -> i32 {
        let parallelism = self.parallelism.unwrap_or(1);
        self.completions.map_or(parallelism, |completions| completions.min(parallelism))
    }

    /// Whether a scale-down has taken away the index of this pod, which may stay if it has ended.
    pub(crate) fn has_dropped(&self, pod: &Pod) -> bool {
        pod.index.zip(self.completions).is_some_and(|(index, all)| i64::from(index) >= all.into())
    }

    /// Whether its pods are all ready or done, and it has not finished.
    pub fn is_ready(&self) -> bool {
        !self.finished && !self.suspend && self.ready.saturating_add(self.succeeded) >= self.width()
    }

    /// Whether the Job controller has no pod left to create for it.
    pub(crate) fn has_all_pods(&self) -> bool {
        let left = self.completions.map_or(i32::MAX, |all| all.saturating_sub(self.succeeded));
        self.end.is_some() || if self.suspend { self.halted } else { self.active >= self.width().min(left) }
    }
}

#[derive(Deserialize)]
struct Wire {
    metadata: Meta,
    #[serde(default)]
    spec: Spec,
    #[serde(default)]
    status: Status,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Spec {
    suspend: Option<bool>,
    parallelism: Option<i32>,
    completions: Option<i32>,
    ttl_seconds_after_finished: Option<i32>,
    pod_failure_policy: Option<serde::de::IgnoredAny>,
    template: Option<PodTemplate>,
}

#[derive(Deserialize)]
struct PodTemplate {
    spec: Option<PodSpec>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct PodSpec {
    scheduling_group: Option<SchedulingGroup>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct SchedulingGroup {
    pod_group_name: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Status {
    active: i32,
    ready: Option<i32>,
    succeeded: i32,
    #[serde(deserialize_with = "wire::time")]
    start_time: Option<Timestamp>,
    failed_indexes: Option<String>,
    #[serde(deserialize_with = "or_default")]
    conditions: Vec<Condition>,
}

impl<'de> Deserialize<'de> for Child<Job> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let Wire { metadata: meta, spec, status } = Wire::deserialize(deserializer)?;
        let holds = |kind| condition(&status.conditions, kind, "True");
        let owner = meta.controller("JobSet");
        let origin =
            owner.and_then(|owner| names::split_job(&owner.name, &meta.name)).map(|(entry, index)| Origin {
                entry: entry.into(),
                index,
                attempt: meta.number(|keys| &keys.attempt),
                job_attempt: meta.number(|keys| &keys.job_attempt).unwrap_or(0),
            });
        let suspend = spec.suspend == Some(true);
        let failure = holds("Failed").or(holds("FailureTarget")).map(|last| {
            let time = holds("FailureTarget").unwrap_or(last).last_transition_time;
            JobFailure {
                time,
                reason: text::plain(&last.reason, text::MAX_QUOTE),
                message: last.message.clone(),
                failed_indexes: text::plain(status.failed_indexes.as_deref().unwrap_or_default(), 64),
                while_suspended: suspend,
                while_deleted: time
                    .zip(meta.deletion_timestamp)
                    .is_some_and(|(failed, deleted)| failed >= deleted),
            }
        });
        let succeeded = holds("Complete").or(holds("SuccessCriteriaMet")).map(|_| JobEnd::Succeeded);
        let pod_group = spec.template.and_then(|template| template.spec?.scheduling_group?.pod_group_name);
        let gang = meta.annotations.group_template.clone().map(|template| GangNames { template, pod_group });
        let failed_indexes = status.failed_indexes.as_deref().and_then(|list| list.parse::<IndexSet>().ok());
        let view = Job {
            gang: gang.map(Box::new),
            failed_pod_indexes: failed_indexes.map_or(0, |list| list.len().try_into().unwrap_or(i32::MAX)),
            id: JobRef { name: meta.name.as_str().into(), uid: meta.uid.clone() },
            version: meta.version(),
            mislabelled: origin.as_ref().is_some_and(|origin| !labels_agree(&meta, origin)),
            unwatched: meta.labels.set_name.is_none(),
            origin,
            suspend,
            parallelism: spec.parallelism,
            completions: spec.completions,
            has_ttl: spec.ttl_seconds_after_finished.is_some(),
            has_pod_failure_policy: spec.pod_failure_policy.is_some(),
            digests: meta.annotations.digest.as_deref().and_then(crate::build::read_digests),
            parameters_digest: meta
                .annotations
                .parameters_digest
                .as_deref()
                .and_then(|hex| u64::from_str_radix(hex, 16).ok()),
            was_ready: meta.annotations.was_ready.is_some(),
            terminating: meta.deletion_timestamp.is_some(),
            foreground: meta.finalizers.iter().any(|name| name == "foregroundDeletion"),
            active: status.active,
            ready: status.ready.unwrap_or(0),
            succeeded: status.succeeded,
            start_time: status.start_time,
            halted: holds("Suspended").is_some(),
            end: failure.map(|failure| JobEnd::Failed(Box::new(failure))).or(succeeded),
            finished: holds("Complete").or(holds("Failed")).is_some(),
        };
        Ok(Self { set: owner.map(|owner| owner.uid.clone()), namespace: meta.namespace, view })
    }
}

fn labels_agree(meta: &Meta, origin: &Origin) -> bool {
    let number = |label: &Option<String>| label.as_deref().and_then(|text| text.parse::<u32>().ok());
    let labels = &meta.labels;
    labels.replicated_job.as_deref() == Some(&origin.entry)
        && number(&labels.index) == Some(origin.index)
        && number(&labels.attempt).is_some()
        && (labels.job_attempt.is_none() || number(&labels.job_attempt).is_some())
}
