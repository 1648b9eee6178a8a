//! Reaches a cluster as kubectl does. It serves the controller and the plugin, and is no public API.

mod credentials;
mod proxy;

use std::{
    env,
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use anyhow::{Context, anyhow};
use http::{Request, Response, Uri};
use hyper::body::{Body, Incoming};
use hyper_util::{
    client::legacy::{self, connect::HttpConnector},
    rt::{TokioExecutor, TokioTimer},
};
use kube::{
    Config,
    client::{ConfigExt, middleware::AuthLayer},
    config::{KubeConfigOptions, Kubeconfig},
};
use tower::{BoxError, ServiceBuilder, util::BoxCloneSyncService};

pub use self::credentials::renewal_failure;
use self::proxy::Proxy;

/// Sends requests with bodies of type `B` to the API server, with the credentials added.
pub type Transport<B> = BoxCloneSyncService<Request<B>, Response<Incoming>, BoxError>;

/// Merges the files that kubectl would: the one that a flag names, or else those of `$KUBECONFIG` or
/// `~/.kube/config` that exist.
pub fn read(flag: Option<&Path>) -> anyhow::Result<Option<Kubeconfig>> {
    let mut merged: Option<Kubeconfig> = None;
    for path in flag.map_or_else(usual_files, |path| vec![path.to_owned()]) {
        // kube's message already holds its causes.
        let file = Kubeconfig::read_from(&path).map_err(|error| anyhow!("{error}"))?;
        merged = Some(merged.unwrap_or_default().merge(file)?);
    }
    Ok(merged)
}

fn usual_files() -> Vec<PathBuf> {
    let files: Vec<_> = match env::var_os("KUBECONFIG").filter(|list| !list.is_empty()) {
        Some(list) => env::split_paths(&list).collect(),
        None => env::home_dir().map(|home| home.join(".kube/config")).into_iter().collect(),
    };
    files.into_iter().filter(|file| file.exists()).collect()
}

/// A cluster, and the way to it.
#[derive(Clone)]
#[non_exhaustive]
pub struct Cluster {
    /// Its address and credentials. The proxy in here is not used.
    pub config: Config,
    proxy: Option<Proxy>,
    /// Shared by all transports, since a provider may take each refresh token only once.
    oidc: Option<Arc<AuthLayer>>,
}

impl Cluster {
    /// The cluster that this pod runs in, if this is a pod.
    pub fn of_pod() -> Option<Self> {
        Some(Self { config: Config::incluster().ok()?, proxy: None, oidc: None })
    }

    /// The cluster of a context, or of the current one.
    pub async fn of_context(kubeconfig: Kubeconfig, context: Option<&str>) -> anyhow::Result<Self> {
        let proxy_url = proxy_url(&kubeconfig, context).map(str::to_owned);
        let options = KubeConfigOptions { context: context.map(str::to_owned), ..Default::default() };
        let mut config =
            Config::from_custom_kubeconfig(kubeconfig, &options).await.map_err(|error| anyhow!("{error}"))?;
        let proxy = Proxy::choose(&config.cluster_url, proxy_url, |name| env::var(name).ok())?;
        let oidc = credentials::oidc_layer(&mut config)?.map(Arc::new);
        Ok(Self { config, proxy, oidc })
    }

    /// The address of the proxy, without its password.
    pub fn proxy(&self) -> Option<&Uri> {
        self.proxy.as_ref().map(Proxy::address)
    }

    /// A new pool of connections, which run on the thread that uses it.
    pub fn transport<B>(&self) -> anyhow::Result<Transport<B>>
    where
        B: Body<Data: Send, Error: Into<BoxError>> + Send + Unpin + 'static,
    {
        let config = &self.config;
        let connector = proxy::connector(self.proxy.as_ref(), tcp(), config)
            .and_then(|connector| config.rustls_https_connector_with_connector(connector))
            .map_err(credentials::explain)?;
        let auth = match &self.oidc {
            Some(shared) => Some(shared.clone()),
            None => config.auth_layer().map_err(credentials::explain)?.map(Arc::new),
        };
        let pool =
            legacy::Client::builder(TokioExecutor::new()).pool_timer(TokioTimer::new()).build(connector);
        Ok(BoxCloneSyncService::new(
            ServiceBuilder::new()
                .layer(config.base_uri_layer())
                .option_layer(auth.as_deref())
                .layer(config.extra_headers_layer().context("cannot impersonate")?)
                .map_err(BoxError::from)
                .service(pool),
        ))
    }
}

fn proxy_url<'a>(kubeconfig: &'a Kubeconfig, context: Option<&str>) -> Option<&'a str> {
    let name = context.or(kubeconfig.current_context.as_deref())?;
    let context = kubeconfig.contexts.iter().find(|named| named.name == name)?.context.as_ref()?;
    let cluster = kubeconfig.clusters.iter().find(|named| named.name == context.cluster)?.cluster.as_ref()?;
    cluster.proxy_url.as_deref().filter(|url| !url.is_empty())
}

fn tcp() -> HttpConnector {
    let mut tcp = HttpConnector::new();
    tcp.enforce_http(false);
    tcp.set_nodelay(true);
    tcp.set_connect_timeout(Some(Duration::from_secs(10)));
    // A server that vanishes sends no reset. This finds out in 30 s, on watches too.
    tcp.set_keepalive(Some(Duration::from_secs(15)));
    tcp.set_keepalive_interval(Some(Duration::from_secs(5)));
    tcp.set_keepalive_retries(Some(3));
    tcp
}
