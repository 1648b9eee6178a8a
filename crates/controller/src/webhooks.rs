//! The admission server of this replica.

use std::{path::PathBuf, sync::Arc};

use jobset_admission::{Identity, SecretOptions, TlsOptions};
use jobset_api::Features;
use tokio_util::sync::CancellationToken;
use tracing::info;

use crate::{address::Address, health::Readiness, placement::Placement};

#[derive(Debug)]
pub(crate) struct Webhooks {
    pub address: Address,
    pub certificates: Certificates,
}

#[derive(Debug)]
pub(crate) enum Certificates {
    /// Issued by the replicas, and shared through a Secret.
    Internal { namespace: String, service: String, secret: String },
    /// Someone else's, in a folder.
    Files(PathBuf),
}

impl Webhooks {
    /// Serves until `stop`. The replica is ready from the moment that it has a certificate.
    pub(crate) async fn run(
        self,
        client: kube::Client,
        features: Features,
        placement: Arc<Placement>,
        tls: TlsOptions,
        readiness: Readiness,
        stop: CancellationToken,
    ) -> anyhow::Result<()> {
        let listener = self.address.listen("webhook.port").await?;
        let routes = jobset_admission::jobset_routes(client.clone(), features)
            .merge(jobset_admission::pod_routes(placement));
        let identity = match self.certificates {
            Certificates::Internal { namespace, service, secret } => {
                Identity::from_secret(client, SecretOptions::new(namespace, service, secret), stop.clone())
            }
            Certificates::Files(dir) => Identity::from_dir(dir, stop.clone()),
        };
        if stop.run_until_cancelled(identity.ready()).await.is_some() {
            info!(address = %self.address, "serving the webhooks");
            readiness.set(true);
            jobset_admission::serve(listener, routes, identity, tls, stop).await;
        }
        Ok(())
    }
}
