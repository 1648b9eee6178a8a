//! The view of a pod.

use std::collections::BTreeMap;
use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};
use jobset_api::pod_reasons::TERMINATION_BY_KUBELET;
use jobset_policy::{Exit, PodEvidence};
use serde::{Deserialize, Deserializer};

use super::pod_end::PodEnd;
use super::pod_failure::{self, Status};
use super::pod_owner::Owner;
use super::wire::{Meta, condition};
use super::{Child, Origin, Uid};

/// Names one pod and no successor of it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct PodRef {
    /// The name.
    pub name: Arc<str>,
    /// The UID.
    pub uid: Uid,
}

/// What decisions need to know about a pod.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Pod {
    /// Its name and UID.
    pub id: PodRef,
    /// Its resourceVersion.
    pub version: u64,
    /// The UID of the Job that controls it, or that did until it was orphaned. A pod without one is
    /// nobody's concern.
    pub job: Option<Uid>,
    /// The place of that Job, for when the Job is gone. `None` if the pod's labels claim a place whose
    /// Job did not create it, as in the pods of a copied Job.
    pub origin: Option<Origin>,
    /// Its Job was deleted with no propagation.
    pub(crate) orphaned: bool,
    /// Its `controller-uid` label, if that names another Job than its own.
    pub(crate) label_of_other_job: Option<Uid>,
    /// Whether a container that is not a sidecar runs.
    pub(crate) has_running_container: bool,
    /// `RestartAllContainers` has overwritten its containers' states.
    pub(crate) states_overwritten: bool,
    /// Its completion index.
    pub index: Option<u32>,
    /// When it was created.
    pub created: Timestamp,
    /// Its node.
    pub node: Option<Arc<str>>,
    /// Its phase.
    pub phase: PodPhase,
    /// Its deletion, once that has been asked for.
    pub deletion: Option<Deletion>,
    /// When that was first asked for.
    pub(crate) deleted_at: Option<Timestamp>,
    /// Whether it has the Job controller's finalizer.
    pub tracked: bool,
    /// Whether it has its Job's `controller-uid` label; under a manual selector it does not.
    pub selectable: bool,
    /// Whether it has got going, which cancels the failures of earlier pods at its index.
    pub ran: bool,
    /// What keeps it from running.
    pub obstacle: Option<Box<Obstacle>>,
    /// How it failed by itself.
    pub failure: Option<Box<PodEvidence>>,
    /// Present once it has failed or been told to stop.
    pub(crate) end: Option<Box<PodEnd>>,
    /// Whether it has been told to stop, so that what its containers do now proves nothing.
    pub stopping: bool,
    /// What its in-place restart agent has published.
    pub in_place: InPlaceAttempt,
    /// The highest `restartCount` of its containers.
    pub restarts: i32,
    /// Present if exclusive placement's default strategy places it. No plan reads this.
    pub exclusive: Option<Box<Exclusive>>,
}

/// Where an exclusive pod must go.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Exclusive {
    /// The node label whose values are the domains.
    pub topology: Arc<str>,
    /// That label's value in the pod's node selector.
    pub selected: Option<Arc<str>>,
}

/// A pod's phase, as far as it matters.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
pub enum PodPhase {
    /// All containers exited with 0.
    Succeeded,
    /// It ended otherwise.
    Failed,
    /// Pending, running or unknown.
    #[default]
    #[serde(other)]
    Live,
}

/// A pod's graceful deletion.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Deletion {
    /// The end of the grace period.
    pub deadline: Timestamp,
    /// Whether the grace period is 0, so that only finalizers hold the pod.
    pub immediate: bool,
}

/// Why a pod is not running.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Obstacle {
    /// `Unschedulable`, or a container's waiting reason.
    pub reason: String,
    /// The scheduler's or the kubelet's words.
    pub message: String,
}

/// The agent's annotation.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum InPlaceAttempt {
    /// There is none.
    #[default]
    Absent,
    /// It is not a number from 0.
    Malformed,
    /// The attempt.
    At(i32),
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
    node_name: Option<Arc<str>>,
    node_selector: Option<BTreeMap<String, String>>,
}

