//! `failureReasons`. The rules for single fields are on [`FailureReason`].

use std::collections::HashSet;

use super::patterns::Patterns;
use super::subject::{Extension, Located, Subject};
use crate::admission::ViolationKind::{Duplicate, Forbidden, Required};
use crate::admission::wording::quote;
use crate::admission::{FieldPath, Findings};
use crate::{FailureReason, SpecExtensions};

pub(super) const RULES: Extension = Extension { key: "failureReasons", check, check_update: None };

const MATCHERS: &str = "outputPattern, nodeCondition and nodeTaint";

fn check(_: &Subject, extensions: &Located<SpecExtensions>, findings: &mut Findings) {
    let mut names = HashSet::new();
    let mut patterns = Patterns::default();
    for (at, reason) in extensions.value.failure_reasons.iter().enumerate() {
        let path = extensions.path.index(at);
        if !names.insert(&reason.name) {
            findings.deny(
                path.field("name"),
                Duplicate,
                format!("another reason is named {}", quote(&reason.name)),
            );
        }
        check_one_matcher(reason, &path, findings);
        if let Some(pattern) = &reason.output_pattern {
            patterns.check(pattern, path.field("outputPattern"), findings);
        }
        if let Some(condition) = &reason.node_condition {
            findings.not_among(
                path.fields("nodeCondition.status"),
                &condition.status,
                &["True", "False", "Unknown"],
            );
            if is_healthy(&condition.type_, &condition.status) {
                findings.warn(
                    path.field("nodeCondition"),
                    "every healthy node has this condition, and would count as faulty",
                );
            }
        }
    }
    patterns.check_total(extensions.path.clone(), findings);
}

fn check_one_matcher(reason: &FailureReason, path: &FieldPath, findings: &mut Findings) {
    let given =
        [reason.output_pattern.is_some(), reason.node_condition.is_some(), reason.node_taint.is_some()];
    match given.into_iter().filter(|is_given| *is_given).count() {
        0 => findings.deny(path.clone(), Required, format!("needs one of {MATCHERS}")),
        1 => {}
        _ => findings.deny(path.clone(), Forbidden, format!("may have only one of {MATCHERS}")),
    }
}

fn is_healthy(condition: &str, status: &str) -> bool {
    matches!(
        (condition, status),
        ("Ready", "True")
            | ("MemoryPressure" | "DiskPressure" | "PIDPressure" | "NetworkUnavailable", "False")
    )
}
