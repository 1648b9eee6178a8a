//! The fields that this controller adds, and that clients built for the reference drop.

use super::annotation;

pub(super) fn added_to_spec() -> Vec<&'static str> {
    ["activeDeadlineSeconds", "indexPolicies"].into_iter().chain(annotation::extension_keys()).collect()
}

pub(super) const ADDED_TO_POLICY: &[&str] = &[
    "avoidNodeAfterFailures",
    "backoff",
    "maxConsecutiveRestarts",
    "startupDeadlineSeconds",
    "teardownDeadlineSeconds",
];

pub(super) const ADDED_TO_RULE: &[&str] = &["onExitCodes", "onPodFailureReasons"];
