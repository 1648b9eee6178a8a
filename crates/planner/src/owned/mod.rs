//! The objects other than Jobs that a set needs. Each kind is one file with one [`Description`].

pub(crate) mod claims;
pub(crate) mod gang;
pub(crate) mod service;

use jobset_api::JobSet;
use serde_json::Value;

use crate::{Kind, Request, Uid};

/// In the order in which they are created.
pub(crate) const ALL: [&Description; 2] = [&service::SERVICE, &claims::CLAIM];

pub(crate) struct Description {
    pub(crate) kind: Kind,
    /// The objects that a set should have.
    pub(crate) wanted: for<'a> fn(&'a JobSet) -> Vec<Wanted<'a>>,
    /// The request for an object that is not known to exist.
    pub(crate) ensure: fn(&Wanted<'_>) -> Request,
    /// The request that reads one again.
    pub(crate) read: fn(&Wanted<'_>) -> Request,
    /// How ours is kept up to date, if it is.
    pub(crate) upkeep: Option<Upkeep>,
    pub(crate) tracking: Tracking,
    /// The reason of the Event when one cannot be created.
    pub(crate) failure_reason: &'static str,
    pub(crate) conflict: Option<Conflict>,
}

pub(crate) struct Upkeep {
    /// The digest that the object's view has while it is up to date.
    pub(crate) digest: fn(&JobSet) -> Option<u64>,
    /// The request that brings the object with this UID up to date.
    pub(crate) update: fn(&JobSet, &Uid) -> Request,
}

/// The warning when an object of something else has the name, and is of no use to the set.
pub(crate) struct Conflict {
    pub(crate) reason: &'static str,
    pub(crate) note: fn(name: &str) -> String,
}

/// How the deletion of an object is noticed.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Tracking {
    /// A watch shows ours. One that belongs to something else is read again this often.
    Watched { recheck_seconds: i64 },
    /// It is read again when pods may need it, but not more often than this.
    ReadWhenNeeded { recheck_seconds: i64 },
}

pub(crate) struct Wanted<'a> {
    pub(crate) name: String,
    /// Called only if a request needs it, which is rare.
    pub(crate) build: Box<dyn Fn() -> Value + 'a>,
}

/// What an answer says about the object that has a wanted name.
pub(crate) enum Found {
    Ours {
        uid: Uid,
        version: u64,
        digest: Option<u64>,
    },
    Other {
        uid: Uid,
        usable: bool,
    },
    /// It will go, and ours can then be created. The text is for `status.message`.
    InTheWay(String),
}

pub(crate) fn is_watched(kind: Kind) -> bool {
    gang::KINDS.contains(&kind)
        || ALL.iter().any(|owned| owned.kind == kind && matches!(owned.tracking, Tracking::Watched { .. }))
}
