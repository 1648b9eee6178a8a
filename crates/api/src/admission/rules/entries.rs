//! Names, sizes, and the references between entries.

use super::syntax::Syntax;
use super::{Entry, Subject};
use crate::admission::ViolationKind::{Forbidden, Invalid, Required, TooMany};
use crate::admission::finding::quote;
use crate::admission::{FieldPath, Findings};
use crate::{MAX_JOBS, names};

pub(super) fn check(subject: &Subject, findings: &mut Findings) {
    let (spec, path) = (&subject.set.spec, FieldPath::spec());
    let subdomain = spec.network.as_ref().and_then(|network| network.subdomain.as_deref());
    if let Some(subdomain) = subdomain.filter(|name| !name.is_empty()) {
        Syntax::HostName.check(subdomain, path.fields("network.subdomain"), findings);
    }
    if let Some(manager) = &spec.managed_by {
        Syntax::DomainPath.check(manager, path.field("managedBy"), findings);
    }
    for (at, name) in
        spec.success_policy.iter().flat_map(|policy| policy.target_replicated_jobs.iter().enumerate())
    {
        subject.expect_entry(name, path.fields("successPolicy.targetReplicatedJobs").index(at), findings);
    }
    let jobs: u64 = subject.entries.iter().map(|entry| u64::from(entry.replicas())).sum();
    if jobs > MAX_JOBS.into() {
        let message = format!("the replicas add up to {jobs} Jobs, and a JobSet may have at most {MAX_JOBS}");
        findings.exceed(path.field("replicatedJobs"), TooMany, MAX_JOBS, message);
    }
    for entry in &subject.entries {
        check_names(subject.name, entry, findings);
        check_dependencies(subject, entry, findings);
        let pods =
            i64::from(entry.replicas()) * i64::from(entry.spec.template.facts().parallelism.unwrap_or(1));
        if pods > i32::MAX.into() {
            let message = format!("replicas times parallelism is {pods}, and may be at most {}", i32::MAX);
            findings.exceed(entry.path().field("replicas"), Invalid, i32::MAX, message);
        }
    }
    check_coordinator(subject, findings);
}

fn check_names(set: &str, entry: &Entry, findings: &mut Findings) {
    Syntax::HostName.check(&entry.spec.group_name, entry.path().field("groupName"), findings);
    let (path, job, facts) = (entry.path().field("name"), entry.last_job(set), entry.spec.template.facts());
    if entry.spec.name.is_empty() {
        return findings.deny(path, Required, "must not be empty");
    }
    // One message is enough for one name, so each check waits for the one before.
    if Syntax::HostName.check_derived("the Job name ", &job, path.clone(), findings)
        && Syntax::LabelValue.check(&entry.spec.name, path.clone(), findings)
        && let Some(completions) = facts.completions.filter(|_| facts.indexed)
    {
        let pod = format!("{job}-{}-xxxxx", completions.max(1) - 1);
        Syntax::HostName.check_derived("the pod name ", &pod, path, findings);
    }
}

fn check_dependencies(subject: &Subject, entry: &Entry, findings: &mut Findings) {
    let path = entry.path().field("dependsOn");
    if entry.at == 0 && !subject.spec["replicatedJobs"][0]["dependsOn"].is_null() {
        return findings.deny(path, Forbidden, "the first entry has no earlier one to depend on");
    }
    for (at, dependency) in entry.spec.depends_on.iter().enumerate() {
        let path = path.index(at).field("name");
        if subject
            .expect_entry(&dependency.name, path.clone(), findings)
            .is_some_and(|other| other.at >= entry.at)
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
    let Some(entry) =
        subject.expect_entry(&coordinator.replicated_job, path.field("replicatedJob"), findings)
    else {
        return;
    };
    let facts = entry.spec.template.facts();
    if !facts.indexed || facts.completions.is_none() {
        let message = format!("the Jobs of {} must be Indexed and set completions", quote(&entry.spec.name));
        findings.deny(path.field("replicatedJob"), Invalid, message);
    }
    for (field, index, bound, count) in [
        ("jobIndex", coordinator.job_index, "replicas", Some(entry.spec.replicas)),
        ("podIndex", coordinator.pod_index, "completions", facts.completions),
    ] {
        let index = index.unwrap_or(0);
        findings.at_least(path.field(field), index, 0);
        if let Some(count) = count.filter(|count| index >= i64::from(*count)) {
            let message = format!("is {index}, and must be less than the entry's {bound}, {count}");
            findings.exceed(path.field(field), Invalid, i64::from(count) - 1, message);
        }
    }
    let address = names::coordinator(subject.set).unwrap_or_default();
    Syntax::LabelValue.check_derived("the coordinator's address ", &address, path, findings);
}
