//! What exists only so that programs written against 0.1.0 keep working.

use crate::{IndexPolicy, Policy};

impl Policy<'_> {
    /// The index policy of a replicated Job.
    #[deprecated(note = "renamed to `for_replicated_job`")]
    pub fn for_entry(&self, name: &str) -> Option<&IndexPolicy> {
        self.for_replicated_job(name)
    }
}
