//! A cluster in memory, under the real planner. Pods start and stop at once, and nothing is refused.

mod agents;

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::{Context, bail};
use jiff::{SignedDuration, Timestamp};
use jobset_api::JobSet;
use jobset_planner::{
    Child, Job, JobEdit, JobEnd, JobFailure, NewJob, Next, Pod, Refusal, Reply, Request, Settings, Tracker,
    Verdict,
};
use serde::Deserialize;
use serde_json::Value;

use super::fault::{Fault, PodFault};
use super::kubernetes::{self, Ending};

/// Far more passes in a row than the largest set needs. Past it the planner would never rest.
const MAX_PASSES: u32 = 10_000;

pub(super) struct Model {
    tracker: Tracker,
    settings: Settings,
    pub(super) now: Timestamp,
    wake_at: Option<Timestamp>,
    version: u64,
    jobs: BTreeMap<Arc<str>, Held>,
    /// What the planner has decided and deleted, for the caller to take.
    pub(super) verdicts: Vec<(Timestamp, Verdict)>,
    pub(super) deleted: Vec<Arc<str>>,
}

struct Held {
    job: Job,
    made_from: NewJob,
    /// The pod that a fault has struck. Others are left out, unless they restart in place.
    pod: Option<Pod>,
    worker: Option<Pod>,
}

impl Held {
    fn is_running(&self) -> bool {
        self.job.end.is_none() && self.pod.is_none()
    }

    fn body(&self) -> Value {
        let mut body = self.made_from.body();
        body["metadata"]["uid"] = (*self.job.id.uid).into();
        body
    }
}

impl Model {
    /// Starts a set that admission has passed.
    pub(super) fn start(mut set: JobSet, mut settings: Settings) -> anyhow::Result<Self> {
        let now = Timestamp::constant(1_800_000_000, 0);
        (settings.pace_progress, settings.direct_teardown) = (false, false);
        (set.metadata.uid, set.metadata.resource_version) = (Some("set".into()), Some("1".into()));
        let mut tracker = Tracker::default();
        tracker.observe_set(set);
        let mut model = Self {
            tracker,
            settings,
            now,
            wake_at: None,
            version: 1,
            jobs: BTreeMap::new(),
            verdicts: Vec::new(),
            deleted: Vec::new(),
        };
        model.settle()?;
        Ok(model)
    }

    pub(super) fn set(&self) -> anyhow::Result<Arc<JobSet>> {
        self.tracker.set().cloned().context("the set is gone")
    }

    pub(super) fn is_over(&self) -> bool {
        self.tracker
            .set()
            .is_none_or(|set| set.status.as_ref().is_some_and(|status| status.terminal_state.is_some()))
    }

    pub(super) fn is_running(&self, job: &str) -> bool {
        self.jobs.get(job).is_some_and(Held::is_running)
    }

    /// Makes passes until the planner has nothing more to do at this moment.
    pub(super) fn settle(&mut self) -> anyhow::Result<()> {
        for _ in 0..MAX_PASSES {
            let mut requests = self.tracker.plan(&self.settings, self.now).requests;
            let quiet = requests.is_empty();
            while let Some(request) = requests.pop() {
                let reply = self.answer(&request)?;
                let settled = self.tracker.settle(request, reply, self.now);
                requests.extend(settled.requests);
                self.verdicts.extend(
                    settled
                        .saved
                        .into_iter()
                        .flat_map(|saved| saved.verdicts)
                        .map(|verdict| (self.now, verdict)),
                );
            }
            let (next, wake_at) = self.tracker.finish();
            self.wake_at = wake_at.filter(|time| *time > self.now);
            if quiet && next != Next::Now && !self.run_agents()? {
                return Ok(());
            }
        }
        bail!("the simulation does not come to rest")
    }

    /// Lets time pass, but no further than to a verdict or the end of the set.
    pub(super) fn wait(&mut self, time: SignedDuration) -> anyhow::Result<()> {
        let (end, verdicts) = (
            self.now.checked_add(time).context("the simulation has run out of calendar")?,
            self.verdicts.len(),
        );
        while self.now < end && !self.is_over() && self.verdicts.len() == verdicts {
            self.now = self.wake_at.map_or(end, |wake| wake.min(end));
            self.settle()?;
        }
        Ok(())
    }

    /// Lets the running Jobs of the chosen entries succeed, and returns whether there were any.
    pub(super) fn succeed(&mut self, chosen: impl Fn(&str) -> bool) -> anyhow::Result<bool> {
        let before = self.version;
        for held in
            self.jobs.values_mut().filter(|held| held.is_running() && chosen(&held.made_from.origin.entry))
        {
            self.version += 1;
            let job = &mut held.job;
            (job.end, job.finished, job.active, job.ready, job.version) =
                (Some(JobEnd::Succeeded), true, 0, 0, self.version);
            self.tracker.observe_job(job.clone(), self.now);
        }
        let any = self.version > before;
        self.settle()?;
        Ok(any)
    }

