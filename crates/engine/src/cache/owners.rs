//! Whose each child is, since a child that is orphaned no longer says.

use std::{
    collections::HashMap,
    hash::{BuildHasher, BuildHasherDefault, DefaultHasher},
};

use jobset_planner::{Kind, Uid};

use super::Owned;

#[derive(Default)]
pub(super) struct OwnerIndex {
    /// By kind and the digest of the child's UID.
    by_child: HashMap<Kind, HashMap<u64, Owner>>,
}

#[derive(Clone, PartialEq)]
pub(super) struct Owner {
    pub set: Uid,
    /// The digest of [`Owned::parent`].
    parent: u64,
}

impl Owner {
    pub(super) fn of<T: Owned>(child: &T, set: Option<Uid>) -> Option<Self> {
        Some(Self { set: set?, parent: digest(child.parent()?) })
    }
}

impl OwnerIndex {
    /// Notes a child's owner, and returns the one before.
    pub(super) fn replace<T: Owned>(&mut self, child: &T, owner: Option<Owner>) -> Option<Owner> {
        let owners = self.by_child.entry(T::KIND).or_default();
        let key = digest(child.name_and_uid().1);
        match owner {
            Some(owner) => owners.insert(key, owner),
            None => owners.remove(&key),
        }
    }

    pub(super) fn clear(&mut self, kind: Kind) {
        self.by_child.remove(&kind);
    }

    #[cfg(test)]
    pub(super) fn len(&self) -> usize {
        self.by_child.values().map(HashMap::len).sum()
    }
}

/// Far smaller than the text. It needs no secret key, since the API server chooses a child's UID.
fn digest(text: &str) -> u64 {
    BuildHasherDefault::<DefaultHasher>::default().hash_one(text)
}
