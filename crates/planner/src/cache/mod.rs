//! What is known about a set's children, from the watches and from the answers to our own requests.
//!
//! All of it is a cache. A new process starts with none of it, and lacks only what deleted pods showed.

mod agents;
mod job;
mod jobs;
mod owned;
mod pods;
mod source;
mod summary;
mod write_failure;

use std::collections::{BTreeMap, HashSet, VecDeque};
use std::sync::Arc;

use jiff::Timestamp;

pub(crate) use self::agents::{Agent, Agents};
pub(crate) use self::job::{CachedJob, PodListing, Presence, RefusedPod, StoppedByUs};
pub(crate) use self::jobs::Jobs;
pub(crate) use self::owned::{Content, Holder, OwnedObject, OwnedObjects};
pub(crate) use self::pods::{CachedPod, DeletedByUs, JobPods};
pub(crate) use self::source::Source;
pub(crate) use self::summary::{Ending, Existence, JobSummary};
pub(crate) use self::write_failure::{Target, WriteFailure};
use crate::{Origin, Pod, Uid};

/// Bounds a replica that does not lead, which makes no pass to tell what an incident still needs.
const MAX_HELD_JOBS: usize = 10_000;

#[derive(Debug, Default)]
pub(crate) struct Children {
    pub(crate) jobs: Jobs,
    /// By the UID of their Job.
    pub(crate) pods: BTreeMap<Uid, JobPods>,
    /// The Jobs that were not in the cache when a failed pod of theirs was deleted, oldest first.
    pub(crate) unknown_jobs: VecDeque<Uid>,
    /// While an incident is open, the Jobs that have gone and whose pods may yet tell its cause.
    pub(crate) held_evidence: Option<VecDeque<Uid>>,
    /// The expired pods of `status.keptPods` that are known to have gone.
    pub(crate) deleted_kept_pods: Vec<Uid>,
    /// Absent until an agent of the supervisor connects.
    pub(crate) agents: Option<Box<Agents>>,
    pub(crate) owned: OwnedObjects,
    pub(crate) write_failures: BTreeMap<Target, WriteFailure>,
    /// By replicated Job, how many Jobs a pass may create since one was refused. No limit if absent.
    pub(crate) create_limits: BTreeMap<Arc<str>, usize>,
    pub(crate) live_pod_list: Option<LivePodList>,
    /// The size of the smallest status that the server has refused as too large.
    pub(crate) refused_status_bytes: Option<usize>,
}

impl Children {
    /// The pods of a Job that still exist.
    pub(crate) fn pods_of(&self, job: &Uid) -> impl Iterator<Item = &Pod> + Clone + use<'_> {
        self.pods.get(job).into_iter().flat_map(JobPods::existing)
    }

    pub(crate) fn agent_of(&self, pod: &Pod) -> Option<&Agent> {
        self.agents.as_ref()?.by_pod.get(&pod.id.uid)
    }

    /// Drops what is kept about the pods of a Job that no longer needs it.
    pub(crate) fn prune_pods(&mut self, job: &Uid) {
        let Some(pods) = self.pods.get(job).filter(|pods| pods.present.is_empty()) else { return };
        match &mut self.held_evidence {
            Some(held) if pods.has_deleted() => {
                held.push_back(job.clone());
                if held.len() > MAX_HELD_JOBS
                    && let Some(oldest) = held.pop_front()
                {
                    self.remove_if_empty(&oldest);
                }
            }
            Some(_) | None => drop(self.pods.remove(job)),
        }
    }

    /// Begins or ends holding the evidence of Jobs that go.
    pub(crate) fn hold_evidence(&mut self, is_needed: bool) {
        if is_needed {
            self.held_evidence.get_or_insert_default();
        } else {
            self.release_evidence(|_| false);
            self.held_evidence = None;
        }
    }

    pub(crate) fn release_evidence(&mut self, is_needed: impl Fn(&Uid) -> bool) {
        let Some(mut held) = self.held_evidence.take() else { return };
        held.retain(|job| {
            if !is_needed(job) {
                self.remove_if_empty(job);
            }
            is_needed(job)
        });
        self.held_evidence = Some(held);
    }

    fn remove_if_empty(&mut self, job: &Uid) {
        if self.pods.get(job).is_some_and(|pods| pods.present.is_empty()) {
            self.pods.remove(job);
        }
    }
}

/// A consistent list of the set's pods, made since a Job or pod last went away.
#[derive(Debug)]
pub(crate) struct LivePodList {
    pub(crate) at: Timestamp,
    /// The places and attempts that the listed pods were created for.
    pub(crate) origins: HashSet<Origin>,
}
