//! Warnings for policies that cannot do what they seem to say.

use std::collections::{HashMap, HashSet};

use super::filters::Filters;
use super::subject::{InForce, Located, Replicated, Subject};
use crate::admission::added::{ADDED_TO_POLICY, ADDED_TO_RULE, added_to_spec};
use crate::admission::json::{containers, items};
use crate::admission::wording::{did_you_mean, quote};
use crate::admission::{FieldPath, Findings};
use crate::{Action, FailurePolicy, RestartStrategy, Rule, keys, pod_reasons, resolve_amount};

pub(super) fn give(subject: &Subject, in_force: &InForce, findings: &mut Findings) {
    on_empty_targets(subject, findings);
    on_dropped_fields(subject, findings);
    let own_budgets: HashSet<&str> = (in_force.indexes.value.iter())
        .filter(|policy| policy.max_restarts_per_index.is_some())
        .map(|policy| policy.replicated_job.as_str())
        .collect();
    let rules = in_force.failure.as_ref().map_or(&[][..], |policy| &policy.value.rules);
    let filters: Vec<Filters> =
        rules.iter().map(|rule| Filters::of(rule, &subject.extensions.failure_reasons)).collect();
    if let Some(policy) = &in_force.failure {
        on_rules(subject, policy, &filters, &own_budgets, findings);
        let in_spec = subject.set.spec.failure_policy.as_ref().map_or(&[][..], |policy| &policy.rules);
        if !in_spec.is_empty() && in_spec != rules {
            let message =
                format!("are not used, because the annotation {} has a failurePolicy", keys::POLICY);
            findings.warn(FieldPath::spec().fields("failurePolicy.rules"), message);
        }
    }
    on_indexes(subject, in_force, &filters, findings);
}

fn on_empty_targets(subject: &Subject, findings: &mut Findings) {
    let has_jobs =
        |names: &[String]| subject.targets(names).any(|replicated_job| replicated_job.replicas() > 0);
    let targets =
        subject.set.spec.success_policy.as_ref().map_or(&[][..], |policy| &policy.target_replicated_jobs);
    if !has_jobs(&[]) {
        findings.warn(FieldPath::spec().field("replicatedJobs"), "there are no Jobs to run");
    } else if targets.iter().all(|name| subject.replicated_job(name).is_some()) && !has_jobs(targets) {
        let path = FieldPath::spec().fields("successPolicy.targetReplicatedJobs");
        findings.warn(path, "these replicated Jobs have no Jobs, so success does not wait for any");
    }
}

fn on_dropped_fields(subject: &Subject, findings: &mut Findings) {
    if !subject.set.spec.is_managed_elsewhere() {
        return;
    }
    let (policy, path) = (&subject.spec["failurePolicy"], FieldPath::spec().field("failurePolicy"));
    let rules =
        items(&policy["rules"]).map(|(at, rule)| (rule, path.field("rules").index(at), ADDED_TO_RULE));
    let in_spec = added_to_spec();
    let places = [(subject.spec, FieldPath::spec(), &in_spec[..]), (policy, path.clone(), ADDED_TO_POLICY)];
    for (object, path, names) in places.into_iter().chain(rules) {
        for name in names.iter().filter(|name| !object[name].is_null()) {
            let message =
                format!("the controller in managedBy may drop it; use the annotation {}", keys::POLICY);
            findings.warn(path.field(name), message);
        }
    }
}

fn on_rules(
    subject: &Subject,
    policy: &Located<FailurePolicy>,
    filters: &[Filters],
    own_budgets: &HashSet<&str>,
    findings: &mut Findings,
) {
    let mut owners_of_container: HashMap<&str, HashSet<&str>> = HashMap::new();
    for replicated_job in &subject.replicated_jobs {
        for name in
            containers(replicated_job.pod()).filter_map(|(_, _, container)| container["name"].as_str())
        {
            owners_of_container.entry(name).or_default().insert(&replicated_job.spec.name);
        }
    }
    for (at, rule) in policy.value.rules.iter().enumerate() {
        let path = policy.path.field("rules").index(at);
        if let Some(earlier) = filters[..at].iter().find(|earlier| earlier.covers(&filters[at])) {
            let name = quote(&earlier.rule.name);
            findings.warn(
                path.clone(),
                format!("never applies: the earlier rule {name} matches all that it does"),
            );
        }
        let targets = subject.targets(&rule.target_replicated_jobs);
        let names = || targets.clone().map(|replicated_job| replicated_job.spec.name.as_str());
        let is_paid_by_index =
            rule.action == Action::RestartJob && names().all(|name| own_budgets.contains(name));
        if rule.action.is_charged() && policy.value.max_restarts.unwrap_or(0) == 0 && !is_paid_by_index {
            findings.warn(
                path.field("action"),
                format!("maxRestarts is 0, so {} fails the JobSet instead", rule.action),
            );
        }
        if let Some(container) =
            rule.on_exit_codes.as_ref().and_then(|filter| filter.container_name.as_deref())
            && !owners_of_container
                .get(container)
                .is_some_and(|replicated_jobs| names().any(|name| replicated_jobs.contains(name)))
        {
            let message =
                format!("never matches: no targeted replicated Job has a container {}", quote(container));
            findings.warn(path.fields("onExitCodes.containerName"), message);
        }
        if policy.value.restart_strategy == RestartStrategy::InPlaceRestart {
            on_restarts_in_place(subject, rule, &path, findings);
        }
        on_reasons(subject, rule, policy.value.startup_deadline_seconds.is_some(), &path, findings);
    }
}