    /// Inflicts a fault on a running Job. The planner sees it at the next [`Self::settle`].
    pub(super) fn strike(&mut self, name: &str, fault: &Fault) -> anyhow::Result<Ending> {
        let body = self.jobs.get(name).context("the Job is not running")?.body();
        let ending = kubernetes::ending(&body, fault, self.restarts_in_place())?;
        if let Ending::InPlace = ending {
            self.start_agent(name, Some(fault))?;
            return Ok(ending);
        }
        let mut held = self.jobs.remove(name).context("the Job is not running")?;
        self.remove_worker(&mut held);
        self.version += 1;
        if let PodFault::Stuck(_) = fault.pod {
            // A Job that has been ready is safe from its startup deadline, so a twin takes its place.
            self.tracker.job_deleted(held.job.clone(), self.now);
            (held.job.id.uid, held.job.was_ready) = (self.version.to_string().into(), false);
            (held.job.ready, held.job.start_time) = (0, Some(self.now));
        } else if let Ending::Failed { reason, message, .. } = &ending {
            let mut failure = JobFailure::default();
            (failure.time, failure.reason, failure.message) =
                (Some(self.now), (*reason).into(), message.clone());
            let job = &mut held.job;
            (job.end, job.finished, job.active, job.ready) =
                (Some(JobEnd::Failed(Box::new(failure))), true, 0, 0);
        }
        if !matches!(ending, Ending::Ignored { .. }) {
            held.job.version = self.version;
            let pod: Child<Pod> = self.store(kubernetes::pod(&held.body(), fault, self.now)?)?;
            self.tracker.observe_job(held.job.clone(), self.now);
            self.tracker.observe_pod(pod.view.clone());
            held.pod = Some(pod.view);
        }
        self.jobs.insert(name.into(), held);
        Ok(ending)
    }

    /// Gives a new object what the API server would.
    fn store<T: for<'de> Deserialize<'de>>(&mut self, mut object: Value) -> anyhow::Result<T> {
        self.version += 1;
        for field in ["uid", "resourceVersion"] {
            object["metadata"][field] = self.version.to_string().into();
        }
        if let Some(metadata) = object["metadata"].as_object_mut() {
            metadata.retain(|_, value| !value.is_null());
        }
        Ok(T::deserialize(object)?)
    }

    fn answer(&mut self, request: &Request) -> anyhow::Result<Reply> {
        let absent = || Reply::Refused(Refusal::NotFound, String::new());
        self.version += 1;
        Ok(match request {
            Request::GetSet => Reply::Set(Box::new(JobSet::clone(&*self.set()?))),
            Request::SaveStatus(_) => Reply::Version(self.version.to_string()),
            Request::CreateService(body) => Reply::Service(self.store(body.clone())?),
            Request::CreateClaim(_, body) => Reply::Claim(self.store(body.clone())?),
            Request::GetService(_) | Request::GetClaim(..) => absent(),
            Request::CreateJob(new) => {
                let mut made: Child<Job> = self.store(new.body())?;
                let job = &mut made.view;
                job.start_time = Some(self.now);
                (job.active, job.ready) = (job.parallelism.unwrap_or(1), job.parallelism.unwrap_or(1));
                self.tracker.observe_job(job.clone(), self.now);
                self.jobs.insert(
                    new.name.clone(),
                    Held { job: job.clone(), made_from: new.clone(), pod: None, worker: None },
                );
                Reply::Job(Box::new(made))
            }
            Request::GetJob(name) => self.jobs.get(name).map_or_else(absent, |held| reply(&held.job)),
            Request::EditJob(id, edit) => {
                let Some(Held { job, .. }) = self.jobs.get_mut(&id.name) else { return Ok(absent()) };
                match edit {
                    JobEdit::Suspend => (job.suspend, job.halted, job.active) = (true, true, 0),
                    JobEdit::Expire(_) => job.has_ttl = true,
                    JobEdit::LatchReady => job.was_ready = true,
                    other => bail!("the simulation has no model of {other:?}"),
                }
                job.version = self.version;
                self.tracker.observe_job(job.clone(), self.now);
                reply(job)
            }
            Request::DeleteJob(id) => {
                let Some(Held { job, pod, worker, .. }) = self.jobs.remove(&id.name) else {
                    return Ok(absent());
                };
                pod.or(worker).and_then(|pod| self.tracker.pod_deleted(pod));
                self.tracker.job_deleted(job, self.now);
                self.deleted.push(id.name.clone());
                Reply::Done
            }
            Request::ListEvidence(ids) => {
                Reply::Pods(ids.iter().filter_map(|id| self.jobs.get(&id.name)?.pod.clone()).collect())
            }
            Request::ListPods => Reply::Pods(
                self.jobs.values().filter_map(|held| held.pod.clone().or(held.worker.clone())).collect(),
            ),
            Request::DeleteSet(_) => Reply::Done,
            other => bail!("the simulation has no model of {other:?}"),
        })
    }
}

fn reply(job: &Job) -> Reply {
    Reply::Job(Box::new(Child { namespace: String::new(), set: Some("set".into()), view: job.clone() }))
}
