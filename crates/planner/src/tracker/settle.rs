//! Taking in the answers to our own requests.

use std::collections::BTreeSet;
use std::sync::Arc;

use jiff::Timestamp;
use jobset_api::JobSet;
use serde::Deserialize;

use super::known::{Census, Holder, KnownService, Source, Subject};
use super::pods::KnownPod;
use super::{Doubt, Next, Saved, Settled, Tracker};
use crate::pass::MAX_REQUESTS;
use crate::{
    Child, Event, Job, JobEdit, JobEnd, JobRef, Pod, PodRef, Reply, Request, Save, Service, Uid, build,
};

impl Tracker {
    /// Takes in the answer to a request of the current pass.
    pub fn settle(&mut self, request: Request, reply: Reply, now: Timestamp) -> Settled {
        let mut settled = Settled::default();
        let Some(set) = self.set.clone() else { return settled };
        if !matches!(reply, Reply::Refused(..) | Reply::Failed(_)) {
            Subject::of(&request).iter().for_each(|subject| drop(self.known.setbacks.remove(subject)));
        }
        let next = match (request, reply) {
            (request, Reply::Refused(refusal, message)) => {
                self.refused(request, refusal, &message, now, &mut settled)
            }
            (request, Reply::Failed(message)) => {
                self.set_back(request, &message, now, &mut settled);
                Next::Error
            }
            (Request::GetSet, Reply::Set(fresh)) => self.refresh(*fresh, now, &mut settled),
            (Request::SaveStatus(save), Reply::Version(stored)) => {
                let mut fresh = JobSet {
                    metadata: set.metadata.clone(),
                    spec: set.spec.clone(),
                    status: Some(save.status.clone()),
                };
                // If the cached set has moved on, it is this write or a later one.
                if fresh.metadata.resource_version.as_ref() == Some(&save.version) {
                    fresh.metadata.resource_version = Some(stored);
                    self.set = Some(Arc::new(fresh));
                }
                self.stored(*save, now, &mut settled);
                Next::Soon
            }
            (Request::DeleteSet(_), _) => {
                self.retired = true;
                Next::Idle
            }
            (_, Reply::Service(service)) => self.take_service(service, &set, now),
            (Request::GetClaim(name, _) | Request::CreateClaim(name, _), Reply::Claim(claim)) => {
                if claim.view.terminating || claim.set.is_some_and(|owner| !is(&set, &owner)) {
                    let message = format!("Waiting for the claim {name} of an earlier JobSet to be deleted");
                    self.note(Subject::Claim(name), message, false);
                    Next::Refused
                } else {
                    self.known.claims.insert(name, now);
                    Next::Now
                }
            }
            (request, Reply::Job(job)) => self.take_answer(&request, *job, &set, now, &mut settled),
            (Request::OpenJob(resume), Reply::Object(job)) => {
                // Resuming a Job that its suspension has killed would make that failure a charged one.
                if Child::<Job>::deserialize(&job).is_ok_and(|job| job.view.end.is_none()) {
                    settled.requests.extend(resume.apply(job).map(|job| Request::ResumeJob(resume, job)));
                }
                // If it has ended or is no longer suspended, the watch is about to say so.
                Next::Idle
            }
            (Request::CheckDrained(jobs), Reply::Pods(pods)) => {
                let left: BTreeSet<_> = pods.into_iter().filter_map(|pod| pod.job).collect();
                settled
                    .requests
                    .extend(jobs.into_iter().filter(|job| !left.contains(&job.uid)).map(Request::ReleaseJob));
                Next::Idle
            }
            (Request::ListEvidence(jobs), Reply::Pods(pods)) => {
                self.take_evidence(&jobs, pods, now);
                Next::Now
            }
            (Request::ListPods, Reply::Pods(pods)) => {
                self.known.census = Some(Census {
                    at: now,
                    origins: pods.into_iter().filter_map(|pod| pod.job.and(pod.origin)).collect(),
                });
                Next::Now
            }
            (request, _) => {
                if let Request::ForceDeletePod(job, pod) = &request {
                    let node = self.pod(job, pod).and_then(|known| known.pod.node.clone());
                    let note = format!(
                        "Deleted pod {} on node {} by force, because teardownDeadlineSeconds has passed. It may still be running there",
                        pod.name,
                        node.as_deref().unwrap_or("(none)"),
                    );
                    settled.events.push(Event::warning("TeardownDeadlineExceeded", &note));
                }
                self.removed(&request);
                Next::Now
            }
        };
        self.then(next);
        settled
    }

