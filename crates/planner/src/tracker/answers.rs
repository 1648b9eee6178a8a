//! Taking in the answers to our own requests.

use std::collections::BTreeSet;
use std::sync::Arc;

use jiff::Timestamp;
use jobset_api::{ExtendedJobSet, JobSet};
use serde::Deserialize;
use serde_json::Value;

use super::{LiveRead, Next, Saved, Settled, Tracker};
use crate::cache::{
    CachedPod, Content, DeletedByUs, Holder, LivePodList, OwnedObject, PodListing, Presence, RefusedPod,
    Source, StoppedByUs, Target,
};
use crate::conditions;
use crate::owned::{self, Found};
use crate::pass::MAX_REQUESTS;
use crate::{
    Child, Event, Job, JobEdit, JobEnd, JobRef, Kind, Pod, PodRef, Reply, Request, Resume, Save, Uid,
};

/// After a refusal, each Job that is created lets the next pass try this many more.
const CREATE_LIMIT_GROWTH: usize = 3;

impl Tracker {
    /// Takes in the answer to a request of the current pass.
    pub fn settle(&mut self, request: Request, reply: Reply, now: Timestamp) -> Settled {
        let mut settled = Settled::default();
        let Some(set) = self.set.clone() else { return settled };
        let next = match reply {
            Reply::Refused(refusal, message) => {
                self.take_refusal(request, refusal, &message, now, &mut settled)
            }
            Reply::Failed(message) => {
                self.record_failure(request, &message, now, &mut settled);
                Next::Error
            }
            reply => {
                for target in request.targets(&set) {
                    self.children.write_failures.remove(&target);
                }
                self.take_success(request, reply, &set, now, &mut settled)
            }
        };
        self.request_next_pass(next);
        settled
    }

    fn take_success(
        &mut self,
        request: Request,
        reply: Reply,
        set: &JobSet,
        now: Timestamp,
        settled: &mut Settled,
    ) -> Next {
        match (request, reply) {
            (Request::GetSet, Reply::Set(fresh)) => self.take_live_set((*fresh).into(), now, settled),
            (Request::GetSet, Reply::ExtendedSet(fresh)) => self.take_live_set(*fresh, now, settled),
            (Request::SaveStatus(save), Reply::Version(version)) => {
                // If the cached set has moved on, it is this write or a later one.
                if set.metadata.resource_version.as_ref() == Some(&save.version) {
                    let mut metadata = set.metadata.clone();
                    metadata.resource_version = Some(version);
                    let status = Some(save.status.clone());
                    self.set = Some(Arc::new(JobSet { metadata, spec: set.spec.clone(), status }));
                    if self.status_extensions.is_some() {
                        self.take_status_extensions(Some(save.extensions.clone()));
                    }
                }
                self.report_saved(*save, now, settled);
                Next::Soon
            }
            (Request::DeleteSet(_), _) => {
                self.retired = true;
                Next::Idle
            }
            (request, Reply::Service(service)) => {
                let found = owned::service::examine(&service, set);
                let next = self.take_owned(Kind::Service, service.view.name.clone(), found, now);
                // Whatever a webhook has made of our ports stands, or they would be patched without end.
                if matches!(request, Request::PatchService(_))
                    && let Some(cached) = self.children.owned.get_mut(Kind::Service, &service.view.name)
                    && cached.version == service.view.version
                {
                    cached.content = Content::Digest(owned::service::ports_digest(set));
                }
                next
            }
            (Request::Gang(request), Reply::GangObject(object)) => {
                self.take_answered_gang_object(request.kind, *object, set, settled)
            }
            (Request::GetClaim(name, _) | Request::CreateClaim(name, _), Reply::Claim(claim)) => {
                let found = owned::claims::examine(&name, &claim, set);
                self.take_owned(Kind::PersistentVolumeClaim, name, found, now)
            }
            (request, Reply::Job(job)) => self.take_answered_job(&request, *job, set, now, settled),
            (Request::OpenJob(resume), Reply::Object(job)) => {
                settled.requests.extend(finish_resume(resume, job));
                Next::Idle
            }
            (Request::CheckDrained(jobs), Reply::Pods(pods)) => {
                let with_pods: BTreeSet<_> = pods.into_iter().filter_map(|pod| pod.job).collect();
                let drained = jobs.into_iter().filter(|job| !with_pods.contains(&job.uid));
                settled.requests.extend(drained.map(Request::ReleaseJob));
                Next::Idle
            }
            (Request::ListEvidence(jobs), Reply::Pods(pods)) => {
                self.take_evidence(&jobs, pods, now);
                Next::Now
            }
            (Request::ListPods, Reply::Pods(pods)) => {
                let origins = pods.into_iter().filter(Pod::holds_up_restart).filter_map(|pod| pod.origin);
                self.children.live_pod_list = Some(LivePodList { at: now, origins: origins.collect() });
                Next::Now
            }
            (Request::FindRefusedPod(job), Reply::LatestEvent(latest)) => {
                self.note_refused_pod(&job, latest, now);
                Next::Soon
            }
            (request, _) => {
                settled.events.extend(self.force_deletion_event(&request));
                self.note_removal(&request);
                Next::Now
            }
        }
    }

