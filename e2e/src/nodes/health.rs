//! Nodes that die, return or report a fault. Only a bed with nodes of its own may change a Node object.

use http::Method;
use serde_json::{Value, json};

use super::{Nodes, status};
use crate::api::NODES;
use crate::object::Object;

impl Nodes {
    /// The node stops answering: it takes no pods, and never confirms a deletion. Its Node still says Ready.
    pub fn kill(&self, node: &str) {
        self.kubelet.dead.lock().insert(node.to_owned());
    }

    /// A dead node answers again.
    pub fn revive(&self, node: &str) {
        self.kubelet.dead.lock().remove(node);
    }

    /// The node is dead, and Kubernetes has noticed: its Ready turns `Unknown`, and its pods turn unready.
    pub async fn lose(&self, node: &str) {
        self.kill(node);
        self.set_condition(node, "Ready", "Unknown").await;
        self.set_pods_ready(node, false).await;
    }

    /// A lost node is back, with its pods still running.
    pub async fn restore(&self, node: &str) {
        self.set_condition(node, "Ready", "True").await;
        self.set_pods_ready(node, true).await;
        self.revive(node);
    }

    /// Sets one condition of a Node, as a problem detector does.
    pub async fn set_condition(&self, node: &str, kind: &str, value: &str) {
        let condition = json!({"type": kind, "status": value, "lastTransitionTime": status::now()});
        let patch = json!({"status": {"conditions": [condition]}});
        let api = &self.kubelet.api;
        let path = format!("{}/{node}/status", api.path(NODES));
        api.send(Method::PATCH, &path, "application/strategic-merge-patch+json", &patch).await.unwrap();
    }

    /// Gives a Node this one `NoSchedule` taint, which like kubectl's has no `timeAdded`.
    pub async fn taint(&self, node: &str, key: &str) {
        let patch = json!({"spec": {"taints": [{"key": key, "effect": "NoSchedule"}]}});
        self.kubelet.api.patch(NODES, node, patch).await;
    }

    async fn set_pods_ready(&self, node: &str, ready: bool) {
        for pod in self.kubelet.pods.live().iter().filter(|pod| pod.node() == node) {
            let mark = |pod: &mut Value| status::set_condition(pod, "Ready", ready, "", "");
            self.kubelet.update_if(pod, |_| true, mark).await.unwrap();
        }
    }
}
