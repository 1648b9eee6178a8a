//! Keeps the Secret, this replica's certificate and the `caBundle`s in step.
//!
//! Every replica does so, with conditional updates. Polling three objects by name needs no right to
//! list or watch Secrets.

use std::time::{Duration, SystemTime};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use k8s_openapi::ByteString;
use k8s_openapi::api::admissionregistration::v1::{
    MutatingWebhookConfiguration, ValidatingWebhookConfiguration,
};
use k8s_openapi::api::core::v1::Secret;
use kube::api::{ApiResource, DynamicObject, PostParams};
use kube::{Api, Client};
use serde_json::Value;
use tokio::time::{Instant, sleep};
use tracing::info;

use super::renewal::SecretData;
use super::{CertificateError, ErrorLog, Identity, context, x509};
use crate::reason;

const PERIOD: Duration = Duration::from_secs(5);
const RETRY_PERIOD: Duration = Duration::from_secs(1);

/// How long API servers get to take in a `caBundle`. They watch it, and usually need milliseconds.
const BUNDLE_PROPAGATION: Duration = Duration::from_secs(9);

/// Where the certificate is kept, and what it is for.
#[derive(Clone, Debug)]
pub struct SecretOptions {
    namespace: String,
    service: String,
    secret: String,
}

impl SecretOptions {
    /// The webhook Service and the Secret, which must exist, are both in `namespace`.
    pub fn new(namespace: impl Into<String>, service: impl Into<String>, secret: impl Into<String>) -> Self {
        Self { namespace: namespace.into(), service: service.into(), secret: secret.into() }
    }
}

struct SecretSync {
    options: SecretOptions,
    identity: Identity,
    secrets: Api<Secret>,
    configurations: [(Api<DynamicObject>, &'static str); 2],
    /// A bundle, and since when both configurations have had it.
    published: Option<(String, Instant)>,
}

pub(super) async fn keep_in_sync(client: Client, options: SecretOptions, identity: Identity) {
    let api = |resource| Api::all_with(client.clone(), &resource);
    let mut sync = SecretSync {
        configurations: [
            (
                api(ApiResource::erase::<MutatingWebhookConfiguration>(&())),
                "jobset-mutating-webhook-configuration",
            ),
            (
                api(ApiResource::erase::<ValidatingWebhookConfiguration>(&())),
                "jobset-validating-webhook-configuration",
            ),
        ],
        secrets: Api::namespaced(client.clone(), &options.namespace),
        options,
        identity,
        published: None,
    };
    let mut errors = ErrorLog::default();
    loop {
        let outcome = sync.pass().await;
        let pause = if outcome.is_ok() { PERIOD } else { RETRY_PERIOD };
        errors.report(outcome);
        sleep(pause).await;
    }
}

impl SecretSync {
    async fn pass(&mut self) -> Result<(), CertificateError> {
        let published = self.published.take();
        // Read before the Secret, so that a bundle older than theirs fails the conditional update.
        let [(first, first_name), (second, second_name)] = &self.configurations;
        let configurations =
            <[_; 2]>::from(tokio::join!(first.get_opt(first_name), second.get_opt(second_name)));

        let (content, renewal) = self.renew(published.as_ref()).await?;
        let (mut outcome, mut was_current) = (renewal, true);
        for ((api, name), configuration) in self.configurations.iter().zip(configurations) {
            let result = match configuration {
                Ok(Some(configuration)) => {
                    self.publish(api, name, configuration, &content.ca_crt).await.map_err(reason)
                }
                Ok(None) => Err("it does not exist".into()),
                Err(error) => Err(reason(error)),
            };
            was_current &= result == Ok(false);
            outcome =
                outcome.and(result.map(drop).map_err(context(format!("cannot set the caBundle of {name}"))));
        }
        if self.identity.present(x509::key_pair(content.tls_crt.as_bytes(), content.tls_key.as_bytes())?) {
            info!(secret = self.options.secret, "loaded the serving certificate");
        }
        outcome?;
        let unchanged = published.filter(|(bundle, _)| was_current && *bundle == content.ca_crt);
        self.published = unchanged.or(Some((content.ca_crt, Instant::now())));
        Ok(())
    }

    /// The Secret's content after any step that is due, and whether that step could be stored.
    async fn renew(
        &self,
        published: Option<&(String, Instant)>,
    ) -> Result<(SecretData, Result<(), CertificateError>), CertificateError> {
        let SecretOptions { namespace, service, secret: name } = &self.options;
        let failed = |verb| context(format!("cannot {verb} the Secret {namespace}/{name}"));
        loop {
            let mut secret = self.secrets.get(name).await.map_err(reason).map_err(failed("read"))?;
            let data = secret.data.get_or_insert_default();
            let mut stored = SecretData::default();
            for (key, value) in values_by_key(&mut stored) {
                *value = data
                    .get(key)
                    .map(|bytes| String::from_utf8_lossy(&bytes.0).into_owned())
                    .unwrap_or_default();
            }
            let is_trusted = published.is_some_and(|(bundle, since)| {
                *bundle == stored.ca_crt && since.elapsed() >= BUNDLE_PROPAGATION
            });
            let Some(mut next) =
                stored.next(&format!("{service}.{namespace}.svc"), SystemTime::now(), is_trusted)?
            else {
                return Ok((stored, Ok(())));
            };
            data.extend(
                values_by_key(&mut next).map(|(key, value)| (key.into(), ByteString(value.clone().into()))),
            );
            match self.secrets.replace(name, &params(), &secret).await {
                Ok(_) => {
                    info!(
                        secret = name,
                        new_ca = next.ca_key != stored.ca_key,
                        "renewed the webhook certificates"
                    );
                    return Ok((next, Ok(())));
                }
                // Another replica was first, and its content will do.
                Err(kube::Error::Api(status)) if status.is_conflict() => {}
                Err(error) if stored.tls_crt.is_empty() => return Err(failed("fill")(reason(error))),
                Err(error) => return Ok((stored, Err(failed("renew")(reason(error))))),
            }
        }
    }

    /// Returns whether anything had to change. Webhooks of another Service are not ours to touch.
    async fn publish(
        &self,
        api: &Api<DynamicObject>,
        name: &str,
        mut configuration: DynamicObject,
        bundle: &str,
    ) -> kube::Result<bool> {
        let (bundle, mut changed) = (Value::from(BASE64_STANDARD.encode(bundle)), false);
        let webhooks = configuration.data.get_mut("webhooks").and_then(Value::as_array_mut);
        for client in webhooks
            .into_iter()
            .flatten()
            .filter_map(|webhook| webhook.get_mut("clientConfig")?.as_object_mut())
        {
            let SecretOptions { namespace, service: own, .. } = &self.options;
            if client
                .get("service")
                .is_none_or(|service| service["name"] == **own && service["namespace"] == **namespace)
            {
                changed |= client.insert("caBundle".into(), bundle.clone()).as_ref() != Some(&bundle);
            }
        }
        if changed {
            api.replace(name, &params(), &configuration).await?;
            info!(configuration = name, "updated the caBundle");
        }
        Ok(changed)
    }
}

fn values_by_key(content: &mut SecretData) -> [(&'static str, &mut String); 4] {
    let SecretData { ca_crt, ca_key, tls_crt, tls_key } = content;
    [("ca.crt", ca_crt), ("ca.key", ca_key), ("tls.crt", tls_crt), ("tls.key", tls_key)]
}

fn params() -> PostParams {
    PostParams { field_manager: Some(jobset_api::keys::FIELD_MANAGER.into()), ..PostParams::default() }
}
