//! What etcd holds, and the writes that skip validation.

use std::collections::BTreeMap;
use std::sync::Arc;

use jiff::Timestamp;
use serde_json::Value;

use crate::{Object, Status};

/// The server and all that it stores.
#[derive(Clone, Debug, Default)]
pub struct Server {
    /// Its clock.
    pub now: Timestamp,
    version: u64,
    uids: u64,
    tables: Vec<Table>,
    pub(crate) quotas: BTreeMap<String, usize>,
    events: Vec<WatchEvent>,
}

/// The objects of one kind, by namespace and name.
#[derive(Clone, Debug)]
pub(crate) struct Table {
    api_version: Arc<str>,
    kind: Arc<str>,
    /// The kind's name in a path.
    resource: Arc<str>,
    pub(crate) objects: BTreeMap<Arc<str>, BTreeMap<Arc<str>, Arc<Object>>>,
}

/// One write, as a watch on everything shows it.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct WatchEvent {
    /// The object after the write, or its last state if the write removed it.
    pub object: Arc<Object>,
    /// The object before the write, unless the write created it.
    pub previous: Option<Arc<Object>>,
    /// Whether the write removed it.
    pub deleted: bool,
    pub(crate) resource: Arc<str>,
}

impl Table {
    fn holds(&self, object: &Object) -> bool {
        self.kind == object.kind && self.api_version == object.api_version
    }

    pub(crate) fn get(&self, namespace: &str, name: &str) -> Option<&Arc<Object>> {
        self.objects.get(namespace)?.get(name)
    }

    pub(crate) fn all(&self) -> impl Iterator<Item = &Arc<Object>> {
        self.objects.values().flat_map(BTreeMap::values)
    }
}

impl Server {
    /// An empty server.
    pub fn new(now: Timestamp) -> Self {
        Self { now, ..Self::default() }
    }

    /// The resourceVersion of the latest write.
    pub fn version(&self) -> u64 {
        self.version
    }

    /// The object of this kind, such as `Job`, and name.
    pub fn get(&self, kind: &str, namespace: &str, name: &str) -> Option<&Arc<Object>> {
        self.tables.iter().filter(|table| *table.kind == *kind).find_map(|table| table.get(namespace, name))
    }

    /// The objects of a kind, by namespace and name.
    pub fn list<'a>(&'a self, kind: &'a str) -> impl Iterator<Item = &'a Arc<Object>> {
        self.tables.iter().filter(move |table| *table.kind == *kind).flat_map(Table::all)
    }

    /// The objects of every kind.
    pub fn all(&self) -> impl Iterator<Item = &Arc<Object>> {
        self.tables.iter().flat_map(Table::all)
    }

    /// The writes since the last call, in order.
    pub fn take_events(&mut self) -> Vec<WatchEvent> {
        std::mem::take(&mut self.events)
    }

    /// Has creations refused while a namespace holds this many objects of a kind.
    pub fn set_quota(&mut self, kind: &str, limit: Option<usize>) {
        match limit {
            Some(limit) => self.quotas.insert(kind.into(), limit),
            None => self.quotas.remove(kind),
        };
    }

    /// Stores an object as it is, status included. See [`Self::insert`].
    pub fn put(&mut self, object: Value) -> Result<Arc<Object>, Status> {
        let object = Object::from_value(object)?;
        if object.api_version.is_empty() || object.kind.is_empty() || object.name.is_empty() {
            return Err(Status::bad_request("an object needs apiVersion, kind and metadata.name"));
        }
        Ok(self.insert(object))
    }

    /// Stores an object as it is. It is the next version of the object that has its name, unless it
    /// has another UID: then that one is removed first. A missing UID or creation time is filled in.
    pub fn insert(&mut self, mut object: Object) -> Arc<Object> {
        if let Some(old) = self.by_name(&object).cloned() {
            if object.uid.is_empty() || object.uid == old.uid {
                object.uid = old.uid.clone();
                object.created = object.created.or(old.created);
                object.generation = old.generation;
                return self.update(&old, object);
            }
            self.remove(&old);
        }
        if object.uid.is_empty() {
            object.uid = self.new_uid();
        }
        object.created = object.created.or(Some(self.whole_seconds()));
        object.generation = object.generation.max(1);
        self.write(object, false)
    }

