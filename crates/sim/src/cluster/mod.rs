//! The modelled cluster: its objects, and Kubernetes' own controllers.

mod agent;
mod garbage_collector;
mod job_controller;
mod kubelet;
mod nodes;
mod objects;
mod store;
mod wire;
mod work;

pub(crate) use self::agent::Agent;
pub(crate) use self::kubelet::PodStep;
pub(crate) use self::nodes::{NODES, Node, NodeStep, node_name};
pub(crate) use self::objects::*;
pub(crate) use self::store::{Change, Store};
pub(crate) use self::work::{PEER_EXIT, SLOW_EXIT};
use crate::world::World;

impl World {
    /// Has Kubernetes' own controllers and the agents react to a write, each in its own time.
    pub(crate) fn notify_kubernetes(&mut self, change: &Change) {
        match &change.after {
            Object::Set(set) => self.notify_agents(set),
            Object::Job(job) => self.queue_job_sync(job.id),
            Object::Pod(pod) => {
                self.notify_kubelet(change, pod);
                self.queue_job_sync(pod.job);
            }
            Object::Other(_) => {}
        }
        self.notify_garbage_collector(change);
    }
}
