//! Ordered failure rules: failures in, verdicts out. Budgets and waits are `jobset-retry`'s.

mod failure;
mod matcher;
mod rules;
mod select;

pub use failure::{Exit, Failure, PodEvidence};
#[doc(hidden)]
pub use matcher::{Matcher, OutOfWork};
pub use rules::{Cause, Match, Miss, Rules};
pub use select::select;
