//! Regular expressions, one by one and together.

use crate::admission::ViolationKind::{Invalid, TooLong, TooMany};
use crate::admission::wording::quote;
use crate::admission::{FieldPath, Findings};
use crate::pattern;

/// Bounds the time and memory that compiling all the patterns of one field takes.
const MAX_TOTAL_SIZE: usize = 4 * pattern::MAX_SIZE;

/// The patterns seen so far.
#[derive(Default)]
pub(super) struct Patterns {
    total_size: usize,
}

impl Patterns {
    pub(super) fn check(&mut self, text: &str, path: FieldPath, findings: &mut Findings) {
        match pattern::size(text) {
            Ok(size) => self.total_size += size,
            Err(error) if text.len() > pattern::MAX_BYTES => {
                findings.exceed(path, TooLong, pattern::MAX_BYTES, error.to_string());
            }
            Err(error) => {
                findings.deny(path, Invalid, format!("{} is not a usable pattern: {error}", quote(text)))
            }
        }
    }

    pub(super) fn check_total(self, path: FieldPath, findings: &mut Findings) {
        if self.total_size > MAX_TOTAL_SIZE {
            let message = format!(
                "the patterns together have a size of {}, and may have at most {MAX_TOTAL_SIZE}",
                self.total_size
            );
            findings.exceed(path, TooMany, MAX_TOTAL_SIZE, message);
        }
    }
}
