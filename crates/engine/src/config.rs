//! What a driver can choose.

use std::time::Duration;

use jobset_planner::Settings;
use jobset_queue::Delays;

/// The engine's settings. The defaults are the controller's.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Config {
    /// The settings that affect decisions.
    pub settings: Settings,
    /// How many sets may have a pass under way.
    pub max_passes: usize,
    /// How many requests are open at once, shared evenly among the passes under way. A rate limit serves
    /// in order of arrival, so this is also about how many a newcomer's request waits behind.
    pub max_open_requests: usize,
    /// After this long a pass drops the requests that can wait. Its set is planned afresh, behind others.
    pub time_slice: Duration,
    /// How long a set waits after a refusal or an error.
    pub delays: Delays,
    /// Whether a pass waits a moment for more events of its set.
    pub debounce: bool,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            settings: Settings::default(),
            max_passes: 16,
            max_open_requests: 32,
            time_slice: Duration::from_millis(500),
            delays: Delays::default(),
            debounce: true,
        }
    }
}