impl Obstacle {
    /// Whether every pod goes through it.
    pub(crate) fn is_routine(&self) -> bool {
        matches!(self.reason.as_str(), "ContainerCreating" | "PodInitializing" | "SchedulingGated")
    }
}

impl Exclusive {
    fn of(meta: &Meta, spec: &Spec) -> Option<Self> {
        let topology = meta.annotations.exclusive_topology.as_deref()?;
        let selected = spec.node_selector.as_ref().and_then(|selector| selector.get(topology));
        let place =
            || Self { topology: topology.into(), selected: selected.map(|domain| domain.as_str().into()) };
        meta.annotations.node_selector_strategy.is_none().then(place)
    }
}

impl<'de> Deserialize<'de> for Child<Pod> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let Wire { metadata: meta, spec, status } = Wire::deserialize(deserializer)?;
        let index = meta.number(|keys| &keys.completion_index);
        let owner = Owner::of(&meta, index);
        let controller_uid = meta.labels.controller_uid.as_deref();
        let has_own_label = owner.job.is_some() && controller_uid == owner.job.as_deref();
        let grace = meta.deletion_grace_period_seconds.unwrap_or(0);
        let deleted_at = meta
            .deletion_timestamp
            .map(|end| end.checked_sub(SignedDuration::from_secs(grace)).unwrap_or(end));
        let created = meta.creation_timestamp.unwrap_or_default();
        let failure = pod_failure::read(&status, deleted_at, created).map(|failure| {
            Box::new(PodEvidence {
                pod: meta.name.clone(),
                node: spec.node_name.as_deref().map(Into::into),
                ..failure
            })
        });
        let stopping =
            deleted_at.is_some() || condition(&status.conditions, "DisruptionTarget", "True").is_some();
        let end = (failure.is_some() || stopping || status.phase == PodPhase::Failed).then(|| {
            Box::new(PodEnd {
                failed_version: failure.is_some().then_some(meta.version()),
                deleted_version: deleted_at.map(|_| meta.version()),
                ..PodEnd::read(&status, created)
            })
        });
        let view = Pod {
            end,
            id: PodRef { name: meta.name.as_str().into(), uid: meta.uid.clone() },
            version: meta.version(),
            selectable: has_own_label,
            label_of_other_job: controller_uid.filter(|_| !has_own_label).map(Into::into),
            job: owner.job,
            origin: owner.origin,
            orphaned: owner.orphaned,
            has_running_container: status.has_running_container(),
            states_overwritten: status.containers().any(|container| container.was_overwritten()),
            index,
            created,
            exclusive: Exclusive::of(&meta, &spec).map(Box::new),
            node: spec.node_name,
            phase: status.phase,
            deletion: meta.deletion_timestamp.map(|deadline| Deletion { deadline, immediate: grace == 0 }),
            deleted_at,
            tracked: meta.finalizers.iter().any(|name| name == crate::request::TRACKING_FINALIZER),
            ran: failure.is_none() && status.has_run(stopping),
            obstacle: status.obstacle().map(Box::new),
            failure,
            stopping,
            in_place: match meta.annotations.in_place_attempt.as_deref().map(str::parse) {
                None => InPlaceAttempt::Absent,
                Some(Ok(attempt @ 0..)) => InPlaceAttempt::At(attempt),
                Some(_) => InPlaceAttempt::Malformed,
            },
            restarts: status.containers().map(|container| container.restart_count).max().unwrap_or(0),
        };
        Ok(Self { set: meta.labels.set_uid.map(Into::into), namespace: meta.namespace, view })
    }
}

impl Pod {
    /// Whether its containers run or still may.
    pub(crate) fn is_live(&self) -> bool {
        self.phase == PodPhase::Live && self.deletion.is_none()
    }

    /// Whether a restart that must not overlap waits for it to go. Nothing removes an orphan that has ended.
    pub(crate) fn holds_up_restart(&self) -> bool {
        !self.orphaned || self.phase == PodPhase::Live
    }

