//! The faults that strike rank 1, and the verdict that each must get.

use jobset_e2e::{JOBSETS, Kind, NODES, Object, Output};
use serde_json::{Value, json};
use tokio::process::Command;

use super::workload::{Way, Workload};
use crate::endings::Ending;
use crate::site::{Site, worker_image};

/// `hack/test-nodes` keeps every other pod off this node, so that the drill can break it.
const SPARE_NODE: &str = "node3";
const SPARE_TAINT: &str = "jobset-rs/drill";
const PRIORITY_CLASSES: Kind = Kind::global("scheduling.k8s.io", "v1", "priorityclasses");

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Fault {
    Crash,
    Preemption,
    Eviction,
    Exit42,
    CutLink,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Verdict {
    FreeRestart,
    ChargedRestart,
    SetFails,
}

impl Fault {
    pub(super) const ALL: [Self; 5] =
        [Self::Crash, Self::Preemption, Self::Eviction, Self::Exit42, Self::CutLink];

    /// The verdict, and the record's `podReason`.
    pub(super) fn expected(self) -> (Verdict, &'static str) {
        match self {
            Self::Crash => (Verdict::ChargedRestart, ""),
            Self::Preemption => (Verdict::FreeRestart, "PreemptionByScheduler"),
            Self::Eviction => (Verdict::FreeRestart, "TerminationByKubelet"),
            Self::Exit42 => (Verdict::SetFails, "BadConfig"),
            Self::CutLink => (Verdict::FreeRestart, "NodeLost"),
        }
    }

    pub(super) fn breaks_the_node(self) -> bool {
        matches!(self, Self::Eviction | Self::CutLink)
    }

    /// Makes rank 1's pod spec liable to this fault.
    pub(super) fn prepare(self, way: Way, pod: &mut Value) {
        if self == Self::Preemption {
            pod["containers"][0]["ports"] = ports(way);
        }
        if self.breaks_the_node() {
            let spare = json!({"key": "kubernetes.io/hostname", "operator": "In", "values": [SPARE_NODE]});
            let wish = json!({"weight": 100, "preference": {"matchExpressions": [spare]}});
            pod["affinity"] =
                json!({"nodeAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": [wish]}});
            pod["tolerations"] = json!([{"key": SPARE_TAINT, "operator": "Exists"}]);
        }
    }

    pub(super) async fn strike(self, site: &Site, workload: &Workload, rank_1: &Value) {
        if self.breaks_the_node() {
            assert_eq!(rank_1.node(), SPARE_NODE);
            // Or the next rank 1 could land there before the fault shows as a taint, and meet a second one.
            site.kubectl.run(&["cordon", SPARE_NODE]).await;
        }
        match self {
            Self::Crash => workload.order("crash"),
            Self::Exit42 => workload.order("exit-42"),
            Self::Preemption => {
                workload.order("await-sigterm");
                preempt(site, workload.way, rank_1).await;
            }
            Self::Eviction => {
                workload.order("fill-disk");
                if workload.way == Way::Recreate {
                    Ending::NodePressure.assert_of(rank_1, &site.pods).await;
                }
            }
            Self::CutLink if workload.way == Way::Supervisor => {
                set_link("down").await;
                let cut = std::time::Instant::now();
                let is_judged =
                    async || site.api.get(JOBSETS, "drill").await["status"].get("failures").map(drop);
                site.until("the silent agent's verdict", is_judged).await;
                eprintln!("The cut link was judged after {:.1?}.", cut.elapsed());
                assert!(site.api.get(NODES, SPARE_NODE).await.is("Ready"), "Kubernetes noticed first");
            }
            Self::CutLink => {
                set_link("down").await;
                let is_lost = async || (!site.api.get(NODES, SPARE_NODE).await.is("Ready")).then_some(());
                site.until("the node to be lost", is_lost).await;
            }
        }
    }
}

/// Two pods that ask for one port of a node cannot share that node. Both ways can be played at once.
fn ports(way: Way) -> Value {
    let port = 29400 + way as u16;
    json!([{"containerPort": port, "hostPort": port}])
}

/// Undoes what an earlier fault did to the spare node.
pub(super) async fn mend_spare_node(site: &Site) {
    set_link("up").await;
    site.kubectl.run(&["uncordon", SPARE_NODE]).await;
    site.until("the spare node to be well", async || {
        let node = site.api.get(NODES, SPARE_NODE).await;
        let is_ours = |taint: &Value| taint["key"] == SPARE_TAINT;
        let is_well = node.is("Ready") && !node.is("DiskPressure");
        (is_well && node.items("/spec/taints").iter().all(is_ours)).then_some(())
    })
    .await;
}

/// The suite runs in the sealed cluster's network namespace, where each node's link has the node's name.
async fn set_link(state: &str) {
    Output::of(Command::new("ip").args(["link", "set", SPARE_NODE, state]), "").await.success();
}

/// Has the scheduler take the pod's place for one of a higher priority.
async fn preempt(site: &Site, way: Way, victim: &Value) {
    site.api.ensure(PRIORITY_CLASSES, &json!({"metadata": {"name": "drill"}, "value": 1000})).await;
    let container = json!({
        "name": "main", "image": worker_image(), "command": ["sleep", "3600"],
        "ports": ports(way),
    });
    let spec = json!({
        "priorityClassName": "drill", "nodeSelector": {"kubernetes.io/hostname": victim.node()},
        "terminationGracePeriodSeconds": 1, "containers": [container],
    });
    site.create_pod(&json!({"metadata": {"name": "urgent"}, "spec": spec})).await;
}
