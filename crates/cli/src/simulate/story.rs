//! What a simulation has to tell. It is also the JSON form.

use jiff::Timestamp;
use jobset_api::{Action, ExitCodeOperator, Phase, Rule};
use jobset_policy::Miss;
use jobset_retry::{Limit, Ruling};
use serde::Serialize;

use crate::status::cause;

#[derive(Debug, Serialize)]
pub(super) struct Story {
    pub(super) name: String,
    pub(super) jobs: i64,
    /// Where the simulation departs from the manifest.
    pub(super) notes: Vec<String>,
    pub(super) steps: Vec<Step>,
    pub(super) end: End,
}

/// One `--fail`, or one of its repeats.
#[derive(Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Step {
    pub(super) fail: String,
    /// The time since the set started.
    pub(super) at_seconds: i64,
    pub(super) notes: Vec<String>,
    pub(super) verdicts: Vec<Verdict>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) in_place: Option<InPlace>,
    /// Jobs that failed too, and that a wider verdict made it needless to judge.
    pub(super) overtaken_jobs: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) restarts_remaining: Option<i32>,
    pub(super) avoided_nodes: Vec<String>,
}

impl Step {
    /// Whether the Jobs come back, so that the same failure can happen again.
    pub(super) fn restarts(&self) -> bool {
        self.in_place.as_ref().is_some_and(|in_place| in_place.restarted)
            || self.verdicts.iter().any(|verdict| verdict.action.is_restart())
    }
}

/// A failure that the agents deal with, and no rule.
#[derive(Debug, Serialize)]
pub(super) struct InPlace {
    /// The Jobs whose workers failed.
    pub(super) jobs: Vec<String>,
    /// If not, the budget was spent.
    pub(super) restarted: bool,
    pub(super) budget: Amount,
}

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Verdict {
    pub(super) job: String,
    pub(super) reason: String,
    pub(super) message: String,
    /// What happened to the pod that is blamed, where the Job's reason does not tell.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) cause: Option<String>,
    pub(super) skipped_rules: Vec<Skipped>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) rule: Option<String>,
    /// What the rule, or the default, asked for.
    pub(super) asked: Action,
    /// What the limits allowed.
    pub(super) action: Action,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) limit: Option<Amount>,
    pub(super) restarted_jobs: Vec<String>,
    pub(super) wait_seconds: i64,
    /// Which restart in a row this is.
    pub(super) streak: u32,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) budget: Option<Amount>,
}

#[derive(Debug, PartialEq, Serialize)]
pub(super) struct Skipped {
    pub(super) rule: String,
    pub(super) why: String,
}

/// A field of the policy, its value, and how much of that is left.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub(super) struct Amount {
    pub(super) field: &'static str,
    pub(super) value: u32,
    pub(super) left: u32,
}

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct End {
    /// Whether the set outlived the faults, so that its other Jobs were made to succeed.
    pub(super) rest_succeeded: bool,
    pub(super) phase: Phase,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) reason: Option<String>,
    pub(super) message: String,
    pub(super) total_restarts: i64,
    pub(super) failed_jobs: Vec<String>,
}

impl Verdict {
    /// Puts the planner's verdict into words. The restarted Jobs are the caller's.
    pub(super) fn new(verdict: &jobset_planner::Verdict, rules: &[Rule], at: Timestamp) -> Self {
        let matched = &verdict.matched;
        let skipped = rules
            .iter()
            .zip(&matched.misses)
            .map(|(rule, miss)| Skipped { rule: rule.name.clone(), why: wants(rule, *miss) });
        let (action, limit, restart) = match verdict.ruling {
            Ruling::Restart { streak, balance } => (matched.action, None, Some((streak, balance))),
            Ruling::FailIndex(limit) => (Action::FailJob, limit, None),
            Ruling::FailSet(limit) => (Action::FailJobSet, limit, None),
        };
        let spent = |field, value| Amount { field, value, left: 0 };
        Self {
            job: verdict.job.clone(),
            reason: verdict.record.reason.clone(),
            message: verdict.record.message.clone(),
            cause: Some(cause(&verdict.record)),
            skipped_rules: skipped.collect(),
            rule: matched.rule.and_then(|position| rules.get(position)).map(|rule| rule.name.clone()),
            asked: matched.action,
            action,
            limit: limit.map(|limit| match limit {
                Limit::MaxRestarts(value) => spent("maxRestarts", value),
                Limit::MaxRestartsPerIndex(value) => spent("maxRestartsPerIndex", value),
                Limit::MaxConsecutiveRestarts(value) => spent("maxConsecutiveRestarts", value),
            }),
            restarted_jobs: Vec::new(),
            wait_seconds: restart
                .map_or(0, |(streak, _)| streak.not_before().duration_since(at).as_secs().max(0)),
            streak: restart.map_or(0, |(streak, _)| streak.count()),
            budget: restart.map(|(_, balance)| Amount {
                field: if balance.per_index { "maxRestartsPerIndex" } else { "maxRestarts" },
                value: balance.of,
                left: balance.left,
            }),
        }
    }
}

/// The filter that a failure did not pass, with what it asks for.
fn wants(rule: &Rule, miss: Miss) -> String {
    let any = |list: &[String]| list.join(" or ");
    match (miss, &rule.on_exit_codes) {
        (Miss::Target, _) => format!("it is for the Jobs of {}", any(&rule.target_replicated_jobs)),
        (Miss::JobReason, _) => {
            format!("it needs the Job's reason to be {}", any(&rule.on_job_failure_reasons))
        }
        (Miss::Message, _) => format!(
            "it needs the Job's message to match `{}`",
            rule.on_job_failure_message_patterns.join("` or `")
        ),
        (Miss::ExitCodes, Some(filter)) => {
            let codes: Vec<_> = filter.values.iter().map(i32::to_string).collect();
            let test =
                if filter.operator == ExitCodeOperator::In { "exit code" } else { "an exit code other than" };
            let container = filter
                .container_name
                .as_ref()
                .map(|name| format!(" from container {name}"))
                .unwrap_or_default();
            format!("it needs {test} {}{container}", any(&codes))
        }
        (Miss::ExitCodes | Miss::PodReasons, _) => {
            format!("it needs a pod that shows {}", any(&rule.on_pod_failure_reasons))
        }
    }
}
