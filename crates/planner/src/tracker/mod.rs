//! One set, its children, and the passes over them.

mod agents;
mod answers;
mod gangs;
mod managed_elsewhere;
mod plan;
mod refusals;
mod watch;

use std::collections::BTreeSet;
use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};
use jobset_api::{JobSet, Phase, SpecExtensions, StatusExtensions, TimeState};

use crate::cache::{Children, Target};
use crate::pass::ParsedSpec;
use crate::{Event, Kind, Request, Save, Uid, Verdict, owned};

/// One set and its children, as the watches and the answers to our own requests show them.
///
/// Versions of an object are ordered by their resourceVersion, so it does not matter whether an
/// answer or its watch event comes first.
#[derive(Debug, Default)]
pub struct Tracker {
    set: Option<Arc<JobSet>>,
    /// Absent while empty, as it is in most sets.
    spec_extensions: Option<Box<SpecExtensions>>,
    /// `None` under a driver that knows only the released status, and would not store these.
    status_extensions: Option<StatusExtensions>,
    /// Made by the first pass after the spec changes.
    parsed: Option<Box<ParsedSpec>>,
    children: Children,
    live_read: LiveRead,
    /// The set is being deleted at our request, or another has taken its name.
    retired: bool,
    passes: u64,
    pass: Option<Box<PassInFlight>>,
    /// A status write that reported an error; it may have been stored all the same.
    unconfirmed_save: Option<Box<Save>>,
    /// When the status was last written, or the first pass was made.
    last_saved: Option<Timestamp>,
    recovering_since: Option<Timestamp>,
    /// Digests of the standing warnings that have been sent.
    sent_warnings: Vec<u64>,
}

/// When the cached set has to be read again from the server, from least to most binding.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
enum LiveRead {
    #[default]
    NotNeeded,
    /// A Job has appeared. If its attempt is later than the status knows of, the set may be out of
    /// date, and an outcome of the earlier attempt would pass for this Job's.
    IfJobIsAhead,
    /// A Job has vanished, or another leader has acted. If the set is out of date, starting a Job
    /// could run it twice, or run it in a suspended set. Suspending or scaling one could kill its pods.
    BeforeStartingOrStopping,
    /// A status write has failed.
    Now,
}

#[derive(Debug, Default)]
struct PassInFlight {
    next: Option<Next>,
    wake_at: Option<Timestamp>,
    all_ready: bool,
    began_with_write_failures: bool,
    /// Objects whose deletion the watch has shown, so that a slower answer does not bring them back.
    deleted: BTreeSet<Uid>,
    /// Jobs that have failed meanwhile, so that a list of their pods may be from before that.
    failed: BTreeSet<Uid>,
    /// The replicated Jobs that have had a Job refused.
    refused_replicated_jobs: BTreeSet<Arc<str>>,
    /// The reasons of the refusals that have had their Event.
    reported_reasons: Vec<&'static str>,
    /// A need that arose after the set was last asked for.
    live_read: LiveRead,
}

/// Why a set needs a pass, from least to most pressing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Change {
    /// Counts have moved, or a set was born suspended. The pass may wait for more of the same.
    Progress,
    /// A set is new, or its spec has changed.
    Spec,
    /// A failure, a suspension, or a step of a restart.
    Urgent,
}

/// What to do for a set now.
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct Plan {
    /// Independent requests, the most pressing first.
    pub requests: Vec<Request>,
    /// Standing warnings that this process has not sent yet.
    pub events: Vec<Event>,
    /// New orders for the supervisor's agents, by the UID of their pod.
    pub orders: Vec<(Uid, jobset_protocol::Order)>,
}

/// What follows from an answer.
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct Settled {
    /// Further requests of the same pass.
    pub requests: Vec<Request>,
    /// Events to send.
    pub events: Vec<Event>,
    /// Set once for each status that is known to be stored.
    pub saved: Option<Saved>,
}

