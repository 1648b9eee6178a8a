//! Reading the ledger from a status and writing it back.

use std::collections::HashMap;

use jiff::Timestamp;
use jobset_api::{JobSetSpec, JobSetStatus, MAX_JOBS, ReplicatedJobStatus, RestartStreak};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::MicroTime;

use crate::backoff::{MICROS, micros};
use crate::packed::Packed;
use crate::ranges::{CUT, read_ranges, write_ranges};
use crate::replicated_job::MAX_LISTED_REPLICAS;
use crate::{IndexRecord, Ledger, Outcome, ReplicatedJobLedger, Streak};

const MAX_RANGE_BYTES: usize = 16 * 1024;

/// A wait that ended this long ago is stored to the second, which saves 20 bits an index. The
/// margin keeps the rounding from cutting a wait short for a leader whose clock is behind.
const COARSE_AFTER: u64 = 60 * MICROS;

/// A status field that could not be read, and was taken as empty.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("status.replicatedJobsStatus[{replicated_job}].{field} is not readable and is taken as empty")]
pub struct Damage {
    replicated_job: String,
    field: &'static str,
}

pub(crate) fn count(stored: i32) -> u32 {
    u32::try_from(stored).unwrap_or(0)
}

pub(crate) fn int32(count: u32) -> i32 {
    i32::try_from(count).unwrap_or(i32::MAX)
}

impl Ledger {
    /// Reads the accounts of a set. Indexes past the first [`MAX_JOBS`] of the set are left out.
    pub fn read(spec: &JobSetSpec, status: &JobSetStatus) -> (Self, Vec<Damage>) {
        let by_name: HashMap<_, _> =
            status.replicated_jobs_status.iter().map(|stored| (&stored.name, stored)).collect();
        let blank = ReplicatedJobStatus::default();
        let (mut entries, mut damage) = (Vec::new(), Vec::new());
        let mut room = MAX_JOBS;
        for replicated_job in &spec.replicated_jobs {
            let replicas = count(replicated_job.replicas).min(room);
            room -= replicas;
            let stored = by_name.get(&replicated_job.name).copied().unwrap_or(&blank);
            let damaged = |field| damage.push(Damage { replicated_job: replicated_job.name.clone(), field });
            entries.push(ReplicatedJobLedger::read(stored, replicas, damaged));
        }
        let ledger = Self {
            entries,
            restarts: count(status.restarts),
            charged: count(status.restarts_count_towards_max),
            streak: status.restart_streak.as_ref().map_or_else(Streak::default, |streak| Streak {
                count: count(streak.count),
                until: micros(streak.not_before.0),
            }),
        };
        (ledger, damage)
    }

    /// Writes the accounts into the status that they were read from, and leaves it with one item
    /// for each replicated Job, in the spec's order. One that has not changed keeps its text.
    pub fn write(&self, spec: &JobSetSpec, status: &mut JobSetStatus, now: Timestamp) {
        status.restarts = int32(self.restarts);
        status.restarts_count_towards_max = int32(self.charged);
        status.restart_streak = (self.streak.count > 0).then(|| RestartStreak {
            count: int32(self.streak.count),
            not_before: MicroTime(self.streak.not_before()),
        });
        let mut stored: HashMap<_, _> =
            status.replicated_jobs_status.drain(..).map(|s| (s.name.clone(), s)).collect();
        for (replicated_job, ledger) in spec.replicated_jobs.iter().zip(&self.entries) {
            let mut item = stored.remove(&replicated_job.name).unwrap_or_default();
            item.name.clone_from(&replicated_job.name);
            if ledger.changed {
                ledger.write(&mut item, micros(now));
            }
            status.replicated_jobs_status.push(item);
        }
    }
}

impl ReplicatedJobLedger {
    fn read(stored: &ReplicatedJobStatus, replicas: u32, mut damaged: impl FnMut(&'static str)) -> Self {
        let size = replicas as usize;
        let packed = Packed::decode(&stored.index_state, size).unwrap_or_else(|| {
            damaged("indexState");
            Packed::default()
        });
        let listed_charges: Vec<_> =
            stored.job_restarts_count_towards_max.iter().copied().map(count).collect();
        let mut accounts = Self {
            restarts: count(stored.restarts),
            charged: count(stored.restarts_count_towards_max),
            streak: packed.streak,
            outcomes: vec![Outcome::Open; size],
            index_charges: packed.unlisted_charges
                + listed_charges.iter().copied().map(u64::from).sum::<u64>(),
            listed_charges,
            ..Self::default()
        };

        for (index, outcome) in (0..).zip(packed.outcomes) {
            accounts.finish(index, outcome);
        }
        for (field, text, outcome) in [
            ("completedIndexes", &stored.completed_indexes, Outcome::Completed),
            ("failedIndexes", &stored.failed_indexes, Outcome::Failed),
        ] {
            match read_ranges(text, replicas) {
                Some(ranges) => {
                    for index in ranges.into_iter().flatten() {
                        accounts.finish(index, outcome);
                    }
                }
                None => damaged(field),
            }
        }

        accounts.records = packed.records;
        for (index, restarts) in (0..replicas).zip(&stored.job_restarts) {
            accounts.update(index, |record| record.restarts = count(*restarts));
        }
        accounts.changed = false;
        accounts
    }

    fn write(&self, stored: &mut ReplicatedJobStatus, now: u64) {
        let ranges = |wanted| {
            let indexes = (0..).zip(&self.outcomes).filter(|(_, outcome)| **outcome == wanted);
            write_ranges(indexes.map(|(index, _)| index), MAX_RANGE_BYTES)
        };
        stored.restarts = int32(self.restarts);
        stored.restarts_count_towards_max = int32(self.charged);
        stored.completed_indexes = ranges(Outcome::Completed);
        stored.failed_indexes = ranges(Outcome::Failed);
        stored.job_restarts_count_towards_max = self.listed_charges.iter().copied().map(int32).collect();

        let listed = self.outcomes.len() <= MAX_LISTED_REPLICAS
            && self.records.iter().any(|record| record.restarts > 0);
        let listed_records = self.records.iter().filter(|_| listed);
        stored.job_restarts = listed_records.map(|record| int32(record.restarts)).collect();

        let unlisted = |record: &IndexRecord| {
            let mut record = *record;
            if listed {
                record.restarts = 0;
            }
            if record.streak.until + COARSE_AFTER <= now {
                record.streak.until -= record.streak.until % MICROS;
            }
            record
        };
        let cut = stored.completed_indexes.ends_with(CUT) || stored.failed_indexes.ends_with(CUT);
        let packed = Packed {
            streak: self.streak,
            unlisted_charges: self.index_charges
                - self.listed_charges.iter().copied().map(u64::from).sum::<u64>(),
            records: self.records.iter().map(unlisted).collect(),
            outcomes: if cut { self.outcomes.clone() } else { Vec::new() },
        };
        stored.index_state = packed.encode();
    }
}
