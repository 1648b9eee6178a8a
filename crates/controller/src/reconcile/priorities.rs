//! The priority of a set in the queue.

use std::collections::HashMap;

use jobset_api::JobSet;

use super::{views::PriorityClass, watch::Seen};

#[derive(Default)]
pub(super) struct Priorities {
    classes: HashMap<String, PriorityClass>,
    /// The priority of a pod that names no class.
    default: i32,
}

impl Priorities {
    pub(super) fn see(&mut self, seen: Seen<PriorityClass>) {
        match seen {
            // While the list runs some sets may be out of order, which does no harm.
            Seen::Listing => self.classes.clear(),
            Seen::Applied(Ok(class)) => drop(self.classes.insert(class.metadata.name.clone(), class)),
            Seen::Deleted(Ok(class)) => drop(self.classes.remove(&class.metadata.name)),
            _ => {}
        }
        // Kubernetes too takes the lowest, should a race have left several defaults.
        let defaults = self.classes.values().filter(|class| class.global_default);
        self.default = defaults.map(|class| class.value).min().unwrap_or(0);
    }

    /// The highest priority among the set's pods.
    pub(super) fn of(&self, set: &JobSet) -> i32 {
        let names = set.spec.replicated_jobs.iter().map(|entry| &entry.template.facts().priority_class_name);
        let classes = names.map(|name| self.classes.get(name.as_deref()?));
        classes.map(|class| class.map_or(self.default, |class| class.value)).max().unwrap_or(self.default)
    }
}
