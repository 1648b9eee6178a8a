//! Which failures a rule takes from the rules after it.

use std::collections::HashSet;
use std::hash::Hash;

use crate::{ExitCodeFilter, ExitCodeOperator, FailureReason, Rule, pod_reasons};

/// A rule's filters as sets. An empty one matches everything.
pub(super) struct Filters<'a> {
    pub rule: &'a Rule,
    targets: HashSet<&'a str>,
    job_reasons: HashSet<&'a str>,
    patterns: HashSet<&'a str>,
    pod_reasons: HashSet<&'a str>,
    exit_codes: Option<(&'a ExitCodeFilter, HashSet<i32>)>,
}

impl<'a> Filters<'a> {
    pub(super) fn of(rule: &'a Rule, named: &'a [FailureReason]) -> Self {
        let Rule {
            name: _,
            action: _,
            target_replicated_jobs,
            on_job_failure_reasons,
            on_job_failure_message_patterns,
            on_pod_failure_reasons,
            on_exit_codes,
        } = rule;
        let set = |list: &'a [String]| list.iter().map(String::as_str).collect::<HashSet<_>>();
        let (mut patterns, mut pod_reasons) =
            (set(on_job_failure_message_patterns), set(on_pod_failure_reasons));
        if patterns.contains("") || patterns.contains(".*") {
            patterns.clear();
        }
        if pod_reasons.contains("Disrupted") {
            pod_reasons.extend(pod_reasons::disruptions());
            pod_reasons
                .extend(named.iter().filter(|reason| reason.is_of_node()).map(|reason| reason.name.as_str()));
        }
        Self {
            rule,
            targets: set(target_replicated_jobs),
            job_reasons: set(on_job_failure_reasons),
            patterns,
            pod_reasons,
            exit_codes: on_exit_codes
                .as_ref()
                .map(|filter| (filter, filter.values.iter().copied().collect())),
        }
    }

    /// Whether every failure that passes `later` is sure to pass these too.
    pub(super) fn covers(&self, later: &Self) -> bool {
        includes(&self.targets, &later.targets) && self.covers_cause(later)
    }

    /// Whether the rule is for this replicated Job.
    pub(super) fn targets(&self, replicated_job: &str) -> bool {
        self.targets.is_empty() || self.targets.contains(replicated_job)
    }

    /// Whether the rule takes every failure of the replicated Jobs that it is for.
    pub(super) fn takes_any_cause(&self) -> bool {
        self.covers_cause(&Filters::of(&Rule::default(), &[]))
    }

    fn covers_cause(&self, later: &Self) -> bool {
        let covers_codes = match (&self.exit_codes, &later.exit_codes) {
            (None, _) => true,
            (Some(_), None) => false,
            (Some((filter, codes)), Some((later, later_codes))) => {
                (filter.container_name.is_none() || filter.container_name == later.container_name)
                    && match (filter.operator, later.operator) {
                        (ExitCodeOperator::In, ExitCodeOperator::In) => codes.is_superset(later_codes),
                        (ExitCodeOperator::In, ExitCodeOperator::NotIn) => false,
                        (ExitCodeOperator::NotIn, ExitCodeOperator::In) => codes.is_disjoint(later_codes),
                        (ExitCodeOperator::NotIn, ExitCodeOperator::NotIn) => {
                            codes.iter().all(|code| *code == 0 || later_codes.contains(code))
                        }
                    }
            }
        };
        covers_codes
            && includes(&self.job_reasons, &later.job_reasons)
            && includes(&self.patterns, &later.patterns)
            && includes(&self.pod_reasons, &later.pod_reasons)
    }
}

fn includes<T: Eq + Hash>(filter: &HashSet<T>, other: &HashSet<T>) -> bool {
    filter.is_empty() || (!other.is_empty() && filter.is_superset(other))
}
