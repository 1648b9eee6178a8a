//! `REPLICATED_JOB` or `REPLICATED_JOB/INDEXES` on the command line.

use std::fmt;
use std::str::FromStr;

use anyhow::{Context, ensure};
use jobset_api::{IndexSet, JobSet};

/// Some Jobs of one replicated Job.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Target {
    pub(crate) replicated_job: String,
    /// `None` for all of them.
    pub(crate) named_indexes: Option<IndexSet>,
}

impl FromStr for Target {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let Some((name, list)) = text.split_once('/') else {
            return Ok(Self { replicated_job: text.to_owned(), named_indexes: None });
        };
        let indexes = list.parse::<IndexSet>().map_err(|error| error.to_string())?;
        // As from `shards/$UNSET`, which must not come to mean all of them.
        if indexes.is_empty() {
            return Err("no index follows the `/`".into());
        }
        Ok(Self { replicated_job: name.to_owned(), named_indexes: Some(indexes) })
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.named_indexes {
            Some(indexes) => f.write_str(&describe(&self.replicated_job, indexes)),
            None => f.write_str(&self.replicated_job),
        }
    }
}

impl Target {
    /// The position of the replicated Job and the indexes meant, or why the set has no such Jobs.
    pub(crate) fn find(&self, set: &JobSet) -> anyhow::Result<(usize, IndexSet)> {
        let name = &self.replicated_job;
        let position = position(set, Some(name))?;
        let replicas = set.spec.replicated_jobs[position].replicas;
        let replicas = u32::try_from(replicas).unwrap_or(0).min(jobset_api::MAX_JOBS);
        ensure!(replicas > 0, "`{name}` has no Jobs");
        let indexes = self.named_indexes.clone().unwrap_or_else(|| (0..replicas).collect());
        if let Some(last) = indexes.last() {
            ensure!(last < replicas, "`{name}` has no index {last}; its last is {}", replicas - 1);
        }
        Ok((position, indexes))
    }

    pub(crate) fn covers(&self, replicated_job: &str, index: u32) -> bool {
        replicated_job == self.replicated_job
            && self.named_indexes.as_ref().is_none_or(|named| named.contains(index))
    }
}

/// The position of the replicated Job of this name. A set with only one needs no name.
pub(crate) fn position(set: &JobSet, name: Option<&str>) -> anyhow::Result<usize> {
    let names: Vec<_> = set.spec.replicated_jobs.iter().map(|replicated_job| &*replicated_job.name).collect();
    let Some(name) = name else {
        ensure!(names.len() == 1, "choose a replicated Job with --job; the set has: {}", names.join(", "));
        return Ok(0);
    };
    let found = names.iter().position(|known| *known == name);
    found.with_context(|| format!("the set has no replicated Job `{name}`; it has: {}", names.join(", ")))
}

/// `shards/3,17`, cut if it is too long for a message.
pub(crate) fn describe(replicated_job: &str, indexes: &IndexSet) -> String {
    format!("{replicated_job}/{}", jobset_retry::write_ranges(indexes.iter(), 200))
}
