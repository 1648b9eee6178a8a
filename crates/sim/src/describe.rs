//! Requests and objects in a few words, for the history.

use std::fmt::{self, Display};

use jobset_api::{FailureRecord, Incident, JobSetStatus};
use jobset_planner::{Request, Save};
use jobset_retry::Ruling;

use crate::cluster::{End, Job, Object};

/// Whether a request belongs in the short history.
pub(crate) fn is_important(request: &Request) -> bool {
    use Request::*;
    match request {
        SaveStatus(save) => is_turning_point(save) || save.status.terminal_state.is_some(),
        _ => matches!(
            request,
            CreateJob(_) | DeleteJob(_) | EditJob(..) | ResumeJob(..) | DeleteSet(_) | DeleteLostPod(..)
        ),
    }
}

/// Whether a status holds a verdict, an open incident, or the receipt of a user's request.
pub(crate) fn is_turning_point(save: &Save) -> bool {
    let added = &save.extensions;
    !(save.verdicts.is_empty() && added.incidents.is_empty() && added.restart_requests.is_empty())
        || added.sweeps.iter().any(|sweep| sweep.retries_done > 0)
}

pub(crate) fn request(request: &Request) -> impl Display {
    fmt::from_fn(move |f| match request {
        Request::SaveStatus(save) => {
            write!(f, "save over v{}: {}", save.version, status(&save.status))?;
            for Incident { state, scope, first, cause, .. } in &save.extensions.incidents {
                let (job, action) = (&first.job, cause.action);
                write!(
                    f,
                    "; {scope:?} is {state:?} since {job}, and {} would get {action}",
                    culprit(&cause.record)
                )?;
            }
            save.verdicts.iter().try_for_each(|verdict| {
                write!(f, "; {} gets {}", culprit(&verdict.record), verdict.matched.action)?;
                match verdict.ruling {
                    Ruling::Restart { streak, .. } => write!(f, " (streak {})", streak.count()),
                    ruling => write!(f, " ({ruling:?})"),
                }
            })
        }
        Request::CreateJob(job) => {
            let (attempt, suspended) =
                (job.origin.attempt.unwrap_or(0), if job.suspend { ", suspended" } else { "" });
            write!(f, "create {} for attempt {attempt}.{}{suspended}", job.name, job.origin.job_attempt)
        }
        Request::EditJob(job, edit) => write!(f, "patch {} {}: {edit:?}", job.name, job.uid),
        Request::DeleteJob(job) => write!(f, "delete {} {}", job.name, job.uid),
        Request::OpenJob(resume) => write!(f, "open {} {}", resume.job.name, resume.job.uid),
        Request::ResumeJob(resume, _) => write!(f, "resume {} {}", resume.job.name, resume.job.uid),
        Request::CreateService(_) => f.write_str("create the Service"),
        other => write!(f, "{other:?}"),
    })
}

/// The pod that a record blames, or else its Job.
pub(crate) fn culprit(record: &FailureRecord) -> &str {
    record.pod.as_ref().unwrap_or(&record.job)
}

fn status(status: &JobSetStatus) -> impl Display {
    fmt::from_fn(move |f| {
        status.phase.iter().try_for_each(|phase| write!(f, "{phase}, "))?;
        write!(f, "restarts {}", status.restarts)?;
        if let Some(current) = status.current_in_place_restart_attempt {
            let exempt = status.exempt_in_place_restart_attempts.map_or(0, |exempt| exempt.count);
            write!(f, ", in-place attempt {current} ({exempt} free)")?;
        }
        for replicated_job in &status.replicated_jobs_status {
            write!(
                f,
                ", {} {}+{:?}",
                replicated_job.name, replicated_job.restarts, replicated_job.job_restarts
            )?;
            for (word, indexes) in
                [("done", &replicated_job.completed_indexes), ("failed", &replicated_job.failed_indexes)]
            {
                if !indexes.is_empty() {
                    write!(f, " {word} {indexes}")?;
                }
            }
        }
        Ok(())
    })
}

impl Display for Job {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "Job {} {} of attempt {}.{}",
            self.stored.name, self.id, self.attempt.number.0, self.attempt.number.1
        )?;
        let flags = [
            (self.suspend, "suspended"),
            (self.status.suspension_confirmed, "suspension confirmed"),
            (self.is_ready(), "ready"),
            (self.deleted.is_some(), "terminating"),
            (self.status.finished.is_some(), "finished"),
        ];
        flags.iter().filter(|(holds, _)| *holds).try_for_each(|(_, word)| write!(f, ", {word}"))?;
        match self.status.end {
            Some(End::Succeeded) => f.write_str(", succeeded"),
            Some(End::Failed(_, cause)) => write!(f, ", failed by {cause:?}"),
            None => Ok(()),
        }
    }
}

impl Display for Object {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Set(set) => write!(f, "set {}", set.id)?,
            Self::Job(job) => write!(f, "{job}")?,
            Self::Pod(pod) => {
                write!(f, "pod {} of {}, {:?}", pod.id, pod.job, pod.status.phase)?;
                if let Some(attempt) = pod.in_place_attempt() {
                    write!(f, ", in-place attempt {attempt} after {} restarts", pod.status.restarts)?;
                }
                if pod.deleted.is_some() {
                    f.write_str(", terminating")?;
                }
                if pod.is_orphan() {
                    f.write_str(", orphaned")?;
                }
            }
            Self::Other(stored) => write!(f, "{} {}", stored.kind, stored.uid)?,
        }
        write!(f, " (v{})", self.stored().version)
    }
}
