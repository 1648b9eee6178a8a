//! Taking in what the watches show.

use std::sync::Arc;

use jiff::Timestamp;
use jobset_api::{ExtendedJobSet, JobSet, SpecExtensions, StatusExtensions, keys, names};

use super::{Change, LiveRead, Tracker};
use crate::cache::{CachedJob, Content, Holder, OwnedObject, Presence, Source, StoppedByUs, Target};
use crate::{InPlaceAttempt, Job, Kind, Pod, Service, Uid};

/// For how many unknown Jobs evidence is kept. Most have gone, and nothing else would clear it.
const MAX_UNKNOWN_JOBS: usize = 64;

/// The only annotations of a set that a pass reads.
const READ_ANNOTATIONS: &[&str] =
    &[keys::POLICY, keys::RESTART, keys::STOP, keys::EXCLUSIVE_TOPOLOGY, keys::NODE_SELECTOR_STRATEGY];

fn version(set: &JobSet) -> u64 {
    set.metadata.resource_version.as_deref().and_then(|text| text.parse().ok()).unwrap_or(0)
}

fn drop_unread_metadata(set: &mut JobSet) {
    let meta = &mut set.metadata;
    (meta.managed_fields, meta.owner_references, meta.finalizers) = (None, None, None);
    if let Some(labels) = &mut meta.labels {
        labels.retain(|key, _| key == keys::KUEUE_QUEUE_NAME);
    }
    meta.labels.take_if(|labels| labels.is_empty());
    if let Some(annotations) = &mut meta.annotations {
        annotations.retain(|key, _| READ_ANNOTATIONS.contains(&key.as_str()));
    }
    meta.annotations.take_if(|annotations| annotations.is_empty());
}

/// How pressing the first pass over a set is.
fn first_change(set: &JobSet) -> Change {
    let status = set.status.as_ref();
    if status.is_some_and(|status| status.terminal_state.is_some()) {
        Change::Progress
    } else if !set.spec.is_suspended() {
        Change::Spec
    } else if status.is_some_and(|status| status.start_time.is_some()) {
        // It was suspended while no controller ran, and may still have Jobs to stop.
        Change::Urgent
    } else {
        Change::Progress
    }
}

impl Tracker {
    /// Takes in a version of the set, unless a later one is known.
    pub fn observe_extended_set(&mut self, set: ExtendedJobSet) -> Option<Change> {
        self.take_set(set.base, set.spec, Some(set.status))
    }

    pub(crate) fn take_set(
        &mut self,
        mut set: JobSet,
        spec: SpecExtensions,
        status: Option<StatusExtensions>,
    ) -> Option<Change> {
        drop_unread_metadata(&mut set);
        let spec = (spec != SpecExtensions::default()).then(|| Box::new(spec));
        let change = match &self.set {
            None => first_change(&set),
            Some(cached) if version(&set) <= version(cached) => return None,
            Some(cached) if set.spec.is_suspended() && !cached.spec.is_suspended() => Change::Urgent,
            Some(cached) => {
                let same = set.spec == cached.spec
                    && spec == self.spec_extensions
                    && set.metadata.annotations == cached.metadata.annotations;
                if same { Change::Progress } else { Change::Spec }
            }
        };
        if change != Change::Progress {
            self.parsed = None;
        }
        self.set = Some(Arc::new(set));
        self.spec_extensions = spec;
        self.take_status_extensions(status);
        Some(change)
    }

    pub(super) fn take_status_extensions(&mut self, status: Option<StatusExtensions>) {
        let kept = status.as_ref().map_or(&[][..], |status| &status.kept_pods);
        self.children.deleted_kept_pods.retain(|uid| kept.iter().any(|pod| pod.uid == **uid));
        self.children.hold_evidence(status.as_ref().is_some_and(|status| !status.incidents.is_empty()));
        self.status_extensions = status;
    }

    /// Something has changed about a node that the set has a pod on.
    pub fn node_changed(&mut self, _node: &str) -> Option<Change> {
        let finished = self.set.as_ref()?.status.as_ref()?.terminal_state.is_some();
        Some(if finished { Change::Progress } else { Change::Urgent })
    }

    /// Takes in a Job that the set controls.
    pub fn observe_job(&mut self, job: Job, now: Timestamp) -> Option<Change> {
        self.take_job(job, Source::Watch, now)
    }

    pub(super) fn take_job(&mut self, job: Job, source: Source, now: Timestamp) -> Option<Change> {
        let Some(cached) = self.children.jobs.find_mut(&job.id) else {
            return self.take_new_job(job, source, now);
        };
        if source == Source::Watch {
            cached.source = source;
        }
        let dates_failure =
            source == Source::Watch && job.failure().is_some() && cached.failed_version.is_none();
        if dates_failure {
            cached.failed_version = Some(job.version);
        }
        if job.version <= cached.job.version {
            return (cached.take_earlier_version(&job) || dates_failure).then_some(Change::Urgent);
        }
        let has_just_failed = job.failure().is_some() && cached.job.failure().is_none();
        if has_just_failed && let Some(pass) = &mut self.pass {
            pass.failed.insert(job.id.uid.clone());
        }
        let teardown_waits = match cached.stopped_by_us {
            StoppedByUs::No => false,
            StoppedByUs::Suspended => job.halted != cached.job.halted,
            StoppedByUs::Deleted => true,
        };
        let urgent = has_just_failed || dates_failure || teardown_waits || cached.is_tombstone();
        cached.update(job, now);
        Some(if urgent { Change::Urgent } else { Change::Progress })
    }

