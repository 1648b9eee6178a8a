//! Faults between the API server and kube-controller-manager, which then makes pods that nobody wants.

use http::Method;
use jobset_e2e::Fault::{After, Before};
use jobset_e2e::Mishap::Status;
use jobset_e2e::{
    Bed, Call, ControlPlane, Fate, Flow, Manager, Object, PODS, PlaneOptions, Proxy, Setup, next_second,
};

use crate::story::*;

fn changes_a_pod(call: &Call) -> bool {
    call.is_change() && call.resource() == "pods"
}

/// One after the other, since a control plane costs more than either story.
#[tokio::test]
async fn surplus_pods_neither_mislead_nor_stay() {
    let plane = ControlPlane::start(PlaneOptions { manager: Manager::Off, ..PlaneOptions::default() }).await;
    let proxy = Proxy::start(&plane).await;
    let _manager = plane.start_manager_behind(&proxy);
    let bed = async || Bed::with(Setup { plane: Some(plane.clone()), ..Setup::default() }).await;
    late_pods_of_replaced_jobs_are_deleted(&bed().await, &proxy).await;
    a_twin_does_not_hide_the_cause(&bed().await, &proxy).await;
}

/// While its watch on Jobs is behind, the Job controller replaces the pods of Jobs that have gone. The next
/// list shows other Jobs under those names, so the garbage collector never learns of the deletions.
async fn late_pods_of_replaced_jobs_are_deleted(bed: &Bed, proxy: &Proxy) {
    submit(bed, [replicated_job("w", 2)], "failurePolicy: {maxRestarts: 1}").await;
    until_count(bed, "w", "ready", 2).await;

    proxy.watches(&["jobs"], Flow::Stalled);
    // The late pods must come after the teardown, which would otherwise meet them.
    proxy.script(|call| changes_a_pod(call).then_some(Before(Status(503))));
    doom(bed, "js-w-0").await;
    for job in ["js-w-0", "js-w-1"] {
        bed.until_job(job, "replaced", |job| job.attempt() == (1, 0)).await;
    }
    proxy.script(|_| None);
    bed.until("two late pods", async || (bed.pods.created().await.len() >= 4).then_some(())).await;

    // A create that straddled the list would have the Job controller wait five minutes for its pod.
    let mut expiry = Some(Before(Status(410)));
    proxy.script(move |call| match changes_a_pod(call) {
        true => Some(Before(Status(503))),
        false => expiry.take_if(|_| call.is_watch() && call.resource() == "jobs"),
    });
    next_second().await;
    proxy.watches(&["jobs"], Flow::Cut);
    bed.until_job("js-w-1", "seen by the Job controller", |job| job["status"]["startTime"].is_string()).await;
    proxy.script(|_| None);

    until_count(bed, "w", "ready", 2).await;
    let only_new = async || bed.api.list(PODS).await.iter().all(|pod| pod.attempt() == (1, 0)).then_some(());
    bed.until("the late pods to go", only_new).await;
}

/// A Job controller that loses the answer to a create makes a second pod, and deletes it once it sees both.
async fn a_twin_does_not_hide_the_cause(bed: &Bed, proxy: &Proxy) {
    proxy.watches(&["pods"], Flow::Stalled);
    let mut loss = Some(After(Status(500)));
    proxy.script(move |call| loss.take_if(|_| call.method == Method::POST && call.resource() == "pods"));
    let rule =
        "{name: free, action: RestartJobAndIgnoreMaxRestarts, onExitCodes: {operator: In, values: [42]}}";
    submit(bed, [replicated_job("w", 1)], &format!("failurePolicy: {{rules: [{rule}]}}")).await;
    let running = || bed.pods.live().iter().filter(|pod| pod.is_running()).count();
    bed.until("the twins", async || (running() == 2).then_some(())).await;

    proxy.watches(&["pods"], Flow::Open);
    bed.until("one of them to go", async || (bed.pods.live().len() == 1).then_some(())).await;
    let pod = bed.end("js-w-0", FIRST, Fate::exit(42)).await;
    assert_eq!(pod.uid(), bed.pods.created().await[0].uid(), "the Job controller kept the newer pod");
    assert_has(&until_failure(bed, 1).await, &format!("{{rule: free, pod: {}}}", pod.name()));
}
