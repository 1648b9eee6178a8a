//! A replica whose lists are refused.

use jobset_e2e::{
    ADMIN_USER, Bed, Controller, ControllerOptions, Fault, Mishap, Proxy, Setup, eventually, free_port,
};

use crate::binary::{flags, set};
use crate::leadership::{LEASE, LEASES};
use crate::metrics::scrape;

#[tokio::test]
async fn it_says_so_and_takes_the_lease_only_once_they_fill() {
    let bed = Bed::with(Setup { start_controller: false, ..Setup::default() }).await;
    let (namespace, port) = (bed.api.namespace.as_str(), free_port());
    let proxy = Proxy::start(&bed.plane).await;
    proxy.script(|call| (call.resource() == "pods").then_some(Fault::Before(Mishap::Status(403))));
    let options = ControllerOptions {
        config: Some(format!("leaderElection: {{resourceNamespace: {namespace}}}")),
        kubeconfig: Some(proxy.kubeconfig()),
        ..flags(&["--leader-elect=true", &format!("--metrics-bind-address=127.0.0.1:{port}")])
    };
    let controller = Controller::new(&bed.plane, Some(namespace), options);
    controller.start();
    let token = bed.plane.token(ADMIN_USER);
    let until_metrics = async |lines: [&str; 2]| {
        eventually(&format!("the lines {lines:?}"), async || {
            let (_, text) = scrape(port, Some(&token)).await?;
            lines.iter().all(|line| text.lines().any(|found| found == *line)).then_some(())
        })
        .await;
    };

    let refusals = || proxy.count(|exchange| exchange.fault.is_some());
    eventually("several refused lists", async || (refusals() >= 4).then_some(())).await;
    until_metrics(["jobset_caches_synced 0", "jobset_leader 0"]).await;
    assert_eq!(bed.api.try_get(LEASES, LEASE).await.unwrap(), None);

    proxy.script(|_| None);
    until_metrics(["jobset_caches_synced 1", "jobset_leader 1"]).await;
    bed.create(&set("js", 1)).await;
    bed.until_phase("js", "Running").await;
}
