//! All that a pass may read.

use std::sync::Arc;

use jiff::Timestamp;
use jobset_api::{
    FailurePolicy, Incident, JobSet, JobSetStatus, Policy, RestartStrategy, SpecExtensions, StatusExtensions,
};

use crate::cache::Children;
use crate::conditions;
use crate::{ClusterFacts, Settings};

pub(crate) struct Inputs<'a> {
    pub(crate) set: &'a Arc<JobSet>,
    pub(crate) name: &'a str,
    /// This and `extensions` are those in force: the spec's, or the policy annotation's.
    pub(crate) policy: &'a Policy<'a>,
    pub(crate) extensions: &'a SpecExtensions,
    /// What admission would have refused in the spec.
    pub(crate) spec_problems: &'a [String],
    pub(crate) stored_status: &'a JobSetStatus,
    /// `None` under a driver that would not store them.
    pub(crate) stored_extensions: Option<&'a StatusExtensions>,
    pub(crate) children: &'a Children,
    pub(crate) cluster: &'a ClusterFacts,
    pub(crate) settings: &'a Settings,
    pub(crate) now: Timestamp,
}

impl<'a> Inputs<'a> {
    pub(super) fn failure_policy(&self) -> Option<&'a FailurePolicy> {
        self.policy.failure.as_deref()
    }

    pub(super) fn uses(&self, strategy: RestartStrategy) -> bool {
        self.failure_policy().is_some_and(|policy| policy.restart_strategy == strategy)
    }

    pub(super) fn is_suspended(&self) -> bool {
        self.set.spec.is_suspended()
    }

    pub(super) fn stored_incidents(&self) -> &'a [Incident] {
        self.stored_extensions.map_or(&[], |stored| &stored.incidents)
    }

    /// Whether the stored status says that the set has completed or failed.
    pub(super) fn is_finished(&self) -> bool {
        conditions::terminal(self.stored_status).is_some()
    }
}