    fn force_deletion_event(&mut self, request: &Request) -> Option<Event> {
        let (job, pod, reason, why) = match request {
            Request::ForceDeletePod(job, pod) => {
                (job, pod, "TeardownDeadlineExceeded", "teardownDeadlineSeconds has passed")
            }
            Request::DeleteLostPod(job, pod) => {
                (job, pod, "LostPodDeleted", "the node is lost and the set has a nodeFailurePolicy")
            }
            _ => return None,
        };
        let node = self.pod_mut(job, pod).and_then(|cached| cached.pod.node.clone());
        let note = format!(
            "Deleted pod {} on node {} by force, because {why}. It may still be running there",
            pod.name,
            node.as_deref().unwrap_or("(none)"),
        );
        Some(Event::warning(reason, &note))
    }

    fn take_live_set(&mut self, fresh: ExtendedJobSet, now: Timestamp, settled: &mut Settled) -> Next {
        if self.set.as_ref().is_some_and(|set| set.metadata.uid != fresh.base.metadata.uid) {
            self.retired = true;
            return Next::Idle;
        }
        let extensions = self.status_extensions.is_some().then_some(fresh.status);
        if let Some(save) = self.unconfirmed_save.take()
            && Some(&save.status) == fresh.base.status.as_ref()
            && extensions.as_ref().is_none_or(|stored| *stored == save.extensions)
        {
            self.report_saved(*save, now, settled);
        }
        self.take_set(fresh.base, fresh.spec, extensions);
        // What came or went while the read was under way may be newer than the read.
        self.live_read = self.pass.as_ref().map_or(LiveRead::NotNeeded, |pass| pass.live_read);
        Next::Now
    }

    fn report_saved(&mut self, save: Save, now: Timestamp, settled: &mut Settled) {
        self.last_saved = Some(now);
        let all_ready = self.pass.as_ref().is_some_and(|pass| pass.all_ready);
        let recovered = self.recovering_since.take_if(|_| all_ready).map(|since| now.duration_since(since));
        if save.begins_restart {
            self.recovering_since.get_or_insert(now);
        }
        let finished = if save.finishes { save.status.phase } else { None };
        let failure = conditions::find_true(&save.status, conditions::FAILED).filter(|_| save.finishes);
        let deadline_exceeded =
            failure.is_some_and(|failure| failure.reason == conditions::DEADLINE_EXCEEDED);
        settled.events = save.events;
        settled.saved = Some(Saved {
            verdicts: save.verdicts,
            finished,
            deadline_exceeded,
            recovered,
            time_spent: save.time_spent,
        });
    }

    fn take_owned(&mut self, kind: Kind, name: String, found: Found, now: Timestamp) -> Next {
        let (uid, holder, version, digest) = match found {
            Found::Ours { uid, version, digest } => (uid, Holder::Us(Source::Reply), version, digest),
            Found::Other { uid, usable } => (uid, Holder::Other { usable }, 0, None),
            Found::InTheWay(message) => {
                self.note_failure(Target::Owned(kind, name), message, false);
                return Next::Refused;
            }
        };
        if !self.was_deleted_during_pass(&uid) {
            let content = Content::Digest(digest);
            self.children.owned.update(OwnedObject {
                kind,
                name,
                uid,
                holder,
                read_at: now,
                version,
                content,
            });
        }
        Next::Now
    }

