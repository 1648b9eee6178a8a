//! Taking in the requests that were refused or met an error.

use jiff::Timestamp;
use jobset_api::names;

use super::known::{Setback, Subject};
use super::{Doubt, Next, Settled, Tracker};
use crate::pass::{NARROW_WINDOW, status_bytes};
use crate::{Event, JobEdit, Refusal, Request, text};

impl Tracker {
    pub(super) fn refused(
        &mut self,
        request: Request,
        refusal: Refusal,
        message: &str,
        now: Timestamp,
        settled: &mut Settled,
    ) -> Next {
        use {Refusal::*, Request::*};
        let follow_up = match (&request, refusal) {
            (GetSet | SaveStatus(_) | DeleteSet(_), NotFound) => {
                self.retired = true;
                return Next::Idle;
            }
            (SaveStatus(_) | DeleteSet(_), Conflict) => {
                self.doubt(Doubt::Now);
                return Next::Now;
            }
            (SaveStatus(save), TooLarge) if self.known.refused_status_bytes.is_none() => {
                self.known.refused_status_bytes = Some(status_bytes(&save.status));
                return Next::Now;
            }
            (CreateService(_), AlreadyExists) => {
                GetService(self.set.as_deref().map(names::subdomain).unwrap_or_default().into())
            }
            (GetService(_), NotFound) => {
                self.known.service = None;
                return Next::Now;
            }
            (GetClaim(name, body), NotFound) => CreateClaim(name.clone(), body.clone()),
            (CreateClaim(..), AlreadyExists) => return Next::Now,
            (CreateJob(job), AlreadyExists) => GetJob(job.name.clone()),
            (GetJob(name), NotFound) => {
                self.found_missing(name);
                return Next::Now;
            }
            (DeleteJob(_) | ReleaseJob(_) | ReleasePod(..) | ForceDeletePod(..), NotFound | Conflict) => {
                self.removed(&request);
                return Next::Soon;
            }
            // The cache is behind, and the watch will bring the news.
            (EditJob(..) | OpenJob(_) | ResumeJob(..), NotFound | Conflict) => return Next::Refused,
            (_, Invalid) if message.contains("metadata.uid") => {
                self.removed(&request);
                return Next::Refused;
            }
            (ResumeJob(resume, _), Invalid) if resume.resizes => {
                self.job(&resume.job).into_iter().for_each(|known| known.unresizable = true);
                let note = format!(
                    "Replacing Job {}, because this cluster does not let its resources change",
                    resume.job.name
                );
                self.report("FailedResourcePropagation", &note, settled);
                return Next::Now;
            }
            _ => {
                let error = matches!(request, GetSet | SaveStatus(_) | DeleteSet(_) | ListPods);
                self.set_back(request, message, now, settled);
                return if error { Next::Error } else { Next::Refused };
            }
        };
        settled.requests.push(follow_up);
        Next::Idle
    }

    /// Records a request that did not go through, for the status and for the order of retries.
    pub(super) fn set_back(&mut self, request: Request, cause: &str, now: Timestamp, settled: &mut Settled) {
        let (reason, what) = match &request {
            Request::CreateService(_) | Request::GetService(_) => {
                (Some("HeadlessServiceCreationFailed"), "create the Service".into())
            }
            Request::GetClaim(name, _) | Request::CreateClaim(name, _) => {
                (Some("PVCCreationFailed"), format!("create the claim {name}"))
            }
            Request::CreateJob(job) => {
                self.known.windows.insert(job.origin.entry.clone(), NARROW_WINDOW);
                self.running
                    .iter_mut()
                    .for_each(|running| _ = running.narrowed.insert(job.origin.entry.clone()));
                (Some("JobCreationFailed"), format!("create Job {}", job.name))
            }
            Request::GetJob(name) => (None, format!("read Job {name}")),
            Request::EditJob(job, JobEdit::Suspend) => (None, format!("suspend Job {}", job.name)),
            Request::EditJob(job, _) => (None, format!("update Job {}", job.name)),
            Request::OpenJob(resume) | Request::ResumeJob(resume, _) => {
                (None, format!("resume Job {}", resume.job.name))
            }
            Request::DeleteJob(job) | Request::ReleaseJob(job) => (None, format!("delete Job {}", job.name)),
            Request::DeletePods(_) => (None, "delete old pods".into()),
            Request::ReleasePod(_, pod) | Request::ForceDeletePod(_, pod) => {
                (None, format!("delete pod {}", pod.name))
            }
            Request::ListEvidence(jobs) => {
                jobs.iter().for_each(|job| {
                    self.job(job)
                        .into_iter()
                        .for_each(|known| known.unlistable_since = known.unlistable_since.or(Some(now)))
                });
                return;
            }
            Request::GetSet | Request::DeleteSet(_) | Request::CheckDrained(_) | Request::ListPods => return,
            Request::SaveStatus(save) => {
                self.unconfirmed = Some(save.clone());
                return self.doubt(Doubt::Now);
            }
        };
        let message = text::plain(&format!("Cannot {what}: {cause}"), text::MAX_NOTE);
        if let Some(reason) = reason {
            self.report(reason, &message, settled);
        }
        for subject in Subject::of(&request) {
            self.note(subject, message.clone(), false);
        }
    }

    pub(super) fn note(&mut self, subject: Subject, message: String, name_taken: bool) {
        let setback = Setback { message, pass: self.passes, name_taken };
        // A new setback is news for the status, and frees whatever was waiting to follow it.
        if self.known.setbacks.insert(subject, setback).is_none()
            && self.running.as_ref().is_some_and(|r| r.unhindered)
        {
            self.then(Next::Now);
        }
    }

    /// One Event a pass for each reason, however many Jobs were refused.
    pub(super) fn report(&mut self, reason: &'static str, note: &str, settled: &mut Settled) {
        if let Some(running) = self.running.as_mut().filter(|running| !running.reported.contains(&reason)) {
            running.reported.push(reason);
            settled.events.push(Event { repeats: true, ..Event::warning(reason, note) });
        }
    }
}