    fn refresh(&mut self, fresh: JobSet, now: Timestamp, settled: &mut Settled) -> Next {
        if self.set.as_ref().is_some_and(|set| set.metadata.uid != fresh.metadata.uid) {
            self.retired = true;
            return Next::Idle;
        }
        if let Some(save) = self.unconfirmed.take().filter(|save| Some(&save.status) == fresh.status.as_ref())
        {
            self.stored(*save, now, settled);
        }
        self.observe_set(fresh);
        // What came or went while the read was under way may be newer than the read.
        self.doubt = self.running.as_ref().map_or(Doubt::None, |running| running.doubt);
        Next::Now
    }

    fn stored(&mut self, save: Save, now: Timestamp, settled: &mut Settled) {
        self.paced_from = Some(now);
        let ready = self.running.as_ref().is_some_and(|running| running.all_ready);
        let recovered = self.recovering_since.take_if(|_| ready).map(|since| now.duration_since(since));
        if save.verdicts.iter().any(|verdict| verdict.restart().is_some()) {
            self.recovering_since.get_or_insert(now);
        }
        let finished = save.status.phase.filter(|_| save.finishes);
        settled.events = save.events;
        settled.saved = Some(Saved { verdicts: save.verdicts, finished, recovered });
    }

    fn take_service(&mut self, service: Child<Service>, set: &JobSet, now: Timestamp) -> Next {
        let Child { set: owner, view, .. } = service;
        let deleted = self.running.as_ref().is_some_and(|running| running.deleted.contains(&view.uid));
        let ours = owner.is_some_and(|owner| is(set, &owner));
        let watched = self.known.service.as_ref().is_some_and(|known| {
            known.uid == view.uid && ours && known.holder == Holder::Ours(Source::Watch)
        });
        if !deleted && !watched {
            let holder = match ours {
                true => Holder::Ours(Source::Reply),
                false => Holder::Foreign {
                    gives_dns: view.headless && build::selects(&view, set),
                    checked_at: now,
                },
            };
            self.known.service = Some(KnownService { name: view.name, uid: view.uid, holder });
        }
        Next::Now
    }

    fn take_answer(
        &mut self,
        request: &Request,
        job: Child<Job>,
        set: &JobSet,
        now: Timestamp,
        settled: &mut Settled,
    ) -> Next {
        let Child { set: owner, view: mut job, .. } = job;
        let name = job.id.name.clone();
        if !owner.is_some_and(|owner| is(set, &owner)) {
            if self.known.jobs.contains_key(&name) {
                self.found_missing(&name);
            }
            let message =
                format!("Cannot create Job {name}: a Job that belongs to something else has that name");
            // The Jobs of a deleted set of the same name are on their way out, and worth no Event.
            if job.origin.is_none() && !job.terminating {
                self.report("JobCreationFailed", &message, settled);
            }
            self.note(Subject::NewJob(name), message, true);
            return Next::Refused;
        }
        match (request, &mut job.end) {
            // It had failed before this patch. But one whose answer was lost may have suspended it, and
            // then the Job controller has said so.
            (Request::EditJob(_, JobEdit::Suspend), Some(JobEnd::Failed(failure))) => {
                failure.while_suspended = job.halted
            }
            (Request::CreateJob(new), _) => self.widen(&new.origin.entry),
            _ => {}
        }
        let quieted = job.suspend && matches!(request, Request::EditJob(_, JobEdit::Suspend));
        self.take_job(job, Source::Reply, now);
        if let Some(known) = self.known.jobs.get_mut(&name) {
            known.seen_at = now;
            if matches!(request, Request::GetJob(_)) {
                known.read_at = Some(now);
            }
            known.quieted |= quieted && known.job.suspend;
        }
        // The next pass may say that the set is suspended, and a queue is waiting to hear it.
        if quieted { Next::Now } else { Next::Soon }
    }

