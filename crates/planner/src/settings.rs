//! What the operator has chosen for the whole cluster.

use jobset_api::Features;
use jobset_retry::Schedule;

/// The controller's settings, as far as they affect decisions.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Settings {
    /// The feature gates.
    pub features: Features,
    /// Whether to remove stale pods directly, rather than leave them to the garbage collector.
    pub direct_teardown: bool,
    /// The longest backoff of a set that names none.
    pub default_backoff_max_seconds: u32,
    /// Whether status writes for mere progress are held back for a moment, to be sent together.
    pub pace_progress: bool,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            features: Features::default(),
            direct_teardown: true,
            default_backoff_max_seconds: Schedule::DEFAULT_MAX_SECONDS,
            pace_progress: true,
        }
    }
}
