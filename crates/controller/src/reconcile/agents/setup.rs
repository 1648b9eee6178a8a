//! The address and the certificate that go into pods.
//!
//! Neither can change in a pod that runs. So the certificate is not the webhooks', which is renewed, but one
//! that never expires; agents trust it alone. The address is the Service's IP, so that pods need no DNS.

use std::time::Duration;

use anyhow::{Context, Result};
use base64::{Engine, prelude::BASE64_STANDARD};
use jobset_planner::AgentSetup;
use jobset_protocol::SERVER_NAME;
use k8s_openapi::{
    ByteString,
    api::core::v1::{Secret, Service},
};
use kube::{Api, Client, api::PostParams};
use rustls::pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject};
use tokio_rustls::TlsAcceptor;
use tracing::warn;

use super::AgentServer;

const RETRY_PERIOD: Duration = Duration::from_secs(1);
const CERTIFICATE: &str = "tls.crt";
const KEY: &str = "tls.key";

pub(super) async fn until_loaded(server: &AgentServer, client: &Client) -> (AgentSetup, TlsAcceptor) {
    let mut last_error = String::new();
    loop {
        match load(server, client).await.map_err(|error| format!("{error:#}")) {
            Ok(loaded) => return loaded,
            Err(error) if error == last_error => {}
            Err(error) => {
                warn!(error, "the supervisor is not ready, and supervised JobSets wait; trying again");
                last_error = error;
            }
        }
        tokio::time::sleep(RETRY_PERIOD).await;
    }
}

async fn load(server: &AgentServer, client: &Client) -> Result<(AgentSetup, TlsAcceptor)> {
    let AgentServer { namespace, name, .. } = server;
    let address = match &server.address {
        Some(address) => address.clone(),
        None => service_address(Api::namespaced(client.clone(), namespace), name)
            .await
            .with_context(|| format!("cannot use the Service {namespace}/{name}"))?,
    };
    let (certificate, key) = key_pair(Api::namespaced(client.clone(), namespace), name)
        .await
        .with_context(|| format!("cannot use the Secret {namespace}/{name}"))?;
    let setup = AgentSetup::new(server.image.clone(), address, BASE64_STANDARD.encode(&certificate));
    let mut config = server.tls.clone().with_key_pair(certificate, key)?;
    // An agent that connects again does so to another process, which could not resume its session.
    config.send_tls13_tickets = 0;
    Ok((setup, std::sync::Arc::new(config).into()))
}

async fn service_address(services: Api<Service>, name: &str) -> Result<String> {
    let spec = services.get(name).await?.spec.unwrap_or_default();
    let ip = spec.cluster_ip.and_then(|ip| ip.parse().ok()).context("it has no cluster IP")?;
    let port = spec.ports.iter().flatten().next().context("it has no port")?.port;
    Ok(std::net::SocketAddr::new(ip, port.try_into()?).to_string())
}

/// The first replica to find the Secret empty fills it.
async fn key_pair(
    secrets: Api<Secret>,
    name: &str,
) -> Result<(CertificateDer<'static>, PrivateKeyDer<'static>)> {
    let mut secret = secrets.get(name).await?;
    if secret.data.as_ref().is_none_or(|data| !data.contains_key(CERTIFICATE)) {
        let made = rcgen::generate_simple_self_signed([SERVER_NAME.to_owned()])?;
        let values = [(CERTIFICATE, made.cert.pem()), (KEY, made.signing_key.serialize_pem())];
        let data = secret.data.get_or_insert_default();
        data.extend(values.map(|(key, value)| (key.into(), ByteString(value.into()))));
        secret = match secrets.replace(name, &PostParams::default(), &secret).await {
            Err(kube::Error::Api(status)) if status.is_conflict() => secrets.get(name).await?,
            stored => stored?,
        };
    }
    let data = secret.data.unwrap_or_default();
    let value = |key| data.get(key).map_or(&[][..], |bytes| &bytes.0);
    let certificate = CertificateDer::from_pem_slice(value(CERTIFICATE)).context(CERTIFICATE)?;
    Ok((certificate, PrivateKeyDer::from_pem_slice(value(KEY)).context(KEY)?))
}
