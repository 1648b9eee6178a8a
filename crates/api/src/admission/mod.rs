//! Defaults, validation and warnings, as pure functions on a JobSet's JSON.
//!
//! A create goes through [`apply_defaults`], the schema and [`validate_create`]; an update through
//! [`restore`], the schema and [`validate_update`]. [`review`] does all of a create without a cluster.

mod added;
pub(crate) mod annotation;
mod claims;
mod defaults;
mod finding;
mod immutable;
mod json;
mod manifest;
mod meaning;
mod older_client;
mod path;
mod restore;
mod rules;
mod schema;
mod shape;
mod size;
mod stale_annotation;
#[cfg(test)]
mod tests;
mod validate;
mod wording;

pub use claims::{PlannedClaim, planned_claims};
pub use defaults::apply_defaults;
pub use finding::{Findings, Violation, ViolationKind, Warning};
pub use path::{FieldPath, Segment};
pub use restore::restore;
#[doc(hidden)]
pub use size::too_large;
pub use validate::{review, undecodable, validate_create, validate_update};

pub use crate::syntax::Syntax;
