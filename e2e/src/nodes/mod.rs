//! A stand-in for the kubelet, and for the scheduler where none runs. No container is ever started.

mod command;
mod placement;
mod status;

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use futures::{StreamExt, stream};
use http::Method;
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::task::JoinHandle;

pub use placement::Node;
pub use status::Exit;

use crate::api::{Api, NODES, PODS};
use crate::mirror::Mirror;
use crate::object::Object;
use crate::wait::MEMORY_PAUSE;

/// What happens to a pod.
#[derive(Clone, Debug)]
pub enum Fate {
    /// It runs and is ready.
    Run,
    /// It runs and is not ready.
    Unready,
    /// It runs, and a container ends. Under `OnFailure` a failed container is started again.
    Exit(Exit),
    /// It runs, gets `DisruptionTarget` with this reason, and is deleted at once.
    Disrupt(&'static str),
    /// It is bound, and its containers wait for this reason, such as `ImagePullBackOff`.
    Wait(&'static str),
    /// No node takes it.
    Unschedulable,
}

impl Fate {
    /// The scheduler preempts it.
    pub const PREEMPT: Self = Self::Disrupt("PreemptionByScheduler");

    /// It succeeds.
    pub fn succeed() -> Self {
        Self::exit(0)
    }

    /// Its first container exits with `code`.
    pub fn exit(code: i32) -> Self {
        Self::exit_saying(code, "")
    }

    /// Its first container exits with `code` and a termination message.
    pub fn exit_saying(code: i32, message: &str) -> Self {
        let reason = if code == 0 { "Completed" } else { "Error" };
        Self::Exit(Exit { container: None, code, reason, message: message.to_owned() })
    }

    /// Its first container runs out of memory.
    pub fn oom() -> Self {
        Self::Exit(Exit { container: None, code: 137, reason: "OOMKilled", message: String::new() })
    }
}

type Script = Box<dyn FnMut(&Value) -> Fate + Send>;

/// The simulated nodes of one namespace.
pub struct Nodes {
    kubelet: Arc<Kubelet>,
    task: JoinHandle<()>,
}

impl Nodes {
    /// Registers the nodes and serves the pods of `pods`. Without `bind`, binding is left to a scheduler.
    pub async fn start(api: &Api, pods: Arc<Mirror>, nodes: Vec<Node>, bind: bool) -> Self {
        for node in &nodes {
            api.ensure(NODES, &node.manifest()).await;
        }
        let script: Mutex<Script> = Mutex::new(Box::new(|_| Fate::Run));
        let kubelet =
            Arc::new(Kubelet { api: api.clone(), pods, nodes, bind, script, dead: Mutex::default() });
        Self { task: tokio::spawn(kubelet.clone().serve()), kubelet }
    }

    /// Decides the fate of each new pod from now on. It is asked once per pod, with the node filled in.
    pub fn script(&self, script: impl FnMut(&Value) -> Fate + Send + 'static) {
        *self.kubelet.script.lock() = Box::new(script);
    }

    /// Gives a pod a new fate. A pod that has ended or is being deleted is left alone.
    pub async fn set(&self, pod: &Value, fate: Fate) {
        let mut pod = pod.clone();
        if pod.node().is_empty() {
            self.kubelet.place(&mut pod, &mut self.kubelet.load());
        }
        self.kubelet.enact(&pod, &fate).await.unwrap();
    }

    /// The node stops answering: it takes no pods, and never confirms a deletion.
    pub fn kill(&self, node: &str) {
        self.kubelet.dead.lock().insert(node.to_owned());
    }

    /// A dead node answers again.
    pub fn revive(&self, node: &str) {
        self.kubelet.dead.lock().remove(node);
    }
}

impl Drop for Nodes {
    fn drop(&mut self) {
        self.task.abort();
    }
}

struct Kubelet {
    api: Api,
    pods: Arc<Mirror>,
    nodes: Vec<Node>,
    bind: bool,
    script: Mutex<Script>,
    dead: Mutex<HashSet<String>>,
}

enum Chore {
    Start(Value, Fate),
    Stop(Arc<Value>),
}

impl Kubelet {
    async fn serve(self: Arc<Self>) {
        let mut taken = HashSet::new();
        let mut chores = Vec::new();
        loop {
            chores.extend(self.new_chores(&mut taken));
            // What failed is tried again, since tests restart the API server.
            let tries = stream::iter(chores).map(|chore| self.attempt(chore)).buffer_unordered(8);
            chores = tries.collect::<Vec<_>>().await.into_iter().flatten().collect();
            tokio::time::sleep(MEMORY_PAUSE).await;
        }
    }

    /// `taken` holds each pod's UID once for its start and once for its deletion.
    fn new_chores(&self, taken: &mut HashSet<(String, bool)>) -> Vec<Chore> {
        let mut load = self.load();
        let mut chores = Vec::new();
        for pod in self.pods.live() {
            let unplaceable = !self.bind || !pod.items("/spec/schedulingGates").is_empty();
            let not_ours_yet = pod.node().is_empty() && unplaceable && !pod.is_deleting();
            if not_ours_yet
                || self.dead.lock().contains(pod.node())
                || !taken.insert((pod.uid().to_owned(), pod.is_deleting()))
            {
                continue;
            }
            if pod.is_deleting() {
                chores.push(Chore::Stop(pod));
                continue;
            }
            let mut pod = Arc::unwrap_or_clone(pod);
            if pod.node().is_empty() {
                self.place(&mut pod, &mut load);
            }
            let fate = if pod.node().is_empty() { Fate::Unschedulable } else { (self.script.lock())(&pod) };
            chores.push(Chore::Start(pod, fate));
        }
        chores
    }

    /// The number of unfinished pods on each node.
    fn load(&self) -> HashMap<String, usize> {
        let mut load = HashMap::new();
        for pod in self.pods.live().iter().filter(|pod| !pod.has_ended()) {
            *load.entry(pod.node().to_owned()).or_default() += 1;
        }
        load
    }

    /// Writes the emptiest suitable node into our copy of the pod, if there is one.
    fn place(&self, pod: &mut Value, load: &mut HashMap<String, usize>) {
        let dead = self.dead.lock();
        let suitable = self.nodes.iter().filter(|node| !dead.contains(&node.name) && node.suits(pod));
        if let Some(node) = suitable.min_by_key(|node| load.get(&node.name).copied().unwrap_or(0)) {
            *load.entry(node.name.clone()).or_default() += 1;
            pod["spec"]["nodeName"] = node.name.as_str().into();
        }
    }

    /// Returns the chore if it must be tried again.
    async fn attempt(&self, chore: Chore) -> Option<Chore> {
        let result = match &chore {
            Chore::Start(pod, fate) => self.enact(pod, fate).await,
            Chore::Stop(pod) => self.finish_deletion(pod).await,
        };
        match result {
            Ok(()) => None,
            Err(kube::Error::Api(status)) if matches!(status.code, 400 | 422) => {
                panic!("the simulated kubelet sent a bad request: {}", status.message)
            }
            Err(_) => Some(chore),
        }
    }

    async fn enact(&self, pod: &Value, fate: &Fate) -> kube::Result<()> {
        if !matches!(fate, Fate::Unschedulable) {
            self.bind(pod).await?;
        }
        let run = async |ready| self.update(pod, false, |pod| status::run(pod, ready)).await;
        match fate {
            Fate::Run => run(true).await,
            Fate::Unready => run(false).await,
            Fate::Wait(reason) => {
                let message = format!("{reason} for image {}", pod["spec"]["containers"][0]["image"]);
                self.update(pod, false, |pod| status::wait(pod, reason, &message)).await
            }
            Fate::Unschedulable => {
                let message = format!("0/{} nodes are available.", self.nodes.len());
                let refuse = |pod: &mut Value| {
                    status::set_condition(pod, "PodScheduled", false, "Unschedulable", &message)
                };
                self.update(pod, false, refuse).await
            }
            Fate::Exit(exit) => {
                let mut restarts = false;
                let end = |pod: &mut Value| {
                    status::run(pod, true);
                    restarts = status::exit(pod, exit);
                };
                self.update(pod, false, end).await?;
                if restarts { run(true).await } else { Ok(()) }
            }
            Fate::Disrupt(reason) => {
                let mark = |pod: &mut Value| {
                    status::run(pod, true);
                    status::set_condition(pod, "DisruptionTarget", true, reason, "the pod must make room");
                };
                self.update(pod, false, mark).await?;
                self.delete(pod, None).await
            }
        }
    }

    async fn bind(&self, pod: &Value) -> kube::Result<()> {
        if pod.is("PodScheduled") {
            return Ok(());
        }
        let binding = json!({
            "apiVersion": "v1", "kind": "Binding", "metadata": {"name": pod.name(), "uid": pod.uid()},
            "target": {"kind": "Node", "name": pod.node()},
        });
        let path = format!("{}/{}/binding", self.api.path(PODS), pod.name());
        unless_overtaken(self.api.send(Method::POST, &path, "application/json", &binding).await)
    }

    async fn finish_deletion(&self, pod: &Value) -> kube::Result<()> {
        if !pod.has_ended() {
            self.update(pod, true, status::stop).await?;
        }
        if pod["metadata"]["deletionGracePeriodSeconds"] == 0 {
            Ok(())
        } else {
            self.delete(pod, Some(0)).await
        }
    }

    async fn delete(&self, pod: &Value, grace: Option<u32>) -> kube::Result<()> {
        let options = json!({"gracePeriodSeconds": grace, "preconditions": {"uid": pod.uid()}});
        unless_overtaken(self.api.try_delete(PODS, pod.name(), &options).await)
    }

    /// Edits the status of the pod as it is now, unless it has ended or its being deleted is not `deleting`.
    async fn update(
        &self,
        pod: &Value,
        deleting: bool,
        mut edit: impl FnMut(&mut Value),
    ) -> kube::Result<()> {
        let path = format!("{}/{}/status", self.api.path(PODS), pod.name());
        loop {
            let Some(mut fresh) = self.api.try_get(PODS, pod.name()).await? else { return Ok(()) };
            if fresh.uid() != pod.uid() || fresh.has_ended() || fresh.is_deleting() != deleting {
                return Ok(());
            }
            edit(&mut fresh);
            match self.api.send(Method::PUT, &path, "application/json", &fresh).await {
                Err(kube::Error::Api(status)) if status.code == 409 => {}
                other => return unless_overtaken(other),
            }
        }
    }
}

/// A pod that is gone, replaced or already bound needs nothing more.
fn unless_overtaken(result: kube::Result<Value>) -> kube::Result<()> {
    match result {
        Err(kube::Error::Api(status)) if matches!(status.code, 404 | 409) => Ok(()),
        other => other.map(drop),
    }
}
