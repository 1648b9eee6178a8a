//! `status.failureSummary`: the indexes that have failed for good, grouped by cause.
//!
//! The summary is its own memory. Where the groups that it shows cannot say everything, `state`
//! does, so that counts stay exact when a retry takes indexes out of their groups.
//!
//! Version 1 of `state` is `1:` and then these bits in unpadded base64, with numbers as in
//! `indexState`. Stored objects depend on it: a change needs a new version.
//!
//! | Part | Content |
//! |---|---|
//! | extent | a number, how many groups follow |
//! | each group | numbers: the replicated Job's position, and the length of the reason; the reason's bytes; a flag and, if set, the exit code in 32 bits; a number, how many runs follow |
//! | each run of consecutive indexes | a number, the gap since the last run; a flag and, if set, the run's length as a number |

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap, HashSet};

use base64::Engine;
use base64::engine::general_purpose::STANDARD_NO_PAD;
use jobset_api::{FailureGroup, FailureRecord, FailureSummary, JobSetSpec, MAX_JOBS};

use crate::bits::{Reader, Writer};
use crate::ranges::{CUT, read_ranges, write_ranges};
use crate::stored::{count, int32};
use crate::{IndexState, Ledger, Slot};

const VERSION: &str = "1:";
const MAX_SHOWN_GROUPS: usize = 20;
/// Past this many groups the smallest lose their cause, so that `state` stays bounded.
const MAX_STORED_GROUPS: usize = 1000;
const MAX_RANGE_BYTES: usize = 1024;
const MAX_REASON_CHARS: usize = 64;
const UNKNOWN: &str = "Unknown";

/// What the indexes of a group have in common.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Cause {
    /// The position of the replicated Job.
    position: usize,
    reason: String,
    exit_code: Option<i32>,
}

#[derive(Debug, Default)]
struct Group {
    indexes: Vec<u32>,
    message: Option<String>,
}

type Groups = BTreeMap<Cause, Group>;

impl Ledger {
    /// The summary for the indexes that are failed now. `new` has the causes of those that have
    /// failed since `stored` was written.
    pub fn summarize_failures(
        &self,
        spec: &JobSetSpec,
        stored: Option<&FailureSummary>,
        new: &[(Slot, FailureRecord)],
    ) -> Option<FailureSummary> {
        let failed: u32 = self.entries.iter().map(|accounts| accounts.failed()).sum();
        if failed == 0 {
            return None;
        }
        // A settled set causes no writes, not even one that was stored without a summary.
        let unchanged = match stored {
            Some(stored) => new.is_empty() && total(stored) == u64::from(failed),
            None => self.entries.iter().all(|accounts| !accounts.changed),
        };
        if unchanged {
            return stored.cloned();
        }
        let old = stored.map(|stored| read(spec, stored)).unwrap_or_default();
        Some(write(spec, self.regroup(old, new)))
    }

    /// Puts every failed index in exactly one group, and no other index in any.
    fn regroup(&self, old: Groups, new: &[(Slot, FailureRecord)]) -> Groups {
        let (mut groups, mut placed) = (Groups::new(), HashSet::new());
        let mut place = |slot: Slot| {
            let state = self.entries.get(slot.entry).map(|accounts| accounts.state(slot.index));
            state == Some(IndexState::Failed) && placed.insert(slot)
        };
        for (slot, record) in new {
            if !place(*slot) {
                continue;
            }
            let reason = record.pod_reason.as_deref().unwrap_or(&record.reason);
            let reason = if reason.is_empty() { UNKNOWN } else { reason };
            let reason = reason.chars().take(MAX_REASON_CHARS).collect();
            let cause = Cause { position: slot.entry, reason, exit_code: record.exit_code };
            let group = groups.entry(cause).or_default();
            group.indexes.push(slot.index);
            if group.message.is_none() {
                group.message.clone_from(&record.termination_message);
            }
        }
        for (cause, mut kept) in old {
            kept.indexes.retain(|index| place(Slot { entry: cause.position, index: *index }));
            if !kept.indexes.is_empty() {
                let group = groups.entry(cause).or_default();
                group.indexes.append(&mut kept.indexes);
                group.message = kept.message.or(group.message.take());
            }
        }
        for (position, accounts) in self.entries.iter().enumerate() {
            let mut unexplained: Vec<u32> = accounts.indexes(IndexState::Failed).collect();
            unexplained.retain(|index| place(Slot { entry: position, index: *index }));
            if !unexplained.is_empty() {
                let cause = Cause { position, reason: UNKNOWN.into(), exit_code: None };
                groups.entry(cause).or_default().indexes.append(&mut unexplained);
            }
        }
        for group in groups.values_mut() {
            group.indexes.sort_unstable();
        }
        groups
    }
}

