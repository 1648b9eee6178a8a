//! Reaching the cluster by kubectl's flags and files.

use std::fmt::Debug;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, anyhow};
use clap::{Args, ValueHint};
use futures::{Stream, StreamExt};
use jobset_api::keys;
use jobset_kubeconfig::Cluster;
use kube::api::ListParams;
use kube::config::Kubeconfig;
use kube::{Api, Client, Resource, ResourceExt};
use kube_runtime::{WatchStreamExt, watcher};
use serde::de::DeserializeOwned;

use crate::output::note;
use crate::set::StoredSet;

/// How long a read may take, so that a silent server does not hang a script.
const PATIENCE: Duration = Duration::from_secs(60);

/// kubectl's flags for choosing a cluster.
#[derive(Args, Debug, Default)]
#[command(next_help_heading = "Cluster")]
pub(crate) struct Flags {
    /// The namespace, in place of the context's
    #[arg(short, long, global = true)]
    pub(crate) namespace: Option<String>,
    /// The kubeconfig context, in place of the current one
    #[arg(long, global = true)]
    pub(crate) context: Option<String>,
    /// The kubeconfig file, in place of $KUBECONFIG or ~/.kube/config
    #[arg(long, global = true, value_name = "FILE", value_hint = ValueHint::FilePath)]
    pub(crate) kubeconfig: Option<PathBuf>,
    /// The user to impersonate
    #[arg(long = "as", global = true, value_name = "USER")]
    pub(crate) impersonate: Option<String>,
}

impl Flags {
    pub(crate) fn kubeconfig(&self) -> anyhow::Result<Option<Kubeconfig>> {
        jobset_kubeconfig::read(self.kubeconfig.as_deref())
    }

    pub(crate) async fn connect(&self) -> anyhow::Result<Client> {
        let mut cluster = match self.kubeconfig()? {
            Some(file) => Cluster::of_context(file, self.context.as_deref()).await?,
            None => Cluster::of_pod().context("no kubeconfig found: use --kubeconfig or set KUBECONFIG")?,
        };
        let config = &mut cluster.config;
        if let Some(namespace) = self.namespace.clone().filter(|namespace| !namespace.is_empty()) {
            config.default_namespace = namespace;
        }
        if self.impersonate.is_some() {
            config.auth_info.impersonate.clone_from(&self.impersonate);
        }
        config
            .headers
            .push((http::header::USER_AGENT, concat!("kubectl-jobset/", env!("CARGO_PKG_VERSION")).parse()?));
        Ok(Client::new(cluster.transport()?, cluster.config.default_namespace))
    }

    /// Connects, and reads one JobSet.
    pub(crate) async fn open(&self, name: &str) -> anyhow::Result<(Client, StoredSet)> {
        let client = self.connect().await?;
        let set = get(&client, name).await?;
        Ok((client, set))
    }
}

pub(crate) async fn get(client: &Client, name: &str) -> anyhow::Result<StoredSet> {
    let sets = Api::<StoredSet>::default_namespaced(client.clone());
    let answer =
        tokio::time::timeout(PATIENCE, sets.get(name)).await.context("the cluster does not answer")?;
    answer.map_err(|error| match error {
        kube::Error::Api(status)
            if status.code == 404 && status.message.contains(name) && status.details.is_some() =>
        {
            anyhow!("no JobSet {name} in namespace {}", client.default_namespace())
        }
        kube::Error::Api(status) if status.code == 404 => {
            anyhow!("the cluster has no JobSet API: install the CRD")
        }
        other => explain(other),
    })
}

/// The server's own words, or the first cause of a failure to reach it.
pub(crate) fn explain(error: kube::Error) -> anyhow::Error {
    if let Some(message) = jobset_kubeconfig::renewal_failure(&error) {
        return anyhow!(message);
    }
    match error {
        kube::Error::Api(status) => anyhow!("{}", status.message),
        kube::Error::Service(_) | kube::Error::HyperError(_) => {
            anyhow!("cannot reach the cluster or its proxy: {}", anyhow::Error::new(error).root_cause())
        }
        other => anyhow!("{other}"),
    }
}

