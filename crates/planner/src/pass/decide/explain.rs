//! The words for a failure and its verdict.

use jiff::Timestamp;
use jobset_api::{Action, FailureRecord, Rule, Scope};
use jobset_retry::{Limit, Outcome, Ruling, Streak, write_ranges};

use crate::pass::state::SetState;
use crate::text::{MAX_NOTE, counted, plain};

/// A set stored without admission may have unnamed rules.
pub(super) fn rule_name(position: usize, rule: &Rule) -> String {
    if rule.name.is_empty() { format!("rules[{position}]") } else { plain(&rule.name, 128) }
}

/// The reason of the condition `RestartingJobSet`. Its schema allows only some characters, and a set
/// stored without admission can name a rule anything.
pub(super) fn restart_reason(rule: Option<&Rule>) -> String {
    let Some(rule) = rule else { return "DefaultFailurePolicy".into() };
    let allowed = rule.name.chars().filter(|c| c.is_ascii_alphanumeric() || "_,:".contains(*c));
    let reason: String = "FailurePolicy_".chars().chain(allowed).take(256).collect();
    reason.trim_end_matches([',', ':']).into()
}

/// What a restart replaces, and when the new Jobs start.
pub(super) fn restart(scope: Scope, streak: Streak, replicated_job: &str, now: Timestamp) -> String {
    let what = match scope {
        Scope::Set => "the whole set restarts".into(),
        Scope::Entry => format!("the Jobs of {replicated_job} restart"),
        Scope::Index => "this Job restarts".into(),
    };
    match streak.not_before().duration_since(now).as_secs_f64().round() {
        ..=0.0 => format!("{what} at once"),
        seconds => format!("{what} in {seconds}s, after {} in a row", counted(streak.count(), "failure")),
    }
}

/// What went wrong, as a sentence.
pub(super) fn cause(record: &FailureRecord) -> String {
    let mut text = format!("Job {} failed", record.job);
    if !record.reason.is_empty() {
        text += &format!(" ({})", record.reason);
    }
    let mut details = Vec::new();
    if let Some(pod) = &record.pod {
        let place = format!("pod {pod}")
            + &record.node.as_ref().map_or_else(String::new, |node| format!(" on node {node}"));
        let mut detail = match record.container.as_ref().zip(record.exit_code) {
            Some((container, code)) => format!("container {container} of {place} exited with code {code}"),
            None => place,
        };
        match (&record.pod_reason, record.exit_code) {
            (Some(reason), Some(_)) => detail += &format!(" ({reason})"),
            (Some(reason), None) => detail += &format!(" reported {reason}"),
            (None, _) => {}
        }
        if let Some(words) = &record.termination_message {
            detail += &format!(", saying \"{words}\"");
        }
        details.push(detail);
    }
    // For these reasons the Job's message only repeats what the pod has told.
    let repeats =
        record.pod.is_some() && matches!(record.reason.as_str(), "BackoffLimitExceeded" | "PodFailurePolicy");
    if !repeats && !record.message.is_empty() {
        details.push(record.message.trim_end_matches('.').into());
    }
    if !details.is_empty() {
        text = format!("{text}: {}", details.join(". "));
    }
    text + "."
}

pub(super) fn limit_reached(limit: Limit) -> String {
    match limit {
        Limit::MaxRestarts(0) => "maxRestarts is 0".into(),
        Limit::MaxRestartsPerIndex(0) => "maxRestartsPerIndex is 0".into(),
        Limit::MaxRestarts(max) => format!("maxRestarts ({max}) is used up"),
        Limit::MaxRestartsPerIndex(max) => format!("maxRestartsPerIndex ({max}) is used up"),
        Limit::MaxConsecutiveRestarts(max) => format!("that would pass maxConsecutiveRestarts ({max})"),
    }
}

/// What was done and why. `action` is `None` for a set with no failure policy.
pub(super) fn decision(
    rule: &str,
    action: Option<Action>,
    ruling: Ruling,
    replicated_job: &str,
    now: Timestamp,
) -> String {
    let Some(action) = action else { return "The set has no failurePolicy, so it fails.".into() };
    let basis = match rule {
        "" => format!("No rule matched, so the action is {action}"),
        rule => format!("Rule {rule} says {action}"),
    };
    match ruling {
        Ruling::FailSet(None) => format!("{basis}: the set fails."),
        Ruling::FailSet(Some(limit)) => format!("{basis}, but {}: the set fails.", limit_reached(limit)),
        Ruling::FailIndex(None) => format!("{basis}: this index has failed for good."),
        Ruling::FailIndex(Some(limit)) => {
            format!("{basis}, but {}: this index has failed for good.", limit_reached(limit))
        }
        Ruling::Restart { streak, balance } => {
            let restart = restart(action.scope(), streak, replicated_job, now);
            let budget = if balance.per_index { "maxRestartsPerIndex" } else { "maxRestarts" };
            let left = format!("{} of {} left in {budget}", balance.left, balance.of);
            let cost = match (action.is_charged(), balance.of) {
                (true, _) => left,
                (false, 0) => "free".into(),
                (false, _) => format!("free; {left}"),
            };
            format!("{basis}: {restart} ({cost}).")
        }
    }
}

/// `2 indexes of shards failed for good (3,7)`.
pub(in crate::pass) fn describe_failed_indexes(state: &SetState<'_>, position: usize) -> String {
    let accounts = &state.ledger.entries[position];
    let failed = (0..accounts.replicas()).filter(|index| accounts.outcome(*index) == Outcome::Failed);
    format!(
        "{} of {} failed for good ({})",
        counted(accounts.failed(), "index"),
        state.replicated_jobs[position].spec.name,
        write_ranges(failed, 80),
    )
}

/// Which rule an index met when it failed for good, if any did.
pub(super) fn matched_rule(rule: &str) -> String {
    if rule.is_empty() { String::new() } else { format!("It matched rule {rule}.") }
}

/// Joins the parts of a message so that it fits an Event. The cause gives way, and clients look
/// for the ending.
pub(super) fn message(cause: &str, decision: &str, job: &str) -> String {
    let tail = format!("{decision} (first failed job: {job})");
    format!("{} {}", plain(cause, MAX_NOTE.saturating_sub(tail.len() + 1)), tail.trim_start())
}
