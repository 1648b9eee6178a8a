//! Requests and objects in a few words, for the history.

use std::fmt::{self, Display};

use jobset_api::JobSetStatus;
use jobset_planner::Request;
use jobset_retry::Ruling;

use crate::cluster::{End, Id, Job, Object};

/// Whether a request belongs in the short history.
pub(crate) fn is_telling(request: &Request) -> bool {
    use Request::*;
    match request {
        SaveStatus(save) => !save.verdicts.is_empty() || save.status.terminal_state.is_some(),
        _ => matches!(request, CreateJob(_) | DeleteJob(_) | EditJob(..) | ResumeJob(..) | DeleteSet(_)),
    }
}

pub(crate) fn request(request: &Request) -> impl Display {
    fmt::from_fn(move |f| match request {
        Request::SaveStatus(save) => {
            write!(f, "save over v{}: {}", save.version, status(&save.status))?;
            save.verdicts.iter().try_for_each(|verdict| {
                write!(f, "; {} gets {}", verdict.job, verdict.matched.action)?;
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

fn status(status: &JobSetStatus) -> impl Display {
    fmt::from_fn(move |f| {
        status.phase.iter().try_for_each(|phase| write!(f, "{phase}, "))?;
        write!(f, "restarts {}", status.restarts)?;
        for entry in &status.replicated_jobs_status {
            write!(f, ", {} {}+{:?}", entry.name, entry.restarts, entry.job_restarts)?;
            for (word, indexes) in [("done", &entry.completed_indexes), ("failed", &entry.failed_indexes)] {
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
            self.name, self.id, self.place.attempt.0, self.place.attempt.1
        )?;
        let flags = [
            (self.suspend, "suspended"),
            (self.halted, "halted"),
            (self.is_ready(), "ready"),
            (self.deleted.is_some(), "terminating"),
            (self.finished.is_some(), "finished"),
        ];
        flags.iter().filter(|(holds, _)| *holds).try_for_each(|(_, word)| write!(f, ", {word}"))?;
        match self.end {
            Some(End::Succeeded) => f.write_str(", succeeded"),
            Some(End::Failed(_, cause)) => write!(f, ", failed by {cause:?}"),
            None => Ok(()),
        }
    }
}

impl Display for Object {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Set(set) => {
                let version = set.metadata.resource_version.as_deref().unwrap_or_default();
                write!(f, "set {} v{version}", Id::of_set(set))
            }
            Self::Job(job) => write!(f, "{job} (v{})", job.version),
            Self::Pod(pod) => {
                let terminating = if pod.deleted.is_some() { ", terminating" } else { "" };
                write!(f, "pod {} of {}, {:?}{terminating} (v{})", pod.id, pod.job, pod.phase, pod.version)
            }
            Self::Service(service) => write!(f, "Service {}", service.id),
        }
    }
}
