//! One set, its children, and the passes over them.

pub(crate) mod jobs;
pub(crate) mod known;
mod observe;
pub(crate) mod pods;
mod setback;
mod settle;

use std::collections::BTreeSet;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};
use jobset_api::{JobSet, Phase};

use self::known::{Known, KnownJob, Subject};
use crate::pass::{self, Urgency};
use crate::{Event, JobEdit, JobRef, Request, Save, Settings, Uid, Verdict};

/// One set and its children, as the watches and the answers to our own requests show them.
///
/// Versions of an object are ordered by their resourceVersion, so it does not matter whether an
/// answer or its watch event comes first.
#[derive(Debug, Default)]
pub struct Tracker {
    set: Option<Arc<JobSet>>,
    known: Known,
    doubt: Doubt,
    /// The set is being deleted at our request, or a read has found it gone.
    retired: bool,
    passes: u64,
    running: Option<Box<Running>>,
    /// A status write that reported an error; it may have been stored all the same.
    unconfirmed: Option<Box<Save>>,
    /// When the status was last written, or the first pass was made.
    paced_from: Option<Timestamp>,
    recovering_since: Option<Timestamp>,
    /// Digests of the standing warnings that have been sent.
    warned: Vec<u64>,
}

/// Whether the cached set has to be checked against the server.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
enum Doubt {
    #[default]
    None,
    /// A Job has appeared. If its attempt is later than the status knows of, the set may be out of
    /// date, and an outcome of the earlier attempt would pass for this Job's.
    IfAhead,
    /// A Job has vanished, or another leader has acted. If the set is out of date, starting a Job
    /// could run it twice, or run it in a suspended set. Suspending or scaling one could kill its pods.
    BeforeStarting,
    /// A status write has failed.
    Now,
}

/// The pass that is under way.
#[derive(Debug, Default)]
struct Running {
    next: Option<Next>,
    wake_at: Option<Timestamp>,
    all_ready: bool,
    /// No request had been refused when it began.
    unhindered: bool,
    /// Objects whose deletion the watch has shown, so that a slower answer does not bring them back.
    deleted: BTreeSet<Uid>,
    /// The entries that have had a Job refused.
    narrowed: BTreeSet<Arc<str>>,
    /// The reasons of the refusals that have had their Event.
    reported: Vec<&'static str>,
    /// A doubt that arose after the set was last asked for.
    doubt: Doubt,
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
    /// The time from a restart until everything was ready again, if this write shows that.
    pub recovered: Option<SignedDuration>,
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

    /// Whether it has no Jobs, pods or Service. A tracker with neither these nor a set can be dropped.
    pub fn is_childless(&self) -> bool {
        self.known.jobs.values().all(|known| known.gone)
            && self.known.pods.values().all(|pods| pods.present.is_empty())
            && self
                .known
                .service
                .as_ref()
                .is_none_or(|service| matches!(service.holder, known::Holder::Foreign { .. }))
    }

    /// This process has just become the leader, and its caches may be behind the last one's writes.
    pub fn take_over(&mut self) -> Option<Change> {
        self.doubt(Doubt::BeforeStarting);
        Some(Change::Progress)
    }

