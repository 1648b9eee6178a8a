//! The rules of `spec.scheduling`.

mod groups;
mod settings;
pub(in crate::admission) mod update;

use std::collections::HashSet;

use self::groups::template_path;
use super::subject::{Extension, Located, Subject};
use crate::admission::ViolationKind::{Duplicate, Forbidden, Invalid, Required};
use crate::admission::json::items;
use crate::admission::wording::quote;
use crate::admission::{FieldPath, Findings};
use crate::crd::scheduling::{ITEMS_STAND_ALONE, JOB_STANDS_ALONE, ONE_GROUP_HAS_NO_ORDER, ONE_TARGET};
use crate::{GroupSettings, ReplicatedJobScheduling, Scheduling, SpecExtensions};

pub(super) const RULES: Extension = Extension { key: "scheduling", check, check_update: Some(update::check) };

fn check(subject: &Subject, extensions: &Located<SpecExtensions>, findings: &mut Findings) {
    let (Some(scheduling), path) = (&extensions.value.scheduling, &extensions.path) else { return };
    if !subject.features.gang_scheduling {
        let message = "cannot be set while the feature gate JobSetWorkloadAwareSchedulingAPI is off";
        return findings.deny(path.clone(), Forbidden, message);
    }
    if subject.set.spec.replicated_jobs.is_empty() {
        let path = FieldPath::spec().field("replicatedJobs");
        return findings.deny(path, Required, "must not be empty where spec.scheduling is set");
    }
    check_templates(subject, findings);
    if scheduling.replicated_jobs.is_empty() {
        check_whole_set(subject, path, findings);
        settings::check_shared(&scheduling.settings, path, findings);
    } else {
        if scheduling.settings != GroupSettings::default() {
            findings.deny(path.clone(), Invalid, ITEMS_STAND_ALONE);
        }
        let list = path.field("replicatedJobs");
        for (at, item) in scheduling.replicated_jobs.iter().enumerate() {
            check_item(item, &list.index(at), findings);
        }
        check_targets(subject, scheduling, &list, findings);
    }
    groups::check(subject, scheduling, path, findings);
}

fn check_templates(subject: &Subject, findings: &mut Findings) {
    let message = "cannot be set beside the JobSet's spec.scheduling, which puts the pods in groups itself";
    for (at, replicated_job) in items(&subject.spec["replicatedJobs"]) {
        let job = &replicated_job["template"]["spec"];
        if !job["scheduling"].is_null() {
            findings.deny(template_path(at, "spec.scheduling"), Forbidden, message);
        }
        if !job["template"]["spec"]["schedulingGroup"].is_null() {
            findings.deny(template_path(at, "spec.template.spec.schedulingGroup"), Forbidden, message);
        }
    }
}

fn check_whole_set(subject: &Subject, path: &FieldPath, findings: &mut Findings) {
    let spec = &subject.set.spec;
    if spec.starts_in_order() || spec.replicated_jobs.iter().any(|job| !job.depends_on.is_empty()) {
        findings.deny(path.clone(), Invalid, ONE_GROUP_HAS_NO_ORDER);
    }
    let mut pods = 0_i64;
    for job in &spec.replicated_jobs {
        let parallelism = job.template.facts().parallelism.unwrap_or(1);
        pods = pods.saturating_add(i64::from(job.replicas) * i64::from(parallelism));
    }
    if pods > i32::MAX.into() {
        let message = format!("one group may have at most {} pods", i32::MAX);
        findings.exceed(path.clone(), Invalid, i32::MAX, message);
    }
}

fn check_item(item: &ReplicatedJobScheduling, path: &FieldPath, findings: &mut Findings) {
    if item.target_replicated_jobs.is_empty() {
        findings.deny(path.field("targetReplicatedJobs"), Required, "must name at least one replicated Job");
    }
    let Some(job) = &item.job else { return settings::check_shared(&item.settings, path, findings) };
    if item.settings != GroupSettings::default() {
        findings.deny(path.clone(), Invalid, JOB_STANDS_ALONE);
    }
    if item.target_replicated_jobs.len() > 1 {
        findings.deny(path.field("targetReplicatedJobs"), Invalid, ONE_TARGET);
    }
    settings::check_job(job, &path.field("job"), findings);
}

/// Each replicated Job must be targeted exactly once.
fn check_targets(subject: &Subject, scheduling: &Scheduling, list: &FieldPath, findings: &mut Findings) {
    let mut targeted = HashSet::new();
    for (at, item) in scheduling.replicated_jobs.iter().enumerate() {
        for (target_at, target) in item.target_replicated_jobs.iter().enumerate() {
            let path = list.index(at).field("targetReplicatedJobs").index(target_at);
            if targeted.insert(target) {
                subject.expect_replicated_job(target, path, findings);
            } else {
                findings.deny(path, Duplicate, format!("{} is already in another group", quote(target)));
            }
        }
    }
    for job in subject.set.spec.replicated_jobs.iter().filter(|job| !targeted.contains(&job.name)) {
        let message = format!(
            "no item targets the replicated Job {}; to keep it out of any gang, give it an item with \
             schedulingPolicy.basic",
            quote(&job.name)
        );
        findings.deny(list.clone(), Invalid, message);
    }
}
