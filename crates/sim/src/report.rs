//! What came of runs.

use std::collections::BTreeMap;
use std::fmt::{self, Display};

use clap::ValueEnum;

use crate::{Detail, Fault, Sabotage, Violation};

/// The most lines of a short history, apart from the first ones, which show the set.
const SHORT: usize = 40;
const OPENING: usize = 3;

/// Something that the oracle has seen happen and has checked.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Seen {
    JobCreated,
    JobResumed,
    SetRestarted,
    ReplicatedJobRestarted,
    IndexRestarted,
    IndexFailed,
    IndexRetried,
    /// Its Job was deleted for that.
    IndexCancelled,
    /// A Job was created for an index that the user had added.
    IndexAdded,
    RestartedOnRequest,
    SuspendedJobReplaced,
    DeletedJobReplaced,
    /// An incident stayed open for late evidence.
    IncidentWaited,
    /// The cause at its close was another pod than at its opening.
    CauseChanged,
    /// A set whose Jobs had been stopped went on after all.
    FailingSetSaved,
    HalfAttemptRestarted,
    CrashedInAnIncident,
    /// The verdict named the pod that a fault had struck, and a peer had died of it.
    CascadeTraced,
    LostNodeBlamed,
    LostPodForced,
    SetCompleted,
    SetFailed,
    SetExpired,
    FirstBarrierLifted,
    RestartedInPlace,
    /// An in-place restart began after a pod had succeeded.
    RecreatedAfterSuccess,
    /// Excused: the user deleted a Job that had ended before a leader saw that, and it ran again.
    EndDeletedUnseen,
    /// Excused: a creation landed after a status write that its sender could not know of.
    CreationOvertaken,
    /// Excused: one of those whose attempt had run already.
    RanTwiceInARace,
}

/// The sum of some runs.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Tally {
    /// How many there were.
    pub(crate) seeds: u64,
    /// Their steps.
    pub(crate) steps: u64,
    /// The faults that were injected.
    pub(crate) faults: BTreeMap<Fault, u64>,
    /// What happened.
    pub(crate) seen: BTreeMap<Seen, u64>,
    /// The seeds that failed.
    pub(crate) failures: BTreeMap<u64, Violation>,
}

impl Tally {
    pub(crate) fn add(&mut self, other: Self) {
        self.seeds += other.seeds;
        self.steps += other.steps;
        other.faults.into_iter().for_each(|(fault, count)| *self.faults.entry(fault).or_default() += count);
        other.seen.into_iter().for_each(|(seen, count)| *self.seen.entry(seen).or_default() += count);
        self.failures.extend(other.failures);
    }
}

impl Display for Tally {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "faults: {:?}", self.faults)?;
        writeln!(f, "seen: {:?}", self.seen)?;
        for (seed, violation) in &self.failures {
            writeln!(f, "seed {seed} breaks {violation}")?;
        }
        write!(f, "{} seeds, {} steps, {} failed", self.seeds, self.steps, self.failures.len())
    }
}

/// One run. It prints as its history, its verdict and the command that replays it.
#[derive(Debug, PartialEq, Eq)]
pub(crate) struct Replay {
    pub(crate) seed: u64,
    pub(crate) sabotage: Option<Sabotage>,
    pub(crate) detail: Detail,
    pub(crate) history: Vec<String>,
    /// What came of it.
    pub(crate) tally: Tally,
}

impl Display for Replay {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let tail =
            if self.detail == Detail::Everything { 0 } else { self.history.len().saturating_sub(SHORT) };
        for (at, line) in self.history.iter().enumerate() {
            if at < OPENING || at >= tail {
                writeln!(f, "{line}")?;
            } else if at == OPENING {
                writeln!(f, "        ...  {} lines", tail - OPENING)?;
            }
        }
        match self.tally.failures.get(&self.seed) {
            Some(violation) => writeln!(f, "seed {} breaks {violation}", self.seed)?,
            None => writeln!(f, "seed {} passes", self.seed)?,
        }
        write!(f, "replay: cargo run -p jobset-sim -- --seed {} --verbose", self.seed)?;
        let sabotage = self.sabotage.and_then(|sabotage| sabotage.to_possible_value());
        sabotage.map_or(Ok(()), |value| write!(f, " --sabotage {}", value.get_name()))
    }
}
