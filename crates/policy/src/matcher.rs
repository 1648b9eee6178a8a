//! Matching rules and patterns a bounded amount at a time, so that one set cannot hold up the others.

use std::collections::HashMap;
use std::hash::{DefaultHasher, Hash, Hasher};

use jobset_api::{FailurePolicy, Rule, pattern};
use regex::Regex;

use crate::rules::first_match;
use crate::{Failure, Match};

/// There is no clock here, so work is estimated, in units of a nanosecond at the worst.
const WORK_PER_PASS: usize = 20_000_000;
const WORK_PER_FILTER_ITEM: usize = 10;
const COMPILE_WORK_PER_SIZE: usize = 500;

/// The result of a search that may cost more than this is kept, so that the next pass gets further.
const COSTLY_SEARCH: usize = 100_000;

/// The kubelet's limit on a termination message, and far more than the Job controller writes.
const MAX_TEXT_BYTES: usize = 4096;

/// This pass has done its share. What it has worked out is kept, so call again in the next.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct OutOfWork;

/// One set's compiled patterns, and the results for the failures that are being judged.
#[derive(Debug, Default)]
pub struct Matcher {
    /// With their sizes. A pattern that does not compile matches nothing; the planner warns about it.
    compiled: HashMap<String, Option<(Regex, usize)>>,
    /// Both by a digest of what was asked.
    matches: HashMap<u64, Match>,
    searches: HashMap<u64, bool>,
    /// By a digest of a container's output, the positions of the patterns that are found in it.
    outputs: HashMap<u64, Vec<usize>>,
    work: usize,
    has_kept_result: bool,
}

impl Matcher {
    /// Grants the work of one pass.
    pub fn begin_pass(&mut self) {
        (self.work, self.has_kept_result) = (0, false);
    }

    /// Call this when no failure is left to judge. The compiled patterns stay.
    pub fn forget_results(&mut self) {
        (self.matches, self.searches, self.outputs) = Default::default();
    }

    /// As [`Rules::judge`](crate::Rules::judge). `extra_reasons` are pod reasons that hold for every pod
    /// of the evidence. The policy must be the same in every call.
    pub fn judge(
        &mut self,
        policy: Option<&FailurePolicy>,
        failure: &Failure<'_>,
        extra_reasons: &[String],
    ) -> Result<Match, OutOfWork> {
        let key = digest_of_failure(failure, extra_reasons);
        if let Some(found) = self.matches.get(&key) {
            return Ok(found.clone());
        }
        self.check_work()?;
        let items: usize = policy.iter().flat_map(|policy| &policy.rules).map(filter_items).sum();
        let found = first_match(policy, failure, extra_reasons, |_, rule| {
            for pattern in &rule.on_job_failure_message_patterns {
                if self.is_match(pattern, failure.message)? {
                    return Ok(true);
                }
            }
            Ok(false)
        })?;
        self.matches.insert(key, found.clone());
        self.note_kept(items * WORK_PER_FILTER_ITEM * failure.evidence.len().max(1));
        Ok(found)
    }

    /// The positions of the patterns that are found in a container's output, which `digest` stands for.
    /// The patterns must be the same in every call.
    pub fn search_output<'p>(
        &mut self,
        patterns: impl Iterator<Item = (usize, &'p str)>,
        output: &str,
        digest: u64,
    ) -> Result<Vec<usize>, OutOfWork> {
        if let Some(found) = self.outputs.get(&digest) {
            return Ok(found.clone());
        }
        self.check_work()?;
        let mut found = Vec::new();
        for (position, pattern) in patterns {
            if self.is_match(pattern, output)? {
                found.push(position);
            }
        }
        self.outputs.insert(digest, found.clone());
        self.note_kept(0);
        Ok(found)
    }

    /// Whether a pattern in Go's syntax is found in the text.
    pub fn is_match(&mut self, pattern: &str, text: &str) -> Result<bool, OutOfWork> {
        if !self.compiled.contains_key(pattern) {
            self.check_work()?;
            let size = pattern::size(pattern).unwrap_or(pattern.len());
            self.compiled.insert(pattern.into(), pattern::compile(pattern).ok().map(|regex| (regex, size)));
            self.note_kept(size * COMPILE_WORK_PER_SIZE);
        }
        let Some(Some((regex, size))) = self.compiled.get(pattern) else { return Ok(false) };
        let text = &text[..text.floor_char_boundary(MAX_TEXT_BYTES)];
        let work = size * text.len() / 8;
        if work <= COSTLY_SEARCH {
            self.work += work;
            return Ok(regex.is_match(text));
        }
        let mut hasher = DefaultHasher::new();
        (pattern, text).hash(&mut hasher);
        if let Some(found) = self.searches.get(&hasher.finish()) {
            return Ok(*found);
        }
        self.check_work()?;
        let found = regex.is_match(text);
        self.searches.insert(hasher.finish(), found);
        self.note_kept(work);
        Ok(found)
    }

    /// A pass that has kept nothing goes on, or the next one would stop at the same place.
    fn check_work(&self) -> Result<(), OutOfWork> {
        if self.work > WORK_PER_PASS && self.has_kept_result { Err(OutOfWork) } else { Ok(()) }
    }

    fn note_kept(&mut self, work: usize) {
        self.work = self.work.saturating_add(work);
        self.has_kept_result = true;
    }
}

fn filter_items(rule: &Rule) -> usize {
    let Rule {
        name: _,
        action: _,
        on_job_failure_message_patterns: _,
        target_replicated_jobs,
        on_job_failure_reasons,
        on_pod_failure_reasons,
        on_exit_codes,
    } = rule;
    let codes = on_exit_codes.as_ref().map_or(0, |filter| filter.values.len());
    1 + codes + target_replicated_jobs.len() + on_job_failure_reasons.len() + on_pod_failure_reasons.len()
}

/// Of all that a rule can see. Failures that differ only in names and times share a result.
fn digest_of_failure(failure: &Failure<'_>, extra_reasons: &[String]) -> u64 {
    let mut hasher = DefaultHasher::new();
    (failure.entry, failure.reason, failure.message, extra_reasons).hash(&mut hasher);
    for pod in &failure.evidence {
        (&pod.disruption, &pod.obstacle, pod.exits.len()).hash(&mut hasher);
        for exit in &pod.exits {
            (&exit.container, exit.code, &exit.reason).hash(&mut hasher);
        }
    }
    hasher.finish()
}
