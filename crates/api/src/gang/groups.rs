//! The groups that `spec.scheduling` divides a set into.

use super::{GangScheduler, SchedulerNames, names};
use crate::{DisruptionMode, GroupResourceClaim, GroupSettings, JobSet, Scheduling, TopologyConstraint};

/// The most templates that Kubernetes allows in a Workload.
pub const MAX_GROUPS: usize = 8;

/// Pods that share one PodGroup.
#[derive(Clone, Debug, PartialEq)]
pub struct Group<'a> {
    /// Which part of `spec.scheduling` it comes from.
    pub level: Level,
    /// The name of its template in the Workload.
    pub template_name: String,
    /// The name of its PodGroup.
    pub pod_group_name: String,
    /// The positions of its replicated Jobs in `spec.replicatedJobs`.
    pub members: Vec<usize>,
    /// The scheduler that its pods ask for.
    pub scheduler: GangScheduler,
    /// False under the `basic` policy.
    pub is_gang: bool,
    /// The explicit `minCount`.
    pub min_count: Option<i32>,
    /// `schedulingConstraints.topology`.
    pub topology: &'a [TopologyConstraint],
    /// `disruptionMode`, as written.
    pub disruption_mode: Option<&'a DisruptionMode>,
    /// `resourceClaims`.
    pub resource_claims: &'a [GroupResourceClaim],
}

/// How much of a set a group covers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Level {
    /// Every pod.
    Set,
    /// All Jobs of an item's targets.
    Shared {
        /// The position in `spec.scheduling.replicatedJobs`.
        item: usize,
    },
    /// One Job.
    Job {
        /// The position in `spec.scheduling.replicatedJobs`.
        item: usize,
        /// The Job's index.
        index: u32,
    },
}

/// More groups than a Workload can hold.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("makes more than {MAX_GROUPS} groups; an item with job makes one for each replica")]
pub struct TooManyGroups;

impl Group<'_> {
    /// Whether a Job, given by the position of its replicated Job and its index, belongs to the group.
    pub fn contains(&self, position: usize, index: u32) -> bool {
        self.members.contains(&position) && self.only_index().is_none_or(|only| only == index)
    }

    /// The index of the group's one Job, at that level.
    pub fn only_index(&self) -> Option<u32> {
        match self.level {
            Level::Set | Level::Shared { .. } => None,
            Level::Job { index, .. } => Some(index),
        }
    }
}

/// The groups of a set, in the order of the items and then of the Jobs. Targets that name nothing are
/// passed over, and so is an item that is left without any.
pub fn groups<'a>(
    set: &JobSet,
    scheduling: &'a Scheduling,
    schedulers: SchedulerNames,
) -> Result<Vec<Group<'a>>, TooManyGroups> {
    let name = set.metadata.name.as_deref().unwrap_or_default();
    let namespace = set.metadata.namespace.as_deref().unwrap_or_default();
    let replicated_jobs = &set.spec.replicated_jobs;
    let scheduler_of = |position: usize| {
        schedulers.resolve(replicated_jobs[position].template.facts().scheduling.scheduler_name())
    };

    let mut groups = Vec::new();
    if scheduling.replicated_jobs.is_empty() && !replicated_jobs.is_empty() {
        let (workload, members) = (names::workload(namespace, name), (0..replicated_jobs.len()).collect());
        let mut group = new_group(Level::Set, name, workload, members, scheduler_of(0), &scheduling.settings);
        group.pod_group_name.clone_from(&group.template_name);
        groups.push(group);
    }
    for (at, item) in scheduling.replicated_jobs.iter().enumerate() {
        let targets = &item.target_replicated_jobs;
        let position = |target: &String| replicated_jobs.iter().position(|job| job.name == *target);
        let members: Vec<usize> = targets.iter().filter_map(position).collect();
        let Some(&first) = members.first() else { continue };
        let scheduler = scheduler_of(first);
        if let Some(job) = &item.job {
            let target = &replicated_jobs[first];
            let replicas = u32::try_from(target.replicas).unwrap_or(0);
            // One too many is enough to know, and there may be 100,000.
            for index in (0..replicas).take(MAX_GROUPS + 1) {
                let template = names::job_template(namespace, name, &target.name, index);
                let level = Level::Job { item: at, index };
                let mut group = new_group(level, name, template, vec![first], scheduler, &job.settings);
                group.min_count = job.settings.gang().and_then(|gang| gang.min_count);
                group.resource_claims = &job.resource_claims;
                groups.push(group);
            }
        } else {
            let template = names::shared_template(namespace, name, targets);
            groups.push(new_group(
                Level::Shared { item: at },
                name,
                template,
                members,
                scheduler,
                &item.settings,
            ));
        }
        if groups.len() > MAX_GROUPS {
            return Err(TooManyGroups);
        }
    }
    Ok(groups)
}

fn new_group<'a, G>(
    level: Level,
    set: &str,
    template_name: String,
    members: Vec<usize>,
    scheduler: GangScheduler,
    settings: &'a GroupSettings<G>,
) -> Group<'a> {
    Group {
        level,
        pod_group_name: names::pod_group(set, &template_name),
        template_name,
        members,
        scheduler,
        is_gang: settings.is_gang(),
        min_count: None,
        topology: settings.topology(),
        disruption_mode: settings.disruption_mode.as_ref(),
        resource_claims: &[],
    }
}
