//! The rules for the keys of [`SpecExtensions`], each of which has a file of its own.

use serde_json::Value;

use super::{Located, Subject, failure_reasons, sweeps};
use crate::SpecExtensions;
use crate::admission::{FieldPath, Findings};

/// The rules for one key.
pub(super) struct Extension {
    /// The key under `spec`.
    pub key: &'static str,
    /// Checks the key, once for the spec and once for the policy annotation, where they have it.
    /// The path is that of the key.
    pub check: fn(&Subject, &Located<SpecExtensions>, &mut Findings),
    /// Checks an update that changes the value in force. Without it, the key may change freely.
    pub check_update: Option<fn(&Change, &mut Findings)>,
}

const EXTENSIONS: &[Extension] = &[failure_reasons::RULES, sweeps::RULES];

/// What an update does to one key. Each value is the annotation's if it has the key, else the spec's.
#[allow(dead_code, reason = "each key's rules read only what they need")]
pub(in crate::admission) struct Change<'a> {
    /// The value after the update; null if there is none.
    pub new: &'a Value,
    /// The value before it.
    pub old: &'a Value,
    /// Where the key is written.
    pub path: FieldPath,
    /// The whole set after the update.
    pub set: &'a Value,
    /// The whole set before it.
    pub old_set: &'a Value,
}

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