    fn take_new_job(&mut self, job: Job, source: Source, now: Timestamp) -> Option<Change> {
        let deleted_since = source == Source::Reply && self.was_deleted_during_pass(&job.id.uid);
        let replaced_since =
            self.children.jobs.get(&job.id.name).is_some_and(|cached| cached.job.version > job.version);
        if deleted_since || replaced_since {
            return None;
        }
        let change = if job.failure().is_some() { Change::Urgent } else { Change::Progress };
        self.children.write_failures.remove(&Target::NewJob(job.id.name.clone()));
        self.require_live_read(LiveRead::IfJobIsAhead);
        if let Some(predecessor) = self.children.jobs.insert(CachedJob::new(job, source, now)) {
            self.children.prune_pods(&predecessor.job.id.uid);
        }
        Some(change)
    }

    /// A Job has left the watch, or the set's control; `job` is its last state.
    pub fn job_deleted(&mut self, job: Job, now: Timestamp) -> Option<Change> {
        let id = job.id.clone();
        self.take_job(job, Source::Watch, now);
        self.note_deleted(&id.uid);
        self.children.jobs.find_mut(&id)?;
        Some(self.drop_job(&id.name))
    }

    pub(super) fn drop_job(&mut self, name: &str) -> Change {
        self.children.live_pod_list = None;
        // A replica that makes no passes would otherwise keep every finished Job for ever.
        let is_planning = self.passes > 0
            && !self.retired
            && self.set.as_ref().is_some_and(|set| !set.spec.is_managed_elsewhere());
        let Some(cached) = self.children.jobs.get_mut(name) else { return Change::Progress };
        let succeeded = cached.job.has_succeeded();
        let deleted_by_us = cached.stopped_by_us == StoppedByUs::Deleted;
        if is_planning && !deleted_by_us && (succeeded || cached.job.failure().is_some()) {
            cached.presence = Presence::Tombstone;
        } else {
            let uid = cached.job.id.uid.clone();
            self.children.jobs.remove(name);
            self.children.prune_pods(&uid);
            if !deleted_by_us {
                self.require_live_read(LiveRead::BeforeStartingOrStopping);
            }
        }
        if succeeded && !deleted_by_us { Change::Progress } else { Change::Urgent }
    }

    /// Takes in a pod that carries the set's UID.
    pub fn observe_pod(&mut self, mut pod: Pod) -> Option<Change> {
        let job = pod.job.clone()?;
        let pods = self.children.pods.entry(job.clone()).or_default();
        if let Some(origin) = pod.origin.take() {
            pods.origin = Some(origin);
        }
        let change = match pods.present.get_mut(&pod.id.name).filter(|cached| cached.pod.id.uid == pod.id.uid)
        {
            Some(cached) => {
                cached.source = Source::Watch;
                if pod.version <= cached.pod.version {
                    return cached.take_earlier_version(pod).then_some(Change::Urgent);
                }
                let change = pod_change(&cached.pod, &pod);
                cached.update(pod);
                change
            }
            None => pod_change(&Pod::default(), pods.add(pod)),
        };
        if self.is_ending(&job) { Some(Change::Urgent) } else { change }
    }

    /// A pod has left the watch, or its Job; `pod` is its last state.
    pub fn pod_deleted(&mut self, pod: Pod) -> Option<Change> {
        let name = pod.id.name.clone();
        let job = match &pod.job {
            Some(job) => job.clone(),
            // A pod that has changed hands no longer names the Job under which it is filed.
            None => self.children.pods.iter().find(|(_, pods)| pods.present.contains_key(&name))?.0.clone(),
        };
        self.observe_pod(pod);
        self.drop_pod(&job, &name)
    }

    fn drop_pod(&mut self, job: &Uid, name: &str) -> Option<Change> {
        self.children.live_pod_list = None;
        let change = if self.is_ending(job) { Change::Urgent } else { Change::Progress };
        let owner = self.job_of(job).map(|cached| (cached.job.has_succeeded(), cached.job.terminating));
        let pods = self.children.pods.get_mut(job)?;
        let pod = pods.present.swap_remove(name)?.pod;
        match owner {
            Some((false, _)) => pods.keep_deleted(pod),
            Some((true, _)) if pod.succeeded_under_disruption() => pods.keep_deleted(pod),
            // Teardown takes an empty list of pods to mean that it has seen them all go.
            Some((true, true)) => pods.forget_deleted(),
            None if pod.failure.is_some() || pods.has_deleted() || self.children.held_evidence.is_some() => {
                pods.keep_deleted(pod);
                self.keep_evidence_of_unknown_job(job);
            }
            Some((true, false)) | None => {
                pods.forget_deleted();
                if !pods.has_deleted() {
                    self.children.prune_pods(job);
                }
            }
        }
        Some(change)
    }