    /// Whether it is being deleted and its Job no longer counts it, so that its end can fail nothing.
    pub(crate) fn is_written_off(&self) -> bool {
        self.deletion.is_some() && !self.tracked
    }

    /// When its last container ended, if it has failed or been told to stop.
    pub(crate) fn ended_at(&self) -> Option<Timestamp> {
        self.end.as_ref()?.ended_at
    }

    /// When its disruption or its deletion began.
    pub(crate) fn told_to_stop_at(&self) -> Option<Timestamp> {
        self.deleted_at.into_iter().chain(self.end.as_ref()?.disrupted_at).min()
    }

    pub(crate) fn node_name(&self) -> &str {
        self.node.as_deref().unwrap_or("(none)")
    }

    /// The exit of a container that stays stopped while another keeps the pod alive.
    pub(crate) fn exit_while_others_run(&self) -> Option<&Exit> {
        let exits = &self.failure.as_ref().filter(|_| self.has_running_container && !self.stopping)?.exits;
        exits.iter().find(|exit| exit.running_since.is_none() && !self.states_overwritten)
    }

    /// Whether it had started when it was told to stop, and not as one too many.
    pub(crate) fn was_stopped_while_running(&self) -> bool {
        self.stopping && self.end.as_ref().is_some_and(|end| end.has_started && !end.deleted_as_surplus)
    }

    /// The kubelet says so only once the containers have ended, so none of their exits is their own.
    pub(crate) fn was_stopped_by_kubelet(&self) -> bool {
        self.failure
            .as_ref()
            .is_some_and(|failure| failure.disruption.as_deref() == Some(TERMINATION_BY_KUBELET))
    }

    /// Whether it was disrupted and then exited with 0, as a program does that saves a checkpoint.
    pub(crate) fn succeeded_under_disruption(&self) -> bool {
        let is_disrupted = self.failure.as_ref().is_some_and(|failure| failure.disruption.is_some());
        let began_first = |end: &PodEnd| end.ended_at.is_none() || end.disrupted_at <= end.ended_at;
        self.phase == PodPhase::Succeeded && is_disrupted && self.end.as_deref().is_some_and(began_first)
    }

    /// Keeps what an earlier view showed, since stopping a pod overwrites its containers' states.
    pub(crate) fn remember(&mut self, earlier: Self) {
        if let Some(end) = self.end.as_mut().filter(|_| self.deleted_at.is_some()) {
            end.deleted_as_surplus |= earlier.is_live() && !earlier.tracked;
        }
        if let Some(before) = earlier.end {
            match &mut self.end {
                Some(end) => end.remember(*before),
                None if self.states_overwritten => self.end = Some(before),
                None => {}
            }
        }
        // The kubelet's final delete moves the deletion time to the present, past the pod's shutdown.
        let first_deletion = earlier.deleted_at.filter(|first| Some(*first) < self.deleted_at);
        self.deleted_at = first_deletion.or(self.deleted_at);
        if self.was_stopped_by_kubelet() {
            return;
        }
        if let Some(first) = first_deletion {
            self.failure = self.failure.take().and_then(|mut failure| {
                failure.exits.retain(|exit| exit.time < first);
                (failure.time, failure.disruption) = (failure.exits.last()?.time, None);
                Some(failure)
            });
        }
        if self.states_overwritten && self.failure.is_none() {
            self.failure = earlier.failure;
        } else if self.stopping
            && let Some(before) = earlier.failure
        {
            match &mut self.failure {
                None => self.failure = Some(before),
                Some(now) => {
                    let known = |name: &String| now.exits.iter().any(|exit| exit.container == *name);
                    let lost: Vec<_> =
                        before.exits.into_iter().filter(|exit| !known(&exit.container)).collect();
                    now.exits.splice(..0, lost);
                    now.disruption = now.disruption.take().or(before.disruption);
                    now.time = now.time.max(before.time);
                }
            }
        }
        self.ran = self.failure.is_none() && (self.ran || earlier.ran);
    }
}
