//! The fixture of one test.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Duration;

use serde_json::{Value, json};

use crate::api::{Api, EVENTS, JOBS, JOBSETS, NAMESPACES, PODS, yaml};
use crate::controller::{Controller, ControllerOptions};
use crate::kubectl::Kubectl;
use crate::mirror::Mirror;
use crate::nodes::{Fate, Node, Nodes};
use crate::object::Object;
use crate::paths::repo_path;
use crate::plane::{ControlPlane, path_flag};
use crate::report::report;
use crate::wait::{MEMORY_PAUSE, REQUEST_PAUSE, poll};

/// How a [`Bed`] differs from the usual one.
pub struct Setup {
    /// A private control plane, in place of the shared one.
    pub plane: Option<Arc<ControlPlane>>,
    /// The namespace to use, in place of a new one.
    pub namespace: Option<String>,
    /// How the controller is started.
    pub controller: ControllerOptions,
    /// Whether the controller is started at once.
    pub start_controller: bool,
    /// The simulated nodes: `node-0` to `node-2` by default. A control plane has one node of each name.
    pub nodes: Vec<Node>,
}

impl Default for Setup {
    fn default() -> Self {
        let nodes = (0..3).map(|n| Node::new(&format!("node-{n}"), &[])).collect();
        Self {
            plane: None,
            namespace: None,
            controller: ControllerOptions::default(),
            start_controller: true,
            nodes,
        }
    }
}

/// A namespace with a controller and simulated nodes of its own.
///
/// A wait that times out panics with the namespace's JobSets, Jobs, pods and Events.
pub struct Bed {
    /// The controller that serves this namespace.
    pub controller: Controller,
    /// The kubelet stand-in.
    pub nodes: Nodes,
    /// Requests in this namespace.
    pub api: Api,
    /// kubectl in this namespace.
    pub kubectl: Kubectl,
    /// Every version of every JobSet.
    pub sets: Mirror,
    /// Every version of every Job.
    pub jobs: Mirror,
    /// Every version of every pod.
    pub pods: Arc<Mirror>,
    /// The control plane.
    pub plane: Arc<ControlPlane>,
}

impl Bed {
    /// A new namespace on the shared control plane, where every pod runs until told otherwise.
    pub async fn new() -> Self {
        Self::with(Setup::default()).await
    }

    /// A bed with four nodes that no other test uses, so that it can change their Node objects.
    ///
    /// Lose at most two. The controller holds back once more than half of the cluster's nodes are lost, and
    /// it counts those of every test.
    pub async fn with_own_nodes() -> Self {
        static COUNT: AtomicU32 = AtomicU32::new(0);
        let pool = COUNT.fetch_add(1, Ordering::Relaxed);
        let nodes = (0..4).map(|n| Node::new(&format!("pool-{pool}-node-{n}"), &[])).collect();
        Self::with(Setup { nodes, ..Setup::default() }).await
    }

    /// A bed that differs from the usual one.
    pub async fn with(setup: Setup) -> Self {
        static COUNT: AtomicU32 = AtomicU32::new(0);
        let plane = match setup.plane {
            Some(plane) => plane,
            None => ControlPlane::shared().await,
        };
        let namespace =
            setup.namespace.unwrap_or_else(|| format!("test-{}", COUNT.fetch_add(1, Ordering::Relaxed)));
        let api = plane.api(&namespace).await;
        api.ensure(NAMESPACES, &json!({"metadata": {"name": namespace}})).await;
        let (sets, jobs, pods) =
            tokio::join!(Mirror::start(&api, JOBSETS), Mirror::start(&api, JOBS), Mirror::start(&api, PODS));
        let pods = Arc::new(pods);
        let nodes = Nodes::start(&api, pods.clone(), setup.nodes, !plane.has_scheduler()).await;
        let controller = Controller::new(&plane, Some(&namespace), setup.controller);
        if setup.start_controller {
            controller.start();
        }
        Self { controller, nodes, kubectl: plane.kubectl(&namespace), api, sets, jobs, pods, plane }
    }

    /// Creates a JobSet from YAML. Other kinds go through `api`, and `kubectl` can apply anything.
    pub async fn create(&self, manifest: &str) -> Value {
        self.api.create(JOBSETS, &yaml(manifest)).await
    }

    /// Applies `examples/NAME.yaml` with kubectl.
    pub async fn apply_example(&self, name: &str) {
        let file = path_flag("filename", &repo_path(&format!("examples/{name}.yaml")));
        self.kubectl.run(&["apply", &file]).await;
    }

    /// Merges `spec` into a JobSet's spec.
    pub async fn edit(&self, set: &str, spec: Value) -> Value {
        self.api.patch(JOBSETS, set, json!({"spec": spec})).await
    }

