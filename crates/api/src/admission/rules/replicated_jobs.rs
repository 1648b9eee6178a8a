//! Names, sizes, and the references between replicated Jobs.

use super::subject::{Replicated, Subject};
use super::syntax::Syntax;
use crate::admission::ViolationKind::{Forbidden, Invalid, Required, TooMany};
use crate::admission::wording::quote;
use crate::admission::{FieldPath, Findings};
use crate::{MAX_JOBS, names};

pub(super) fn check(subject: &Subject, findings: &mut Findings) {
    let (spec, path) = (&subject.set.spec, FieldPath::spec());
    for (at, name) in
        spec.success_policy.iter().flat_map(|policy| policy.target_replicated_jobs.iter().enumerate())
    {
        subject.expect_replicated_job(
            name,
            path.fields("successPolicy.targetReplicatedJobs").index(at),
            findings,
        );
    }
    let jobs: u64 =
        subject.replicated_jobs.iter().map(|replicated_job| u64::from(replicated_job.replicas())).sum();
    if jobs > MAX_JOBS.into() {
        let message = format!("the replicas add up to {jobs} Jobs, and a JobSet may have at most {MAX_JOBS}");
        findings.exceed(path.field("replicatedJobs"), TooMany, MAX_JOBS, message);
    }
    for replicated_job in &subject.replicated_jobs {
        check_names(subject.name, replicated_job, findings);
        check_dependencies(subject, replicated_job, findings);
        let pods = i64::from(replicated_job.replicas())
            * i64::from(replicated_job.spec.template.facts().parallelism.unwrap_or(1));
        if pods > i32::MAX.into() {
            let message = format!("replicas times parallelism is {pods}, and may be at most {}", i32::MAX);
            findings.exceed(replicated_job.path().field("replicas"), Invalid, i32::MAX, message);
        }
    }
    check_coordinator(subject, findings);
}

fn check_names(set: &str, replicated_job: &Replicated, findings: &mut Findings) {
    let (path, job, facts) = (
        replicated_job.path().field("name"),
        replicated_job.last_job(set),
        replicated_job.spec.template.facts(),
    );
    if replicated_job.spec.name.is_empty() {
        return findings.deny(path, Required, "must not be empty");
    }
    // One message is enough for one name, so each check waits for the one before.
    if Syntax::HostName.check_derived("the Job name ", &job, path.clone(), findings)
        && Syntax::LabelValue.check(&replicated_job.spec.name, path.clone(), findings)
        && let Some(completions) = facts.completions.filter(|_| facts.indexed)
    {
        let pod = format!("{job}-{}-xxxxx", completions.max(1) - 1);
        Syntax::HostName.check_derived("the pod name ", &pod, path, findings);
    }
}

fn check_dependencies(subject: &Subject, replicated_job: &Replicated, findings: &mut Findings) {
    let path = replicated_job.path().field("dependsOn");
    if replicated_job.at == 0 && !subject.spec["replicatedJobs"][0]["dependsOn"].is_null() {
        return findings.deny(path, Forbidden, "the first replicated Job has no earlier one to depend on");
    }
    for (at, dependency) in replicated_job.spec.depends_on.iter().enumerate() {
        let path = path.index(at).field("name");
        if subject
            .expect_replicated_job(&dependency.name, path.clone(), findings)
            .is_some_and(|other| other.at >= replicated_job.at)
        {
            findings.deny(
                path,
                Invalid,
                format!("{} must come earlier in replicatedJobs", quote(&dependency.name)),
            );
        }
    }
}

fn check_coordinator(subject: &Subject, findings: &mut Findings) {
    let Some(coordinator) = &subject.set.spec.coordinator else { return };
    let path = FieldPath::spec().field("coordinator");
    let Some(replicated_job) =
        subject.expect_replicated_job(&coordinator.replicated_job, path.field("replicatedJob"), findings)
    else {
        return;
    };
    let facts = replicated_job.spec.template.facts();
    if !facts.indexed || facts.completions.is_none() {
        let message =
            format!("the Jobs of {} must be Indexed and set completions", quote(&replicated_job.spec.name));
        findings.deny(path.field("replicatedJob"), Invalid, message);
    }
    for (field, index, bound, count) in [
        ("jobIndex", coordinator.job_index, "replicas", Some(replicated_job.spec.replicas)),
        ("podIndex", coordinator.pod_index, "completions", facts.completions),
    ] {
        let index = index.unwrap_or(0);
        if let Some(count) = count.filter(|count| index >= i64::from(*count)) {
            let message = format!("is {index}, and must be less than the replicated Job's {bound}, {count}");
            findings.exceed(path.field(field), Invalid, i64::from(count) - 1, message);
        }
    }
    let address = names::coordinator(subject.set).unwrap_or_default();
    Syntax::LabelValue.check_derived("the coordinator's address ", &address, path, findings);
}
