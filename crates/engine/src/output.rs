//! What the engine asks of its driver, and tells it.

use std::{sync::Arc, time::Duration};

use jobset_api::{JobSet, Phase};
use jobset_planner::{Call, Request, Saved, Uid};
use jobset_queue::Lane;

use crate::watch::{Undecodable, Watch};

/// Something to do, or to know. Only [`Output::Send`] and [`Output::StartWatch`] need a response.
#[derive(Debug)]
#[non_exhaustive]
pub enum Output {
    /// A request to send.
    Send(Outgoing),
    /// An order for the supervisor's agent in the pod with this UID. If it is lost, the agent's next
    /// connection gets it again.
    Order(Uid, jobset_protocol::Order),
    /// A set needs one of [`Watch::ON_DEMAND`], so list and watch it from now on. It is said once.
    StartWatch(Watch),
    /// A Kubernetes Event to record.
    Event(Event),
    /// A status is known to be stored.
    Saved(SetRef, Saved),
    /// Every request of a pass has been answered.
    PassEnded(PassEnd),
    /// A version of an object did not decode, and was ignored.
    Ignored(Watch, Box<Undecodable>),
    /// Something to count.
    Metric(Metric),
}

/// Names a pass. One engine never uses a number twice.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct PassId(pub(crate) u64);

/// A pass that has been planned.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Started {
    /// The pass.
    pub id: PassId,
    /// The UID of its set.
    pub set: Uid,
}

/// Names a set.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct SetRef {
    /// Its namespace.
    pub namespace: Arc<str>,
    /// Its name.
    pub name: Arc<str>,
    /// Its UID.
    pub uid: Uid,
}

impl SetRef {
    pub(crate) fn of(set: &JobSet) -> Self {
        let text = |field: &Option<String>| field.as_deref().unwrap_or_default().into();
        let meta = &set.metadata;
        Self { namespace: text(&meta.namespace), name: text(&meta.name), uid: text(&meta.uid) }
    }
}

/// A request on its way. Hand it back to [`Engine::answer`](crate::Engine::answer) of the same engine.
///
/// Until then its pass stays open and its set gets no other, so a driver that gives up on a request answers
/// it with `Reply::Failed`.
#[derive(Debug)]
#[non_exhaustive]
pub struct Outgoing {
    /// The pass that it belongs to.
    pub pass: PassId,
    /// The set, as that pass planned from it.
    pub set: Arc<JobSet>,
    /// The request.
    pub request: Request,
}

impl Outgoing {
    /// The request as an HTTP call.
    pub fn call(&self) -> Call {
        self.request.call(&self.set)
    }
}

/// A Kubernetes Event about a set.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Event {
    /// The pass that reports it.
    pub pass: PassId,
    /// The set.
    pub set: SetRef,
    /// Whether its type is `Warning` rather than `Normal`.
    pub warning: bool,
    /// The reason.
    pub reason: String,
    /// The note.
    pub note: String,
    /// Whether its repeats fold into one Event with a series.
    pub repeats: bool,
}

impl Event {
    pub(crate) fn planned(pass: PassId, set: &JobSet, event: jobset_planner::Event) -> Self {
        let jobset_planner::Event { warning, reason, note, repeats, .. } = event;
        Self { pass, set: SetRef::of(set), warning, reason, note, repeats }
    }

    pub(crate) fn unreadable_set(pass: PassId, set: &Undecodable) -> Self {
        let Undecodable { identity, error } = set;
        Self {
            pass,
            set: SetRef {
                namespace: identity.namespace.as_str().into(),
                name: identity.name.as_str().into(),
                uid: identity.uid.as_str().into(),
            },
            warning: true,
            reason: "UnreadableJobSet".into(),
            note: format!("The JobSet and its Jobs are left as they are until this is corrected: {error}"),
            repeats: true,
        }
    }
}

/// How a pass went.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct PassEnd {
    /// The pass.
    pub pass: PassId,
    /// The UID of its set.
    pub set: Uid,
    /// The uptime at which it began.
    pub started: Duration,
    /// Whether it left requests for the next pass.
    pub was_cut_short: bool,
    /// Whether it met an error, so that its set now waits before the next one.
    pub failed: bool,
    /// The message of a panic in the planner, which is a bug. It stops this pass and no other.
    pub panic: Option<String>,
}

/// A fact for the metrics.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Metric {
    /// A set went from the first phase to the second. `None` stands for a set that is new, or gone.
    PhaseChanged(Option<Phase>, Option<Phase>),
    /// A set is gone.
    SetDeleted(SetRef),
    /// A set entered this lane of the queue, for this cause.
    Queued(Lane, &'static str),
    /// A set with work waited this long for its pass.
    Waited(Duration),
}
