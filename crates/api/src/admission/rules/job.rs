//! The common mistakes for which Kubernetes would refuse every Job of a template. This is not all of
//! its validation: any other refusal shows in the set's status.

use std::collections::HashSet;

use super::subject::{Replicated, Subject};
use super::syntax::Syntax;
use super::{labels, resources};
use crate::admission::Findings;
use crate::admission::ViolationKind::{Duplicate, Invalid, NotFound, Required};
use crate::admission::json::{containers, items, text};
use crate::admission::wording::quote;

const MAX_INDEXED_PARALLELISM: i32 = 100_000;

pub(super) fn check(subject: &Subject, findings: &mut Findings) {
    let policies = &subject.set.spec.volume_claim_policies;
    let claims = policies.iter().flat_map(|policy| &policy.templates).map(|claim| claim.name()).collect();
    // A replicated Job with no replicas never makes a Job, and charts leave the template of a disabled one half filled.
    for replicated_job in
        subject.replicated_jobs.iter().filter(|replicated_job| replicated_job.replicas() > 0)
    {
        check_counts(replicated_job, findings);
        check_modes(replicated_job, findings);
        check_containers(replicated_job, &claims, findings);
        labels::check_keys(
            &replicated_job.template["metadata"],
            &replicated_job.path().fields("template.metadata"),
            findings,
        );
        labels::check_keys(
            &replicated_job.job()["template"]["metadata"],
            &replicated_job.job_path("template.metadata"),
            findings,
        );
        labels::check_labels(
            &replicated_job.pod()["nodeSelector"],
            &replicated_job.job_path("template.spec.nodeSelector"),
            findings,
        );
    }
}

fn check_counts(replicated_job: &Replicated, findings: &mut Findings) {
    for name in [
        "parallelism",
        "completions",
        "activeDeadlineSeconds",
        "backoffLimit",
        "backoffLimitPerIndex",
        "maxFailedIndexes",
        "ttlSecondsAfterFinished",
    ] {
        findings.at_least(replicated_job.job_path(name), replicated_job.job()[name].as_i64().unwrap_or(0), 0);
    }
    let facts = replicated_job.spec.template.facts();
    let Some(parallelism) = facts.parallelism.filter(|_| facts.indexed) else { return };
    if facts.completions.is_none() {
        findings.deny(
            replicated_job.job_path("completions"),
            Required,
            "an Indexed Job that sets parallelism needs it",
        );
    }
    if parallelism > MAX_INDEXED_PARALLELISM {
        let message =
            format!("is {parallelism}, and an Indexed Job may have at most {MAX_INDEXED_PARALLELISM}");
        findings.exceed(replicated_job.job_path("parallelism"), Invalid, MAX_INDEXED_PARALLELISM, message);
    }
}

fn check_modes(replicated_job: &Replicated, findings: &mut Findings) {
    let (job, restart_policy) = (replicated_job.job(), &replicated_job.pod()["restartPolicy"]);
    for (field, value, choices) in [
        ("completionMode", &job["completionMode"], ["Indexed", "NonIndexed"]),
        ("podReplacementPolicy", &job["podReplacementPolicy"], ["Failed", "TerminatingOrFailed"]),
        ("template.spec.restartPolicy", restart_policy, ["OnFailure", "Never"]),
    ] {
        if let Some(value) = value.as_str() {
            findings.not_among(replicated_job.job_path(field), value, &choices);
        }
    }
    let indexed = replicated_job.spec.template.facts().indexed;
    for (field, is_met, need) in [
        ("podFailurePolicy", restart_policy == "Never", "the pods' restartPolicy to be Never"),
        (
            "podFailurePolicy",
            job["podReplacementPolicy"] != "TerminatingOrFailed",
            "podReplacementPolicy: Failed",
        ),
        ("backoffLimitPerIndex", indexed, "completionMode: Indexed"),
        ("successPolicy", indexed, "completionMode: Indexed"),
        ("maxFailedIndexes", !job["backoffLimitPerIndex"].is_null(), "backoffLimitPerIndex"),
    ] {
        if !is_met && !job[field].is_null() {
            findings.deny(replicated_job.job_path(field), Invalid, format!("needs {need}"));
        }
    }
}

fn check_containers(replicated_job: &Replicated, claims: &HashSet<&str>, findings: &mut Findings) {
    let (pod, pod_path) = (replicated_job.pod(), replicated_job.job_path("template.spec"));
    if items(&pod["containers"]).next().is_none() {
        findings.deny(pod_path.field("containers"), Required, "a pod needs at least one container");
    }
    let mut volumes = HashSet::new();
    for (at, volume) in items(&pod["volumes"]) {
        Syntax::Label.check(
            text(&volume["name"]),
            pod_path.field("volumes").index(at).field("name"),
            findings,
        );
        volumes.insert(text(&volume["name"]));
    }
    let mut names = HashSet::new();
    for (list, at, container) in containers(pod) {
        let (path, name) = (pod_path.field(list).index(at), text(&container["name"]));
        Syntax::Label.check(name, path.field("name"), findings);
        if !names.insert(name) {
            findings.deny(
                path.field("name"),
                Duplicate,
                format!("another container is named {}", quote(name)),
            );
        }
        if text(&container["image"]).is_empty() {
            findings.deny(path.field("image"), Required, "is required");
        }
        for (at, mount) in items(&container["volumeMounts"]) {
            let name = text(&mount["name"]);
            if !volumes.contains(name) && !claims.contains(name) {
                let message = format!("no volume or claim template is named {}", quote(name));
                findings.deny(path.field("volumeMounts").index(at).field("name"), NotFound, message);
            }
        }
        resources::check(&container["resources"], &path.field("resources"), findings);
    }
}
