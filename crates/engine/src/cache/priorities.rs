//! The priority of a set in the queue.

use std::collections::HashMap;

use jobset_api::JobSet;
use serde::Deserialize;

use crate::watch::{Decoded, Identity, WatchEvent};

/// What the queue needs to know about a PriorityClass.
#[derive(Clone, Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct PriorityClass {
    metadata: Identity,
    #[serde(default)]
    value: i32,
    #[serde(default)]
    global_default: bool,
}

#[derive(Default)]
pub(crate) struct Priorities {
    classes: HashMap<String, PriorityClass>,
    /// The priority of a pod that names no class.
    default: i32,
}

impl Priorities {
    pub(crate) fn observe(&mut self, event: WatchEvent<Decoded<PriorityClass>>) {
        match event {
            // While the list runs some sets may be out of order, which does no harm.
            WatchEvent::ListStarted | WatchEvent::Unavailable => self.classes.clear(),
            WatchEvent::Applied(Ok(class)) => {
                self.classes.insert(class.metadata.name.clone(), class);
            }
            WatchEvent::Deleted(Ok(class)) => {
                self.classes.remove(&class.metadata.name);
            }
            WatchEvent::Applied(Err(_)) | WatchEvent::Deleted(Err(_)) | WatchEvent::ListEnded => {}
        }
        // Kubernetes too takes the lowest, should a race have left several defaults.
        let defaults = self.classes.values().filter(|class| class.global_default);
        self.default = defaults.map(|class| class.value).min().unwrap_or(0);
    }

    /// The highest priority among the set's pods.
    pub(super) fn of(&self, set: &JobSet) -> i32 {
        let names = set.spec.replicated_jobs.iter().map(|job| &job.template.facts().priority_class_name);
        let classes = names.map(|name| self.classes.get(name.as_deref()?));
        classes.map(|class| class.map_or(self.default, |class| class.value)).max().unwrap_or(self.default)
    }
}
