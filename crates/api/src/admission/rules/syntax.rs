//! Checks the names that garde cannot: those inside templates, and those made from several fields.

use crate::admission::ViolationKind::{Invalid, TooLong};
use crate::admission::wording::quote;
use crate::admission::{FieldPath, Findings};
pub(super) use crate::syntax::Syntax;

impl Syntax {
    /// Checks the value of a field.
    pub(in crate::admission) fn check(self, text: &str, path: FieldPath, findings: &mut Findings) -> bool {
        self.check_derived("", text, path, findings)
    }

    /// Checks a name that is made from a field. `what` says which, and ends in a space.
    pub(in crate::admission) fn check_derived(
        self,
        what: &str,
        text: &str,
        path: FieldPath,
        findings: &mut Findings,
    ) -> bool {
        let limit = self.max_length();
        if !self.is_well_formed(text) {
            findings.deny(path, Invalid, format!("{what}{} must be {}", quote(text), self.description()));
        } else if text.len() > limit {
            let message =
                format!("{what}{} has {} characters, and may have at most {limit}", quote(text), text.len());
            findings.exceed(path, TooLong, limit, message);
        }
        self.allows(text)
    }
}
