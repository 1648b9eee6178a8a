//! The loop that starts and stops the pods of one namespace.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use futures::{StreamExt, stream};
use http::Method;
use jiff::Timestamp;
use parking_lot::Mutex;
use serde_json::{Value, json};

use super::{Exit, Fate, Node, Sigterm, status};
use crate::api::{Api, PODS};
use crate::mirror::Mirror;
use crate::object::Object;
use crate::wait::MEMORY_PAUSE;

type Script<T> = Mutex<Box<dyn FnMut(&Value) -> T + Send>>;

pub(super) struct Kubelet {
    pub api: Api,
    pub pods: Arc<Mirror>,
    nodes: Vec<Node>,
    bind: bool,
    pub script: Script<Fate>,
    /// Gives the reason for which a pod is refused, if it is.
    pub admission: Script<Option<&'static str>>,
    /// By the pod's UID.
    pub sigterm: Mutex<HashMap<String, Sigterm>>,
    pub dead: Mutex<HashSet<String>>,
    /// Nodes by the pod's UID. Like the real scheduler, we count a pod there before the watch shows its binding.
    assumed: Mutex<HashMap<String, String>>,
}

enum Chore {
    Start(Value, Fate),
    Refuse(Value, &'static str),
    Stop(Arc<Value>, Exit),
}

impl Kubelet {
    pub(super) fn new(api: Api, pods: Arc<Mirror>, nodes: Vec<Node>, bind: bool) -> Self {
        Self {
            api,
            pods,
            nodes,
            bind,
            script: Mutex::new(Box::new(|_| Fate::Run)),
            admission: Mutex::new(Box::new(|_| None)),
            sigterm: Mutex::default(),
            dead: Mutex::default(),
            assumed: Mutex::default(),
        }
    }

    pub(super) async fn serve(self: Arc<Self>) {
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
            if not_ours_yet || self.dead.lock().contains(pod.node()) {
                continue;
            }
            if pod.is_deleting() {
                if let Some(exit) = self.answer_to_sigterm(&pod)
                    && taken.insert((pod.uid().to_owned(), true))
                {
                    chores.push(Chore::Stop(pod, exit));
                }
                continue;
            }
            if !taken.insert((pod.uid().to_owned(), false)) {
                continue;
            }
            let mut pod = Arc::unwrap_or_clone(pod);
            if pod.node().is_empty() {
                self.place(&mut pod, &mut load);
            }
            if pod.node().is_empty() {
                chores.push(Chore::Start(pod, Fate::Unschedulable));
            } else if let Some(reason) = (self.admission.lock())(&pod) {
                chores.push(Chore::Refuse(pod, reason));
            } else {
                let fate = (self.script.lock())(&pod);
                chores.push(Chore::Start(pod, fate));
            }
        }
        chores
    }

    /// How the containers of a deleted pod end, or nothing while its deletion has to wait.
    fn answer_to_sigterm(&self, pod: &Value) -> Option<Exit> {
        if status::phase_is_due(pod) {
            return None;
        }
        match self.sigterm.lock().get(pod.uid()) {
            None => Some(Exit::code(143)),
            Some(Sigterm::Exit(exit)) => Some(exit.clone()),
            Some(Sigterm::Ignore) => {
                let grace_is_over = pod.time("/metadata/deletionTimestamp") <= Some(Timestamp::now());
                (grace_is_over || pod.has_ended()).then(|| Exit::code(137))
            }
        }
    }

    /// The number of unfinished pods on each node.
    pub(super) fn load(&self) -> HashMap<String, usize> {
        let (mut load, assumed) = (HashMap::new(), self.assumed.lock());
        for pod in self.pods.live().iter().filter(|pod| !pod.has_ended()) {
            let node = assumed.get(pod.uid()).map_or(pod.node(), String::as_str);
            *load.entry(node.to_owned()).or_default() += 1;
        }
        load
    }

