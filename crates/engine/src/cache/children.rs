//! Taking in the watches on the objects that belong to sets.

use jobset_planner::{Availability, Child, Uid};
use serde::de::DeserializeOwned;
use serde_json::json;

use super::{Cache, Owned, owners::Owner, wanted::Name};
use crate::{
    now::Now,
    output::Output,
    watch::{Decoded, WatchEvent},
};

impl Cache {
    pub(crate) fn observe_child<T: Owned>(&mut self, event: WatchEvent<Decoded<Child<T>>>, now: Now)
    where
        Child<T>: DeserializeOwned,
    {
        match event {
            WatchEvent::ListStarted => {
                self.owners.begin_relist(T::KIND);
                for slot in self.slots.values_mut() {
                    slot.tracker.begin_relist(T::KIND);
                }
            }
            WatchEvent::Applied(Ok(child)) => self.apply_child(child, now),
            WatchEvent::Applied(Err(undecodable)) => self.emit(Output::Ignored(T::WATCH, undecodable)),
            WatchEvent::Deleted(Ok(child)) => self.remove_child(child, now),
            WatchEvent::Deleted(Err(undecodable)) => {
                // The object's identity is enough to remove it.
                if let Ok(child) = serde_json::from_value(json!({"metadata": undecodable.identity})) {
                    self.remove_child::<T>(child, now);
                }
            }
            WatchEvent::ListEnded => {
                self.owners.end_relist(T::KIND);
                self.update_all("relist", now, |tracker| tracker.end_relist(T::KIND));
                self.note_availability::<T>(Availability::Listed, now);
            }
            WatchEvent::Unavailable => self.note_availability::<T>(Availability::Missing, now),
        }
    }

    fn apply_child<T: Owned>(&mut self, Child { set, view, .. }: Child<T>, now: Now) {
        let owner = Owner::of(&view, set.map(|set| self.shared_uid(set)));
        if let Some(former) = self.owners.replace(&view, owner.clone())
            && Some(&former) != owner.as_ref()
        {
            self.evict(&former.set, view.clone().disowned(), now);
        }
        if let Some(Owner { set, .. }) = owner {
            let change = view.applied(&mut self.slots.entry(set.clone()).or_default().tracker, now.wall);
            self.changed(&set, change, T::WATCH.spec().label, now);
        }
    }

    fn remove_child<T: Owned>(&mut self, Child { set, namespace, view }: Child<T>, now: Now) {
        if !self.wanted.is_empty() {
            let (name, _) = view.name_and_uid();
            for set in self.wanted.release(&Name::new(T::KIND, &namespace, name)) {
                self.update(&set, "name_freed", now, |tracker| tracker.name_freed(T::KIND, name));
            }
        }
        match (self.owners.replace(&view, None), Owner::of(&view, set)) {
            (Some(former), owner) if Some(&former) != owner.as_ref() => {
                self.evict(&former.set, view.disowned(), now);
            }
            (_, Some(owner)) => self.evict(&owner.set, view, now),
            (_, None) => {}
        }
    }

    fn evict<T: Owned>(&mut self, set: &Uid, child: T, now: Now) {
        self.update(set, T::WATCH.spec().label, now, |tracker| child.deleted(tracker, now.wall));
    }

    /// The cache's own copy of a set's UID, so that all of the set's children share one.
    fn shared_uid(&self, set: Uid) -> Uid {
        self.slots.get_key_value(&set).map_or(set, |(shared, _)| shared.clone())
    }
}
