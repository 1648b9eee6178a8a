//! A set and its children at one moment, and what a new controller makes of them.

use jiff::{SignedDuration, Timestamp};
use jobset_api::keys;
use jobset_planner::{Child, Job, Pod, Reply, Request, Settings, Tracker};
use serde_json::{Value, json};

/// A time, in seconds from the moment of the pass.
pub(crate) fn at(seconds: i64) -> Timestamp {
    Timestamp::constant(1_800_000_000, 0) + SignedDuration::from_secs(seconds)
}

/// What a Job's status says.
#[derive(Clone, Copy, Debug)]
pub(crate) enum State {
    Starting,
    Ready,
    Suspended,
    /// `SuccessCriteriaMet` alone.
    Succeeding,
    Complete,
    /// `FailureTarget` alone.
    Failing,
    Failed,
    FailedWhileSuspended,
}

/// The set is called `js`. Its Jobs are named here without that prefix, as `w-0`.
#[derive(Clone)]
pub(crate) struct Scene {
    set: Value,
    jobs: Vec<Value>,
    pods: Vec<Value>,
    /// The Jobs on the server, if the watch is behind it.
    stored_jobs: Option<Vec<Value>>,
}

/// The result of one pass.
pub(crate) struct Planned {
    /// Every write but that of the status, such as `create w-0`, sorted.
    pub(crate) writes: Vec<String>,
    /// The status after the pass.
    pub(crate) status: Value,
    pub(crate) saves: bool,
    pub(crate) wake_at: Option<Timestamp>,
}

impl Scene {
    /// `entries` are names and sizes, and `rest` is the rest of the spec.
    pub(crate) fn new(entries: &[(&str, u32)], mut rest: Value) -> Self {
        let template = json!({"spec": {"template": {"spec": {"containers": [{"name": "main"}]}}}});
        let entry =
            |(name, size): &(&str, u32)| json!({"name": name, "replicas": size, "template": template});
        rest["replicatedJobs"] = entries.iter().map(entry).collect();
        let set = json!({
            "apiVersion": "jobset.x-k8s.io/v1alpha2", "kind": "JobSet",
            "metadata": {"name": "js", "namespace": "ns", "uid": "set", "resourceVersion": "1"},
            "spec": rest,
            "status": {"startTime": at(-100), "executionAttempts": 0},
        });
        Self { set, jobs: Vec::new(), pods: Vec::new(), stored_jobs: None }
    }

    /// Sets a field of the JobSet, given its parent's JSON pointer.
    pub(crate) fn with(mut self, parent: &str, field: &str, value: Value) -> Self {
        self.set.pointer_mut(parent).unwrap()[field] = value;
        self
    }

    /// Adds Jobs of the first attempt.
    pub(crate) fn jobs(self, jobs: &[(&str, State)]) -> Self {
        jobs.iter().fold(self, |scene, (name, state)| scene.job(name, *state, (0, 0)))
    }

    /// Adds a Job, in this attempt of the set and of its index.
    pub(crate) fn job(mut self, name: &str, state: State, attempt: (u32, u32)) -> Self {
        let holds = |kinds: &[&str]| {
            let one = |kind| json!({"type": kind, "status": "True", "reason": "BackoffLimitExceeded", "lastTransitionTime": at(-1)});
            json!({"conditions": kinds.iter().map(one).collect::<Value>()})
        };
        let status = match state {
            State::Starting => json!({"active": 1, "startTime": at(-100)}),
            State::Ready => json!({"active": 1, "ready": 1, "startTime": at(-100)}),
            State::Suspended => holds(&["Suspended"]),
            State::Succeeding => holds(&["SuccessCriteriaMet"]),
            State::Complete => holds(&["SuccessCriteriaMet", "Complete"]),
            State::Failing => holds(&["FailureTarget"]),
            State::Failed | State::FailedWhileSuspended => holds(&["FailureTarget", "Failed"]),
        };
        let suspend = matches!(state, State::Suspended | State::FailedWhileSuspended);
        let metadata = child(&format!("js-{name}"), name, attempt, ("JobSet", "js", "set"));
        self.jobs.push(json!({"metadata": metadata, "spec": {"suspend": suspend}, "status": status}));
        self
    }

    /// Adds a pod of a first attempt, on `node-1`. `extra` goes into its metadata.
    pub(crate) fn pod(mut self, job: &str, index: u32, extra: Value, status: Value) -> Self {
        let owner = format!("js-{job}");
        let mut metadata = child(&format!("{owner}-{index}"), job, (0, 0), ("Job", &owner, &owner));
        metadata["annotations"] = json!({"batch.kubernetes.io/job-completion-index": index.to_string()});
        metadata.as_object_mut().unwrap().extend(extra.as_object().unwrap().clone());
        self.pods.push(json!({"metadata": metadata, "spec": {"nodeName": "node-1"}, "status": status}));
        self
    }