/// Rules judge failed Jobs, and with an endless `backoffLimit` a pod's failure does not fail its Job.
fn on_restarts_in_place(subject: &Subject, rule: &Rule, path: &FieldPath, findings: &mut Findings) {
    let fails_by_pod = |replicated_job: &Replicated| {
        ["podFailurePolicy", "backoffLimitPerIndex"]
            .iter()
            .any(|field| !replicated_job.job()[field].is_null())
    };
    // The startup deadline and the node failure policy fail a Job themselves.
    let fails_by_node =
        subject.extensions.node_failure_policy.is_some_and(|policy| policy.after_seconds.is_some());
    let is_of_node = |reason: &str| {
        let named = &subject.extensions.failure_reasons;
        reason == pod_reasons::NODE_LOST
            || named.iter().any(|named| named.name == reason && named.is_of_node())
    };
    let fails_the_job =
        |reason: &str| pod_reasons::STARTUP.contains(&reason) || (fails_by_node && is_of_node(reason));
    let by_reason = rule.on_pod_failure_reasons.iter().any(|reason| !fails_the_job(reason));
    let filters = [("onExitCodes", rule.on_exit_codes.is_some()), ("onPodFailureReasons", by_reason)];
    if let Some((field, _)) = filters.iter().find(|(_, is_set)| *is_set)
        && !subject.targets(&rule.target_replicated_jobs).any(fails_by_pod)
    {
        let message = "with InPlaceRestart such a failure is charged to maxRestarts and asks no rule, \
                       unless a podFailurePolicy in the template fails the Job";
        findings.warn(path.field(field), message);
    }
}

fn on_reasons(subject: &Subject, rule: &Rule, has_deadline: bool, path: &FieldPath, findings: &mut Findings) {
    let no_deadline = "never matches without failurePolicy.startupDeadlineSeconds";
    let by_deadline =
        rule.on_job_failure_reasons.iter().position(|reason| reason == "StartupDeadlineExceeded");
    if let Some(at) = by_deadline.filter(|_| !has_deadline) {
        findings.warn(path.field("onJobFailureReasons").index(at), no_deadline);
    }
    let named = || subject.extensions.failure_reasons.iter().map(|reason| reason.name.as_str());
    for (at, reason) in rule.on_pod_failure_reasons.iter().enumerate() {
        let path = path.field("onPodFailureReasons").index(at);
        if !pod_reasons::is_built_in(reason) && !named().any(|name| name == reason) {
            let mut known: Vec<&str> = pod_reasons::all().collect();
            known.extend(named());
            // Hints are slow, and a policy can hold 16,384 reasons.
            let hint = if findings.warnings.len() < 20 { did_you_mean(reason, known) } else { String::new() };
            findings.warn(
                path,
                format!(
                    "{} is not a reason that Kubernetes is known to give, nor a name in failureReasons{hint}",
                    quote(reason)
                ),
            );
        } else if !has_deadline && pod_reasons::STARTUP.contains(&reason.as_str()) {
            findings.warn(path, no_deadline);
        }
    }
}

fn on_indexes(subject: &Subject, in_force: &InForce, filters: &[Filters], findings: &mut Findings) {
    for (at, policy) in in_force.indexes.value.iter().enumerate() {
        let Some(replicated_job) = subject.replicated_job(&policy.replicated_job) else { continue };
        let path = in_force.indexes.path.index(at);
        let mut actions = vec![];
        for filters in filters.iter().filter(|filters| filters.targets(&replicated_job.spec.name)) {
            actions.push(filters.rule.action);
            if filters.takes_any_cause() {
                break;
            }
        }
        if policy.max_restarts_per_index.is_some() {
            let path = path.field("maxRestartsPerIndex");
            if !actions.contains(&Action::RestartJob) {
                findings.warn(path, "is never charged: no RestartJob rule reaches this replicated Job");
            } else if replicated_job.job()["backoffLimit"].is_null()
                && replicated_job.job()["backoffLimitPerIndex"].is_null()
            {
                findings.warn(path, "the template has no backoffLimit, so each attempt runs its pods up to 7 times; set it to 0");
            }
        }
        let count = |amount: &Option<_>| resolve_amount(amount.as_ref()?, replicated_job.replicas()).ok();
        if let (Some(tolerated), Some(most)) =
            (count(&policy.tolerated_failed_indexes), count(&policy.max_failed_indexes))
            && tolerated > most
        {
            let message =
                format!("comes to {tolerated}, but maxFailedIndexes fails the JobSet beyond {most}");
            findings.warn(path.field("toleratedFailedIndexes"), message);
        }
    }
}
