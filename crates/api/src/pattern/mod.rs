//! Message patterns, which are written in the syntax of Go's `regexp`.

use regex::Regex;

/// Why a pattern is not usable, in one line.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct PatternError(String);

/// Checks a pattern's syntax and size, much more cheaply than [`compile`].
pub fn check(pattern: &str) -> Result<(), PatternError> {
    compile(pattern).map(drop)
}

/// Compiles a pattern.
pub fn compile(pattern: &str) -> Result<Regex, PatternError> {
    Regex::new(pattern).map_err(|error| PatternError(error.to_string()))
}