/// Selects the Jobs or pods of a set, and not those of an earlier set of its name.
pub(crate) fn children(set: &StoredSet) -> String {
    format!("{}={}", keys::JOBSET_UID, set.uid().unwrap_or_default())
}

/// Lists by pages, so that only what `visit` keeps stays in memory.
pub(crate) async fn list<K>(api: &Api<K>, selector: &str, mut visit: impl FnMut(K)) -> anyhow::Result<()>
where
    K: Clone + DeserializeOwned + Debug,
{
    let mut params = ListParams::default().labels(selector).limit(1000);
    loop {
        let page = tokio::time::timeout(2 * PATIENCE, api.list(&params)).await;
        let page = page.context("the cluster does not answer")?.map_err(explain)?;
        page.items.into_iter().for_each(&mut visit);
        params.continue_token = page.metadata.continue_.filter(|token| !token.is_empty());
        if params.continue_token.is_none() {
            return Ok(());
        }
    }
}

/// Watches through outages, which it reports once each. Only a lack of permission is an error.
pub(crate) fn watch<K>(
    api: Api<K>,
    config: watcher::Config,
) -> impl Stream<Item = anyhow::Result<watcher::Event<K>>> + Unpin
where
    K: Resource + Clone + DeserializeOwned + Debug + Send + 'static,
{
    use watcher::Error::{InitialListFailed, WatchError, WatchFailed, WatchStartFailed};
    let mut failing = false;
    let sift =
        move |event| {
            std::future::ready(match event {
                Ok(watcher::Event::Init) | Err(WatchError(_)) if failing => event.ok().map(Ok),
                Ok(event) => {
                    failing = false;
                    Some(Ok(event))
                }
                Err(
                    InitialListFailed(kube::Error::Api(status)) | WatchStartFailed(kube::Error::Api(status)),
                ) if status.code == 403 && !failing => Some(Err(anyhow!("{}", status.message))),
                Err(InitialListFailed(error) | WatchStartFailed(error) | WatchFailed(error)) => {
                    if !std::mem::replace(&mut failing, true) {
                        note(&format!("warning: {}; trying again", explain(error)));
                    }
                    None
                }
                Err(_) => None,
            })
        };
    watcher(api, config).default_backoff().filter_map(sift).boxed()
}

/// Each new version of a set, and `None` once it is gone or another has taken its name.
pub(crate) fn watch_set(
    client: &Client,
    set: &StoredSet,
) -> impl Stream<Item = anyhow::Result<Option<StoredSet>>> + Unpin + use<> {
    let config = watcher::Config::default().fields(&format!("metadata.name={}", set.name_any()));
    let (uid, mut listed) = (set.uid(), false);
    watch(Api::<StoredSet>::default_namespaced(client.clone()), config).filter_map(move |event| {
        std::future::ready(match event {
            Ok(watcher::Event::Init) => {
                listed = false;
                None
            }
            Ok(watcher::Event::InitApply(set) | watcher::Event::Apply(set)) => {
                listed = true;
                Some(Ok(Some(set).filter(|set| set.uid() == uid)))
            }
            Ok(watcher::Event::InitDone) => (!listed).then_some(Ok(None)),
            Ok(watcher::Event::Delete(_)) => Some(Ok(None)),
            Err(error) => Some(Err(error)),
        })
    })
}

/// Takes `NAME` or, as `kubectl get -o name` prints it, `jobset.jobset.x-k8s.io/NAME`.
pub(crate) fn parse_name(text: &str) -> Result<String, String> {
    let (kind, name) = text.split_once('/').unwrap_or(("jobset", text));
    let kind = kind.split('.').next().unwrap_or_default().to_lowercase();
    let legal = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '-' || c == '.';
    if matches!(&*kind, "jobset" | "jobsets")
        && name.starts_with(char::is_alphanumeric)
        && name.chars().all(legal)
    {
        Ok(name.to_owned())
    } else {
        Err("expected the name of a JobSet, or jobset/NAME".into())
    }
}
