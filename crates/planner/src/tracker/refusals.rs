//! Taking in the requests that were refused or met an error.

use jiff::Timestamp;
use jobset_api::names;

use super::{LiveRead, Next, Settled, Tracker};
use crate::cache::{PodListing, Target, WriteFailure};
use crate::pass::{CREATE_LIMIT_AFTER_REFUSAL, status_bytes};
use crate::{Event, JobEdit, Kind, Refusal, Request, owned, text};

impl Tracker {
    /// Most refusals are failures to report. Those matched here are ordinary steps, or races.
    pub(super) fn take_refusal(
        &mut self,
        request: Request,
        refusal: Refusal,
        message: &str,
        now: Timestamp,
        settled: &mut Settled,
    ) -> Next {
        use {Refusal::*, Request::*};
        if let Gang(request) = &request
            && let Some(next) = self.take_gang_refusal(request, refusal, settled)
        {
            return next;
        }
        let follow_up = match (&request, refusal) {
            // A server that is starting, or whose CRD is being replaced, also answers 404. So the set
            // is asked for until it is found, or until the watch shows its deletion.
            (GetSet | SaveStatus(_) | DeleteSet(_), NotFound) => {
                self.require_live_read(LiveRead::Now);
                return Next::Error;
            }
            (SaveStatus(_) | DeleteSet(_), Conflict | UidMismatch) => {
                self.require_live_read(LiveRead::Now);
                return Next::Now;
            }
            (SaveStatus(save), TooLarge) if self.children.refused_status_bytes.is_none() => {
                self.children.refused_status_bytes = Some(status_bytes(save));
                return Next::Now;
            }
            (CreateService(_), AlreadyExists) => {
                GetService(self.set.as_deref().map(names::subdomain).unwrap_or_default().into())
            }
            (GetService(name), NotFound) => {
                self.children.owned.remove_if(Kind::Service, |service| service.name == *name);
                return Next::Now;
            }
            (GetClaim(name, body), NotFound) => CreateClaim(name.clone(), body.clone()),
            (CreateClaim(..), AlreadyExists) => return Next::Now,
            (CreateJob(job), AlreadyExists) => GetJob(job.name.clone()),
            (GetJob(name), NotFound) => {
                self.note_job_missing(name);
                return Next::Now;
            }
            // The object is gone, or another has its name.
            (
                DeleteJob(_) | ReleaseJob(_) | ReleasePod(..) | DeletePod(..) | ForceDeletePod(..)
                | DeleteLostPod(..) | KeepPod(..) | DeleteKeptPod(_),
                NotFound | Conflict | UidMismatch,
            ) => {
                self.note_removal(&request);
                return Next::Soon;
            }
            // The cache is behind, and the watch will bring the news.
            (
                EditJob(..) | OpenJob(_) | ResumeJob(..) | PatchService(_),
                NotFound | Conflict | UidMismatch,
            ) => {
                return Next::Refused;
            }
            (ResumeJob(resume, _), Invalid) if resume.resizes => {
                if let Some(cached) = self.children.jobs.find_mut(&resume.job) {
                    cached.resize_refused = true;
                }
                let note = format!(
                    "Replacing Job {}, because this cluster does not let its resources change",
                    resume.job.name
                );
                self.report_once("FailedResourcePropagation", &note, settled);
                return Next::Now;
            }
            // Without the right to list Events, the message only says less.
            (FindRefusedPod(job), _) => {
                self.note_refused_pod(job, None, now);
                return Next::Soon;
            }
            _ => {
                let blocks_all = matches!(request, GetSet | SaveStatus(_) | DeleteSet(_) | ListPods);
                self.record_failure(request, message, now, settled);
                return if blocks_all { Next::Error } else { Next::Refused };
            }
        };
        settled.requests.push(follow_up);
        Next::Idle
    }

    /// Records a request that did not go through, for the status and for the order of retries.
    pub(super) fn record_failure(
        &mut self,
        request: Request,
        cause: &str,
        now: Timestamp,
        settled: &mut Settled,
    ) {
        let (event_reason, what) = match &request {
            Request::CreateService(_) | Request::GetService(_) => {
                (Some(owned::service::SERVICE.failure_reason), "create the Service".into())
            }
            Request::PatchService(_) => {
                (Some(owned::service::SERVICE.failure_reason), "update the Service".into())
            }
            Request::Gang(request) => (Some(owned::gang::FAILURE_REASON), request.describe()),
            Request::GetClaim(name, _) | Request::CreateClaim(name, _) => {
                (Some(owned::claims::CLAIM.failure_reason), format!("create the claim {name}"))
            }
            Request::CreateJob(job) => {
                self.children.create_limits.insert(job.origin.entry.clone(), CREATE_LIMIT_AFTER_REFUSAL);
                if let Some(pass) = &mut self.pass {
                    pass.refused_replicated_jobs.insert(job.origin.entry.clone());
                }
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
            Request::ReleasePod(_, pod)
            | Request::DeletePod(_, pod)
            | Request::ForceDeletePod(_, pod)
            | Request::DeleteLostPod(_, pod)
            | Request::DeleteKeptPod(pod) => (None, format!("delete pod {}", pod.name)),
            Request::KeepPod(_, pod) => (Some("FailedToKeepPod"), format!("keep pod {}", pod.name)),
            Request::ListEvidence(jobs) => {
                for job in jobs {
                    if let Some(cached) = self.children.jobs.find_mut(job)
                        && cached.pod_listing == PodListing::NotTried
                    {
                        cached.pod_listing = PodListing::FailingSince(now);
                    }
                }
                return;
            }
            Request::FindRefusedPod(job) => return self.note_refused_pod(job, None, now),
            Request::GetSet | Request::DeleteSet(_) | Request::CheckDrained(_) | Request::ListPods => return,
            Request::SaveStatus(save) => {
                self.unconfirmed_save = Some(save.clone());
                return self.require_live_read(LiveRead::Now);
            }
        };
        let message = text::plain(&format!("Cannot {what}: {cause}"), text::MAX_NOTE);
        if let Some(reason) = event_reason {
            self.report_once(reason, &message, settled);
        }
        let targets = self.set.as_ref().map(|set| request.targets(set)).unwrap_or_default();
        for target in targets {
            self.note_failure(target, message.clone(), false);
        }
    }

    pub(super) fn note_failure(&mut self, target: Target, message: String, name_taken: bool) {
        let failure = WriteFailure { message, pass: self.passes, name_taken };
        let is_new = self.children.write_failures.insert(target, failure).is_none();
        // A set's first failure is news for the status, and frees whatever was waiting to follow it.
        if is_new && self.pass.as_ref().is_some_and(|pass| !pass.began_with_write_failures) {
            self.request_next_pass(Next::Now);
        }
    }

    /// One Event a pass for each reason, however many Jobs were refused.
    pub(super) fn report_once(&mut self, reason: &'static str, note: &str, settled: &mut Settled) {
        if let Some(pass) = &mut self.pass
            && !pass.reported_reasons.contains(&reason)
        {
            pass.reported_reasons.push(reason);
            settled.events.push(Event { repeats: true, ..Event::warning(reason, note) });
        }
    }
}
