//! The sets that wait for a name that something else holds.

use std::collections::{BTreeSet, HashMap};

use jobset_planner::{Kind, Uid};

#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Name {
    kind: Kind,
    namespace: String,
    name: String,
}

impl Name {
    pub(super) fn new(kind: Kind, namespace: &str, name: &str) -> Self {
        Self { kind, namespace: namespace.into(), name: name.into() }
    }
}

#[derive(Default)]
pub(super) struct WantedNames {
    sets_by_name: HashMap<Name, BTreeSet<Uid>>,
    names_by_set: HashMap<Uid, Vec<Name>>,
}

impl WantedNames {
    pub(super) fn is_empty(&self) -> bool {
        self.sets_by_name.is_empty()
    }

    /// From now on `set` waits for these names and no others.
    pub(super) fn replace(&mut self, set: &Uid, names: Vec<Name>) {
        for name in self.names_by_set.remove(set).unwrap_or_default() {
            if let Some(sets) = self.sets_by_name.get_mut(&name) {
                sets.remove(set);
                if sets.is_empty() {
                    self.sets_by_name.remove(&name);
                }
            }
        }
        for name in &names {
            self.sets_by_name.entry(name.clone()).or_default().insert(set.clone());
        }
        if !names.is_empty() {
            self.names_by_set.insert(set.clone(), names);
        }
    }

    /// The sets that waited for a name that is now free.
    pub(super) fn release(&mut self, name: &Name) -> BTreeSet<Uid> {
        self.sets_by_name.remove(name).unwrap_or_default()
    }
}
