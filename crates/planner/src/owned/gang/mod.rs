//! The Workload and the PodGroups. Unlike the other owned objects they change and go while their set
//! lives, which `pass::act::gangs` sees to. Here is what each should hold.

mod kubernetes;
mod others;
#[cfg(test)]
mod tests;

use jobset_api::gang::{GangScheduler, Group};
use jobset_api::{JobSet, keys};
use serde_json::{Value, json};

use crate::build::owner_references;
use crate::{GangObject, Kind};

/// The reason of the Event when one cannot be read or written.
pub(crate) const FAILURE_REASON: &str = "SchedulingObjectsReconcileFailed";

pub(crate) const KINDS: [Kind; 4] =
    [Kind::Workload, Kind::PodGroup, Kind::CoschedulingPodGroup, Kind::VolcanoPodGroup];

/// Whether the cluster serves a kind that is watched only once a set needs it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Availability {
    /// Its first list has not been answered.
    #[default]
    Unknown,
    /// It has been listed, so the trackers have every object of it.
    Listed,
    /// The cluster does not serve it, or does not let us read it.
    Missing,
}

/// A group, and how many of its pods must be placed together now.
pub(crate) struct SizedGroup<'a> {
    pub(crate) group: &'a Group<'a>,
    pub(crate) minimum: i32,
}

/// An object as it should be.
pub(crate) struct WantedObject {
    pub(crate) kind: Kind,
    pub(crate) name: String,
    spec: Value,
}

/// What it takes to make an object what it should be.
#[derive(Debug, PartialEq)]
pub(crate) enum Difference {
    None,
    /// This merge patch of its spec.
    Patch(Value),
    /// It differs in a field that cannot change.
    Replace,
}

/// The kinds that a scheduler needs, its PodGroup last.
pub(crate) fn kinds_of(scheduler: GangScheduler) -> &'static [Kind] {
    match scheduler {
        GangScheduler::Kubernetes => &[Kind::Workload, Kind::PodGroup],
        GangScheduler::Coscheduling => &[Kind::CoschedulingPodGroup],
        GangScheduler::Volcano => &[Kind::VolcanoPodGroup],
    }
}

pub(crate) fn pod_group_kind(scheduler: GangScheduler) -> Kind {
    match scheduler {
        GangScheduler::Kubernetes => Kind::PodGroup,
        GangScheduler::Coscheduling => Kind::CoschedulingPodGroup,
        GangScheduler::Volcano => Kind::VolcanoPodGroup,
    }
}

/// The Workload, if any group is for Kubernetes' own scheduler, and then each group's PodGroup.
pub(crate) fn wanted(set: &JobSet, groups: &[SizedGroup<'_>]) -> Vec<WantedObject> {
    let mut objects = Vec::from_iter(kubernetes::workload(set, groups));
    for sized in groups {
        let spec = match sized.group.scheduler {
            GangScheduler::Kubernetes => kubernetes::pod_group(set, sized),
            GangScheduler::Coscheduling => others::coscheduling(sized),
            GangScheduler::Volcano => others::volcano(set, sized),
        };
        let (kind, name) = (pod_group_kind(sized.group.scheduler), sized.group.pod_group_name.clone());
        objects.push(WantedObject { kind, name, spec });
    }
    objects
}

impl WantedObject {
    pub(crate) fn body(&self, set: &JobSet) -> Value {
        json!({
            "apiVersion": self.kind.api_version(),
            "kind": self.kind.name(),
            "metadata": {
                "name": self.name,
                "namespace": set.metadata.namespace,
                "labels": {keys::JOBSET_NAME: set.metadata.name},
                "ownerReferences": owner_references(set),
            },
            "spec": self.spec,
        })
    }

    pub(crate) fn difference(&self, stored: &GangObject) -> Difference {
        if self.kind == Kind::Workload {
            kubernetes::workload_difference(&self.spec, &stored.spec)
        } else if self.kind == Kind::PodGroup {
            kubernetes::pod_group_difference(&self.spec, &stored.spec)
        } else {
            others::difference(&self.spec, &stored.spec)
        }
    }
}

/// Admission sees to it that all of a group's replicated Jobs have the same one.
fn priority_class<'a>(set: &'a JobSet, group: &Group<'_>) -> Option<&'a str> {
    let first = set.spec.replicated_jobs.get(*group.members.first()?)?;
    first.template.facts().priority_class_name.as_deref().filter(|name| !name.is_empty())
}
