//! What a set is waiting for, and when time alone will change that. `report::message` puts it into words.

use jiff::Timestamp;
use jobset_api::Scope;
use jobset_retry::Slot;

use super::order::Blocker;
use super::supervisor::waits::SupervisorWait;
use crate::{Kind, Obstacle, Pod};

/// In the order of [`Self::rank`]. Where one pod is named, `total` says how many are in that state.
#[derive(Clone)]
pub(super) enum Wait<'a> {
    /// `maxActive` holds back indexes of the replicated Job at this position.
    MaxActive {
        position: usize,
    },
    Readiness {
        unready: u32,
    },
    /// Kueue has yet to admit Jobs of the replicated Job at this position.
    Kueue {
        position: usize,
    },
    /// Too many indexes have failed, and the set fails once nothing else runs.
    OtherJobsToEnd {
        position: usize,
    },
    Dependency {
        position: usize,
        blocker: Blocker<'a>,
    },
    /// A container has failed, but its pod has not, so its Job has not either.
    ExitedContainer {
        pod: &'a Pod,
        total: usize,
    },
    Barrier {
        pods: i64,
        attempt: i32,
    },
    StalePods(usize),
    PodsBeforeResume {
        jobs: usize,
    },
    StaleJobs(usize),
    JobsToSuspend,
    Resume,
    Backoff {
        until: Timestamp,
    },
    RefusedPod {
        job: &'a str,
        message: &'a str,
    },
    StuckPod {
        slot: Slot,
        pod: &'a Pod,
        obstacle: &'a Obstacle,
        total: usize,
    },
    /// A current Job's pod has outlasted its grace period.
    OverduePod {
        pod: &'a Pod,
        total: usize,
    },
    OverdueStalePod {
        pod: &'a Pod,
        total: usize,
    },
    /// An incident waits for this pod to stop.
    Evidence {
        pod: &'a Pod,
        total: usize,
        /// The Job whose failure opened it.
        job: String,
        /// What fails unless the cause turns out to be another. `None` if a restart has begun.
        failing: Option<Scope>,
    },
    /// A pod's node is lost.
    LostNode {
        pod: &'a Pod,
        total: usize,
    },
    /// The pods of this failed Job cannot be listed.
    PodList {
        job: &'a str,
    },
    WriteFailure(&'a str),
    Gang(GangWait),
    Supervisor(SupervisorWait),
}

/// What the groups of `spec.scheduling` wait for.
#[derive(Clone)]
pub(super) enum GangWait {
    /// The first list of their kinds.
    Objects,
    Terminating {
        kind: Kind,
        name: String,
    },
    /// `minimum` is `None` under the `basic` policy.
    Unplaced {
        name: String,
        minimum: Option<i32>,
        reason: String,
    },
    MissingApi(Kind),
    TooManyGroups,
}

impl Wait<'_> {
    /// The status names the wait of the highest rank: the one that most needs a person.
    fn rank(&self) -> u8 {
        match self {
            Self::MaxActive { .. } => 0,
            Self::Readiness { .. } => 1,
            Self::Kueue { .. } | Self::OtherJobsToEnd { .. } => 2,
            Self::Dependency { .. } => 3,
            Self::ExitedContainer { .. } => 4,
            Self::Barrier { .. } | Self::Supervisor(SupervisorWait::Stop | SupervisorWait::ReplacedJobs) => 5,
            Self::StalePods(_) | Self::Gang(GangWait::Objects) => 6,
            Self::PodsBeforeResume { .. } => 7,
            Self::StaleJobs(_) => 8,
            Self::JobsToSuspend
            | Self::Resume
            | Self::Evidence { failing: None | Some(Scope::Index), .. } => 9,
            Self::Backoff { .. } => 10,
            Self::Gang(GangWait::Terminating { .. } | GangWait::Unplaced { .. })
            | Self::RefusedPod { .. }
            | Self::StuckPod { .. } => 11,
            Self::OverduePod { .. } | Self::Supervisor(SupervisorWait::Unconnected { .. }) => 12,
            Self::OverdueStalePod { .. } => 13,
            Self::Evidence { failing: Some(Scope::Entry | Scope::Set), .. } => 14,
            Self::LostNode { .. } | Self::PodList { .. } => 15,
            Self::WriteFailure(_) | Self::Gang(GangWait::MissingApi(_) | GangWait::TooManyGroups) => 16,
        }
    }
}

#[derive(Default)]
pub(super) struct Pending<'a> {
    pub(super) waits: Vec<Wait<'a>>,
    pub(super) wake_at: Option<Timestamp>,
}

impl<'a> Pending<'a> {
    pub(super) fn wait_for(&mut self, wait: Wait<'a>) {
        self.waits.push(wait);
    }

    /// Asks for a pass at this time, even if nothing else happens.
    pub(super) fn set_timer(&mut self, time: Timestamp) {
        self.wake_at = Some(self.wake_at.map_or(time, |other| other.min(time)));
    }

    pub(super) fn merge(&mut self, other: Self) {
        self.waits.extend(other.waits);
        if let Some(time) = other.wake_at {
            self.set_timer(time);
        }
    }

    /// Of two waits of one rank, the first.
    pub(super) fn most_telling(&self) -> Option<&Wait<'a>> {
        self.waits.iter().rev().max_by_key(|wait| wait.rank())
    }

    pub(super) fn is_at_barrier(&self) -> bool {
        self.waits.iter().any(|wait| matches!(wait, Wait::Barrier { .. }))
    }
}