    /// The scene once this pass's status is stored.
    pub(crate) fn after_saving(self) -> Self {
        let status = self.plan().status;
        self.with("", "status", status)
    }

    /// The server has these Jobs by now, but the watch has not shown that.
    pub(crate) fn unseen(self, jobs: &[(&str, State)]) -> Self {
        let mut stored = self.clone().without_jobs().jobs(jobs).jobs;
        stored.iter_mut().for_each(|job| job["metadata"]["resourceVersion"] = json!("3"));
        Self { stored_jobs: Some(stored), ..self }
    }

    pub(crate) fn without_jobs(self) -> Self {
        Self { jobs: Vec::new(), ..self }
    }

    pub(crate) fn plan(&self) -> Planned {
        self.plan_at(0)
    }

    /// Plans with a new tracker. A pass that reads past the cache is answered, and the next one counts.
    pub(crate) fn plan_at(&self, seconds: i64) -> Planned {
        let (mut tracker, mut settings, now) = (Tracker::default(), Settings::default(), at(seconds));
        settings.pace_progress = false;
        let pods = || self.pods.iter().map(view::<Pod>);
        tracker.observe_set(serde_json::from_value(self.set.clone()).unwrap());
        self.jobs.iter().for_each(|job| _ = tracker.observe_job(view::<Job>(job), now));
        pods().for_each(|pod| _ = tracker.observe_pod(pod));

        let answer = |request: &Request| match request {
            Request::ListEvidence(_) | Request::ListPods => Some(Reply::Pods(pods().collect())),
            Request::GetSet => Some(Reply::Set(serde_json::from_value(self.set.clone()).unwrap())),
            Request::GetJob(name) => {
                let mut stored = self.stored_jobs.as_ref().unwrap_or(&self.jobs).iter();
                Some(match stored.find(|job| job["metadata"]["name"] == **name) {
                    Some(job) => Reply::Job(serde_json::from_value(job.clone()).unwrap()),
                    None => Reply::from_error(404, "NotFound", ""),
                })
            }
            _ => None,
        };
        let mut requests = tracker.plan(&settings, now).requests;
        for _ in 0..3 {
            let Some((read, reply)) = requests.iter().find_map(|read| Some((read, answer(read)?))) else {
                break;
            };
            tracker.settle(read.clone(), reply, now);
            tracker.finish();
            requests = tracker.plan(&settings, now).requests;
        }
        let (status, wake_at) = (self.set["status"].clone(), tracker.finish().1);
        let mut planned = Planned { writes: Vec::new(), status, saves: false, wake_at };
        for request in requests {
            match request {
                Request::SaveStatus(save) => (planned.status, planned.saves) = (json!(save.status), true),
                other => planned.writes.push(describe(&other).replace("js-", "")),
            }
        }
        planned.writes.sort();
        planned
    }
}

impl Planned {
    /// The reason of the condition that ended the set, or else its phase.
    pub(crate) fn state(&self) -> &str {
        let ended = self.status["terminalState"].is_string();
        (if ended { &self.status["conditions"][0]["reason"] } else { &self.status["phase"] })
            .as_str()
            .unwrap()
    }
}

fn view<T>(object: &Value) -> T
where
    Child<T>: serde::de::DeserializeOwned,
{
    serde_json::from_value::<Child<T>>(object.clone()).unwrap().view
}

/// The metadata of a Job or a pod, whose UID is its name.
fn child(name: &str, job: &str, attempt: (u32, u32), (kind, owner, uid): (&str, &str, &str)) -> Value {
    let (entry, index) = job.rsplit_once('-').unwrap();
    json!({
        "name": name, "uid": name, "resourceVersion": "2", "creationTimestamp": at(-100),
        "ownerReferences": [{"kind": kind, "name": owner, "uid": uid, "controller": true}],
        "labels": {
            keys::JOBSET_NAME: "js", keys::JOBSET_UID: "set", keys::REPLICATED_JOB_NAME: entry, keys::JOB_INDEX: index,
            keys::RESTART_ATTEMPT: attempt.0.to_string(), keys::JOB_RESTART_ATTEMPT: attempt.1.to_string(),
        },
    })
}

fn describe(request: &Request) -> String {
    match request {
        Request::CreateJob(job) if job.suspend => format!("create {} suspended", job.name),
        Request::CreateJob(job) => format!("create {}", job.name),
        Request::DeleteJob(job) => format!("delete {}", job.name),
        Request::OpenJob(resume) => format!("resume {}", resume.job.name),
        Request::EditJob(job, edit) => format!("{edit:?} {}", job.name).to_lowercase(),
        Request::DeleteSet(_) => "delete the set".into(),
        other => format!("{other:?}"),
    }
}
