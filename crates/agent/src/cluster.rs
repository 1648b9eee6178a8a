//! The agent's two dealings with the API server: it watches its JobSet and annotates its pod.

use std::{pin::pin, time::Duration};

use anyhow::{Result, anyhow};
use futures::StreamExt;
use jobset_api::keys;
use k8s_openapi::api::core::v1::Pod;
use kube::{
    Api, Client, Config,
    api::{Patch, PatchParams},
    config::KubeConfigOptions,
};
use kube_runtime::{
    WatchStreamExt,
    watcher::{self, Event},
};
use serde_json::json;
use tokio::{
    sync::Notify,
    time::{sleep, timeout},
};

use crate::{
    log,
    protocol::{Set, Step},
    settings::Settings,
};

const WRITE_TIMEOUT: Duration = Duration::from_secs(30);
/// How late the end of a watch may come. It is under the 5 s after which kube's watcher gives up in
/// silence, so that a dead connection is logged.
const KEEPALIVE_MARGIN: Duration = Duration::from_secs(4);

/// The service account comes first, because a kubeconfig in a pod is meant for the worker.
async fn connect(keepalive_seconds: u32) -> Result<Client> {
    let mut config = match Config::incluster() {
        Ok(config) => config,
        Err(in_pod) => Config::from_kubeconfig(&KubeConfigOptions::default()).await.map_err(|outside| {
            anyhow!("found neither a service account ({in_pod}) nor a kubeconfig ({outside})")
        })?,
    };
    // This also ends a list that hangs, and drops idle connections, which may have died unnoticed.
    config.read_timeout = Some(Duration::from_secs(keepalive_seconds.into()) + KEEPALIVE_MARGIN);
    config.reset_reader_on_write = true;
    Ok(Client::try_from(config)?)
}

/// Follows the JobSet, notifies `barrier` when the worker may start, and returns when it must restart.
pub(crate) async fn until_restart(settings: &Settings, barrier: &Notify) -> Result<()> {
    let client = connect(settings.keepalive_seconds).await?;
    let sets = Api::<Set>::default_namespaced(client.clone());
    let pods = Api::default_namespaced(client);
    // The keepalive: the server ends each watch after this time, so a connection that is silent for longer
    // is dead. TCP's keepalive would only test the path as far as the nearest proxy.
    let watch = watcher::Config::default()
        .fields(&format!("metadata.name={}", settings.set))
        .timeout(settings.keepalive_seconds);
    let mut events = pin!(watcher::watcher(sets, watch).default_backoff());
    let mut attempt = None;
    let mut is_listed = false;
    while let Some(event) = events.next().await {
        match event {
            Ok(Event::Init) => is_listed = false,
            Ok(Event::InitApply(set) | Event::Apply(set)) => {
                is_listed = true;
                match set.step(attempt) {
                    Step::Announce(chosen) => {
                        announce(&pods, &settings.pod, chosen).await;
                        log(format_args!("at attempt {chosen}, waiting for the other pods"));
                        attempt = Some(chosen);
                    }
                    Step::Wait => {}
                    Step::LiftBarrier => barrier.notify_one(),
                    Step::Restart => return Ok(()),
                }
            }
            Ok(Event::InitDone) if is_listed => {}
            Ok(Event::InitDone | Event::Delete(_)) => {
                log(format_args!("waiting for JobSet {} to exist", settings.set));
            }
            Err(error) => log(format_args!("cannot watch JobSet {}, will retry: {error}", settings.set)),
        }
    }
    Err(anyhow!("the watch of JobSet {} ended", settings.set))
}

async fn announce(pods: &Api<Pod>, pod: &str, attempt: i32) {
    let params = PatchParams::apply("in-place-restart-agent").force();
    let patch = Patch::Apply(json!({
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {"name": pod, "annotations": {keys::IN_PLACE_RESTART_ATTEMPT: attempt.to_string()}},
    }));
    // Jittered, since all the pods of a set meet an outage at the same moment.
    let mut delays = watcher::DefaultBackoff::default();
    loop {
        let error = match timeout(WRITE_TIMEOUT, pods.patch_metadata(pod, &params, &patch)).await {
            Ok(Ok(_)) => return,
            Ok(Err(error)) => error.to_string(),
            Err(elapsed) => elapsed.to_string(),
        };
        log(format_args!("cannot annotate pod {pod}, will retry: {error}"));
        sleep(delays.next().unwrap_or(WRITE_TIMEOUT)).await;
    }
}
