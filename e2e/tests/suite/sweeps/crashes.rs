//! Each request is acted on once, wherever the controller dies.

use http::Method;
use jobset_e2e::{Bed, Call, ControlPlane, ControllerOptions, Fate, JOBSETS, Object, Proxy, Setup};
use serde_json::{Value, json};

use crate::story::*;

/// A bed whose controller can be killed between a write and its answer.
struct Crashing {
    bed: Bed,
    proxy: Proxy,
}

impl Crashing {
    async fn start() -> Self {
        let proxy = Proxy::start(&*ControlPlane::shared().await).await;
        let controller = ControllerOptions { kubeconfig: Some(proxy.kubeconfig()), ..Default::default() };
        Self { bed: Bed::with(Setup { controller, ..Setup::default() }).await, proxy }
    }

    /// Patches the set while no controller runs. The next one dies as soon as the server has stored a
    /// status that holds `receipt`, and the one after it as soon as it has created a Job.
    async fn request(&self, patch: Value, receipt: &'static str) {
        let controller = &self.bed.controller;
        controller.kill();
        self.bed.api.patch(JOBSETS, "js", patch).await;
        let stored =
            self.proxy.trap(move |call: &Call| String::from_utf8_lossy(&call.body).contains(receipt));
        controller.start();
        let held = stored.await;
        controller.kill();
        drop(held);

        let created = self.proxy.trap(|call: &Call| call.method == Method::POST && call.resource() == "jobs");
        controller.start();
        let held = created.await;
        controller.kill();
        drop(held);
        controller.start();
    }
}

#[tokio::test]
async fn a_retry_runs_its_index_once_more() {
    let run = Crashing::start().await;
    let bed = &run.bed;
    bed.nodes.script(|pod| if pod.job_index() == 0 { Fate::exit(1) } else { Fate::Run });
    let policy = "{sweeps: [{replicatedJob: w}], failurePolicy: {rules: [{name: any, action: FailJob}]}}";
    submit(bed, [replicated_job("w", 2)], policy).await;
    until_failure(bed, 1).await;

    let retries = |items: Value| json!({"spec": {"sweeps": [{"replicatedJob": "w", "retries": items}]}});
    run.request(retries(json!(["0,1"])), r#""retriesDone":1"#).await;
    until_failure(bed, 2).await;
    run.request(retries(json!(["0,1", 0])), r#""retriesDone":2"#).await;
    until_failure(bed, 3).await;

    bed.end("js-w-1", FIRST, Fate::succeed()).await;
    let set = until_failed(bed, "FailedIndexes").await;
    assert_eq!(set["status"]["failureSummary"]["groups"][0]["count"], 1);
    assert_eq!(bed.attempts("js-w-0").await, [FIRST, (0, 1), (0, 2)]);
    assert_eq!(bed.attempts("js-w-1").await, [FIRST]);
}

#[tokio::test]
async fn each_value_restarts_the_set_once_and_a_stop_ends_it() {
    let run = Crashing::start().await;
    let bed = &run.bed;
    submit(bed, [replicated_job("w", 1)], "failurePolicy: {maxRestarts: 0}").await;
    bed.running("js-w-0", FIRST).await;

    let annotate = |key: &str, value: &str| json!({"metadata": {"annotations": {key: value}}});
    for (attempt, value) in [(1, "first-request"), (2, "second-request")] {
        run.request(annotate("jobset-rs/restart", value), value).await;
        bed.running("js-w-0", (attempt, 0)).await;
    }
    bed.api.patch(JOBSETS, "js", annotate("jobset-rs/stop", "the loss has diverged")).await;
    let set = until_failed(bed, "Stopped").await;
    assert_eq!(set.condition("Failed")["message"], "the loss has diverged");
    assert_has(&set["status"], "{restarts: 2, restartsCountTowardsMax: null, restartStreak: null}");
    bed.until("the Job to go", async || bed.jobs.live().is_empty().then_some(())).await;
    assert_eq!(bed.attempts("js-w-0").await, [FIRST, (1, 0), (2, 0)]);
}