    /// The Job has gone, or the Job watch is behind the pod watch and will yet show it as failed.
    fn keep_evidence_of_unknown_job(&mut self, job: &Uid) {
        let unknown = &mut self.children.unknown_jobs;
        if !unknown.contains(job) {
            unknown.push_back(job.clone());
        }
        if unknown.len() > MAX_UNKNOWN_JOBS
            && let Some(oldest) = unknown.pop_front()
            && self.job_of(&oldest).is_none()
        {
            self.children.prune_pods(&oldest);
        }
    }

    fn job_of(&self, uid: &Uid) -> Option<&CachedJob> {
        let origin = self.children.pods.get(uid)?.origin.as_ref()?;
        let name = names::job(self.set.as_ref()?.metadata.name.as_deref()?, &origin.entry, origin.index);
        self.children.jobs.get(name.as_str()).filter(|cached| cached.job.id.uid == *uid)
    }

    /// Whether a restart may be waiting on the pods of this Job.
    fn is_ending(&self, job: &Uid) -> bool {
        self.job_of(job).is_none_or(|cached| cached.job.terminating || cached.job.failure().is_some())
    }

    /// Takes in a Service that the set controls.
    pub fn observe_service(&mut self, service: Service) -> Option<Change> {
        let content = Content::Digest(service.ports_digest);
        let cached = self.children.owned.get(Kind::Service, &service.name);
        let is_news = cached.is_none_or(|cached| !cached.is_ours() || cached.content != content);
        let taken = self.children.owned.update(OwnedObject {
            kind: Kind::Service,
            name: service.name,
            uid: service.uid,
            holder: Holder::Us(Source::Watch),
            read_at: Timestamp::MIN,
            version: service.version,
            content,
        });
        (taken && is_news).then_some(Change::Progress)
    }

    /// A Service has left the watch, or the set's control.
    pub fn service_deleted(&mut self, service: &Service) -> Option<Change> {
        self.owned_deleted(Kind::Service, &service.uid)
    }

    pub(super) fn owned_deleted(&mut self, kind: Kind, uid: &Uid) -> Option<Change> {
        self.note_deleted(uid);
        self.children.owned.remove_if(kind, |object| object.uid == *uid).then_some(Change::Spec)
    }

    fn note_deleted(&mut self, uid: &Uid) {
        if let Some(pass) = &mut self.pass {
            pass.deleted.insert(uid.clone());
        }
    }

    /// The watch on a kind of child starts to list them all again.
    pub fn begin_relist(&mut self, kind: Kind) {
        match kind {
            Kind::Job => {
                for cached in self.children.jobs.values_mut() {
                    cached.source.begin_relist();
                }
            }
            Kind::Pod => {
                for cached in self.children.pods.values_mut().flat_map(|pods| pods.present.values_mut()) {
                    cached.source.begin_relist();
                }
            }
            owned => self.children.owned.begin_relist(owned),
        }
    }

    /// That list has ended, so what it did not show is gone. Call it after the first list too.
    pub fn end_relist(&mut self, kind: Kind) -> Option<Change> {
        match kind {
            Kind::Job => {
                // Another leader may have run and recorded a Job that was never seen here.
                self.require_live_read(LiveRead::BeforeStartingOrStopping);
                let jobs = self.children.jobs.values();
                let unlisted: Vec<_> = jobs
                    .filter(|cached| cached.source == Source::EarlierWatch && !cached.is_tombstone())
                    .map(|cached| cached.job.id.name.clone())
                    .collect();
                unlisted.iter().map(|name| self.drop_job(name)).max()
            }
            Kind::Pod => {
                let mut unlisted = Vec::new();
                for (job, pods) in &self.children.pods {
                    let gone = pods.present.values().filter(|cached| cached.source == Source::EarlierWatch);
                    unlisted.extend(gone.map(|cached| (job.clone(), cached.pod.id.name.clone())));
                }
                unlisted.iter().filter_map(|(job, name)| self.drop_pod(job, name)).max()
            }
            owned => {
                let unlisted = |object: &OwnedObject| object.holder == Holder::Us(Source::EarlierWatch);
                self.children.owned.remove_if(owned, unlisted).then_some(Change::Spec)
            }
        }
    }
}

/// Whether a new version of a running Job's pod is worth a pass.
fn pod_change(earlier: &Pod, pod: &Pod) -> Option<Change> {
    let in_place = pod.in_place != InPlaceAttempt::Absent || earlier.in_place != InPlaceAttempt::Absent;
    let barrier_state = |pod: &Pod| (pod.in_place, pod.restarts, pod.is_live());
    if in_place && barrier_state(pod) != barrier_state(earlier) {
        return Some(Change::Urgent);
    }
    let shows_in_status = pod.obstacle != earlier.obstacle
        || pod.deletion != earlier.deletion
        || pod.phase != earlier.phase
        // Its node may be lost already, and then no event of that Node will come.
        || pod.node != earlier.node
        || pod.failure != earlier.failure
        || pod.orphaned != earlier.orphaned;
    shows_in_status.then_some(Change::Progress)
}
