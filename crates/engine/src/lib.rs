//! The controller without its I/O: the caches, the queue and the passes for any number of JobSets.
//!
//! An [`Engine`] has no client, no async and no clock, and the same calls always give the same outputs.
//! Its driver (the controller, the simulator, the plugin or a test) does this:
//!
//! 1. Lists and watches each of [`Watch::ALL`], and passes on what it sees with [`Engine::observe`] or
//!    [`Engine::observe_json`]. [`Output::StartWatch`] adds a watch later.
//! 2. Calls [`Engine::take_over`] once [`Engine::is_synced`] holds and it is the leader.
//! 3. Calls [`Engine::start_pass`] until that gives `None`: after events and answers, and at
//!    [`Engine::next_alarm`].
//! 4. Takes every [`Engine::next_output`], sends the requests among them, and hands each back with its
//!    reply to [`Engine::answer`], in any order and at any later time.
//!
//! ```
//! use jobset_engine::{Config, Engine, Now, Output, Watch, WatchEvent};
//! use jobset_planner::Reply;
//!
//! let (mut engine, now) = (Engine::new(Config::default()), Now::at("2030-01-01T00:00:00Z".parse()?));
//! for &watch in Watch::ALL {
//!     engine.observe_json(watch, WatchEvent::ListStarted, now);
//!     engine.observe_json(watch, WatchEvent::ListEnded, now);
//! }
//! assert!(engine.is_synced());
//! engine.take_over(now);
//!
//! let set = r#"{"metadata": {"namespace": "ml", "name": "train", "uid": "1", "resourceVersion": "7"},
//!               "spec": {"replicatedJobs": [{"name": "workers", "template": {}}]}}"#;
//! engine.observe_json(Watch::JobSets, WatchEvent::Applied(set), now);
//!
//! let mut paths = Vec::new();
//! while engine.start_pass(now).is_some() {
//!     while let Some(output) = engine.next_output() {
//!         if let Output::Send(outgoing) = output {
//!             // A real driver sends the call, and reads the answer with `outgoing.request.decode`.
//!             paths.push(outgoing.call().path);
//!             engine.answer(outgoing, Reply::Failed("connection refused".into()), now);
//!         }
//!     }
//! }
//! assert_eq!(paths, ["/apis/batch/v1/namespaces/ml/jobs"]);
//! assert!(engine.next_alarm() > Some(now.uptime), "it will try again");
//! # Ok::<(), jiff::Error>(())
//! ```

mod agents;
mod cache;
mod config;
mod engine;
mod now;
mod output;
mod pass;
mod schedule;
#[cfg(test)]
mod tests;
mod views;
mod watch;

pub use agents::AgentRef;
pub use cache::{CoschedulingPodGroup, PodGroup, VolcanoPodGroup, Workload};
pub use config::Config;
pub use engine::Engine;
pub use now::Now;
pub use output::{Event, Metric, Outgoing, Output, PassEnd, PassId, SetRef, Started};
pub use views::{PriorityClass, SlimSet, View};
pub use watch::{Decoded, Identity, Need, Undecodable, Watch, WatchEvent, WatchSpec, decode};
