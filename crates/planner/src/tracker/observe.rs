//! Taking in what the watches show.

use std::sync::Arc;

use jiff::Timestamp;
use jobset_api::{JobSet, keys, names};

use super::known::{Holder, KnownJob, KnownService, Source, Subject};
use super::{Change, Doubt, Tracker};
use crate::{InPlaceAttempt, Job, Kind, Pod, Service, Uid};

/// For how many unknown Jobs evidence is kept. Most have gone, and nothing else would clear it.
const MAX_AWAITED: usize = 64;

fn version(set: &JobSet) -> u64 {
    set.metadata.resource_version.as_deref().and_then(|text| text.parse().ok()).unwrap_or(0)
}

impl Tracker {
    /// Takes in a version of the set, unless a later one is known.
    pub fn observe_set(&mut self, mut set: JobSet) -> Option<Change> {
        let meta = &mut set.metadata;
        (meta.managed_fields, meta.labels, meta.owner_references, meta.finalizers) = (None, None, None, None);
        let read = [keys::POLICY, keys::EXCLUSIVE_TOPOLOGY, keys::NODE_SELECTOR_STRATEGY];
        meta.annotations.iter_mut().for_each(|all| all.retain(|key, _| read.contains(&key.as_str())));
        meta.annotations.take_if(|all| all.is_empty());

        let change = match &self.set {
            Some(known) if version(&set) <= version(known) => return None,
            Some(known) if set.spec.is_suspended() && !known.spec.is_suspended() => Change::Urgent,
            Some(known)
                if set.spec == known.spec && set.metadata.annotations == known.metadata.annotations =>
            {
                Change::Progress
            }
            None if set.spec.is_suspended()
                || set.status.as_ref().is_some_and(|s| s.terminal_state.is_some()) =>
            {
                // A set that was suspended while no controller ran may still have Jobs to stop.
                let stopped =
                    set.status.as_ref().is_none_or(|s| s.start_time.is_none() || s.terminal_state.is_some());
                if stopped { Change::Progress } else { Change::Urgent }
            }
            _ => Change::Spec,
        };
        self.set = Some(Arc::new(set));
        Some(change)
    }

    /// Takes in a Job that the set controls.
    pub fn observe_job(&mut self, job: Job, now: Timestamp) -> Option<Change> {
        self.take_job(job, Source::Watch, now)
    }

    pub(super) fn take_job(&mut self, job: Job, source: Source, now: Timestamp) -> Option<Change> {
        let Some(known) =
            self.known.jobs.get_mut(&job.id.name).filter(|known| known.job.id.uid == job.id.uid)
        else {
            let newer = |known: &KnownJob| known.job.version > job.version;
            let deleted = source == Source::Reply
                && self.running.as_ref().is_some_and(|r| r.deleted.contains(&job.id.uid));
            if deleted || self.known.jobs.get(&job.id.name).is_some_and(newer) {
                return None;
            }
            let change = if job.failure().is_some() { Change::Urgent } else { Change::Progress };
            self.known.setbacks.remove(&Subject::NewJob(job.id.name.clone()));
            self.doubt(Doubt::IfAhead);
            if let Some(predecessor) = self.known.jobs.insert(KnownJob::new(job, source, now)) {
                self.known.tidy_pods(&predecessor.job.id.uid);
            }
            return Some(change);
        };
        if source == Source::Watch {
            known.source = source;
        }
        // A Job whose label was put back has left the watch and come again.
        let returned = job.version > known.job.version && std::mem::take(&mut known.gone);
        if job.version <= known.job.version {
            return known.recall(&job).then_some(Change::Urgent);
        }
        let failed = job.failure().is_some() && known.job.failure().is_none();
        let urgent =
            failed || returned || known.dismissed || (known.quieted && job.halted != known.job.halted);
        known.update(job, now);
        Some(if urgent { Change::Urgent } else { Change::Progress })
    }

