//! The topology labels of nodes. Nodes are not watched at all until some pod asks for a topology.

use std::{
    collections::{BTreeSet, HashMap},
    pin::pin,
    sync::Arc,
};

use futures::StreamExt;
use k8s_openapi::api::core::v1::Node;
use kube::{Api, Client, api::PartialObjectMeta};
use kube_runtime::{
    WatchStreamExt,
    watcher::{self, Event},
};
use parking_lot::RwLock;
use tokio::sync::watch;
use tracing::warn;

type Topologies = BTreeSet<Arc<str>>;
type Labels = Box<[(Arc<str>, Box<str>)]>;

#[derive(Default)]
pub(super) struct NodeLabels {
    wanted: watch::Sender<Topologies>,
    by_node: RwLock<HashMap<Box<str>, Labels>>,
}

impl NodeLabels {
    /// Starts keeping this label.
    pub(super) fn want(&self, topology: &Arc<str>) {
        self.wanted.send_if_modified(|wanted| wanted.insert(topology.clone()));
    }

    pub(super) fn domain(&self, node: &str, topology: &str) -> Option<String> {
        let by_node = self.by_node.read();
        by_node.get(node)?.iter().find(|(key, _)| **key == *topology).map(|(_, value)| value.to_string())
    }

    /// Never returns. A new label costs one more list of the nodes, which is rare.
    pub(super) async fn follow(&self, client: &Client) {
        let mut wanted = self.wanted.subscribe();
        loop {
            let topologies = wanted.borrow_and_update().clone();
            tokio::select! {
                _ = wanted.changed() => {}
                () = self.watch(client, &topologies), if !topologies.is_empty() => {}
            }
        }
    }

    async fn watch(&self, client: &Client, topologies: &Topologies) {
        let nodes = Api::<PartialObjectMeta<Node>>::all(client.clone());
        let mut events = pin!(watcher::watcher(nodes, watcher::Config::default()).default_backoff());
        let slim = |node: PartialObjectMeta<Node>| -> (Box<str>, Labels) {
            let mut labels = node.metadata.labels.unwrap_or_default();
            let kept = topologies.iter().filter_map(|key| Some((key.clone(), labels.remove(&**key)?.into())));
            (node.metadata.name.unwrap_or_default().into(), kept.collect())
        };
        // The old labels answer until a list is complete.
        let mut listed = HashMap::new();
        while let Some(event) = events.next().await {
            match event {
                Ok(Event::Init) => listed.clear(),
                Ok(Event::InitApply(node)) => listed.extend([slim(node)]),
                Ok(Event::InitDone) => *self.by_node.write() = std::mem::take(&mut listed),
                Ok(Event::Apply(node)) => self.by_node.write().extend([slim(node)]),
                Ok(Event::Delete(node)) => drop(self.by_node.write().remove(&slim(node).0)),
                Err(error) => warn!(%error, "cannot watch nodes, which exclusive placement needs"),
            }
        }
    }
}
