//! Deletes followers that are not in their leader's domain, so that the Job controller makes them anew.

use std::time::{Duration, Instant};

use futures::{StreamExt, stream};
use jobset_planner::Uid;
use k8s_openapi::{api::core::v1::Pod, apimachinery::pkg::apis::meta::v1::Time};
use kube::{
    Api,
    api::{DeleteParams, Patch, PatchParams, Preconditions},
};
use serde_json::json;
use tokio::time::sleep;
use tracing::{debug, info, warn};

use super::{Placement, job::JobPods};
use crate::{context::Context, metrics::Reconciler};

/// Lets the events of a Job that is starting share one check.
const DEBOUNCE: Duration = Duration::from_millis(200);
const RETRY: Duration = Duration::from_secs(3);
const JOBS_AT_ONCE: usize = 16;

/// Never returns.
pub(super) async fn run(placement: &Placement, context: &Context) {
    context.leadership.acquired().await;
    let mut to_retry = Vec::new();
    loop {
        tokio::select! {
            () = placement.changed.notified() => sleep(DEBOUNCE).await,
            () = sleep(RETRY), if !to_retry.is_empty() => {}
        }
        let due = placement.index.lock().take_unchecked(to_retry);
        let checks =
            stream::iter(due).map(|job| check(placement, context, job)).buffer_unordered(JOBS_AT_ONCE);
        to_retry = checks.collect::<Vec<_>>().await.into_iter().flatten().collect();
    }
}

/// Returns the Job's UID if it must be checked again.
async fn check(placement: &Placement, context: &Context, job: Uid) -> Option<Uid> {
    let started = Instant::now();
    let decide = |pods: &JobPods| {
        (pods.namespace.clone(), pods.to_delete(|node| placement.nodes.domain(node, &pods.topology)))
    };
    let (namespace, followers) = placement.index.lock().job(&job).map(decide)?;
    let followers = match followers {
        Ok(followers) => followers,
        Err(why) => {
            debug!(%namespace, %why, "cannot check a follower yet");
            return Some(job);
        }
    };
    let api = Api::namespaced(context.client.clone(), &namespace);
    let deletions = async {
        for (uid, name) in followers {
            evict(&api, &uid, &name).await?;
            info!(%namespace, pod = name, "deleted a follower because its Job is spread over several domains");
        }
        Ok::<_, kube::Error>(())
    };
    let error = deletions.await.err();
    context.metrics.pass(Reconciler::Pod, started.elapsed(), error.is_some());
    if let Some(error) = error {
        warn!(%namespace, %error, "cannot delete a misplaced follower");
        return Some(job);
    }
    None
}

/// The condition comes first, so that failure policies can tell this from a crash.
async fn evict(api: &Api<Pod>, uid: &str, name: &str) -> kube::Result<()> {
    let condition = json!({
        "type": "DisruptionTarget",
        "status": "True",
        "reason": "ExclusivePlacementViolation",
        "message": "A pod of this Job was not in the topology domain of its leader",
        "lastTransitionTime": Time(jiff::Timestamp::now()),
    });
    // The UID cannot change, so naming it makes the patch fail on another pod of the same name.
    let patch = Patch::Strategic(json!({"metadata": {"uid": uid}, "status": {"conditions": [condition]}}));
    let patching =
        PatchParams { field_manager: Some(jobset_api::keys::FIELD_MANAGER.into()), ..Default::default() };
    let deleting = DeleteParams::background()
        .preconditions(Preconditions { uid: Some(uid.into()), resource_version: None });
    let both = async {
        api.patch_status(name, &patching, &patch).await?;
        api.delete(name, &deleting).await.map(drop)
    };
    match both.await {
        Err(kube::Error::Api(status)) if status.code == 404 => Ok(()),
        result => result,
    }
}
