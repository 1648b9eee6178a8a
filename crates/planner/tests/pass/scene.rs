//! A set and its children at one moment, and what a new controller makes of them.

use jiff::{SignedDuration, Timestamp};
use jobset_api::{JobSet, keys};
use jobset_engine::{Config, Watch};
use jobset_memory_api::{Activity, Cluster, Server};
use jobset_planner::{Request, Verb};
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
    /// `sizes` are the replicated Jobs' names and sizes, and `rest` is the rest of the spec.
    pub(crate) fn new(sizes: &[(&str, u32)], mut rest: Value) -> Self {
        let template = json!({"spec": {"template": {"spec": {"containers": [{"name": "main"}]}}}});
        let replicated_job =
            |(name, size): &(&str, u32)| json!({"name": name, "replicas": size, "template": template});
        rest["replicatedJobs"] = sizes.iter().map(replicated_job).collect();
        let set = json!({
            "apiVersion": "jobset.x-k8s.io/v1alpha2", "kind": "JobSet",
            "metadata": {"name": "js", "namespace": "ns", "uid": "set"},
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
        self.jobs.push(json!({
            "apiVersion": "batch/v1", "kind": "Job",
            "metadata": metadata, "spec": {"suspend": suspend}, "status": status,
        }));
        self
    }

    /// Adds a pod of a first attempt, on `node-1`. `extra` goes into its metadata. A second call for
    /// one index gives that pod's next version.
    pub(crate) fn pod(mut self, job: &str, index: u32, extra: Value, status: Value) -> Self {
        let owner = format!("js-{job}");
        let mut metadata = child(&format!("{owner}-{index}"), job, (0, 0), ("Job", &owner, &owner));
        metadata["annotations"] = json!({"batch.kubernetes.io/job-completion-index": index.to_string()});
        metadata["labels"][keys::JOB_KEY] = jobset_api::names::job_key("ns", &owner).into();
        json_patch::merge(&mut metadata, &extra);
        self.pods.push(json!({
            "apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": {"nodeName": "node-1"}, "status": status,
        }));
        self
    }

    /// The scene once this pass's status is stored.
    pub(crate) fn after_saving(self) -> Self {
        let status = self.plan().status;
        self.with("", "status", status)
    }

    /// The server has these Jobs by now, but the watch has not shown that.
    pub(crate) fn unseen(self, jobs: &[(&str, State)]) -> Self {
        let stored = self.clone().without_jobs().jobs(jobs).jobs;
        Self { stored_jobs: Some(stored), ..self }
    }

    pub(crate) fn without_jobs(self) -> Self {
        Self { jobs: Vec::new(), ..self }
    }

    pub(crate) fn plan(&self) -> Planned {
        self.plan_at(0)
    }

    /// Plans with a new controller. A pass that reads past the cache is followed by another, and both count.
    pub(crate) fn plan_at(&self, seconds: i64) -> Planned {
        let mut cluster = self.cluster(at(seconds));
        let mut requests = Vec::new();
        for reads in 0.. {
            assert!(reads <= 3, "it reads for ever: {requests:?}");
            let mut has_read = false;
            for activity in cluster.pass().unwrap().unwrap_or_default() {
                match activity {
                    Activity::Request(request, _) if is_read(&request) => has_read = true,
                    Activity::Request(request, _) => requests.push(request),
                    _ => {}
                }
            }
            if !has_read {
                break;
            }
        }
        let status = self.set["status"].clone();
        let mut planned = Planned { writes: Vec::new(), status, saves: false, wake_at: cluster.next_wake() };
        for request in requests {
            match request {
                Request::SaveStatus(_) => planned.saves = true,
                Request::ResumeJob(..) => {}
                other => planned.writes.push(describe(&other).replace("js-", "")),
            }
        }
        if let Some(set) = cluster.server.get("JobSet", "ns", "js") {
            planned.status = Value::clone(&set.status);
        }
        planned.writes.sort();
        planned
    }

    /// A controller whose watches have shown the scene, and that has made no pass yet.
    fn cluster(&self, now: Timestamp) -> Cluster {
        let mut config = Config::default();
        config.settings.pace_progress = false;
        let mut cluster = Cluster::new(Server::new(now), config);
        for object in [&self.set].into_iter().chain(&self.jobs).chain(&self.pods) {
            cluster.server.put(object.clone()).unwrap();
        }
        cluster.deliver();
        if let Some(stored) = &self.stored_jobs {
            cluster.stalled.push(Watch::Jobs);
            for job in cluster.server.list("Job").cloned().collect::<Vec<_>>() {
                if !stored.iter().any(|stored| stored["metadata"]["name"] == *job.name) {
                    cluster.server.remove(&job);
                }
            }
            for job in stored {
                cluster.server.put(job.clone()).unwrap();
            }
        }
        cluster
    }
}

impl Planned {
    /// The reason of the condition that ended the set, or else its phase.
    pub(crate) fn state(&self) -> &str {
        let state = match &self.status["terminalState"] {
            Value::Null => &self.status["phase"],
            ended => {
                let mut conditions = self.status["conditions"].as_array().unwrap().iter();
                &conditions.find(|condition| condition["type"] == *ended).unwrap()["reason"]
            }
        };
        state.as_str().unwrap()
    }
}

/// A resume begins with a read, but counts as the write that it leads to.
fn is_read(request: &Request) -> bool {
    request.call(&JobSet::default()).verb == Verb::Get && !matches!(request, Request::OpenJob(_))
}

/// The metadata of a Job or a pod, whose UID is its name.
fn child(name: &str, job: &str, attempt: (u32, u32), (kind, owner, uid): (&str, &str, &str)) -> Value {
    let (replicated_job, index) = job.rsplit_once('-').unwrap();
    json!({
        "name": name, "uid": name, "namespace": "ns", "creationTimestamp": at(-100),
        "ownerReferences": [{"kind": kind, "name": owner, "uid": uid, "controller": true}],
        "labels": {
            keys::JOBSET_NAME: "js", keys::JOBSET_UID: "set", keys::REPLICATED_JOB_NAME: replicated_job,
            keys::JOB_INDEX: index,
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
