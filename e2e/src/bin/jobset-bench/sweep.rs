//! A sweep of short Jobs under the real Job controller, whose request rate sets the pace.

use std::time::{Duration, Instant};

use futures::{StreamExt, stream};
use jobset_e2e::{JOBSETS, Object, PODS, Process, ScratchDir, tool};
use k8s_openapi::api::core::v1::Pod;
use serde_json::json;

use crate::creations::Creations;
use crate::manifests::{RESTART_JOB, set};
use crate::results::Figure;
use crate::rig::{CONCURRENCY, Rig, Side};

/// The `--kube-api-qps` of a default kube-controller-manager.
pub(crate) const DEFAULT_QPS: u32 = 20;

/// Each pod succeeds as soon as it exists. The reference has no `maxActive`, and starts all at once.
pub(crate) async fn sweep(rig: &mut Rig<'_>, indexes: u32, qps: u32) -> Vec<Figure> {
    let dir = ScratchDir::create();
    let _manager = start_job_controller(rig, qps, &dir);
    let pods = Creations::start::<Pod>(rig.api.client.clone(), &mut rig.tasks, None).await;
    let rig = &*rig;
    // Once this pod exists, the Job controller has started.
    pods.until("warm-up", 0, 1).await;
    rig.until_idle().await;

    let mut sweep = set("sweep", indexes, 1, RESTART_JOB);
    if rig.side() == Side::Ours {
        sweep["spec"]["indexPolicies"] = json!([{"replicatedJob": "w", "maxActive": 100}]);
        sweep["spec"]["sweeps"] = json!([{"replicatedJob": "w"}]);
    }
    let (start, writes_before) = (Instant::now(), job_status_writes(rig).await);
    rig.api.create(JOBSETS, &sweep).await;
    let succeed = async |nth| {
        let status = format!("{}/status", pods.until("sweep", 0, nth).await.name);
        rig.api.patch(PODS, &status, json!({"status": {"phase": "Succeeded"}})).await;
    };
    stream::iter(1..=indexes).for_each_concurrent(CONCURRENCY, succeed).await;
    rig.until_set("sweep", |set| set.is("Completed")).await;
    let each: Duration = start.elapsed() / indexes;
    let writes = (job_status_writes(rig).await - writes_before) / f64::from(indexes);

    let name =
        if qps == DEFAULT_QPS { "Sweep".to_owned() } else { format!("Sweep at {qps} requests a second") };
    vec![
        Figure::time(&name, "time per index", each),
        Figure::factor(&name, "the Job controller's status writes per index", writes),
    ]
}

fn start_job_controller(rig: &Rig<'_>, qps: u32, dir: &ScratchDir) -> Process {
    let args = [
        format!("--kubeconfig={}", rig.kubeconfig().display()),
        format!("--kube-api-qps={qps}"),
        // In the proportion of the defaults.
        format!("--kube-api-burst={}", qps * 3 / 2),
        "--controllers=job".into(),
        "--leader-elect=false".into(),
        "--secure-port=0".into(),
    ];
    Process::spawn(&tool("kube-controller-manager"), &args, &[], &dir.join("manager.log"))
}

/// How many writes to the status of Jobs the API server has answered, refused ones included.
async fn job_status_writes(rig: &Rig<'_>) -> f64 {
    let request = http::Request::get("/metrics").body(Vec::new()).unwrap();
    let metrics = rig.api.client.request_text(request).await.unwrap();
    let parts = ["apiserver_request_total{", r#"resource="jobs""#, r#"subresource="status""#];
    let counters = metrics.lines().filter(|line| parts.iter().all(|part| line.contains(part)));
    counters.map(|line| line.rsplit(' ').next().unwrap().parse::<f64>().unwrap()).sum()
}
