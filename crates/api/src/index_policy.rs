//! Limits for the indexes of one replicated Job.

use either::Either;
use garde::Validate;
use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Budgets and limits for the Jobs of one replicated Job. It never changes which action a failure gets. The
/// numbers may change while the set runs.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema, Validate)]
#[serde(rename_all = "camelCase")]
#[garde(allow_unvalidated)]
pub struct IndexPolicy {
    /// The name of the replicated Job.
    pub replicated_job: String,
    /// Gives each Job a budget of its own for `RestartJob`, charged in place of `maxRestarts`. A Job
    /// that has spent it is failed for good while the others go on. With 2, a Job runs at most 3 times.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 0))]
    pub max_restarts_per_index: Option<i32>,
    /// Fails the set at once when more Jobs than this have failed for good: a number, or a
    /// percentage of `replicas` rounded down. If left out, every Job runs to its end.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[garde(custom(amount))]
    pub max_failed_indexes: Option<IntOrString>,
    /// With up to this many Jobs failed for good, the replicated Job still counts as complete: a number, or
    /// a percentage of `replicas` rounded down. 0 if left out.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[garde(custom(amount))]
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
    Ok(parse_amount(amount)?.left_or_else(|percent| percent.of(replicas)))
}

/// From 0 to 100.
struct Percent(u8);

impl Percent {
    fn of(self, whole: u32) -> u32 {
        u32::try_from(u64::from(whole) * u64::from(self.0) / 100).unwrap_or(whole)
    }
}

fn parse_amount(amount: &IntOrString) -> Result<Either<u32, Percent>, InvalidAmount> {
    match amount {
        IntOrString::Int(count) => u32::try_from(*count).map(Either::Left).map_err(|_| InvalidAmount),
        IntOrString::String(text) => match text.strip_suffix('%').map(str::parse) {
            Some(Ok(percent @ 0..=100)) => Ok(Either::Right(Percent(percent))),
            _ => Err(InvalidAmount),
        },
    }
}

fn amount(amount: &Option<IntOrString>, _: &()) -> garde::Result {
    if let Some(amount) = amount {
        parse_amount(amount).map_err(garde::Error::new)?;
    }
    Ok(())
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
