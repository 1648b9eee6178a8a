//! Finding the first rule that matches one failure.

use std::cell::OnceCell;

use jobset_api::{Action, ExitCodeFilter, ExitCodeOperator, FailurePolicy, Rule, pattern};
use regex::Regex;

use crate::{Exit, Failure, PodEvidence};

/// A policy's rules. Each pattern is compiled once, when a failure first reaches it.
#[derive(Debug)]
pub struct Rules<'a> {
    rules: Vec<(&'a Rule, OnceCell<Vec<Regex>>)>,
    fallback: Action,
}

/// What the rules say about one failure.
#[derive(Clone, Debug, PartialEq)]
pub struct Match {
    /// The position of the rule that matched, if one did.
    pub rule: Option<usize>,
    /// That rule's action, or the default.
    pub action: Action,
    /// The evidence that the rule matched on, or else the likeliest cause.
    pub cause: Option<Cause>,
    /// Why each earlier rule did not match, by position.
    pub misses: Vec<Miss>,
}

/// A place in a failure's evidence.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Cause {
    /// The position of the pod.
    pub pod: usize,
    /// The position among that pod's exits, if it has any.
    pub exit: Option<usize>,
}

/// The filter that kept a rule from matching.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Miss {
    /// `targetReplicatedJobs`.
    Target,
    /// `onJobFailureReasons`.
    JobReason,
    /// `onJobFailureMessagePatterns`.
    Message,
    /// `onExitCodes`.
    ExitCodes,
    /// `onPodFailureReasons`, among the pods that pass `onExitCodes`.
    PodReasons,
}

impl Match {
    /// Whether more evidence from pods could make an earlier rule match.
    pub fn hinges_on_pods(&self) -> bool {
        self.misses.iter().any(|miss| matches!(miss, Miss::ExitCodes | Miss::PodReasons))
    }
}

impl<'a> Rules<'a> {
    /// With no policy every failure fails the set; with one, an unmatched failure restarts it.
    pub fn new(policy: Option<&'a FailurePolicy>) -> Self {
        Self {
            rules: policy.iter().flat_map(|p| &p.rules).map(|rule| (rule, OnceCell::new())).collect(),
            fallback: if policy.is_some() { Action::RestartJobSet } else { Action::FailJobSet },
        }
    }

    /// Tries the rules in order.
    pub fn judge(&self, failure: &Failure<'_>) -> Match {
        let likeliest = failure.evidence.first().map(|pod| cause(0, pod, None));
        let mut misses = Vec::new();
        for (position, (rule, patterns)) in self.rules.iter().enumerate() {
            match job_filters(rule, patterns, failure).and_then(|()| pod_filters(rule, &failure.evidence)) {
                Ok(cause) => {
                    let cause = cause.or(likeliest);
                    return Match { rule: Some(position), action: rule.action, cause, misses };
                }
                Err(miss) => misses.push(miss),
            }
        }
        Match { rule: None, action: self.fallback, cause: likeliest, misses }
    }
}

fn job_filters(rule: &Rule, patterns: &OnceCell<Vec<Regex>>, failure: &Failure<'_>) -> Result<(), Miss> {
    let allows = |list: &[String], value| list.is_empty() || list.iter().any(|item| item == value);
    if !allows(&rule.target_replicated_jobs, failure.entry) {
        return Err(Miss::Target);
    }
    if !allows(&rule.on_job_failure_reasons, failure.reason) {
        return Err(Miss::JobReason);
    }
    let sources = &rule.on_job_failure_message_patterns;
    // A pattern that does not compile matches nothing; the planner warns about it.
    let compiled = patterns.get_or_init(|| sources.iter().filter_map(|p| pattern::compile(p).ok()).collect());
    if sources.is_empty() || compiled.iter().any(|pattern| pattern.is_match(failure.message)) {
        Ok(())
    } else {
        Err(Miss::Message)
    }
}

fn pod_filters(rule: &Rule, evidence: &[PodEvidence]) -> Result<Option<Cause>, Miss> {
    let (codes, reasons) = (rule.on_exit_codes.as_ref(), &rule.on_pod_failure_reasons);
    if codes.is_none() && reasons.is_empty() {
        return Ok(None);
    }
    let mut miss = if codes.is_some() { Miss::ExitCodes } else { Miss::PodReasons };
    for (position, pod) in evidence.iter().enumerate() {
        let by_code = codes.and_then(|filter| pod.exits.iter().position(|exit| passes(filter, exit)));
        if codes.is_some() && by_code.is_none() {
            continue;
        }
        let by_reason = pod.exits.iter().position(|exit| reasons.contains(&exit.reason));
        if reasons.is_empty() || by_reason.is_some() || reasons.iter().any(|reason| shows(pod, reason)) {
            return Ok(Some(cause(position, pod, by_code.or(by_reason))));
        }
        miss = Miss::PodReasons;
    }
    Err(miss)
}

fn cause(position: usize, pod: &PodEvidence, exit: Option<usize>) -> Cause {
    Cause { pod: position, exit: exit.or(pod.exits.first().map(|_| 0)) }
}

fn passes(filter: &ExitCodeFilter, exit: &Exit) -> bool {
    filter.container_name.as_ref().is_none_or(|name| *name == exit.container)
        && filter.values.contains(&exit.code) == (filter.operator == ExitCodeOperator::In)
}

fn shows(pod: &PodEvidence, wanted: &str) -> bool {
    // The kubelet alternates between these two, so which one shows at a deadline is chance.
    let pull = |reason| matches!(reason, "ErrImagePull" | "ImagePullBackOff");
    pod.disruption.as_deref().is_some_and(|reason| wanted == "Disrupted" || wanted == reason)
        || pod.obstacle.as_deref().is_some_and(|reason| wanted == reason || (pull(wanted) && pull(reason)))
}