fn total(summary: &FailureSummary) -> u64 {
    let shown: u64 = summary.groups.iter().map(|group| u64::from(count(group.count))).sum();
    shown + u64::from(count(summary.omitted_indexes))
}

/// What cannot be read is left out, and its indexes end up with an unknown cause.
fn read(spec: &JobSetSpec, summary: &FailureSummary) -> Groups {
    let positions: HashMap<&str, usize> = spec
        .replicated_jobs
        .iter()
        .enumerate()
        .map(|(position, job)| (job.name.as_str(), position))
        .collect();
    let mut groups = unpack(&summary.state).unwrap_or_default();
    for shown in summary.groups.iter().take(MAX_SHOWN_GROUPS) {
        let Some(&position) = positions.get(shown.replicated_job.as_str()) else { continue };
        let cause = Cause { position, reason: shown.reason.clone(), exit_code: shown.exit_code };
        let group = groups.entry(cause).or_default();
        group.message.clone_from(&shown.termination_message);
        if group.indexes.is_empty() {
            let ranges = read_ranges(&shown.indexes, MAX_JOBS).unwrap_or_default();
            group.indexes = ranges.into_iter().flatten().collect();
        }
    }
    groups
}

fn write(spec: &JobSetSpec, groups: Groups) -> FailureSummary {
    let mut groups: Vec<(Cause, Group)> = groups.into_iter().collect();
    groups.sort_by_key(|(_, group)| Reverse(group.indexes.len()));
    let (shown, omitted) = groups.split_at(groups.len().min(MAX_SHOWN_GROUPS));

    let mut summary = FailureSummary::default();
    for (cause, group) in shown {
        let mut item = FailureGroup::default();
        if let Some(replicated_job) = spec.replicated_jobs.get(cause.position) {
            item.replicated_job.clone_from(&replicated_job.name);
        }
        item.reason.clone_from(&cause.reason);
        item.exit_code = cause.exit_code;
        item.count = int32(group.indexes.len() as u32);
        item.indexes = write_ranges(group.indexes.iter().copied(), MAX_RANGE_BYTES);
        item.termination_message.clone_from(&group.message);
        summary.groups.push(item);
    }
    summary.omitted_groups = int32(omitted.len() as u32);
    summary.omitted_indexes = int32(omitted.iter().map(|(_, group)| group.indexes.len() as u32).sum());
    if !omitted.is_empty() || summary.groups.iter().any(|group| group.indexes.ends_with(CUT)) {
        summary.state = pack(&groups[..groups.len().min(MAX_STORED_GROUPS)]);
    }
    summary
}

fn pack(groups: &[(Cause, Group)]) -> String {
    let mut bits = Writer::default();
    bits.number(groups.len() as u64);
    for (cause, group) in groups {
        bits.number(cause.position as u64);
        bits.number(cause.reason.len() as u64);
        for byte in cause.reason.bytes() {
            bits.fixed(byte.into(), 8);
        }
        bits.flag(cause.exit_code.is_some());
        if let Some(code) = cause.exit_code {
            bits.fixed(code.cast_unsigned().into(), 32);
        }
        let runs: Vec<&[u32]> = group.indexes.chunk_by(|index, next| index + 1 == *next).collect();
        bits.number(runs.len() as u64);
        let mut end = 0;
        for run in runs {
            bits.number((run[0] - end).into());
            bits.flag(run.len() > 1);
            if run.len() > 1 {
                bits.number(run.len() as u64);
            }
            end = run[0] + run.len() as u32;
        }
    }
    format!("{VERSION}{}", STANDARD_NO_PAD.encode(bits.finish()))
}

/// `None` if `text` is not something that [`pack`] wrote.
fn unpack(text: &str) -> Option<Groups> {
    let bytes = STANDARD_NO_PAD.decode(text.strip_prefix(VERSION)?).ok()?;
    let mut bits = Reader::new(&bytes);
    let mut groups = Groups::new();
    // A few bits can claim any number of indexes, and no set has more than this.
    let mut room = MAX_JOBS;
    for _ in 0..bits.number()? {
        let position = usize::try_from(bits.number()?).ok()?;
        let mut reason = Vec::new();
        for _ in 0..bits.number()? {
            reason.push(bits.fixed(8)? as u8);
        }
        let exit_code = if bits.flag()? { Some((bits.fixed(32)? as u32).cast_signed()) } else { None };

        let mut group = Group::default();
        let mut end: u32 = 0;
        for _ in 0..bits.number()? {
            let start = end.checked_add(u32::try_from(bits.number()?).ok()?)?;
            let length = if bits.flag()? { u32::try_from(bits.number()?).ok()? } else { 1 };
            room = room.checked_sub(length)?;
            end = start.checked_add(length)?;
            group.indexes.extend(start..end);
        }
        groups.insert(Cause { position, reason: String::from_utf8(reason).ok()?, exit_code }, group);
    }
    bits.is_spent().then_some(groups)
}
