//! Finding the cluster, and making sure that it can be served.

use std::{
    env,
    path::{Path, PathBuf},
    time::Duration,
};

use anyhow::{Context, anyhow, bail};
use kube::{
    Client, Config,
    config::{KubeConfigOptions, Kubeconfig},
};

const FIRST_ANSWER_TIMEOUT: Duration = Duration::from_secs(20);
/// An install creates the CRD and the controller together, and the server takes a moment to serve a CRD.
const CRD_TIMEOUT: Duration = Duration::from_secs(3);

/// Looks where kubectl does: the flag, `$KUBECONFIG`, `~/.kube/config`, then the pod's service account.
pub(crate) async fn find(flag: Option<&Path>) -> anyhow::Result<Config> {
    let files = flag.map_or_else(usual_files, |path| vec![path.to_owned()]);
    if files.is_empty() {
        return Config::incluster().map_err(|_| {
            anyhow!(
                "no cluster found; pass --kubeconfig, set KUBECONFIG to a file that exists, or run in a pod"
            )
        });
    }
    let kubeconfig =
        files.iter().try_fold(Kubeconfig::default(), |all, file| all.merge(Kubeconfig::read_from(file)?));
    async { Config::from_custom_kubeconfig(kubeconfig?, &KubeConfigOptions::default()).await }
        .await
        .map_err(|error| anyhow!("correct the kubeconfig, or pass another with --kubeconfig: {error}"))
}

/// Like kubectl, this passes over the files that do not exist.
fn usual_files() -> Vec<PathBuf> {
    let files: Vec<_> = match env::var_os("KUBECONFIG").filter(|list| !list.is_empty()) {
        Some(list) => env::split_paths(&list).collect(),
        None => env::home_dir().map(|home| home.join(".kube/config")).into_iter().collect(),
    };
    files.into_iter().filter(|file| file.exists()).collect()
}

/// Fails, saying what to do, unless the server answers and lets us list JobSets.
pub(crate) async fn check(client: &Client, config: &Config, namespace: Option<&str>) -> anyhow::Result<()> {
    let server = &config.cluster_url;
    let path = format!("{}?limit=1", jobsets_path(namespace));
    let unreachable = || {
        let proxy = if config.proxy_url.is_some() { " and can be reached without a proxy" } else { "" };
        format!("cannot reach the API server at {server}; check that it runs{proxy}, or pass --kubeconfig")
    };
    let started = tokio::time::Instant::now();
    loop {
        let list = client.request_text(http::Request::get(&path).body(Vec::new())?);
        let status = match tokio::time::timeout(FIRST_ANSWER_TIMEOUT, list).await.with_context(unreachable)? {
            Ok(_) => return Ok(()),
            Err(kube::Error::Api(status)) => status,
            Err(error) => bail!("{}: {}", unreachable(), anyhow::Error::new(error).root_cause()),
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
