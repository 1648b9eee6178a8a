//! `spec.scheduling` and the rest of the reference's v0.13, on the real API server.
//!
//! That server has no Workload API and no gang scheduler, so the kinds are the CRDs of `stand-ins.yaml`.
//! The planner's scenarios have the minimum under each kind of restart.

mod admission;
mod life;
mod others;

use std::fs;
use std::sync::Arc;

use jobset_e2e::{Api, Bed, ControlPlane, Kind, Object, PlaneOptions, Setup, repo_path, yaml};
use serde_json::Value;
use tokio::sync::OnceCell;

const CRDS: Kind = Kind::global("apiextensions.k8s.io", "v1", "customresourcedefinitions");
const WORKLOADS: Kind = Kind::namespaced("scheduling.k8s.io", "v1beta1", "workloads");
pub(crate) const POD_GROUPS: Kind = Kind::namespaced("scheduling.k8s.io", "v1beta1", "podgroups");
const COSCHEDULING: Kind = Kind::namespaced("scheduling.x-k8s.io", "v1alpha1", "podgroups");
/// Only the test of a missing API may install it, since all tests share one control plane.
const VOLCANO: Kind = Kind::namespaced("scheduling.volcano.sh", "v1beta1", "podgroups");

/// Installs the stand-in for a kind, and waits until it is served.
async fn serve(api: &Api, kind: Kind) {
    let text = fs::read_to_string(repo_path("e2e/tests/suite/gangs/stand-ins.yaml")).unwrap();
    let name = format!("{}.{}", kind.plural, kind.group);
    api.ensure(CRDS, &text.split("\n---\n").map(yaml).find(|crd| crd.name() == name).unwrap()).await;
    jobset_e2e::eventually(&name, async || api.try_list(kind).await.ok()).await;
}

/// A control plane with the stand-ins. A CRD cannot add to an API group that the server has built in, so
/// this one does without `scheduling.k8s.io/v1` and its PriorityClasses.
pub(crate) async fn plane() -> Arc<ControlPlane> {
    static PLANE: OnceCell<Arc<ControlPlane>> = OnceCell::const_new();
    let start = async || {
        let flags = ["--runtime-config=scheduling.k8s.io/v1=false", "--disable-admission-plugins=Priority"];
        let api_server_args = flags.map(String::from).into();
        let plane = ControlPlane::start(PlaneOptions { api_server_args, ..PlaneOptions::default() }).await;
        for kind in [WORKLOADS, POD_GROUPS, COSCHEDULING] {
            serve(&plane.api("default").await, kind).await;
        }
        plane
    };
    PLANE.get_or_init(start).await.clone()
}

async fn bed(setup: Setup) -> Bed {
    Bed::with(Setup { plane: Some(plane().await), ..setup }).await
}

/// Waits until the namespace has exactly one object of a kind, and that passes `test`.
async fn until_one(bed: &Bed, kind: Kind, what: &str, test: impl Fn(&Value) -> bool) -> Value {
    let probe = async || {
        let [only] = <[Value; 1]>::try_from(bed.api.list(kind).await).ok()?;
        test(&only).then_some(only)
    };
    bed.until(&format!("one of {}: {what}", kind.plural), probe).await
}

async fn until_none(bed: &Bed, kind: Kind) {
    bed.until(&format!("no {}", kind.plural), async || bed.api.list(kind).await.is_empty().then_some(()))
        .await;
}
