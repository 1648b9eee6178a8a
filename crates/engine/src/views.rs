//! What is decoded of each watched kind, and which cache takes it.

use jobset_planner::{Child, Node};
use serde::de::DeserializeOwned;

pub use crate::cache::{PriorityClass, SlimSet};
use crate::{
    cache::{Cache, Owned},
    now::Now,
    watch::{Decoded, Watch, WatchEvent},
};

/// The slim form in which the engine takes the objects of one [`Watch`]. Only this crate implements it.
pub trait View: DeserializeOwned + Send + 'static {
    /// The watch that shows these objects.
    const WATCH: Watch;

    /// The resourceVersion, if the view keeps it. That saves a watcher from reading the object twice.
    fn resource_version(&self) -> Option<String> {
        None
    }

    #[doc(hidden)]
    fn store(event: WatchEvent<Decoded<Self>>, cache: &mut Cache, now: Now);
}

impl View for SlimSet {
    const WATCH: Watch = Watch::JobSets;

    fn resource_version(&self) -> Option<String> {
        self.0.base.metadata.resource_version.clone()
    }

    fn store(event: WatchEvent<Decoded<Self>>, cache: &mut Cache, now: Now) {
        cache.observe_set(event, now);
    }
}

impl<T: Owned> View for Child<T>
where
    Self: DeserializeOwned,
{
    const WATCH: Watch = T::WATCH;

    fn resource_version(&self) -> Option<String> {
        numbered(self.view.version())
    }

    fn store(event: WatchEvent<Decoded<Self>>, cache: &mut Cache, now: Now) {
        cache.observe_child(event, now);
    }
}

impl View for Node {
    const WATCH: Watch = Watch::Nodes;

    fn resource_version(&self) -> Option<String> {
        numbered(self.version)
    }

    fn store(event: WatchEvent<Decoded<Self>>, cache: &mut Cache, now: Now) {
        cache.observe_node(event, now);
    }
}

impl View for PriorityClass {
    const WATCH: Watch = Watch::PriorityClasses;

    fn store(event: WatchEvent<Decoded<Self>>, cache: &mut Cache, _: Now) {
        cache.priorities.observe(event);
    }
}

/// The planner's views hold 0 for a version that is not a number.
fn numbered(version: u64) -> Option<String> {
    (version > 0).then(|| version.to_string())
}
