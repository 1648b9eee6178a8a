//! One fault, together with all the failures that follow from it.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// A failure whose cause is not settled yet.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Incident {
    /// The Job that failed first.
    pub job: String,
}
