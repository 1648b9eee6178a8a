//! `ENTRY` or `ENTRY/INDEXES` on the command line.

use std::ops::RangeInclusive;
use std::str::FromStr;

use anyhow::{Context, ensure};
use jobset_api::JobSet;

/// Some Jobs of one entry.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Target {
    pub(crate) entry: String,
    /// Empty for all of them.
    ranges: Vec<RangeInclusive<u32>>,
}

impl FromStr for Target {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let range = |part: &str| {
            let (first, last) = part.split_once('-').unwrap_or((part, part));
            let range = first.parse().ok().zip(last.parse().ok()).map(|(first, last)| first..=last);
            range
                .filter(|range| !range.is_empty())
                .ok_or(format!("`{part}` is not an index such as 3 or a range such as 0-9"))
        };
        let (entry, ranges) = match text.split_once('/') {
            Some((entry, indexes)) => (entry, indexes.split(',').map(range).collect::<Result<_, _>>()?),
            None => (text, Vec::new()),
        };
        Ok(Self { entry: entry.to_owned(), ranges })
    }
}

impl Target {
    /// The indexes meant, in order, or why the set has no such Jobs.
    pub(crate) fn indexes(&self, set: &JobSet) -> anyhow::Result<Vec<u32>> {
        let entries = &set.spec.replicated_jobs;
        let entry = entries.iter().find(|entry| entry.name == self.entry).with_context(|| {
            let names: Vec<_> = entries.iter().map(|entry| &*entry.name).collect();
            format!("the set has no replicated Job `{}`; it has: {}", self.entry, names.join(", "))
        })?;
        let replicas = u32::try_from(entry.replicas).unwrap_or(0).min(jobset_api::MAX_JOBS);
        ensure!(replicas > 0, "`{}` has no Jobs", self.entry);
        for last in self.ranges.iter().map(RangeInclusive::end) {
            ensure!(*last < replicas, "`{}` has no index {last}; its last is {}", self.entry, replicas - 1);
        }
        let meant =
            |index: &u32| self.ranges.is_empty() || self.ranges.iter().any(|range| range.contains(index));
        Ok((0..replicas).filter(meant).collect())
    }
}
