//! Exclusive placement, in-place restart, volume claims, elastic scaling, and what a resume may change.
//!
//! The tests start from the files in `examples/`, so those are known to work.

mod agent;
mod agent_keepalive;
mod agent_process;
mod claims;
mod elastic;
mod in_place;
mod placement;
mod racks;
mod resume;

use std::{fs, sync::Arc};

use jobset_e2e::{Bed, JOBSETS, Object, repo_path, yaml};
use serde_json::{Value, json};

const JOB_SPEC: &str = "/spec/replicatedJobs/0/template/spec";

fn example(name: &str) -> Value {
    yaml(&fs::read_to_string(repo_path(&format!("examples/{name}.yaml"))).unwrap())
}

fn job_spec(set: &mut Value) -> &mut Value {
    set.pointer_mut(JOB_SPEC).unwrap()
}

/// Waits until exactly `count` pods run and none is on its way in or out, all passing `test`.
async fn until_running(bed: &Bed, count: usize, test: impl Fn(&Value) -> bool) -> Vec<Arc<Value>> {
    bed.until(&format!("{count} running pods"), async || {
        let mut pods = bed.pods.live();
        pods.retain(|pod| !pod.has_ended());
        (pods.len() == count && pods.iter().all(|pod| pod.is_running() && test(pod))).then_some(pods)
    })
    .await
}

/// Suspends a set, and waits as a queue does before it gives the quota away.
async fn suspend(bed: &Bed, set: &str) {
    bed.edit(set, json!({"suspend": true})).await;
    bed.until_phase(set, "Suspended").await;
    until_running(bed, 0, |_| true).await;
}

async fn resume(bed: &Bed, set: &str) {
    bed.edit(set, json!({"suspend": false})).await;
}

async fn scale(bed: &Bed, set: &str, pods: usize) {
    let change = |field| json!({"op": "replace", "path": format!("{JOB_SPEC}/{field}"), "value": pods});
    bed.api.patch(JOBSETS, set, json!([change("parallelism"), change("completions")])).await;
}
