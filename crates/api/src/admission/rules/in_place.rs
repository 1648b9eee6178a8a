//! In-place restart, whose barrier holds every worker until all pods of all replicated Jobs are there.

use super::subject::{InForce, Replicated, Subject};
use crate::admission::ViolationKind::{Forbidden, Invalid};
use crate::admission::json::{containers, items};
use crate::admission::wording::quote;
use crate::admission::{FieldPath, Findings};
use crate::{Action, DependencyStatus, RestartStrategy};

pub(super) fn check(subject: &Subject, in_force: &InForce, findings: &mut Findings) {
    let Some(policy) = &in_force.failure else { return };
    if policy.value.restart_strategy != RestartStrategy::InPlaceRestart {
        return;
    }
    if !subject.features.in_place_restart {
        findings.deny(
            policy.path.field("restartStrategy"),
            Forbidden,
            "InPlaceRestart needs the feature gate of that name",
        );
    }
    subject.replicated_jobs.iter().for_each(|replicated_job| check_template(replicated_job, findings));
    check_ordering(subject, findings);

    let mut deny = |path, what: &str| {
        findings.deny(
            path,
            Forbidden,
            format!("cannot be used with InPlaceRestart, whose workers would wait for {what}"),
        );
    };
    let given_up = "a Job that has failed for good";
    for (at, _) in policy.value.rules.iter().enumerate().filter(|(_, rule)| rule.action == Action::FailJob) {
        deny(policy.path.field("rules").index(at).field("action"), given_up);
    }
    for (at, limits) in in_force.indexes.value.iter().enumerate() {
        let path = in_force.indexes.path.index(at);
        if limits.max_restarts_per_index.is_some() {
            deny(path.field("maxRestartsPerIndex"), given_up);
        }
        if limits.max_active.is_some() {
            deny(path.field("maxActive"), "the Jobs that it holds back");
        }
    }
}

fn check_template(replicated_job: &Replicated, findings: &mut Findings) {
    let (job, facts) = (replicated_job.job(), replicated_job.spec.template.facts());
    for (field, is_met, need) in [
        ("backoffLimit", job["backoffLimit"] == i32::MAX, "2147483647"),
        ("podReplacementPolicy", job["podReplacementPolicy"] == "Failed", "Failed"),
        (
            "completions",
            facts.completions.is_some() && facts.completions == facts.parallelism,
            "set, and equal to parallelism,",
        ),
    ] {
        if !is_met {
            findings.deny(
                replicated_job.job_path(field),
                Invalid,
                format!("must be {need} for InPlaceRestart"),
            );
        }
    }
}

fn check_ordering(subject: &Subject, findings: &mut Findings) {
    let mut deny = |path, awaited: &Replicated, state: &str| {
        let name = quote(&awaited.spec.name);
        let message =
            format!("with InPlaceRestart, {name} cannot be {state} until the pods that wait for it exist");
        findings.deny(path, Forbidden, message);
    };
    let running: Vec<&Replicated> =
        subject.replicated_jobs.iter().filter(|replicated_job| replicated_job.replicas() > 0).collect();
    let blocked: Vec<bool> = subject
        .replicated_jobs
        .iter()
        .map(|replicated_job| !is_ready_at_the_barrier(replicated_job))
        .collect();
    if let Some((_, awaited)) = running.split_last().filter(|_| subject.set.spec.starts_in_order())
        && let Some(awaited) = awaited.iter().find(|replicated_job| blocked[replicated_job.at])
    {
        deny(FieldPath::spec().fields("startupPolicy.startupPolicyOrder"), awaited, "ready");
    }
    for replicated_job in running {
        for (at, dependency) in replicated_job.spec.depends_on.iter().enumerate() {
            let Some(awaited) =
                subject.replicated_job(&dependency.name).filter(|awaited| awaited.replicas() > 0)
            else {
                continue;
            };
            let path = replicated_job.path().field("dependsOn").index(at);
            match dependency.status {
                DependencyStatus::Complete => deny(path, awaited, "complete"),
                DependencyStatus::Ready if blocked[awaited.at] => deny(path, awaited, "ready"),
                DependencyStatus::Ready => {}
            }
        }
    }
}

/// With the agent as a main container, and no probe, a pod is ready before its worker starts.
fn is_ready_at_the_barrier(replicated_job: &Replicated) -> bool {
    let mut variables =
        items(&replicated_job.pod()["containers"]).flat_map(|(_, container)| items(&container["env"]));
    variables.any(|(_, variable)| variable["name"] == "WORKER_COMMAND")
        && containers(replicated_job.pod()).all(|(_, _, container)| {
            container["readinessProbe"].is_null() && container["startupProbe"].is_null()
        })
}