    fn take_answered_job(
        &mut self,
        request: &Request,
        job: Child<Job>,
        set: &JobSet,
        now: Timestamp,
        settled: &mut Settled,
    ) -> Next {
        if !job.belongs_to(set) {
            return self.take_foreign_job(&job.view, settled);
        }
        let mut job = job.view;
        let asked_to_suspend = matches!(request, Request::EditJob(_, JobEdit::Suspend));
        // It had failed before this patch. But one whose answer was lost may have suspended it, and
        // then the Job controller has said so.
        if asked_to_suspend && let Some(JobEnd::Failed(failure)) = &mut job.end {
            failure.while_suspended = job.halted;
        }
        if let Request::CreateJob(new) = request {
            self.raise_create_limit(&new.origin.entry);
        }
        let (name, suspended) = (job.id.name.clone(), asked_to_suspend && job.suspend);
        self.take_job(job, Source::Reply, now);
        if let Some(cached) = self.children.jobs.get_mut(&name) {
            cached.seen_at = now;
            if matches!(request, Request::GetJob(_)) {
                cached.read_at = Some(now);
            }
            if suspended && cached.job.suspend && cached.stopped_by_us == StoppedByUs::No {
                cached.stopped_by_us = StoppedByUs::Suspended;
            }
        }
        // The next pass may say that the set is suspended, and a queue is waiting to hear it.
        if suspended { Next::Now } else { Next::Soon }
    }

    fn take_foreign_job(&mut self, job: &Job, settled: &mut Settled) -> Next {
        let name = &job.id.name;
        if self.children.jobs.contains_key(name) {
            self.note_job_missing(name);
        }
        let message = format!("Cannot create Job {name}: a Job that belongs to something else has that name");
        // The Jobs of a deleted set of the same name are on their way out, and worth no Event.
        if job.origin.is_none() && !job.terminating {
            self.report_once("JobCreationFailed", &message, settled);
        }
        self.note_failure(Target::NewJob(name.clone()), message, true);
        Next::Refused
    }

    fn raise_create_limit(&mut self, replicated_job: &Arc<str>) {
        if self.pass.as_ref().is_some_and(|pass| pass.refused_replicated_jobs.contains(replicated_job)) {
            return;
        }
        if let Some(limit) = self.children.create_limits.get_mut(replicated_job) {
            *limit += CREATE_LIMIT_GROWTH;
            if *limit >= MAX_REQUESTS {
                self.children.create_limits.remove(replicated_job);
            }
        }
    }

    fn take_evidence(&mut self, jobs: &[JobRef], listed: Vec<Pod>, now: Timestamp) {
        let listed_uids: BTreeSet<_> = listed.iter().map(|pod| pod.id.uid.clone()).collect();
        let mut cached_jobs = BTreeSet::new();
        for job in jobs {
            if let Some(cached) = self.children.jobs.find_mut(job) {
                if self.pass.as_ref().is_none_or(|pass| !pass.failed.contains(&job.uid)) {
                    cached.pod_listing = PodListing::DoneAt(now);
                }
                cached_jobs.insert(&job.uid);
            }
            for cached in self.pods_mut(&job.uid) {
                cached.missing_from_list = !listed_uids.contains(&cached.pod.id.uid);
            }
        }
        for pod in listed {
            let Some(job) = pod.job.clone().filter(|job| cached_jobs.contains(job)) else { continue };
            let pods = self.children.pods.entry(job).or_default();
            if pods.origin.is_none() {
                pods.origin.clone_from(&pod.origin);
            }
            match pods.present.get_mut(&pod.id.name) {
                Some(cached) if cached.pod.id.uid == pod.id.uid => cached.take_listed_version(pod),
                Some(_) => {}
                // Only the watch may add a pod, since only it will tell when the pod has gone.
                None => pods.keep_deleted(pod),
            }
        }
    }

