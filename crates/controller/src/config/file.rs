//! The configuration file, as written. Defaults and checks are in the parent module.

use std::collections::BTreeMap;

use anyhow::{anyhow, ensure};
use kube::core::Duration;
use serde::{Deserialize, Deserializer};

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase", expecting = "a mapping of settings")]
pub(super) struct File {
    api_version: Option<String>,
    kind: Option<String>,
    #[serde(deserialize_with = "or_default")]
    pub webhook: Webhook,
    #[serde(deserialize_with = "or_default")]
    pub metrics: Metrics,
    #[serde(deserialize_with = "or_default")]
    pub health: Health,
    #[serde(deserialize_with = "or_default")]
    pub leader_election: LeaderElection,
    #[serde(deserialize_with = "or_default")]
    pub client_connection: ClientConnection,
    #[serde(deserialize_with = "or_default")]
    pub internal_cert_management: InternalCertManagement,
    #[serde(deserialize_with = "or_default")]
    pub tls: Tls,
    #[serde(deserialize_with = "or_default")]
    pub feature_gates: BTreeMap<String, bool>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase", expecting = "a mapping")]
pub(super) struct Webhook {
    pub port: Option<u16>,
    pub host: Option<String>,
    pub cert_dir: Option<String>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase", expecting = "a mapping")]
pub(super) struct Metrics {
    #[serde(default, deserialize_with = "address")]
    pub bind_address: Option<String>,
    pub cert_dir: Option<String>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase", expecting = "a mapping")]
pub(super) struct Health {
    #[serde(default, deserialize_with = "address")]
    pub health_probe_bind_address: Option<String>,
    pub liveness_endpoint_name: Option<String>,
    pub readiness_endpoint_name: Option<String>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase", expecting = "a mapping")]
pub(super) struct LeaderElection {
    pub leader_elect: Option<bool>,
    pub resource_name: Option<String>,
    pub resource_lock: Option<String>,
    pub resource_namespace: Option<String>,
    pub lease_duration: Option<Duration>,
    pub renew_deadline: Option<Duration>,
    pub retry_period: Option<Duration>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(deny_unknown_fields, expecting = "a mapping")]
pub(super) struct ClientConnection {
    pub qps: Option<f64>,
    pub burst: Option<u32>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase", expecting = "a mapping")]
pub(super) struct InternalCertManagement {
    pub enable: Option<bool>,
    pub webhook_service_name: Option<String>,
    pub webhook_secret_name: Option<String>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase", expecting = "a mapping")]
pub(super) struct Tls {
    pub min_version: Option<String>,
    pub cipher_suites: Option<Vec<String>>,
}

impl File {
    pub(super) fn parse(yaml: &[u8]) -> anyhow::Result<Self> {
        // Going through JSON, as Kubernetes does, lets an error name the field's whole path.
        let json: serde_json::Value = serde_saphyr::from_reader(yaml)
            .map_err(|error| anyhow!("not valid YAML: {}", error.without_snippet()))?;
        let file: Self = serde_path_to_error::deserialize::<_, Option<Self>>(json)
            .map_err(|error| anyhow!("{error}"))?
            .unwrap_or_default();
        for (field, value, expected) in [
            ("apiVersion", &file.api_version, "config.jobset.x-k8s.io/v1alpha1"),
            ("kind", &file.kind, "Configuration"),
        ] {
            let value = value.as_deref().unwrap_or_default();
            ensure!(value.is_empty() || value == expected, "{field}: must be {expected}, not {value}");
        }
        Ok(file)
    }
}

/// Reads a section whose lines are all commented out as an empty one.
fn or_default<'de, D: Deserializer<'de>, T: Deserialize<'de> + Default>(section: D) -> Result<T, D::Error> {
    Ok(Option::deserialize(section)?.unwrap_or_default())
}

/// Lets the `0` that turns an endpoint off go without quotes.
fn address<'de, D: Deserializer<'de>>(value: D) -> Result<Option<String>, D::Error> {
    Ok(Option::deserialize(value)?.map(|value| match value {
        serde_json::Value::String(text) => text,
        other => other.to_string(),
    }))
}
