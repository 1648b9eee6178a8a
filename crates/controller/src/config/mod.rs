//! Settings: a flag that is given wins over the file, and the file over the default.

mod file;
mod flags;
mod gates;
#[cfg(test)]
mod tests;

use std::{path::PathBuf, time::Duration};

use anyhow::{Context, ensure};
use jobset_admission::TlsOptions;
use jobset_api::{Features, admission::Syntax, gang::SchedulerNames};

use self::file::File;
pub(crate) use self::flags::Flags;
use crate::{
    address::Address,
    client::Rate,
    context::Teardown,
    health::Endpoints,
    lease::Election,
    metrics::MetricsServer,
    reconcile::AgentServer,
    webhooks::{Certificates, Webhooks},
};

const OWN_NAMESPACE: &str = "/var/run/secrets/kubernetes.io/serviceaccount/namespace";
const WEBHOOK_CERTS: &str = "/tmp/k8s-webhook-server/serving-certs";
const METRICS_CERTS: &str = "/tmp/k8s-metrics-server/serving-certs";

/// How this process is set up, with every default filled in and every value checked.
#[derive(Debug)]
pub(crate) struct Settings {
    pub kubeconfig: Option<PathBuf>,
    pub watch_namespace: Option<String>,
    pub teardown: Teardown,
    pub default_backoff_max_seconds: Option<u32>,
    pub features: Features,
    pub rate: Option<Rate>,
    pub election: Option<Election>,
    pub health: Option<Endpoints>,
    pub metrics: Option<MetricsServer>,
    pub webhooks: Option<Webhooks>,
    pub agents: Option<AgentServer>,
    pub tls: TlsOptions,
}

impl Settings {
    pub(crate) fn load(flags: &Flags) -> anyhow::Result<Self> {
        let namespace = std::fs::read_to_string(OWN_NAMESPACE).ok().map(|name| name.trim().to_owned());
        let namespace = or(namespace, "jobset-system");
        let Some(path) = flags::path(flags.config.as_ref()) else {
            return Self::resolve(flags, File::default(), &namespace);
        };
        let name = path.display();
        let yaml = std::fs::read(&path).with_context(|| format!("cannot read {name}; check --config"))?;
        File::parse(&yaml)
            .and_then(|file| Self::resolve(flags, file, &namespace))
            .with_context(|| format!("correct the configuration in {name}"))
    }

    fn resolve(flags: &Flags, file: File, own_namespace: &str) -> anyhow::Result<Self> {
        let watch_namespace = given(flags.watch_namespace.clone());
        if let Some(namespace) = &watch_namespace {
            check_name("--watch-namespace", namespace, Syntax::Label)?;
        }
        let elect = flags.leader_elect.or(file.leader_election.leader_elect).unwrap_or(true);
        let election = election(file.leader_election, own_namespace)?;
        let webhooks = webhooks(file.webhook, file.internal_cert_management, own_namespace)?;
        let file::Tls { min_version, cipher_suites } = file.tls;
        let tls = TlsOptions::new(&min_version.unwrap_or_default(), &cipher_suites.unwrap_or_default())?;
        let mut features = gates::resolve(&file.feature_gates)?;
        features.scheduler_names =
            SchedulerNames::parse(&flags.gang_scheduler).context("--gang-scheduler")?;
        Ok(Self {
            kubeconfig: flags::path(flags.kubeconfig.as_ref()),
            watch_namespace,
            teardown: flags.teardown,
            default_backoff_max_seconds: flags.default_backoff_max_seconds,
            features,
            rate: rate(flags, &file.client_connection)?,
            election: elect.then_some(election),
            health: health(flags, file.health)?,
            metrics: metrics(flags, file.metrics, &webhooks.certificates)?,
            webhooks: flags.webhooks.unwrap_or(true).then_some(webhooks),
            agents: agents(flags, own_namespace, &tls)?,
            tls,
        })
    }
}

fn rate(flags: &Flags, file: &file::ClientConnection) -> anyhow::Result<Option<Rate>> {
    let qps = flags.kube_api_qps.or(file.qps).filter(|&qps| qps != 0.0).unwrap_or(500.0);
    let burst = flags.kube_api_burst.or(file.burst).filter(|&burst| burst != 0).unwrap_or(500);
    if qps < 0.0 {
        return Ok(None);
    }
    ensure!(qps >= 0.01, "clientConnection.qps (--kube-api-qps): must be at least 0.01, not {qps}");
    Ok(Some(Rate { interval: Duration::from_secs_f64(1.0 / qps), burst }))
}

fn health(flags: &Flags, file: file::Health) -> anyhow::Result<Option<Endpoints>> {
    let route = |name, default| format!("/{}", or(name, default).trim_matches('/'));
    let liveness = route(file.liveness_endpoint_name, "healthz");
    let readiness = route(file.readiness_endpoint_name, "readyz");
    ensure!(liveness != readiness, "health.readinessEndpointName: must differ from livenessEndpointName");
    let address = or(flags.health_probe_bind_address.clone().or(file.health_probe_bind_address), ":8081");
    let address =
        Address::parse(&address).context("health.healthProbeBindAddress (--health-probe-bind-address)")?;
    Ok(address.map(|address| Endpoints { address, liveness, readiness }))
}

