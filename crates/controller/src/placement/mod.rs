//! Exclusive placement's default strategy: where a new follower goes, and the repair of misplaced ones.
//!
//! The reconcile loop's pod watch feeds this on every replica, since any of them may be asked to admit a pod.

mod index;
mod job;
mod nodes;
mod repair;
#[cfg(test)]
mod tests;

use std::time::Duration;

use jobset_admission::Domains;
use jobset_planner::{Child, Pod};
use parking_lot::Mutex;
use tokio::sync::Notify;

use self::{
    index::Index,
    job::{Domain, NoDomain},
    nodes::NodeLabels,
};
use crate::context::Context;

/// How long the watch gets to show a leader that was created just before its follower.
const WATCH_LAG: Duration = Duration::from_millis(500);

#[derive(Default)]
pub(crate) struct Placement {
    index: Mutex<Index>,
    nodes: NodeLabels,
    /// Wakes the repair.
    changed: Notify,
}

impl Placement {
    pub(crate) fn pods_listing(&self) {
        self.index.lock().begin_list();
    }

    pub(crate) fn pods_listed(&self) {
        self.index.lock().end_list();
        self.changed.notify_one();
    }

    pub(crate) fn pod_applied(&self, child: &Child<Pod>) {
        let (Some(job), Some(exclusive)) = (&child.view.job, &child.view.exclusive) else { return };
        self.nodes.want(&exclusive.topology);
        if self.index.lock().apply(job, child, exclusive) {
            self.changed.notify_one();
        }
    }

    /// Also for a pod that does not look exclusive, because its annotations may have been edited.
    pub(crate) fn pod_deleted(&self, child: &Child<Pod>) {
        if let Some(job) = &child.view.job {
            self.index.lock().remove(job, &child.view.id.uid);
        }
    }

    fn domain(&self, job: &str) -> Result<Domain, NoDomain> {
        let index = self.index.lock();
        let pods = index.job(job).ok_or(NoDomain::NoLeader)?;
        pods.domain(|node| self.nodes.domain(node, &pods.topology))
    }
}

impl Domains for Placement {
    async fn of_job(&self, uid: &str) -> Result<String, String> {
        // A wrong guess costs the Job its followers. A refusal costs only a retry, and a wait would hold
        // one of the Job controller's few workers, so there is none before a refusal.
        if let Ok(Domain::Former(_)) = self.domain(uid) {
            tokio::time::sleep(WATCH_LAG).await;
        }
        match self.domain(uid) {
            Ok(Domain::Known(domain) | Domain::Former(domain)) => Ok(domain),
            Err(why) => Err(why.to_string()),
        }
    }
}

/// Follows the nodes and, once this replica leads, repairs. It never returns.
pub(crate) async fn run(context: Context) {
    let placement = &*context.placement;
    // Repair ends at shutdown, so that it does not write while the lease is being given up.
    let repair = context.shutdown.run_until_cancelled(repair::run(placement, &context));
    tokio::join!(placement.nodes.follow(&context.client), repair);
}