    /// Writes the emptiest suitable node into our copy of the pod, if there is one.
    pub(super) fn place(&self, pod: &mut Value, load: &mut HashMap<String, usize>) {
        let dead = self.dead.lock();
        let suitable = self.nodes.iter().filter(|node| !dead.contains(&node.name) && node.suits(pod));
        if let Some(node) = suitable.min_by_key(|node| load.get(&node.name).copied().unwrap_or(0)) {
            *load.entry(node.name.clone()).or_default() += 1;
            self.assumed.lock().insert(pod.uid().to_owned(), node.name.clone());
            pod["spec"]["nodeName"] = node.name.as_str().into();
        }
    }

    /// Returns the chore if it must be tried again.
    async fn attempt(&self, chore: Chore) -> Option<Chore> {
        let result = match &chore {
            Chore::Start(pod, fate) => self.enact(pod, fate).await,
            Chore::Refuse(pod, reason) => self.refuse(pod, reason).await,
            Chore::Stop(pod, exit) => self.finish_deletion(pod, exit).await,
        };
        match result {
            Ok(()) => None,
            Err(kube::Error::Api(status)) if matches!(status.code, 400 | 422) => {
                panic!("the simulated kubelet sent a bad request: {}", status.message)
            }
            Err(_) => Some(chore),
        }
    }

    pub(super) async fn enact(&self, pod: &Value, fate: &Fate) -> kube::Result<()> {
        if matches!(fate, Fate::Unschedulable) {
            self.assumed.lock().remove(pod.uid());
        } else {
            self.bind(pod).await?;
        }
        let run = async |ready| self.update(pod, |pod| status::run(pod, ready)).await;
        match fate {
            Fate::Run => run(true).await,
            Fate::Unready => run(false).await,
            Fate::Wait(reason) => {
                let message = format!("{reason} for image {}", pod["spec"]["containers"][0]["image"]);
                self.update(pod, |pod| status::wait(pod, reason, &message)).await
            }
            Fate::Unschedulable => {
                let message = format!("0/{} nodes are available.", self.nodes.len());
                let refuse = |pod: &mut Value| {
                    status::set_condition(pod, "PodScheduled", false, "Unschedulable", &message)
                };
                self.update(pod, refuse).await
            }
            Fate::Exit(exit) => {
                let mut restarts = false;
                let end = |pod: &mut Value| {
                    status::run(pod, true);
                    restarts = status::exit(pod, exit);
                };
                self.update(pod, end).await?;
                if restarts { run(true).await } else { Ok(()) }
            }
            Fate::Disrupt(reason) => {
                let mark = |pod: &mut Value| {
                    status::run(pod, true);
                    status::set_condition(pod, "DisruptionTarget", true, reason, "the pod must make room");
                };
                self.update(pod, mark).await?;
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

    async fn refuse(&self, pod: &Value, reason: &str) -> kube::Result<()> {
        self.bind(pod).await?;
        self.update(pod, |pod| status::refuse(pod, reason)).await
    }

    async fn finish_deletion(&self, pod: &Value, exit: &Exit) -> kube::Result<()> {
        if !pod.has_ended() {
            self.update_if(pod, |_| true, |pod| status::stop(pod, exit)).await?;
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

    /// Edits the status of the pod as it is now, unless it has ended or is being deleted.
    pub(super) async fn update(&self, pod: &Value, edit: impl FnMut(&mut Value)) -> kube::Result<()> {
        self.update_if(pod, |pod| !pod.is_deleting(), edit).await
    }

    /// Edits the status of the pod as it is now, if it has not ended and passes `test`.
    pub(super) async fn update_if(
        &self,
        pod: &Value,
        test: fn(&Value) -> bool,
        mut edit: impl FnMut(&mut Value),
    ) -> kube::Result<()> {
        let path = format!("{}/{}/status", self.api.path(PODS), pod.name());
        loop {
            let Some(mut fresh) = self.api.try_get(PODS, pod.name()).await? else { return Ok(()) };
            if fresh.uid() != pod.uid() || fresh.has_ended() || !test(&fresh) {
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
