//! Taking in what the watches and the answers show of a set's Workload and PodGroups.

use jiff::Timestamp;
use jobset_api::{Features, JobSet, gang};

use super::{Change, Next, Settled, Tracker};
use crate::cache::{Content, Holder, OwnedObject, Source, Target};
use crate::owned::gang::{FAILURE_REASON, kinds_of};
use crate::{Child, GangAction, GangObject, GangRequest, Kind, Refusal, Request};

impl Tracker {
    /// The kinds of Workload and PodGroup that the set needs. It starts no Job until
    /// [`ClusterFacts`](crate::ClusterFacts) has each of them as listed.
    pub fn gang_kinds(&self, features: Features) -> Vec<Kind> {
        let scheduling = self.spec_extensions.as_ref().and_then(|spec| spec.scheduling.as_deref());
        let (Some(set), Some(scheduling)) = (&self.set, scheduling) else { return Vec::new() };
        if !features.gang_scheduling || set.spec.is_managed_elsewhere() {
            return Vec::new();
        }
        let groups = gang::groups(set, scheduling, features.scheduler_names).unwrap_or_default();
        groups.iter().flat_map(|group| kinds_of(group.scheduler)).copied().collect()
    }

    /// The availability of a kind of Workload or PodGroup has changed.
    pub fn gang_api_changed(&self) -> Option<Change> {
        self.spec_extensions.as_ref()?.scheduling.as_ref().map(|_| Change::Spec)
    }

    /// Takes in a Workload or a PodGroup that the set controls.
    pub fn observe_gang_object(&mut self, kind: Kind, object: GangObject) -> Option<Change> {
        self.take_gang_object(kind, object, Source::Watch)
    }

    /// A Workload or a PodGroup has left the watch, or the set's control.
    pub fn gang_object_deleted(&mut self, kind: Kind, object: &GangObject) -> Option<Change> {
        self.owned_deleted(kind, &object.uid)
    }

    fn take_gang_object(&mut self, kind: Kind, mut object: GangObject, source: Source) -> Option<Change> {
        let earlier = self.children.owned.gang_object(kind, &object.name);
        let mut is_news = true;
        if let Some(earlier) = earlier.filter(|earlier| earlier.uid == object.uid) {
            // A version from before our delete must not undo it.
            object.terminating |= earlier.terminating;
            // Schedulers write their counts to the status all the time.
            is_news = object != GangObject { version: object.version, ..earlier.clone() };
        }
        let taken = self.children.owned.update(OwnedObject {
            kind,
            name: object.name.clone(),
            uid: object.uid.clone(),
            version: object.version,
            holder: Holder::Us(source),
            read_at: Timestamp::MIN,
            content: Content::Gang(Box::new(object)),
        });
        (taken && is_news).then_some(Change::Progress)
    }

    pub(super) fn take_answered_gang_object(
        &mut self,
        kind: Kind,
        object: Child<GangObject>,
        set: &JobSet,
        settled: &mut Settled,
    ) -> Next {
        if !object.belongs_to(set) {
            let name = object.view.name;
            let message = format!(
                "Cannot create the {} {name}: one that belongs to something else has that name",
                kind.name()
            );
            self.report_once(FAILURE_REASON, &message, settled);
            self.children.owned.remove_if(kind, |cached| cached.name == name);
            self.note_failure(Target::Owned(kind, name), message, true);
            return Next::Refused;
        }
        if !self.was_deleted_during_pass(&object.view.uid) {
            self.take_gang_object(kind, object.view, Source::Reply);
        }
        Next::Now
    }

    /// `None` if the refusal is a failure to report, and not a step or a race.
    pub(super) fn take_gang_refusal(
        &mut self,
        request: &GangRequest,
        refusal: Refusal,
        settled: &mut Settled,
    ) -> Option<Next> {
        let is_gone = matches!(refusal, Refusal::NotFound | Refusal::Conflict | Refusal::UidMismatch);
        match request.action {
            GangAction::Create(_) if refusal == Refusal::AlreadyExists => {
                settled
                    .requests
                    .push(Request::Gang(GangRequest { action: GangAction::Read, ..request.clone() }));
                Some(Next::Idle)
            }
            GangAction::Read | GangAction::Patch(_) | GangAction::Delete(_) if is_gone => {
                self.children.owned.remove_if(request.kind, |cached| cached.name == request.name);
                Some(Next::Soon)
            }
            GangAction::Create(_) | GangAction::Read | GangAction::Patch(_) | GangAction::Delete(_) => None,
        }
    }

    /// A finalizer may hold it, so it counts as terminating until the watch shows that it has gone.
    pub(super) fn note_gang_object_deleted(&mut self, request: &GangRequest) {
        let GangAction::Delete(uid) = &request.action else { return };
        // The watch will never show the deletion of an object that lacks its label.
        self.children.owned.remove_if(request.kind, |cached| {
            cached.uid == *uid && matches!(&cached.content, Content::Gang(object) if object.unwatched)
        });
        if let Some(cached) = self.children.owned.get_mut(request.kind, &request.name)
            && let Content::Gang(object) = &mut cached.content
            && object.uid == *uid
        {
            object.terminating = true;
        }
    }
}