    /// A Job has left the watch, or the set's control; `job` is its last state.
    pub fn job_deleted(&mut self, job: Job, now: Timestamp) -> Option<Change> {
        let id = job.id.clone();
        self.take_job(job, Source::Watch, now);
        self.note_deleted(&id.uid);
        let present = self.known.jobs.get(&id.name).is_some_and(|known| known.job.id.uid == id.uid);
        present.then(|| self.drop_job(&id.name))
    }

    pub(super) fn drop_job(&mut self, name: &str) -> Change {
        self.known.census = None;
        let Some(known) = self.known.jobs.get_mut(name) else { return Change::Progress };
        let (uid, succeeded) = (known.job.id.uid.clone(), known.job.has_succeeded());
        let dismissed = known.dismissed;
        // A replica that makes no passes would otherwise keep every finished Job for ever.
        let planning = self.passes > 0
            && !self.retired
            && self.set.as_ref().is_some_and(|set| !set.spec.is_managed_elsewhere());
        if planning && !dismissed && (succeeded || known.job.failure().is_some()) {
            known.gone = true;
        } else {
            self.known.jobs.remove(name);
            self.known.tidy_pods(&uid);
            if !dismissed {
                self.doubt(Doubt::BeforeStarting);
            }
        }
        if succeeded && !dismissed { Change::Progress } else { Change::Urgent }
    }

    /// Takes in a pod that carries the set's UID.
    pub fn observe_pod(&mut self, mut pod: Pod) -> Option<Change> {
        let job = pod.job.clone()?;
        let pods = self.known.pods.entry(job.clone()).or_default();
        pods.origin = pod.origin.take().or(pods.origin.take());
        let (urgent, notable) =
            match pods.present.get_mut(&pod.id.name).filter(|known| known.pod.id.uid == pod.id.uid) {
                Some(known) => {
                    known.source = Source::Watch;
                    if pod.version <= known.pod.version {
                        return known.recall(pod).then_some(Change::Urgent);
                    }
                    let earlier = &known.pod;
                    let in_place =
                        pod.in_place != InPlaceAttempt::Absent || earlier.in_place != InPlaceAttempt::Absent;
                    let step = |pod: &Pod| (pod.in_place, pod.restarts, pod.is_live());
                    let changes = (
                        in_place && step(&pod) != step(earlier),
                        pod.obstacle != earlier.obstacle
                            || pod.deletion != earlier.deletion
                            || pod.phase != earlier.phase,
                    );
                    known.update(pod);
                    changes
                }
                None => {
                    let pod = pods.admit(pod);
                    (pod.in_place != InPlaceAttempt::Absent, pod.obstacle.is_some() || pod.deletion.is_some())
                }
            };
        if urgent || self.is_ending(&job) {
            Some(Change::Urgent)
        } else {
            notable.then_some(Change::Progress)
        }
    }

    /// A pod has left the watch, or its Job; `pod` is its last state.
    pub fn pod_deleted(&mut self, pod: Pod) -> Option<Change> {
        let id = pod.id.clone();
        // A pod that was orphaned no longer names the Job under which it is filed.
        let filed = || self.known.pods.iter().find(|(_, pods)| pods.present.contains_key(&id.name));
        let job = pod.job.clone().or_else(|| filed().map(|(job, _)| job.clone()))?;
        self.observe_pod(pod);
        self.drop_pod(&job, &id.name)
    }

    fn drop_pod(&mut self, job: &Uid, name: &str) -> Option<Change> {
        self.known.census = None;
        let (ending, needed) =
            (self.is_ending(job), self.job_of(job).map(|known| !known.job.has_succeeded()));
        let pods = self.known.pods.get_mut(job)?;
        let known = pods.present.swap_remove(name)?;
        if needed == Some(true) {
            pods.depart(known.pod);
        } else if needed.is_none() && (known.pod.failure.is_some() || !pods.departed.is_empty()) {
            pods.depart(known.pod);
            self.await_job(job);
        } else {
            pods.departed.clear();
            if self.job_of(job).is_none_or(|known| !known.job.terminating) {
                self.known.tidy_pods(job);
            }
        }
        Some(if ending { Change::Urgent } else { Change::Progress })
    }

