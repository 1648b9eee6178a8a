//! When a Job's success cannot be taken at its word. `decide::false_success` has the verdict.

use jiff::Timestamp;
use jobset_api::Rule;

use super::inputs::Inputs;
use crate::cache::{CachedJob, Children};
use crate::time::after;
use crate::{Pod, PodPhase};

/// How long a success waits for the pod watch to show how its pods ended.
const WATCH_PATIENCE_SECONDS: i64 = 5;

pub(super) enum Doubt {
    /// A pod has exited with 0 under a disruption.
    Disrupted,
    /// The pod watch is behind, and is given until this time.
    PodsUnseen(Timestamp),
}

pub(super) struct Doubts<'a> {
    /// `None` if no rule could make a failure of any success.
    children: Option<&'a Children>,
    now: Timestamp,
}

impl<'a> Doubts<'a> {
    pub(super) fn new(inputs: &Inputs<'a>) -> Self {
        let has_rule =
            inputs.failure_policy().is_some_and(|policy| policy.rules.iter().any(restarts_by_name));
        Self { children: has_rule.then_some(inputs.children), now: inputs.now }
    }

    pub(super) fn are_possible(&self) -> bool {
        self.children.is_some()
    }

    pub(super) fn about(&self, cached: &CachedJob) -> Option<Doubt> {
        let pods = self.children?.pods.get(&cached.job.id.uid)?;
        if pods.with_deleted().any(Pod::succeeded_under_disruption) {
            return Some(Doubt::Disrupted);
        }
        let until = after(cached.seen_at, WATCH_PATIENCE_SECONDS);
        let is_behind = cached.job.has_succeeded()
            && self.now < until
            && pods.existing().any(|pod| pod.phase == PodPhase::Live);
        is_behind.then_some(Doubt::PodsUnseen(until))
    }
}

/// Whether a rule restarts, and names what it is for: a pod's reason, or `PodFailurePolicy`.
pub(super) fn restarts_by_name(rule: &Rule) -> bool {
    let names_policy = rule.on_job_failure_reasons.iter().any(|reason| reason == "PodFailurePolicy");
    rule.action.is_restart() && (names_policy || !rule.on_pod_failure_reasons.is_empty())
}

/// Whether a Job has succeeded and has nothing left to do.
pub(super) fn is_complete(cached: &CachedJob) -> bool {
    cached.job.has_succeeded() && (cached.job.finished || cached.is_tombstone())
}