    /// Changes the latest version of an object, and returns the result. `None` if it is gone.
    pub fn edit(&mut self, object: &Object, edit: impl FnOnce(&mut Object)) -> Option<Arc<Object>> {
        let old = self.latest(object)?.clone();
        let mut new = Object::clone(&old);
        edit(&mut new);
        Some(self.update(&old, new))
    }

    /// Applies a JSON merge patch to the latest version of an object, status included.
    pub fn patch(&mut self, object: &Object, patch: Value) -> Result<Arc<Object>, Status> {
        let old = self.latest(object).ok_or_else(|| Status::not_found(&object.kind, &object.name))?.clone();
        let new = crate::patch::apply(&old, patch, json_patch::merge)?;
        Ok(self.update(&old, new))
    }

    /// Removes an object at once, whatever its finalizers.
    pub fn remove(&mut self, object: &Object) {
        if let Some(old) = self.latest(object) {
            self.write(Object::clone(old), true);
        }
    }

    /// The latest version of an object, unless it is gone.
    pub fn latest(&self, object: &Object) -> Option<&Arc<Object>> {
        self.by_name(object).filter(|latest| latest.uid == object.uid)
    }

    fn by_name(&self, object: &Object) -> Option<&Arc<Object>> {
        self.tables.iter().find(|table| table.holds(object))?.get(&object.namespace, &object.name)
    }

    pub(crate) fn table(&self, api_version: &str, resource: &str) -> Option<&Table> {
        self.tables.iter().find(|table| *table.resource == *resource && *table.api_version == *api_version)
    }

    pub(crate) fn new_uid(&mut self) -> Arc<str> {
        self.uids += 1;
        format!("u{}", self.uids).into()
    }

    /// The time as metadata holds it.
    pub(crate) fn whole_seconds(&self) -> Timestamp {
        Timestamp::from_second(self.now.as_second()).unwrap_or(self.now)
    }

    /// As on a real server, an update that changes nothing is no write.
    pub(crate) fn update(&mut self, old: &Arc<Object>, mut new: Object) -> Arc<Object> {
        new.version = old.version;
        let released = new.finalizers.is_empty() && new.deletion.is_some_and(|end| end.grace_seconds == 0);
        if new == **old && !released {
            return old.clone();
        }
        if new.spec != old.spec {
            new.generation = old.generation.saturating_add(1);
        }
        self.write(new, released)
    }

    fn write(&mut self, mut object: Object, deleted: bool) -> Arc<Object> {
        self.version += 1;
        object.version = self.version;
        let object = Arc::new(object);
        let position = self.tables.iter().position(|table| table.holds(&object)).unwrap_or(self.tables.len());
        if position == self.tables.len() {
            self.tables.push(Table {
                api_version: object.api_version.clone(),
                kind: object.kind.clone(),
                resource: plural(&object.kind).into(),
                objects: BTreeMap::new(),
            });
        }
        let resource = self.tables[position].resource.clone();
        let names = self.tables[position].objects.entry(object.namespace.clone()).or_default();
        let previous = if deleted {
            names.remove(&object.name)
        } else {
            names.insert(object.name.clone(), object.clone())
        };
        self.events.push(WatchEvent { object: object.clone(), previous, deleted, resource });
        object
    }
}

/// The rule by which Kubernetes guesses a resource from a kind.
fn plural(kind: &str) -> String {
    let word = kind.to_ascii_lowercase();
    match word.strip_suffix('y') {
        Some(stem) => format!("{stem}ies"),
        None if word.ends_with('s') => word + "es",
        None => word + "s",
    }
}
