//! Deletion: grace periods, finalizers and the garbage collector.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use jiff::SignedDuration;
use serde::Deserialize;

use crate::{Deletion, Object, Server};

const FOREGROUND: &str = "foregroundDeletion";
const ORPHAN: &str = "orphan";
const JOB_TRACKING: &str = "batch.kubernetes.io/job-tracking";
const DEFAULT_GRACE_SECONDS: i64 = 30;

/// What becomes of an object's dependents.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[non_exhaustive]
pub enum Propagation {
    /// They are deleted after it.
    Background,
    /// They are deleted before it.
    Foreground,
    /// They stay, with no owner.
    Orphan,
}

impl Propagation {
    /// For a request that names none.
    pub(crate) fn default_for(object: &Object) -> Self {
        if object.has_finalizer(FOREGROUND) {
            Self::Foreground
        } else if object.has_finalizer(ORPHAN) || *object.kind == *"Job" {
            Self::Orphan
        } else {
            Self::Background
        }
    }
}

/// Only a pod whose containers may be running gets time to stop.
fn grace_seconds(object: &Object, asked: Option<i64>) -> i64 {
    if *object.kind != *"Pod" || asked == Some(0) || object.spec["nodeName"].is_null() {
        return 0;
    }
    if matches!(object.status["phase"].as_str(), Some("Succeeded" | "Failed")) {
        return 0;
    }
    asked.or(object.spec["terminationGracePeriodSeconds"].as_i64()).unwrap_or(DEFAULT_GRACE_SECONDS).max(0)
}

impl Server {
    /// Asks for an object's deletion, and returns its state after that. `None` if it was gone.
    pub fn delete(
        &mut self,
        object: &Object,
        propagation: Propagation,
        grace: Option<i64>,
    ) -> Option<Arc<Object>> {
        let now = self.whole_seconds();
        let after = |start: jiff::Timestamp, seconds| {
            start.checked_add(SignedDuration::from_secs(seconds)).unwrap_or(start)
        };
        self.edit(object, |object| {
            object.deletion = Some(match object.deletion {
                None => {
                    let grace_seconds = grace_seconds(object, grace);
                    Deletion { deadline: after(now, grace_seconds), grace_seconds }
                }
                // A later request can only shorten the grace period, and never to before the present.
                Some(earlier) => match grace.filter(|asked| (0..earlier.grace_seconds).contains(asked)) {
                    Some(grace_seconds) => {
                        let deadline = after(earlier.deadline, grace_seconds - earlier.grace_seconds);
                        Deletion { deadline: deadline.max(now), grace_seconds }
                    }
                    None => earlier,
                },
            });
            for (finalizer, asks_for_it) in
                [(FOREGROUND, Propagation::Foreground), (ORPHAN, Propagation::Orphan)]
            {
                if propagation != asks_for_it {
                    object.finalizers.retain(|name| name != finalizer);
                } else if !object.has_finalizer(finalizer) {
                    object.finalizers.push(finalizer.into());
                }
            }
        })
    }

    /// One round of the garbage collector, which takes each cascade a level further. Returns
    /// whether it wrote anything.
    pub fn collect_garbage(&mut self) -> bool {
        let before = self.version();
        let objects: Vec<_> = self.all().cloned().collect();
        let by_uid: HashMap<&str, &Object> = objects.iter().map(|object| (&*object.uid, &**object)).collect();
        let references = || objects.iter().flat_map(|object| &object.owners);
        let owners: HashSet<&str> = references().map(|owner| &*owner.uid).collect();
        let blocked: HashSet<&str> =
            references().filter(|owner| owner.block_owner_deletion).map(|owner| &*owner.uid).collect();
        let waits = |uid: &str, finalizer| {
            by_uid.get(uid).is_some_and(|object| object.deletion.is_some() && object.has_finalizer(finalizer))
        };

        for object in &objects {
            let is_leaving = |uid: &str| !by_uid.contains_key(uid) || waits(uid, FOREGROUND);
            if object.owners.iter().any(|owner| waits(&owner.uid, ORPHAN)) {
                self.edit(object, |object| object.owners.retain(|owner| !waits(&owner.uid, ORPHAN)));
            } else if object.deletion.is_none()
                && !object.owners.is_empty()
                && object.owners.iter().all(|owner| is_leaving(&owner.uid))
            {
                let awaited = object.owners.iter().any(|owner| waits(&owner.uid, FOREGROUND));
                let first = awaited && owners.contains(&*object.uid);
                self.delete(
                    object,
                    if first { Propagation::Foreground } else { Propagation::Background },
                    None,
                );
            }
            for (finalizer, held) in [(FOREGROUND, &blocked), (ORPHAN, &owners)] {
                if waits(&object.uid, finalizer) && !held.contains(&*object.uid) {
                    self.edit(object, |object| object.finalizers.retain(|name| name != finalizer));
                }
            }
        }
        self.version() != before
    }

    /// Takes every deletion as far as it goes in a cluster where pods stop at once: the kubelet
    /// confirms it, the Job controller drops its finalizer, and the garbage collector follows.
    pub fn finish_deletions(&mut self) {
        loop {
            let before = self.version();
            let terminating: Vec<_> =
                self.list("Pod").filter(|pod| pod.deletion.is_some()).cloned().collect();
            for pod in terminating {
                self.edit(&pod, |pod| pod.finalizers.retain(|name| name != JOB_TRACKING));
                self.delete(&pod, Propagation::Background, Some(0));
            }
            self.collect_garbage();
            if self.version() == before {
                return;
            }
        }
    }
}
