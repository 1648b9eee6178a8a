//! What is kept only because release 0.1.0 had it.

use jiff::Timestamp;
use jobset_api::{JobSet, SpecExtensions};

use crate::{Change, ClusterFacts, Plan, Reply, Settings, Tracker};

impl Tracker {
    /// Like [`Self::observe_extended_set`], for a driver that stores only [`Save::status`](crate::Save::status).
    /// Plans then keep nothing in the newer keys of the status, so no verdict waits for late evidence.
    pub fn observe_set(&mut self, set: JobSet) -> Option<Change> {
        self.take_set(set, SpecExtensions::default(), None)
    }

    /// Like [`Self::plan_with`], with no facts about the cluster.
    pub fn plan(&mut self, settings: &Settings, now: Timestamp) -> Plan {
        self.plan_with(settings, &ClusterFacts::default(), now)
    }
}

impl Reply {
    /// Like [`Self::from_status`], for a driver that has only the reason and message of the Status.
    pub fn from_error(code: u16, reason: &str, message: &str) -> Self {
        Self::classify(code, reason, message, &[])
    }
}
