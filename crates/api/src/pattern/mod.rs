//! Message patterns, which are written in the syntax of Go's `regexp`.
//!
//! Rust's `regex` reads many of the same texts differently: it refuses a bare `{` and `\Q…\E`, takes
//! `\d`, `\s`, `\w` and `\b` as Unicode, and has meanings for `\<` and `[a&&b]`. So a pattern is
//! parsed by Go's rules, and written out again in a form that leaves nothing to interpretation.

mod class;
mod fold;
mod parser;
mod scanner;
#[cfg(test)]
mod tests;

use regex::{Regex, RegexBuilder};

use self::parser::Purpose;

/// The longest pattern.
pub(crate) const MAX_BYTES: usize = 4096;

/// The largest size of a pattern: about one unit for each character that it matches, with its
/// repetitions written out, and more for classes that reach beyond ASCII.
pub(crate) const MAX_SIZE: usize = 50_000;

/// What any compiled pattern costs, however short.
const BASE_SIZE: usize = 100;

/// Why a pattern is not usable, in one line.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct PatternError(String);

impl PatternError {
    fn new(message: impl Into<String>) -> Self {
        Self(message.into())
    }
}

/// Checks a pattern's syntax and size, much more cheaply than [`compile`].
pub fn check(pattern: &str) -> Result<(), PatternError> {
    size(pattern).map(drop)
}

/// Checks a pattern, and estimates what compiling it costs: about 1 µs a unit in a release build.
#[doc(hidden)]
pub fn size(pattern: &str) -> Result<usize, PatternError> {
    parser::translate(pattern, Purpose::Measure).map(|piece| BASE_SIZE + piece.size)
}

/// Compiles a pattern. It succeeds whenever [`check`] does.
pub fn compile(pattern: &str) -> Result<Regex, PatternError> {
    check(pattern)?;
    RegexBuilder::new(&parser::translate(pattern, Purpose::Compile)?.text)
        // These two are only a net under our own limits.
        .size_limit(64 << 20)
        .nest_limit(1000)
        .dfa_size_limit(256 << 10)
        .build()
        .map_err(|error| PatternError::new(error.to_string().lines().last().unwrap_or_default()))
}