    pub(super) fn note_refused_pod(
        &mut self,
        job: &JobRef,
        latest: Option<(Timestamp, String)>,
        now: Timestamp,
    ) {
        if let Some(cached) = self.children.jobs.find_mut(job) {
            cached.refused_pod = Some(Box::new(RefusedPod { checked_at: now, latest }));
        }
    }

    /// Notes a delete, or the removal of a finalizer, that went through or whose object was gone already.
    pub(super) fn note_removal(&mut self, request: &Request) {
        match request {
            Request::DeleteJob(job) => {
                if let Some(cached) = self.children.jobs.find_mut(job) {
                    cached.job.foreground |= !cached.job.terminating;
                    cached.job.terminating = true;
                    cached.stopped_by_us = StoppedByUs::Deleted;
                }
            }
            Request::ReleaseJob(job) => {
                if let Some(cached) = self.children.jobs.find_mut(job) {
                    cached.job.foreground = false;
                }
            }
            // A pod that came too late for the request is left to the garbage collector.
            Request::DeletePods(jobs) => {
                for job in jobs {
                    for cached in self.pods_mut(job) {
                        cached.deleted_by_us = cached.deleted_by_us.max(DeletedByUs::Gracefully);
                    }
                }
            }
            Request::ReleasePod(job, pod) => {
                if let Some(cached) = self.pod_mut(job, pod) {
                    cached.pod.tracked = false;
                }
            }
            Request::DeletePod(job, pod) => self.note_pod_deleted(job, pod, DeletedByUs::Gracefully),
            Request::ForceDeletePod(job, pod) | Request::DeleteLostPod(job, pod) => {
                self.note_pod_deleted(job, pod, DeletedByUs::ByForce);
            }
            Request::KeepPod(job, pod) => {
                if let Some(cached) = self.pod_mut(job, pod) {
                    cached.kept = true;
                }
            }
            Request::DeleteKeptPod(pod) => self.children.deleted_kept_pods.push(pod.uid.clone()),
            Request::Gang(request) => self.note_gang_object_deleted(request),
            Request::GetSet
            | Request::PatchService(_)
            | Request::SaveStatus(_)
            | Request::DeleteSet(_)
            | Request::CreateService(_)
            | Request::GetService(_)
            | Request::GetClaim(..)
            | Request::CreateClaim(..)
            | Request::CreateJob(_)
            | Request::GetJob(_)
            | Request::EditJob(..)
            | Request::OpenJob(_)
            | Request::ResumeJob(..)
            | Request::CheckDrained(_)
            | Request::ListEvidence(_)
            | Request::ListPods
            | Request::FindRefusedPod(_) => {}
        }
    }

    fn note_pod_deleted(&mut self, job: &Uid, pod: &PodRef, how: DeletedByUs) {
        if let Some(cached) = self.pod_mut(job, pod) {
            cached.deleted_by_us = cached.deleted_by_us.max(how);
        }
    }

    /// A read has shown that the set has no Job of this name.
    pub(super) fn note_job_missing(&mut self, name: &str) {
        self.require_live_read(LiveRead::BeforeStartingOrStopping);
        let Some(cached) = self.children.jobs.get_mut(name) else { return };
        if cached.presence == Presence::Present {
            cached.presence = Presence::Missing;
        }
        // The watch never showed it, so it will not show its deletion.
        if cached.source == Source::Reply {
            self.drop_job(name);
        }
    }

    fn pods_mut(&mut self, job: &Uid) -> impl Iterator<Item = &mut CachedPod> {
        self.children.pods.get_mut(job).into_iter().flat_map(|pods| pods.present.values_mut())
    }

    fn pod_mut(&mut self, job: &Uid, pod: &PodRef) -> Option<&mut CachedPod> {
        let cached = self.children.pods.get_mut(job)?.present.get_mut(&pod.name)?;
        (cached.pod.id.uid == pod.uid).then_some(cached)
    }
}

/// The second half of a resume. There is none if the Job has ended or is no longer suspended, which the
/// watch is about to say: resuming a Job that its suspension has killed would make that failure a charged one.
fn finish_resume(resume: Resume, job: Value) -> Option<Request> {
    if Child::<Job>::deserialize(&job).ok()?.view.end.is_some() {
        return None;
    }
    let body = resume.apply(job)?;
    Some(Request::ResumeJob(resume, body))
}
