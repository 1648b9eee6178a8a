//! The rules for the keys of [`SpecExtensions`], each of which has a file of its own.

use serde_json::Value;

use super::subject::{Change, Extension, Located, Subject};
use super::{failure_reasons, scheduling, supervisor, sweeps};
use crate::SpecExtensions;
use crate::admission::Findings;

const EXTENSIONS: &[Extension] =
    &[failure_reasons::RULES, scheduling::RULES, supervisor::RULES, sweeps::RULES];

/// Checks the keys that `written`, which is the spec or the annotation, has.
pub(super) fn check(
    subject: &Subject,
    written: &Value,
    all: &Located<SpecExtensions>,
    findings: &mut Findings,
) {
    for extension in EXTENSIONS.iter().filter(|extension| !written[extension.key].is_null()) {
        let located = Located { value: all.value, path: all.path.field(extension.key) };
        (extension.check)(subject, &located, findings);
    }
}

/// Checks a change to one key.
pub(in crate::admission) fn check_update(key: &str, change: &Change, findings: &mut Findings) {
    if let Some(extension) = EXTENSIONS.iter().find(|extension| extension.key == key)
        && let Some(check) = extension.check_update
    {
        check(change, findings);
    }
}
