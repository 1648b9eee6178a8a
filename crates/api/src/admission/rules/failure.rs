//! The failure policy.

use std::collections::HashSet;

use super::patterns::Patterns;
use super::subject::{Located, Subject};
use crate::admission::ViolationKind::{Duplicate, Forbidden};
use crate::admission::wording::quote;
use crate::admission::{FieldPath, Findings};
use crate::{Action, FailurePolicy, Rule};

const JOB_FAILURE_REASONS: &[&str] = &[
    "BackoffLimitExceeded",
    "DeadlineExceeded",
    "FailedIndexes",
    "MaxFailedIndexesExceeded",
    "PodFailurePolicy",
    "StartupDeadlineExceeded",
];

pub(super) fn check(subject: &Subject, policy: &Located<FailurePolicy>, findings: &mut Findings) {
    let mut names = HashSet::new();
    let mut patterns = Patterns::default();
    for (at, rule) in policy.value.rules.iter().enumerate() {
        let path = policy.path.field("rules").index(at);
        if !rule.name.is_empty() && !names.insert(&rule.name) {
            findings.deny(
                path.field("name"),
                Duplicate,
                format!("another rule is named {}", quote(&rule.name)),
            );
        }
        if matches!(rule.action, Action::RestartJob | Action::RestartJobAndIgnoreMaxRestarts)
            && !subject.features.restart_job
        {
            findings.deny(
                path.field("action"),
                Forbidden,
                format!("{} needs the feature gate RestartJob", rule.action),
            );
        }
        check_filters(subject, rule, &path, findings);
        for (at, text) in rule.on_job_failure_message_patterns.iter().enumerate() {
            patterns.check(text, path.field("onJobFailureMessagePatterns").index(at), findings);
        }
    }
    patterns.check_total(policy.path.field("rules"), findings);
}

fn check_filters(subject: &Subject, rule: &Rule, path: &FieldPath, findings: &mut Findings) {
    // In full, so that a new filter is not forgotten here. Patterns are checked above, exit codes by
    // garde, and pod reasons in `advice`.
    let Rule {
        name: _,
        action: _,
        on_job_failure_message_patterns: _,
        on_pod_failure_reasons: _,
        on_exit_codes: _,
        on_job_failure_reasons,
        target_replicated_jobs,
    } = rule;
    for (at, reason) in on_job_failure_reasons.iter().enumerate() {
        findings.not_among(path.field("onJobFailureReasons").index(at), reason, JOB_FAILURE_REASONS);
    }
    for (at, name) in target_replicated_jobs.iter().enumerate() {
        subject.expect_replicated_job(name, path.field("targetReplicatedJobs").index(at), findings);
    }
}
