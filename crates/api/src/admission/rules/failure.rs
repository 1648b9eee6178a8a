//! The failure policy.

use std::collections::HashSet;

use garde::Validate;

use super::syntax::Syntax;
use super::{Located, Subject};
use crate::admission::ViolationKind::{Duplicate, Forbidden, Invalid, Required, TooLong, TooMany};
use crate::admission::finding::quote;
use crate::admission::{FieldPath, Findings};
use crate::{Action, ExitCodeOperator, FailurePolicy, Rule, pattern};

const JOB_FAILURE_REASONS: &[&str] = &[
    "BackoffLimitExceeded",
    "DeadlineExceeded",
    "FailedIndexes",
    "MaxFailedIndexesExceeded",
    "PodFailurePolicy",
    "StartupDeadlineExceeded",
];

/// Bounds the time and memory that compiling all of a policy's patterns takes.
const MAX_TOTAL_PATTERN_SIZE: usize = 4 * pattern::MAX_SIZE;

pub(super) fn check(subject: &Subject, policy: &Located<FailurePolicy>, findings: &mut Findings) {
    check_bounds(policy, findings);
    let mut names = HashSet::new();
    let mut pattern_size = 0;
    for (at, rule) in policy.value.rules.iter().enumerate() {
        let path = policy.path.field("rules").index(at);
        if Syntax::RuleName.check(&rule.name, path.field("name"), findings) && !names.insert(&rule.name) {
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
            let path = path.field("onJobFailureMessagePatterns").index(at);
            match pattern::size(text) {
                Ok(size) => pattern_size += size,
                Err(error) if text.len() > pattern::MAX_BYTES => {
                    findings.exceed(path, TooLong, pattern::MAX_BYTES, error.to_string())
                }
                Err(error) => {
                    findings.deny(path, Invalid, format!("{} is not a usable pattern: {error}", quote(text)))
                }
            }
        }
    }
    if pattern_size > MAX_TOTAL_PATTERN_SIZE {
        let message = format!(
            "the patterns together have a size of {pattern_size}, and may have at most {MAX_TOTAL_PATTERN_SIZE}"
        );
        findings.exceed(policy.path.field("rules"), TooMany, MAX_TOTAL_PATTERN_SIZE, message);
    }
}

/// Applies the bounds that the types declare with garde. They are not in the schema, so that sets
/// stored before a bound existed can still be updated.
fn check_bounds(policy: &Located<FailurePolicy>, findings: &mut Findings) {
    let Err(report) = policy.value.validate() else { return };
    for (place, error) in report.iter() {
        let place = place.to_string();
        let steps = place.split(['.', '[', ']']).filter(|step| !step.is_empty());
        let path = steps.fold(policy.path.clone(), |path, step| match step.parse() {
            Ok(index) => path.index(index),
            Err(_) => path.field(&camel_case(step)),
        });
        // garde gives the bound only as the last word of its message.
        let bound = error
            .message()
            .rsplit_once(' ')
            .and_then(|(fault, limit)| Some((fault, limit.parse::<i64>().ok()?)));
        match bound {
            Some(("length is greater than", limit)) => findings.too_many(path, limit),
            Some(("length is lower than", _)) => findings.deny(path, Required, "must not be empty"),
            Some(("lower than", limit)) => {
                findings.exceed(path, Invalid, limit, format!("must be at least {limit}"))
            }
            _ => findings.deny(path, Invalid, error.message()),
        }
    }
}

fn camel_case(snake_case: &str) -> String {
    let mut words = snake_case.split('_');
    let first = words.next().unwrap_or_default().to_owned();
    words
        .filter_map(|word| word.split_at_checked(1))
        .fold(first, |name, (initial, rest)| name + &initial.to_uppercase() + rest)
}

fn check_filters(subject: &Subject, rule: &Rule, path: &FieldPath, findings: &mut Findings) {
    for (at, reason) in rule.on_job_failure_reasons.iter().enumerate() {
        findings.not_among(path.field("onJobFailureReasons").index(at), reason, JOB_FAILURE_REASONS);
    }
    for (at, name) in rule.target_replicated_jobs.iter().enumerate() {
        subject.expect_entry(name, path.field("targetReplicatedJobs").index(at), findings);
    }
    // Reasons are an open set, but they are written like rule names.
    for (at, reason) in rule.on_pod_failure_reasons.iter().enumerate() {
        Syntax::RuleName.check(reason, path.field("onPodFailureReasons").index(at), findings);
    }
    let Some(filter) = &rule.on_exit_codes else { return };
    if let Some(name) = &filter.container_name {
        Syntax::Label.check(name, path.fields("onExitCodes.containerName"), findings);
    }
    if let (ExitCodeOperator::In, Some(at)) =
        (filter.operator, filter.values.iter().position(|code| *code == 0))
    {
        findings.deny(
            path.fields("onExitCodes.values").index(at),
            Invalid,
            "0 is success, and never matches",
        );
    }
}