    /// Starts a pass.
    pub fn plan(&mut self, settings: &Settings, now: Timestamp) -> Plan {
        self.passes += 1;
        let running = self.running.insert(Box::default());
        let active = |set: &&Arc<JobSet>| {
            set.metadata.deletion_timestamp.is_none() && !set.spec.is_managed_elsewhere()
        };
        let Some(set) = self.set.as_ref().filter(active).filter(|_| !self.retired) else {
            return Plan::default();
        };
        let check = Plan { requests: vec![Request::GetSet], events: Vec::new() };
        if self.doubt == Doubt::Now {
            return check;
        }

        self.known.jobs.sum_up();
        let mut outcome = pass::run(set, &self.known, settings, now);
        let starts_or_stops = |request: &Request| {
            use {JobEdit::*, Request::*};
            matches!(request, CreateJob(_) | OpenJob(_) | EditJob(_, Suspend | Scale(_)))
        };
        if (self.doubt >= Doubt::IfAhead && outcome.ahead)
            || (self.doubt == Doubt::BeforeStarting && outcome.requests.iter().any(starts_or_stops))
        {
            return check;
        }
        for name in &outcome.forget {
            if let Some(known) = self.known.jobs.remove(name) {
                self.known.tidy_pods(&known.job.id.uid);
            }
        }
        self.known.setbacks.retain(|subject, _| !outcome.complete || outcome.blocked.contains(subject));
        (running.wake_at, running.all_ready) = (outcome.wake_at, outcome.all_ready);
        running.unhindered = self.known.setbacks.is_empty();
        running.next = outcome.more.then_some(Next::Now);

        let paced_from = *self.paced_from.get_or_insert(now);
        if let Some((save, urgency)) = outcome.save {
            // A status costs more the larger the set, and a large set moves all the time.
            let pace = SignedDuration::from_millis(outcome.jobs.clamp(100, 1000).into());
            let due = paced_from.checked_add(pace).unwrap_or(now);
            if settings.pace_progress && urgency == Urgency::Progress && (paced_from..due).contains(&now) {
                running.wake_at = Some(running.wake_at.map_or(due, |wake| wake.min(due)));
            } else {
                outcome.requests.insert(0, Request::SaveStatus(Box::new(save)));
            }
        }

        let digest = |event: &Event| {
            let mut hasher = DefaultHasher::new();
            event.hash(&mut hasher);
            hasher.finish()
        };
        let sent = std::mem::replace(&mut self.warned, outcome.warnings.iter().map(digest).collect());
        outcome.warnings.retain(|event| !sent.contains(&digest(event)));
        Plan { requests: outcome.requests, events: outcome.warnings }
    }

    /// Ends the pass. Besides what [`Next`] says, a pass is due at the time, if there is one.
    pub fn finish(&mut self) -> (Next, Option<Timestamp>) {
        self.running
            .take()
            .map_or((Next::Idle, None), |running| (running.next.unwrap_or(Next::Idle), running.wake_at))
    }

    /// The names of the Jobs and the Service that it wants and that something else holds. When such
    /// an object is deleted, call [`Self::name_freed`].
    pub fn wanted_names(&self) -> impl Iterator<Item = (crate::Kind, &str)> {
        let jobs = self.known.setbacks.iter().filter_map(|(subject, setback)| match subject {
            Subject::NewJob(name) if setback.name_taken => Some((crate::Kind::Job, &**name)),
            _ => None,
        });
        let service = self
            .known
            .service
            .as_ref()
            .filter(|service| matches!(service.holder, known::Holder::Foreign { .. }));
        jobs.chain(service.map(|service| (crate::Kind::Service, service.name.as_str())))
    }

    /// One of [`Self::wanted_names`] is free.
    pub fn name_freed(&mut self, kind: crate::Kind, name: &str) -> Option<Change> {
        let freed = match kind {
            crate::Kind::Job => self.known.setbacks.remove(&Subject::NewJob(name.into())).is_some(),
            _ => self
                .known
                .service
                .take_if(|s| s.name == name && matches!(s.holder, known::Holder::Foreign { .. }))
                .is_some(),
        };
        freed.then_some(Change::Spec)
    }

    fn job(&mut self, job: &JobRef) -> Option<&mut KnownJob> {
        self.known.jobs.get_mut(&job.name).filter(|known| known.job.id.uid == job.uid)
    }

    fn doubt(&mut self, doubt: Doubt) {
        self.doubt = self.doubt.max(doubt);
        if let Some(running) = &mut self.running {
            running.doubt = running.doubt.max(doubt);
        }
    }

    fn then(&mut self, next: Next) {
        if let Some(running) = &mut self.running {
            running.next = running.next.max(Some(next));
        }
    }
}
