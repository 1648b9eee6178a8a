//! A stand-in for the kubelet, and for the scheduler where none runs. No container is ever started.

mod command;
mod health;
mod kubelet;
mod placement;
mod status;

use std::sync::Arc;

use serde_json::Value;
use tokio::task::JoinHandle;

pub use placement::Node;
pub use status::{Eviction, Exit};

use self::kubelet::Kubelet;
use crate::api::{Api, NODES};
use crate::mirror::Mirror;
use crate::object::Object;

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
        Self::Exit(Exit::code(code).saying(message))
    }

    /// Its first container runs out of memory.
    pub fn oom() -> Self {
        Self::Exit(Exit { container: None, code: 137, reason: "OOMKilled", message: String::new() })
    }
}

/// What a pod does when it is deleted. By default it dies at once, with 143.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Sigterm {
    /// Its containers end like this at once.
    Exit(Exit),
    /// It runs on until the test calls [`Nodes::exit`], or is killed when its grace period ends.
    Ignore,
}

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
        let kubelet = Arc::new(Kubelet::new(api.clone(), pods, nodes, bind));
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

    /// Decides which new pods the kubelet refuses from now on, and for which reason, such as `OutOfcpu`.
    pub fn refuse(&self, script: impl FnMut(&Value) -> Option<&'static str> + Send + 'static) {
        *self.kubelet.admission.lock() = Box::new(script);
    }

    /// Decides what a pod does when it is deleted.
    pub fn on_sigterm(&self, pod: &Value, answer: Sigterm) {
        self.kubelet.sigterm.lock().insert(pod.uid().to_owned(), answer);
    }

    /// Ends a pod in a real kubelet's two steps, even if it is being deleted: first the exit, then the phase.
    pub async fn exit(&self, pod: &Value, exit: Exit) {
        self.exit_container(pod, exit).await;
        self.report_phase(pod).await;
    }

    /// Ends one container, and leaves the pod `Running`.
    ///
    /// If that was its last, the pod cannot go before [`Nodes::report_phase`] or [`Nodes::report_eviction`].
    pub async fn exit_container(&self, pod: &Value, exit: Exit) {
        self.kubelet.update_if(pod, |_| true, |pod| status::exit_container(pod, &exit)).await.unwrap();
    }

    /// Gives a pod whose containers have all ended its phase.
    pub async fn report_phase(&self, pod: &Value) {
        self.kubelet.update_if(pod, status::phase_is_due, status::finish).await.unwrap();
    }

    /// Reveals that it was the kubelet that stopped the containers. It says so only after they have ended.
    pub async fn report_eviction(&self, pod: &Value, why: Eviction) {
        let report = |pod: &mut Value| status::finish_eviction(pod, why);
        self.kubelet.update_if(pod, status::phase_is_due, report).await.unwrap();
    }
}

impl Drop for Nodes {
    fn drop(&mut self) {
        self.task.abort();
    }
}
