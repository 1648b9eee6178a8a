//! A Job's pods, from the watch and from lists that may be ahead of it or behind.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::sync::Arc;

use indexmap::IndexMap;
use jiff::Timestamp;

use super::source::Source;
use crate::{Origin, Pod};

/// Creation times are whole seconds, so the latest pod at an index may be one of two.
const DELETED_PER_INDEX: usize = 2;
const DELETED_WITHOUT_INDEX: usize = 64;

/// The pods of one Job.
#[derive(Debug, Default)]
pub(crate) struct JobPods {
    /// `None` for a Job that is not one of the set's, whatever its pods' labels say.
    pub(crate) origin: Option<Origin>,
    /// By name.
    pub(crate) present: IndexMap<Arc<str>, CachedPod>,
    /// Pods that are evidence but that the watch does not hold, as a rule because they have been deleted.
    deleted: BTreeMap<(Option<u32>, Timestamp, Arc<str>), Pod>,
}

impl JobPods {
    pub(crate) fn existing(&self) -> impl Iterator<Item = &Pod> + Clone {
        self.present.values().map(|cached| &cached.pod)
    }

    /// The pods that exist, and the deleted ones that are evidence.
    pub(crate) fn with_deleted(&self) -> impl Iterator<Item = &Pod> {
        let deleted = self.deleted.values().filter(|pod| !self.present.contains_key(&pod.id.name));
        self.existing().chain(deleted)
    }

    pub(crate) fn has_deleted(&self) -> bool {
        !self.deleted.is_empty()
    }

    /// Once their Job has succeeded, only the pods that put that in doubt still matter.
    pub(crate) fn forget_deleted(&mut self) {
        self.deleted.retain(|_, pod| pod.succeeded_under_disruption());
    }

    /// Adds a pod that is new to the watch, with what a list has shown of it.
    pub(crate) fn add(&mut self, mut pod: Pod) -> &Pod {
        let mut listed = self.take_deleted(&pod);
        if let Some(earlier) = listed.take_if(|listed| listed.version <= pod.version) {
            pod.remember(earlier);
        }
        let mut cached = CachedPod::new(pod);
        if let Some(later) = listed {
            cached.take_listed_version(later);
        }
        &self.present.entry(cached.pod.id.name.clone()).insert_entry(cached).into_mut().pod
    }

    /// Keeps the newest deleted pods at an index that say something: that it failed or was stopped, or that
    /// it ran since.
    pub(crate) fn keep_deleted(&mut self, mut pod: Pod) {
        match self.take_deleted(&pod) {
            Some(kept) if kept.version >= pod.version => pod = kept,
            Some(earlier) => pod.remember(earlier),
            None => {}
        }
        if pod.failure.is_none() && !pod.ran && pod.end.is_none() {
            return;
        }
        let index = pod.index;
        self.deleted.insert((index, pod.created, pod.id.name.clone()), pod);

        let most = if index.is_some() { DELETED_PER_INDEX } else { DELETED_WITHOUT_INDEX };
        let from_index = self.deleted.range((index, Timestamp::MIN, Arc::default())..).map(|(key, _)| key);
        let at_index: Vec<_> = from_index.take_while(|key| key.0 == index).collect();
        if at_index.len() > most {
            let oldest = at_index[0].clone();
            self.deleted.remove(&oldest);
        }
    }

    fn take_deleted(&mut self, pod: &Pod) -> Option<Pod> {
        match self.deleted.entry((pod.index, pod.created, pod.id.name.clone())) {
            Entry::Occupied(kept) if kept.get().id.uid == pod.id.uid => Some(kept.remove()),
            Entry::Occupied(_) | Entry::Vacant(_) => None,
        }
    }
}

#[derive(Debug)]
pub(crate) struct CachedPod {
    pub(crate) pod: Pod,
    pub(crate) source: Source,
    pub(crate) deleted_by_us: DeletedByUs,
    /// We have taken it from its Job, and the watch has yet to drop it.
    pub(crate) kept: bool,
    /// A consistent list lacked it, so its last state is still on its way through the watch.
    pub(crate) missing_from_list: bool,
    list_ahead: Option<Box<ListAhead>>,
}

/// What our own requests have done to a pod, which the watch may not show yet.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum DeletedByUs {
    No,
    Gracefully,
    ByForce,
}

/// A list is ahead of the watch. The two views stay apart, since versions must be remembered in their order.
#[derive(Debug)]
struct ListAhead {
    watched: Pod,
    listed: Pod,
}

impl CachedPod {
    fn new(pod: Pod) -> Self {
        Self {
            pod,
            source: Source::Watch,
            deleted_by_us: DeletedByUs::No,
            kept: false,
            missing_from_list: false,
            list_ahead: None,
        }
    }

    /// Takes in a later version from the watch.
    pub(crate) fn update(&mut self, pod: Pod) {
        self.list_ahead = None;
        let earlier = std::mem::replace(&mut self.pod, pod);
        // A version from before we removed the finalizer must not put it back.
        self.pod.tracked &= earlier.tracked;
        self.pod.remember(earlier);
    }

    /// Takes in a version from the watch that a list may have overtaken. Returns whether the evidence changed.
    pub(crate) fn take_earlier_version(&mut self, mut pod: Pod) -> bool {
        self.list_ahead.take_if(|ahead| ahead.listed.version == pod.version);
        let Some(ahead) = self.list_ahead.take_if(|ahead| ahead.watched.version < pod.version) else {
            return false;
        };
        pod.remember(ahead.watched);
        let (failure, ran) = (self.pod.failure.take(), self.pod.ran);
        self.join(pod, ahead.listed);
        failure != self.pod.failure || ran != self.pod.ran
    }

    pub(crate) fn take_listed_version(&mut self, mut listed: Pod) {
        if listed.version <= self.pod.version {
            return;
        }
        let watched = match self.list_ahead.take() {
            Some(ahead) => {
                listed.remember(ahead.listed);
                ahead.watched
            }
            None => self.pod.clone(),
        };
        self.join(watched, listed);
    }

    fn join(&mut self, watched: Pod, listed: Pod) {
        self.pod = Pod { tracked: self.pod.tracked && listed.tracked, ..listed.clone() };
        self.pod.remember(watched.clone());
        self.list_ahead = Some(Box::new(ListAhead { watched, listed }));
    }
}
