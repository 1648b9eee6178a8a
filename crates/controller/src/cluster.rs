//! Finding the cluster, and making sure that it can be served.

use std::{path::Path, time::Duration};

use anyhow::{Context, bail};
use jobset_kubeconfig::Cluster;
use kube::Client;

const FIRST_ANSWER_TIMEOUT: Duration = Duration::from_secs(20);
/// An install creates the CRD and the controller together, and the server takes a moment to serve a CRD.
const CRD_TIMEOUT: Duration = Duration::from_secs(3);

/// Looks where kubectl does: the flag, `$KUBECONFIG`, `~/.kube/config`, then the pod's service account.
pub(crate) async fn find(flag: Option<&Path>) -> anyhow::Result<Cluster> {
    const ADVICE: &str = "correct the kubeconfig, or pass another with --kubeconfig";
    match jobset_kubeconfig::read(flag).context(ADVICE)? {
        Some(kubeconfig) => Cluster::of_context(kubeconfig, None).await.context(ADVICE),
        None => Cluster::of_pod().context(
            "no cluster found; pass --kubeconfig, set KUBECONFIG to a file that exists, or run in a pod",
        ),
    }
}

/// Fails, saying what to do, unless the server answers and lets us list JobSets.
pub(crate) async fn check(client: &Client, cluster: &Cluster, namespace: Option<&str>) -> anyhow::Result<()> {
    let server = &cluster.config.cluster_url;
    let path = format!("{}?limit=1", jobsets_path(namespace));
    let unreachable = || {
        let proxy = cluster.proxy().map(|proxy| format!(" through the proxy {proxy}")).unwrap_or_default();
        format!("cannot reach the API server at {server}{proxy}; check that it runs, or pass --kubeconfig")
    };
    let started = tokio::time::Instant::now();
    loop {
        let list = client.request_text(http::Request::get(&path).body(Vec::new())?);
        let status = match tokio::time::timeout(FIRST_ANSWER_TIMEOUT, list).await.with_context(unreachable)? {
            Ok(_) => return Ok(()),
            Err(kube::Error::Api(status)) => status,
            Err(error) => match jobset_kubeconfig::renewal_failure(&error) {
                Some(message) => bail!(message),
                None => bail!("{}: {}", unreachable(), anyhow::Error::new(error).root_cause()),
            },
        };
        match status.code {
            401 => bail!("the API server at {server} refused our credentials; renew those in the kubeconfig"),
            403 => bail!("grant the controller the roles of the Helm chart: {}", status.message),
            404 if started.elapsed() < CRD_TIMEOUT => tokio::time::sleep(Duration::from_millis(200)).await,
            404 => bail!(
                "the cluster at {server} has no JobSet CRD; install the Helm chart, or run \
                 `kubectl apply --server-side -f crds/jobsets.yaml`"
            ),
            // The server is there but struggling, which the watches know how to wait out.
            _ => return Ok(()),
        }
    }
}

pub(crate) fn jobsets_path(namespace: Option<&str>) -> String {
    let scope = namespace.map(|namespace| format!("/namespaces/{namespace}")).unwrap_or_default();
    format!("/apis/jobset.x-k8s.io/v1alpha2{scope}/jobsets")
}
