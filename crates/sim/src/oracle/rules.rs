//! The rules of a failure policy, as the manual describes them.

use jobset_api::{Action, ExitCodeOperator, JobSetSpec, Rule};

use crate::cluster::{JobAttempt, PodFailure};

/// What the rules are shown of one cause.
#[derive(Clone, Copy)]
pub(super) struct Evidence<'a> {
    pub(super) job: JobAttempt,
    /// The Job's reason for failing.
    pub(super) reason: &'a str,
    pub(super) failure: Option<PodFailure>,
}

impl Evidence<'_> {
    fn fits(self, rule: &Rule, replicated_job: &String) -> bool {
        let (targets, reasons) = (&rule.target_replicated_jobs, &rule.on_job_failure_reasons);
        let by_code =
            rule.on_exit_codes.as_ref().is_none_or(|filter| match (self.failure, filter.operator) {
                (Some(PodFailure::Exit(code)), ExitCodeOperator::In) => filter.values.contains(&code),
                (Some(PodFailure::Exit(code)), ExitCodeOperator::NotIn) => !filter.values.contains(&code),
                _ => false,
            });
        let is_named = |name: &String| match self.failure {
            Some(PodFailure::NodeLost) => name == "Disrupted" || name == "NodeLost",
            Some(PodFailure::Preempted | PodFailure::Evicted) => name == "Disrupted",
            Some(PodFailure::Exit(_)) | None => false,
        };
        by_code
            && (targets.is_empty() || targets.contains(replicated_job))
            && (reasons.is_empty() || reasons.iter().any(|reason| reason == self.reason))
            && (rule.on_pod_failure_reasons.is_empty() || rule.on_pod_failure_reasons.iter().any(is_named))
    }

    /// The first rule that matches, and its position.
    pub(super) fn rule(self, spec: &JobSetSpec) -> Option<(usize, &Rule)> {
        let name = &spec.replicated_jobs[self.job.replicated_job].name;
        spec.failure_policy.as_ref()?.rules.iter().enumerate().find(|(_, rule)| self.fits(rule, name))
    }

    pub(super) fn action(self, spec: &JobSetSpec) -> Action {
        match self.rule(spec) {
            Some((_, rule)) => rule.action,
            None if spec.failure_policy.is_some() => Action::RestartJobSet,
            None => Action::FailJobSet,
        }
    }
}
