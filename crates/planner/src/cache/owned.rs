//! The objects other than Jobs that a set needs, as far as they are known to exist.

use jiff::Timestamp;

use super::source::Source;
use crate::{GangObject, Kind, Uid};

#[derive(Debug)]
pub(crate) struct OwnedObject {
    pub(crate) kind: Kind,
    pub(crate) name: String,
    pub(crate) uid: Uid,
    pub(crate) holder: Holder,
    /// When an answer last showed it. Only objects that no watch follows are read again.
    pub(crate) read_at: Timestamp,
    /// Its resourceVersion, or 0 if its view has none.
    pub(crate) version: u64,
    pub(crate) content: Content,
}

/// What is compared with the object that the set should have.
#[derive(Debug, PartialEq)]
pub(crate) enum Content {
    /// A digest of the parts that are kept up to date, if it has any.
    Digest(Option<u64>),
    Gang(Box<GangObject>),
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
    fn as_gang_object(&self) -> Option<&GangObject> {
        match &self.content {
            Content::Gang(object) => Some(object),
            Content::Digest(_) => None,
        }
    }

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

    pub(crate) fn get_mut(&mut self, kind: Kind, name: &str) -> Option<&mut OwnedObject> {
        let position = self.search(kind, name).ok()?;
        self.0.get_mut(position)
    }

    pub(crate) fn gang_object(&self, kind: Kind, name: &str) -> Option<&GangObject> {
        self.get(kind, name)?.as_gang_object()
    }

    pub(crate) fn gang_objects(&self) -> impl Iterator<Item = (Kind, &GangObject)> {
        self.0.iter().filter_map(|object| Some((object.kind, object.as_gang_object()?)))
    }

    /// Takes in an object, unless that version or a later one is known. Returns whether it was taken.
    pub(crate) fn update(&mut self, mut object: OwnedObject) -> bool {
        let cached = match self.search(object.kind, &object.name) {
            Ok(position) => &mut self.0[position],
            Err(position) => {
                self.0.reserve_exact(1);
                self.0.insert(position, object);
                return true;
            }
        };
        if cached.is_ours() && object.is_ours() {
            let watched = Holder::Us(Source::Watch);
            // Once the watch has shown an object, it will show its deletion too.
            if cached.uid == object.uid && (cached.holder == watched || object.holder == watched) {
                (cached.holder, object.holder) = (watched, watched);
            }
            if object.version != 0 && object.version <= cached.version {
                return false;
            }
        }
        *cached = object;
        true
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
