//! What is known about a Job's pods, from the watch and from lists that may be ahead of it or behind.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::sync::Arc;

use indexmap::IndexMap;
use jiff::Timestamp;

use super::known::Source;
use crate::{Origin, Pod};

/// The pods of one Job.
#[derive(Debug, Default)]
pub(crate) struct JobPods {
    pub(crate) origin: Option<Origin>,
    /// By name.
    pub(crate) present: IndexMap<Arc<str>, KnownPod>,
    /// Pods that are evidence but not in the cache, as a rule because they were deleted at once.
    pub(crate) departed: BTreeMap<(Option<u32>, Timestamp, Arc<str>), Pod>,
}

impl JobPods {
    /// Adds a pod that is new to the watch, with what a list has shown of it.
    pub(super) fn admit(&mut self, mut pod: Pod) -> &Pod {
        let mut listed = self.take_departed(&pod);
        if let Some(earlier) = listed.take_if(|listed| listed.version <= pod.version) {
            pod.remember(earlier);
        }
        let mut known = KnownPod::new(pod);
        listed.into_iter().for_each(|later| known.list(later));
        &self.present.entry(known.pod.id.name.clone()).insert_entry(known).into_mut().pod
    }

    /// Keeps the newest pods at an index that say something: that it failed, or that it ran since.
    pub(super) fn depart(&mut self, mut pod: Pod) {
        match self.take_departed(&pod) {
            Some(known) if known.version >= pod.version => pod = known,
            Some(earlier) => pod.remember(earlier),
            None => {}
        }
        if pod.failure.is_none() && !pod.ran {
            return;
        }
        // Times are whole seconds, so two at an index; more where there are no indexes.
        let (index, room) = (pod.index, if pod.index.is_some() { 2 } else { 64 });
        self.departed.insert((index, pod.created, pod.id.name.clone()), pod);
        let at_index = self.departed.range((index, Timestamp::MIN, Arc::default())..).map(|(key, _)| key);
        let at_index: Vec<_> = at_index.take_while(|key| key.0 == index).collect();
        if let Some(oldest) = at_index.first().filter(|_| at_index.len() > room).map(|key| (*key).clone()) {
            self.departed.remove(&oldest);
        }
    }

    fn take_departed(&mut self, pod: &Pod) -> Option<Pod> {
        match self.departed.entry((pod.index, pod.created, pod.id.name.clone())) {
            Entry::Occupied(known) if known.get().id.uid == pod.id.uid => Some(known.remove()),
            _ => None,
        }
    }
}

#[derive(Debug)]
pub(crate) struct KnownPod {
    pub(crate) pod: Pod,
    pub(crate) source: Source,
    /// A request of ours has deleted it, which the watch may not show yet.
    pub(crate) deleted: bool,
    /// Likewise, with no grace period.
    pub(crate) forced: bool,
    /// A consistent list lacked it, so its last state is still on its way through the watch.
    pub(crate) overdue: bool,
    lead: Option<Box<Lead>>,
}

/// A list is ahead of the watch. The two views stay apart, since versions must be remembered in their order.
#[derive(Debug)]
struct Lead {
    watched: Pod,
    listed: Pod,
}

impl KnownPod {
    fn new(pod: Pod) -> Self {
        Self { pod, source: Source::Watch, deleted: false, forced: false, overdue: false, lead: None }
    }

    /// Takes in a later version from the watch.
    pub(super) fn update(&mut self, pod: Pod) {
        self.lead = None;
        let earlier = std::mem::replace(&mut self.pod, pod);
        // A version from before our own release must not undo it.
        self.pod.tracked &= earlier.tracked;
        self.pod.remember(earlier);
    }

    /// Takes in a version from the watch that a list may have overtaken. Returns whether the evidence changed.
    pub(super) fn recall(&mut self, mut pod: Pod) -> bool {
        self.lead.take_if(|lead| lead.listed.version == pod.version);
        let Some(lead) = self.lead.take_if(|lead| lead.watched.version < pod.version) else { return false };
        pod.remember(lead.watched);
        let before = (self.pod.failure.take(), self.pod.ran);
        self.join(pod, lead.listed);
        (&before.0, before.1) != (&self.pod.failure, self.pod.ran)
    }

    /// Takes in a version from a list.
    pub(super) fn list(&mut self, mut listed: Pod) {
        if listed.version <= self.pod.version {
            return;
        }
        let watched = match self.lead.take() {
            Some(lead) => {
                listed.remember(lead.listed);
                lead.watched
            }
            None => self.pod.clone(),
        };
        self.join(watched, listed);
    }

    fn join(&mut self, watched: Pod, listed: Pod) {
        self.pod = Pod { tracked: self.pod.tracked && listed.tracked, ..listed.clone() };
        self.pod.remember(watched.clone());
        self.lead = Some(Box::new(Lead { watched, listed }));
    }
}
