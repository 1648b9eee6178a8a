//! The objects other than Jobs that a set needs, as far as they are known to exist.

use jiff::Timestamp;

use super::source::Source;
use crate::{Kind, Uid};

#[derive(Debug)]
pub(crate) struct OwnedObject {
    pub(crate) kind: Kind,
    pub(crate) name: String,
    pub(crate) uid: Uid,
    pub(crate) holder: Holder,
    /// When an answer last showed it. Only objects that no watch follows are read again.
    pub(crate) read_at: Timestamp,
}

/// Whose object has the name.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Holder {
    Us(Source),
    /// `usable` says whether it does what ours would have done.
    Other {
        usable: bool,
    },
}

impl OwnedObject {
    pub(crate) fn is_ours(&self) -> bool {
        matches!(self.holder, Holder::Us(_))
    }
}

/// Sorted by kind and name. Most sets have one, for which a map would take ten times the memory.
#[derive(Debug, Default)]
pub(crate) struct OwnedObjects(Vec<OwnedObject>);

impl OwnedObjects {
    fn search(&self, kind: Kind, name: &str) -> Result<usize, usize> {
        self.0.binary_search_by(|object| (object.kind, object.name.as_str()).cmp(&(kind, name)))
    }

    pub(crate) fn get(&self, kind: Kind, name: &str) -> Option<&OwnedObject> {
        self.0.get(self.search(kind, name).ok()?)
    }

    /// Returns the object that had the name before.
    pub(crate) fn insert(&mut self, object: OwnedObject) -> Option<OwnedObject> {
        match self.search(object.kind, &object.name) {
            Ok(position) => Some(std::mem::replace(&mut self.0[position], object)),
            Err(position) => {
                self.0.reserve_exact(1);
                self.0.insert(position, object);
                None
            }
        }
    }

    /// Returns whether any was removed.
    pub(crate) fn remove_if(&mut self, kind: Kind, test: impl Fn(&OwnedObject) -> bool) -> bool {
        let before = self.0.len();
        self.0.retain(|object| object.kind != kind || !test(object));
        self.0.len() < before
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = &OwnedObject> {
        self.0.iter()
    }

    /// Asking for an object that exists is harmless, so one that only an answer has shown must be listed too.
    pub(crate) fn begin_relist(&mut self, kind: Kind) {
        for object in &mut self.0 {
            if object.kind == kind && object.is_ours() {
                object.holder = Holder::Us(Source::EarlierWatch);
            }
        }
    }
}
