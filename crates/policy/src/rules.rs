//! Finding the first rule that matches one failure.

use std::cell::OnceCell;
use std::convert::Infallible;

use jobset_api::{Action, ExitCodeFilter, ExitCodeOperator, FailurePolicy, Rule, pattern};
use regex::Regex;

use crate::{Exit, Failure, PodEvidence};

/// A policy's rules. Each pattern is compiled once, when a failure first reaches it.
#[derive(Debug)]
pub struct Rules<'a> {
    policy: Option<&'a FailurePolicy>,
    /// By rule.
    patterns: Vec<OnceCell<Vec<Regex>>>,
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
        self.misses.iter().any(|miss| match miss {
            Miss::ExitCodes | Miss::PodReasons => true,
            Miss::Target | Miss::JobReason | Miss::Message => false,
        })
    }
}

impl<'a> Rules<'a> {
    /// With no policy every failure fails the set; with one, an unmatched failure restarts it.
    pub fn new(policy: Option<&'a FailurePolicy>) -> Self {
        Self { policy, patterns: vec![OnceCell::new(); policy.map_or(0, |policy| policy.rules.len())] }
    }

    /// Tries the rules in order.
    pub fn judge(&self, failure: &Failure<'_>) -> Match {
        let matches_message = |position: usize, rule: &Rule| {
            // A pattern that does not compile matches nothing; the planner warns about it.
            let compile = || {
                rule.on_job_failure_message_patterns
                    .iter()
                    .filter_map(|text| pattern::compile(text).ok())
                    .collect()
            };
            let patterns = self.patterns[position].get_or_init(compile);
            Ok::<_, Infallible>(patterns.iter().any(|pattern| pattern.is_match(failure.message)))
        };
        let Ok(found) = first_match(self.policy, failure, &[], matches_message);
        found
    }
}

/// `extra_reasons` are pod reasons that hold for every pod of the evidence.
pub(crate) fn first_match<E>(
    policy: Option<&FailurePolicy>,
    failure: &Failure<'_>,
    extra_reasons: &[String],
    mut matches_message: impl FnMut(usize, &Rule) -> Result<bool, E>,
) -> Result<Match, E> {
    let likeliest = failure.evidence.first().map(|pod| cause(0, pod, None));
    let mut misses = Vec::new();
    for (position, rule) in policy.iter().flat_map(|policy| &policy.rules).enumerate() {
        // No `..`, so that a new filter cannot be left out.
        let Rule {
            name: _,
            action,
            target_replicated_jobs,
            on_job_failure_reasons,
            on_job_failure_message_patterns,
            on_exit_codes,
            on_pod_failure_reasons,
        } = rule;
        let outcome = if !allows(target_replicated_jobs, failure.entry) {
            Err(Miss::Target)
        } else if !allows(on_job_failure_reasons, failure.reason) {
            Err(Miss::JobReason)
        } else if !on_job_failure_message_patterns.is_empty() && !matches_message(position, rule)? {
            Err(Miss::Message)
        } else {
            pod_filters(on_exit_codes.as_ref(), on_pod_failure_reasons, &failure.evidence, extra_reasons)
        };
        match outcome {
            Ok(cause) => {
                return Ok(Match {
                    rule: Some(position),
                    action: *action,
                    cause: cause.or(likeliest),
                    misses,
                });
            }
            Err(miss) => misses.push(miss),
        }
    }
    let action = if policy.is_some() { Action::RestartJobSet } else { Action::FailJobSet };
    Ok(Match { rule: None, action, cause: likeliest, misses })
}

fn allows(filter: &[String], value: &str) -> bool {
    filter.is_empty() || filter.iter().any(|item| item == value)
}

fn pod_filters(
    codes: Option<&ExitCodeFilter>,
    reasons: &[String],
    evidence: &[PodEvidence],
    extra_reasons: &[String],
) -> Result<Option<Cause>, Miss> {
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
        if reasons.is_empty()
            || by_reason.is_some()
            || reasons.iter().any(|reason| shows(pod, reason) || extra_reasons.contains(reason))
        {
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
