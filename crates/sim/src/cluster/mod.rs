//! The modelled cluster: its objects, and Kubernetes' own controllers.

mod agent;
mod garbage_collector;
mod job_controller;
mod kubelet;
mod objects;
mod store;
mod wire;

pub(crate) use self::agent::Agent;
pub(crate) use self::kubelet::PodStep;
pub(crate) use self::objects::*;
pub(crate) use self::store::{Change, Store};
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
