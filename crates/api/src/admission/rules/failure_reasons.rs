//! `failureReasons`.

use super::extensions::Extension;
use super::{Located, Subject};
use crate::SpecExtensions;
use crate::admission::Findings;

pub(super) const RULES: Extension = Extension { key: "failureReasons", check, check_update: None };

fn check(_: &Subject, extensions: &Located<SpecExtensions>, findings: &mut Findings) {
    if extensions.value.failure_reasons.len() > 32 {
        findings.too_many(extensions.path.clone(), 32);
    }
}
