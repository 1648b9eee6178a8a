//! Every decision about a JobSet, with no client, no async and no clock.
//!
//! A [`Tracker`] holds one set and its children. `jobset-engine` drives many of them, like this:
//!
//! 1. Passes on what the watches show, with `observe_*` and `*_deleted`. Each says whether the set
//!    needs a pass, and how soon.
//! 2. Calls [`Tracker::plan_with`] and sends the plan's requests, in any order and as many at a time as
//!    it likes. Every request follows from a status that is already stored, so none waits for
//!    another: a pass that reaches a verdict only saves it, and the next pass acts on it.
//! 3. Hands each answer to [`Tracker::settle`], which may return a further request and Events.
//! 4. Calls [`Tracker::finish`], which says when the next pass is due.
//!
//! Watch events may arrive between any of these, but a tracker has one pass at a time. A driver that
//! becomes the leader calls [`Tracker::take_over`] on every tracker first.

mod build;
mod cache;
mod cluster;
mod compat;
mod conditions;
mod event;
mod observed;
mod owned;
mod pass;
mod request;
mod settings;
mod text;
mod time;
mod tracker;

pub use build::AgentSetup;
pub use cluster::ClusterFacts;
pub use event::{Event, Verdict};
pub use observed::{
    Child, Claim, Deletion, Exclusive, GangObject, GangObjectOf, InPlaceAttempt, Job, JobEnd, JobFailure,
    JobRef, Node, Obstacle, Origin, Pod, PodPhase, PodRef, Service, Uid,
};
pub use owned::gang::Availability;
pub use request::{
    Call, GangAction, GangRequest, JobEdit, Kind, NewJob, Refusal, Reply, Request, Resume, Save, Verb,
};
pub use settings::Settings;
pub use tracker::{Change, Next, Plan, Saved, Settled, Tracker};
