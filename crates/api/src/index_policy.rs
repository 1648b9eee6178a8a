//! Limits for the indexes of one entry.

use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Budgets and limits for the Jobs of one entry. It never changes which action a failure gets. The
/// numbers may change while the set runs.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct IndexPolicy {
    /// The name of the entry.
    pub replicated_job: String,
    /// Gives each Job a budget of its own for `RestartJob`, charged in place of `maxRestarts`. A Job
    /// that has spent it is failed for good while the others go on. With 2, a Job runs at most 3 times.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 0))]
    pub max_restarts_per_index: Option<i32>,
    /// Fails the set at once when more Jobs than this have failed for good: a number, or a
    /// percentage of `replicas` rounded down. If left out, every Job runs to its end.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub max_failed_indexes: Option<IntOrString>,
    /// With up to this many Jobs failed for good, the entry still counts as complete: a number, or
    /// a percentage of `replicas` rounded down. 0 if left out.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tolerated_failed_indexes: Option<IntOrString>,
    /// The most unfinished Jobs at a time, lowest index first. If left out, all run at once.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 1))]
    pub max_active: Option<i32>,
}

/// An amount that is neither a count nor a percentage.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("must be a number of at least 0, or a whole percentage from 0% to 100%")]
pub struct InvalidAmount;

/// Turns a number or a percentage of `replicas` into a count, rounding down.
pub fn resolve_amount(amount: &IntOrString, replicas: u32) -> Result<u32, InvalidAmount> {
    match amount {
        IntOrString::Int(count) => u32::try_from(*count).ok(),
        IntOrString::String(text) => text
            .strip_suffix('%')
            .and_then(|digits| digits.parse::<u64>().ok())
            .filter(|percent| *percent <= 100)
            .and_then(|percent| u32::try_from(u64::from(replicas) * percent / 100).ok()),
    }
    .ok_or(InvalidAmount)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn amounts_round_down_and_refuse_nonsense() {
        let text = |text: &str| IntOrString::String(text.into());
        for (amount, replicas, expected) in [
            (IntOrString::Int(3), 10, Some(3)),
            (IntOrString::Int(-1), 10, None),
            (text("10%"), 19, Some(1)),
            (text("100%"), u32::MAX, Some(u32::MAX)),
            (text("101%"), 10, None),
            (text("1.5%"), 10, None),
            (text("3"), 10, None),
        ] {
            assert_eq!(resolve_amount(&amount, replicas).ok(), expected, "{amount:?}");
        }
    }
}