    /// Waits until `probe` has an answer.
    pub async fn until<T>(&self, what: &str, probe: impl AsyncFnMut() -> Option<T>) -> T {
        self.wait(what, REQUEST_PAUSE, probe).await
    }

    /// Waits until the JobSet passes `test`, and returns it.
    pub async fn until_set(&self, name: &str, what: &str, test: impl Fn(&Value) -> bool) -> Value {
        self.find(&self.sets, &format!("JobSet {name}: {what}"), |set| set.name() == name && test(set)).await
    }

    /// Waits until the Job of that name passes `test`, and returns it.
    pub async fn until_job(&self, name: &str, what: &str, test: impl Fn(&Value) -> bool) -> Value {
        self.find(&self.jobs, &format!("Job {name}: {what}"), |job| job.name() == name && test(job)).await
    }

    /// Waits until some pod passes `test`, and returns it.
    pub async fn until_pod(&self, what: &str, test: impl Fn(&Value) -> bool) -> Value {
        self.find(&self.pods, &format!("a pod: {what}"), test).await
    }

    /// Waits for a JobSet's `status.phase`. Ending in another phase fails at once.
    pub async fn until_phase(&self, name: &str, phase: &str) -> Value {
        let ended = |set: &Value| matches!(set.phase(), "Completed" | "Failed");
        let set = self.until_set(name, phase, |set| set.phase() == phase || ended(set)).await;
        if set.phase() != phase {
            self.fail(&format!("JobSet {name} is {}, not {phase}", set.phase())).await;
        }
        set
    }

    /// Waits for a running pod of `job` in the given attempt (see [`Object::attempt`]).
    pub async fn running(&self, job: &str, attempt: (u32, u32)) -> Value {
        let what = format!("of {job}, running in attempt {attempt:?}");
        self.until_pod(&what, |pod| pod.job() == job && pod.attempt() == attempt && pod.is_running()).await
    }

    /// Waits for a running pod of `job` in the given attempt, gives it a fate, and returns it as it was.
    pub async fn end(&self, job: &str, attempt: (u32, u32), fate: Fate) -> Value {
        let pod = self.running(job, attempt).await;
        self.nodes.set(&pod, fate).await;
        pod
    }

    /// Like [`Bed::end`], with the fate that the pod's own command gives it (see [`Fate::of_command`]).
    pub async fn play(&self, job: &str, attempt: (u32, u32)) -> Value {
        let pod = self.running(job, attempt).await;
        self.nodes.set(&pod, Fate::of_command(&pod)).await;
        pod
    }

    /// The attempts in which a Job of that name was created, in order.
    pub async fn attempts(&self, job: &str) -> Vec<(u32, u32)> {
        self.jobs
            .created()
            .await
            .iter()
            .filter(|made| made.name() == job)
            .map(|made| made.attempt())
            .collect()
    }

    /// The Events about a JobSet, oldest first.
    pub async fn events(&self, set: &str) -> Vec<Value> {
        let mut events = self.api.list(EVENTS).await;
        events.retain(|event| event["regarding"]["kind"] == "JobSet" && event["regarding"]["name"] == set);
        events.sort_by_key(|event| event.time("/eventTime"));
        events
    }

    /// Waits for an Event about a JobSet, and returns the oldest with that reason.
    pub async fn until_event(&self, set: &str, reason: &str) -> Value {
        let probe = async || self.events(set).await.into_iter().find(|event| event["reason"] == reason);
        self.until(&format!("an Event {reason} about {set}"), probe).await
    }

    /// The audit events of the controller's writes in this namespace, refused ones included.
    pub fn writes(&self) -> Vec<Value> {
        let mut requests = self.plane.audit(&self.api.namespace);
        requests.retain(|request| !matches!(request.text("/verb"), "get" | "list" | "watch"));
        requests
    }

    /// Fails the test, printing the state of the namespace.
    pub async fn fail(&self, why: &str) -> ! {
        panic!("{why}\n{}", report(&self.api).await)
    }

    async fn find(&self, mirror: &Mirror, what: &str, test: impl Fn(&Value) -> bool) -> Value {
        let probe = async || mirror.live().into_iter().find(|object| test(object));
        Arc::unwrap_or_clone(self.wait(what, MEMORY_PAUSE, probe).await)
    }

    async fn wait<T>(&self, what: &str, every: Duration, probe: impl AsyncFnMut() -> Option<T>) -> T {
        match poll(every, probe).await {
            Some(answer) => answer,
            None => self.fail(&format!("timed out waiting for {what}")).await,
        }
    }
}