    /// Keeps the evidence of a Job that is not known: it has gone, or its watch is behind.
    fn await_job(&mut self, job: &Uid) {
        let awaited = &mut self.known.awaited;
        if !awaited.contains(job) {
            awaited.push_back(job.clone());
        }
        let oldest = (awaited.len() > MAX_AWAITED).then(|| awaited.pop_front()).flatten();
        if let Some(oldest) = oldest.filter(|oldest| self.job_of(oldest).is_none()) {
            self.known.tidy_pods(&oldest);
        }
    }

    fn job_of(&self, uid: &Uid) -> Option<&KnownJob> {
        let origin = self.known.pods.get(uid)?.origin.as_ref()?;
        let name = names::job(self.set.as_ref()?.metadata.name.as_deref()?, &origin.entry, origin.index);
        self.known.jobs.get(name.as_str()).filter(|known| known.job.id.uid == *uid)
    }

    /// Whether a restart may be waiting on the pods of this Job.
    fn is_ending(&self, job: &Uid) -> bool {
        self.job_of(job).is_none_or(|known| known.job.terminating || known.job.failure().is_some())
    }

    /// Takes in a Service that the set controls.
    pub fn observe_service(&mut self, service: Service) -> Option<Change> {
        let holder = Holder::Ours(Source::Watch);
        let earlier =
            self.known.service.replace(KnownService { name: service.name, uid: service.uid, holder });
        earlier.is_none_or(|known| matches!(known.holder, Holder::Foreign { .. })).then_some(Change::Progress)
    }

    /// A Service has left the watch, or the set's control.
    pub fn service_deleted(&mut self, service: &Service) -> Option<Change> {
        self.note_deleted(&service.uid);
        self.known.service.take_if(|known| known.uid == service.uid).map(|_| Change::Spec)
    }

    fn note_deleted(&mut self, uid: &Uid) {
        if let Some(running) = &mut self.running {
            running.deleted.insert(uid.clone());
        }
    }

    /// The watch on Jobs, pods or Services starts to list them all again.
    pub fn begin_relist(&mut self, kind: Kind) {
        let Self { known, .. } = self;
        let age = |source: &mut Source| {
            if *source == Source::Watch {
                *source = Source::EarlierWatch;
            }
        };
        match (kind, known.service.as_mut().map(|service| &mut service.holder)) {
            (Kind::Job, _) => known.jobs.values_mut().for_each(|job| age(&mut job.source)),
            (Kind::Pod, _) => known
                .pods
                .values_mut()
                .flat_map(|pods| pods.present.values_mut())
                .for_each(|pod| age(&mut pod.source)),
            // Asking for a Service that exists is harmless, so one known only by an answer goes too.
            (Kind::Service, Some(Holder::Ours(source))) => *source = Source::EarlierWatch,
            _ => {}
        }
    }

    /// That list has ended, so what it did not show is gone. Call it after the first list too.
    pub fn end_relist(&mut self, kind: Kind) -> Option<Change> {
        match kind {
            Kind::Job => {
                // Another leader may have run and recorded a Job that was never seen here.
                self.doubt(Doubt::BeforeStarting);
                let unseen = self
                    .known
                    .jobs
                    .iter()
                    .filter(|(_, known)| known.source == Source::EarlierWatch && !known.gone);
                let unseen: Vec<_> = unseen.map(|(name, _)| name.clone()).collect();
                unseen.iter().map(|name| self.drop_job(name)).max()
            }
            Kind::Pod => {
                let all = self
                    .known
                    .pods
                    .iter()
                    .flat_map(|(job, pods)| pods.present.iter().map(move |pod| (job, pod)));
                let unseen = all.filter(|(_, (_, known))| known.source == Source::EarlierWatch);
                let unseen: Vec<_> = unseen.map(|(job, (name, _))| (job.clone(), name.clone())).collect();
                unseen.iter().filter_map(|(job, name)| self.drop_pod(job, name)).max()
            }
            Kind::Service => self
                .known
                .service
                .take_if(|known| known.holder == Holder::Ours(Source::EarlierWatch))
                .map(|_| Change::Spec),
            Kind::JobSet | Kind::PersistentVolumeClaim => None,
        }
    }
}