    fn widen(&mut self, entry: &Arc<str>) {
        if self.running.as_ref().is_some_and(|running| running.narrowed.contains(entry)) {
            return;
        }
        if let Some(window) = self.known.windows.get_mut(entry) {
            *window += 3;
            if *window >= MAX_REQUESTS {
                self.known.windows.remove(entry);
            }
        }
    }

    fn take_evidence(&mut self, jobs: &[JobRef], listed: Vec<Pod>, now: Timestamp) {
        let uids: BTreeSet<_> = listed.iter().map(|pod| pod.id.uid.clone()).collect();
        for job in jobs {
            self.job(job).into_iter().for_each(|known| known.listed_at = Some(now));
            for known in
                self.known.pods.get_mut(&job.uid).into_iter().flat_map(|pods| pods.present.values_mut())
            {
                known.overdue = !uids.contains(&known.pod.id.uid);
            }
        }
        let wanted: BTreeSet<_> =
            jobs.iter().filter(|job| self.job(job).is_some()).map(|job| &job.uid).collect();
        for pod in listed {
            let Some(job) = pod.job.clone().filter(|job| wanted.contains(job)) else { continue };
            let pods = self.known.pods.entry(job).or_default();
            // Only the watch may add a pod, since only it will tell when the pod has gone.
            match pods.present.get_mut(&pod.id.name) {
                Some(known) if known.pod.id.uid == pod.id.uid => known.list(pod),
                Some(_) => {}
                None => pods.depart(pod),
            }
        }
    }

    /// Notes a delete or release that went through, or whose object was gone already.
    pub(super) fn removed(&mut self, request: &Request) {
        match request {
            Request::DeleteJob(job) => {
                if let Some(known) = self.job(job) {
                    known.job.foreground |= !known.job.terminating;
                    (known.job.terminating, known.dismissed) = (true, true);
                }
            }
            Request::ReleaseJob(job) => {
                self.job(job).into_iter().for_each(|known| known.job.foreground = false)
            }
            // A pod that came too late for the request is left to the garbage collector.
            Request::DeletePods(jobs) => {
                for job in jobs {
                    let present =
                        self.known.pods.get_mut(job).into_iter().flat_map(|pods| pods.present.values_mut());
                    present.for_each(|known| known.deleted = true);
                }
            }
            Request::ReleasePod(job, pod) => {
                self.pod(job, pod).into_iter().for_each(|known| known.pod.tracked = false)
            }
            Request::ForceDeletePod(job, pod) => {
                self.pod(job, pod).into_iter().for_each(|known| known.forced = true)
            }
            _ => {}
        }
    }

    /// A read has shown that the set has no Job of this name.
    pub(super) fn found_missing(&mut self, name: &str) {
        self.doubt(Doubt::BeforeStarting);
        let Some(known) = self.known.jobs.get_mut(name) else { return };
        known.missing = true;
        if known.source == Source::Reply {
            self.drop_job(name);
        }
    }

    fn pod(&mut self, job: &Uid, pod: &PodRef) -> Option<&mut KnownPod> {
        self.known.pods.get_mut(job)?.present.get_mut(&pod.name).filter(|known| known.pod.id.uid == pod.uid)
    }
}

fn is(set: &JobSet, uid: &str) -> bool {
    set.metadata.uid.as_deref() == Some(uid)
}