fn metrics(
    flags: &Flags,
    file: file::Metrics,
    webhook: &Certificates,
) -> anyhow::Result<Option<MetricsServer>> {
    let address = or(flags.metrics_bind_address.clone().or(file.bind_address), ":8443");
    let address = Address::parse(&address).context("metrics.bindAddress (--metrics-bind-address)")?;
    let usual = Some(PathBuf::from(METRICS_CERTS));
    let usual = usual.filter(|dir| matches!(webhook, Certificates::Files(_)) && dir.exists());
    let cert_dir = given(file.cert_dir).map(PathBuf::from).or(usual);
    Ok(address.map(|address| MetricsServer { address, cert_dir }))
}

fn webhooks(
    file: file::Webhook,
    internal: file::InternalCertManagement,
    own_namespace: &str,
) -> anyhow::Result<Webhooks> {
    let certificates = if internal.enable.unwrap_or(true) {
        let service = internal.webhook_service_name.unwrap_or_else(|| "jobset-webhook-service".to_owned());
        let secret = or(internal.webhook_secret_name, "jobset-webhook-server-cert");
        check_name("internalCertManagement.webhookServiceName", &service, Syntax::HostName)?;
        check_name("internalCertManagement.webhookSecretName", &secret, Syntax::Subdomain)?;
        Certificates::Internal { namespace: own_namespace.to_owned(), service, secret }
    } else {
        Certificates::Files(or(file.cert_dir, WEBHOOK_CERTS).into())
    };
    let port = file.port.filter(|&port| port != 0).unwrap_or(9443);
    Ok(Webhooks { address: Address { host: file.host.unwrap_or_default(), port }, certificates })
}

fn agents(flags: &Flags, own_namespace: &str, tls: &TlsOptions) -> anyhow::Result<Option<AgentServer>> {
    let Some(image) = given(flags.supervisor_image.clone()) else { return Ok(None) };
    let address = Address::parse(&flags.supervisor_bind_address).context("--supervisor-bind-address")?;
    let Some(bind_address) = address else { return Ok(None) };
    let service = &flags.supervisor_service;
    let (namespace, name) = service.split_once('/').unwrap_or((own_namespace, service));
    check_name("--supervisor-service", namespace, Syntax::Label)?;
    check_name("--supervisor-service", name, Syntax::Label)?;
    let address = given(flags.supervisor_address.clone());
    if let Some(address) = &address {
        let has_host = matches!(Address::parse(address), Ok(Some(parsed)) if !parsed.host.is_empty());
        ensure!(has_host, "--supervisor-address: must be HOST:PORT, not {address:?}");
    }
    let (namespace, name) = (namespace.into(), name.into());
    Ok(Some(AgentServer { image, bind_address, address, namespace, name, tls: tls.clone() }))
}

fn election(file: file::LeaderElection, own_namespace: &str) -> anyhow::Result<Election> {
    let lock = or(file.resource_lock, "leases");
    ensure!(lock == "leases", "leaderElection.resourceLock: must be leases, not {lock}");
    let duration = |field: &str, value: Option<kube::core::Duration>, default_seconds| {
        let Some(value) = value.filter(|&value| !Duration::from(value).is_zero()) else {
            return Ok(Duration::from_secs(default_seconds));
        };
        let in_range = !value.is_negative() && Duration::from(value) <= Duration::from_hours(24);
        ensure!(in_range, "leaderElection.{field}: must be between 0s and 24h");
        Ok(Duration::from(value))
    };
    let election = Election {
        name: or(file.resource_name, "6d4f6a47.jobset.x-k8s.io"),
        namespace: or(file.resource_namespace, own_namespace),
        lease_duration: duration("leaseDuration", file.lease_duration, 15)?,
        renew_deadline: duration("renewDeadline", file.renew_deadline, 10)?,
        retry_period: duration("retryPeriod", file.retry_period, 2)?,
    };
    check_name("leaderElection.resourceName", &election.name, Syntax::Subdomain)?;
    check_name("leaderElection.resourceNamespace", &election.namespace, Syntax::Label)?;
    let Election { lease_duration, renew_deadline, retry_period, .. } = election;
    ensure!(
        lease_duration > renew_deadline,
        "leaderElection.leaseDuration: must be longer than renewDeadline ({renew_deadline:?})"
    );
    ensure!(
        renew_deadline > retry_period.mul_f64(1.2),
        "leaderElection.renewDeadline: must be longer than 1.2 times retryPeriod ({retry_period:?})"
    );
    Ok(election)
}

fn check_name(field: &str, name: &str, syntax: Syntax) -> anyhow::Result<()> {
    ensure!(syntax.allows(name), "{field}: {name:?} must be {}", syntax.description());
    Ok(())
}

/// An empty string is the same as none.
fn given(value: Option<String>) -> Option<String> {
    value.filter(|value| !value.is_empty())
}

fn or(value: Option<String>, default: &str) -> String {
    given(value).unwrap_or_else(|| default.to_owned())
}