/// What a stored status has brought, for metrics.
#[derive(Debug)]
#[non_exhaustive]
pub struct Saved {
    /// Its verdicts.
    pub verdicts: Vec<Verdict>,
    /// `Completed` or `Failed`, if this write finished the set.
    pub finished: Option<Phase>,
    /// Whether this write failed the set for running past `activeDeadlineSeconds`.
    pub deadline_exceeded: bool,
    /// The time from a restart until everything was ready again, if this write shows that.
    pub recovered: Option<SignedDuration>,
    /// The state that this write has ended, and the seconds that it adds to `status.timeSpent`.
    pub time_spent: Option<(TimeState, u64)>,
}

/// When the next pass is due, from least to most binding.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Next {
    /// At the next change.
    Idle,
    /// Like a [`Change::Progress`], to take stock of this pass's writes.
    Soon,
    /// After a delay, because a write was refused.
    Refused,
    /// At once, since there is more to do. The set may go to the back of the queue.
    Now,
    /// After a delay, because a request met an error.
    Error,
}

impl Tracker {
    /// The set, once it has been observed.
    pub fn set(&self) -> Option<&Arc<JobSet>> {
        self.set.as_ref()
    }

    /// Whether it has no Jobs, pods or watched objects. A tracker with neither these nor a set can be dropped.
    pub fn is_childless(&self) -> bool {
        let children = &self.children;
        children.jobs.values().all(|cached| cached.is_tombstone())
            && children.pods.values().all(|pods| pods.present.is_empty())
            && !children.owned.iter().any(|object| object.is_ours() && owned::is_watched(object.kind))
    }

    /// This process has just become the leader, and its caches may be behind the last one's writes.
    pub fn take_over(&mut self) -> Option<Change> {
        self.require_live_read(LiveRead::BeforeStartingOrStopping);
        Some(Change::Progress)
    }

    /// Ends the pass. Besides what [`Next`] says, a pass is due at the time, if there is one.
    pub fn finish(&mut self) -> (Next, Option<Timestamp>) {
        match self.pass.take() {
            Some(pass) => (pass.next.unwrap_or(Next::Idle), pass.wake_at),
            None => (Next::Idle, None),
        }
    }

    /// The names that it wants for its Jobs and other objects, and that something else holds. When such
    /// an object is deleted, call [`Self::name_freed`].
    pub fn wanted_names(&self) -> impl Iterator<Item = (Kind, &str)> {
        let jobs = self.children.write_failures.iter().filter_map(|(target, failure)| match target {
            Target::NewJob(name) => failure.name_taken.then_some((Kind::Job, &**name)),
            Target::Owned(kind, name) => failure.name_taken.then_some((*kind, name.as_str())),
            Target::Job(_) | Target::Pods(_) => None,
        });
        let others = self.children.owned.iter().filter(|object| !object.is_ours());
        jobs.chain(others.map(|object| (object.kind, object.name.as_str())))
    }

    /// One of [`Self::wanted_names`] is free.
    pub fn name_freed(&mut self, kind: Kind, name: &str) -> Option<Change> {
        let freed = if kind == Kind::Job {
            self.children.write_failures.remove(&Target::NewJob(name.into())).is_some()
        } else {
            self.children.write_failures.remove(&Target::Owned(kind, name.into())).is_some()
                | self.children.owned.remove_if(kind, |object| object.name == name && !object.is_ours())
        };
        freed.then_some(Change::Spec)
    }

    fn require_live_read(&mut self, when: LiveRead) {
        self.live_read = self.live_read.max(when);
        if let Some(pass) = &mut self.pass {
            pass.live_read = pass.live_read.max(when);
        }
    }

    fn request_next_pass(&mut self, next: Next) {
        if let Some(pass) = &mut self.pass {
            pass.next = pass.next.max(Some(next));
        }
    }

    fn was_deleted_during_pass(&self, uid: &Uid) -> bool {
        self.pass.as_ref().is_some_and(|pass| pass.deleted.contains(uid))
    }
}
