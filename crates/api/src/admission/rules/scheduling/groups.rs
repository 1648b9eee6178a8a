//! Whether each group that `spec.scheduling` makes can ever be placed.

use std::collections::HashSet;

use crate::admission::ViolationKind::{Duplicate, Forbidden, Invalid, TooMany};
use crate::admission::rules::subject::Subject;
use crate::admission::wording::quote;
use crate::admission::{FieldPath, Findings};
use crate::gang::{self, GangScheduler, Group, Level};
use crate::{Placement, ReplicatedJob, Scheduling, keys};

/// The path of a field of a replicated Job's template.
pub(super) fn template_path(position: usize, fields: &str) -> FieldPath {
    FieldPath::replicated_job(position).field("template").fields(fields)
}

pub(super) fn check(subject: &Subject, scheduling: &Scheduling, path: &FieldPath, findings: &mut Findings) {
    let groups = match gang::groups(subject.set, scheduling, subject.features.scheduler_names) {
        Ok(groups) => groups,
        Err(error) => return findings.exceed(path.clone(), TooMany, gang::MAX_GROUPS, error.to_string()),
    };
    let mut templates = HashSet::new();
    for group in &groups {
        let settings = match group.level {
            Level::Set => path.clone(),
            Level::Shared { item } => path.field("replicatedJobs").index(item),
            Level::Job { item, .. } => path.field("replicatedJobs").index(item).field("job"),
        };
        if !templates.insert(&group.template_name) {
            let message = format!("makes a second group named {}", quote(&group.template_name));
            findings.deny(settings.clone(), Duplicate, message);
        }
        // The groups of one item's Jobs are alike, so the first speaks for all.
        if group.only_index().is_none_or(|index| index == 0) {
            check_members_agree(subject, group, findings);
            check_min_count(subject, group, &settings, findings);
            check_scheduler_can_honour(subject, group, &settings, findings);
            warn_of_exclusive_placement(subject, group, &settings, findings);
            warn_of_single_admission(subject, group, &settings, findings);
        }
    }
    for position in gang::late_joiners(&subject.set.spec, &groups) {
        let name = quote(&subject.set.spec.replicated_jobs[position].name);
        let message = format!("{name} waits for its own gang to start, so the gang starts without it");
        findings.warn(path.field("replicatedJobs"), message);
    }
}

fn members<'a>(subject: &'a Subject, group: &'a Group) -> impl Iterator<Item = (usize, &'a ReplicatedJob)> {
    group.members.iter().map(|&position| (position, &subject.set.spec.replicated_jobs[position]))
}

/// A scheduler never places a group whose pods differ in either field.
fn check_members_agree(subject: &Subject, group: &Group, findings: &mut Findings) {
    fn fields(job: &ReplicatedJob) -> [(&'static str, &str); 2] {
        let facts = job.template.facts();
        [
            ("priorityClassName", facts.priority_class_name.as_deref().unwrap_or_default()),
            ("schedulerName", facts.scheduling.scheduler_name()),
        ]
    }
    let Some((_, first)) = members(subject, group).next() else { return };
    for (position, job) in members(subject, group) {
        for ((field, value), (_, expected)) in fields(job).into_iter().zip(fields(first)) {
            if value != expected {
                let message = format!(
                    "must be {}, as in {}, which is in the same group",
                    quote(expected),
                    quote(&first.name)
                );
                findings.deny(template_path(position, "spec.template.spec").field(field), Invalid, message);
            }
        }
    }
}

fn check_min_count(subject: &Subject, group: &Group, settings: &FieldPath, findings: &mut Findings) {
    let (Some(min_count), Some((_, job))) = (group.min_count, members(subject, group).next()) else { return };
    let parallelism = job.template.facts().parallelism.unwrap_or(1);
    if min_count > parallelism {
        let message = format!("is {min_count}, and must be at most the Job's parallelism, {parallelism}");
        findings.exceed(settings.fields("schedulingPolicy.gang.minCount"), Invalid, parallelism, message);
    }
}

fn check_scheduler_can_honour(
    subject: &Subject,
    group: &Group,
    settings: &FieldPath,
    findings: &mut Findings,
) {
    let link = match group.scheduler {
        GangScheduler::Kubernetes => return,
        GangScheduler::Coscheduling => ("labels", gang::COSCHEDULING_LABEL),
        GangScheduler::Volcano => ("annotations", gang::VOLCANO_ANNOTATION),
    };
    for (field, is_set) in [
        ("schedulingConstraints", !group.topology.is_empty()),
        ("disruptionMode.all", group.disruption_mode.is_some_and(|mode| mode.all.is_some())),
        ("resourceClaims", !group.resource_claims.is_empty()),
    ] {
        if is_set {
            let message = format!(
                "the pods' schedulerName picks {}, whose PodGroup cannot honour it",
                group.scheduler.name()
            );
            findings.deny(settings.fields(field), Forbidden, message);
        }
    }
    for (position, job) in members(subject, group) {
        if job.template.facts().scheduling.has_own_link(group.scheduler) {
            let path = template_path(position, "spec.template.metadata").field(link.0).key(link.1);
            findings.warn(path, "is left alone, so these pods do not join the group of spec.scheduling");
        }
    }
}

fn warn_of_exclusive_placement(
    subject: &Subject,
    group: &Group,
    settings: &FieldPath,
    findings: &mut Findings,
) {
    let (mut has_followers, mut jobs_in_one_domain) = (false, 0_i64);
    for (_, job) in members(subject, group) {
        let Some(placement) = Placement::of(subject.set, job).filter(|placement| !placement.by_node_selector)
        else {
            continue;
        };
        has_followers |= job.replicas > 0 && gang::pods_at_start(job.template.facts()) > 1;
        if group.topology.iter().any(|constraint| constraint.key == placement.topology) {
            jobs_in_one_domain += if group.only_index().is_some() { 1 } else { i64::from(job.replicas) };
        }
    }
    if has_followers && group.is_gang && group.min_count != Some(1) {
        let message = format!(
            "the gang will wait for ever: under the annotation {} a Job's other pods are created only once its \
             first has a node. Use schedulingConstraints in place of the annotation",
            keys::EXCLUSIVE_TOPOLOGY
        );
        findings.warn(settings.clone(), message);
    }
    if jobs_in_one_domain > 1 {
        let message = format!(
            "the group will wait for ever: its Jobs must share one domain, and the annotation {} gives each its own",
            keys::EXCLUSIVE_TOPOLOGY
        );
        findings.warn(settings.field("schedulingConstraints"), message);
    }
}

/// The Jobs that Kueue has admitted hold their quota while the gang waits for the rest.
fn warn_of_single_admission(subject: &Subject, group: &Group, settings: &FieldPath, findings: &mut Findings) {
    let jobs: i64 = members(subject, group).map(|(_, job)| i64::from(job.replicas)).sum();
    let names_queue = members(subject, group).any(|(_, job)| job.template.facts().names_queue);
    if names_queue && group.is_gang && group.only_index().is_none() && jobs > 1 {
        let message = "if Kueue admits these Jobs one by one, their gang will wait for ever unless the quota \
                       holds all of them. Name the queue on the JobSet, or give each Job a gang of its own";
        findings.warn(settings.clone(), message);
    }
}
