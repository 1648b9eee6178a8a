//! Leader election on a Lease. Every write to it is conditional on the version that was read.

mod leadership;
mod record;

use std::time::Duration;

use anyhow::{Context, anyhow, bail};
use k8s_openapi::api::coordination::v1::Lease;
use kube::{
    Api,
    api::{ObjectMeta, PostParams},
};
use tokio::time::{Instant, sleep, timeout, timeout_at};
use tokio_util::sync::CancellationToken;
use tracing::{info, warn};

pub(crate) use self::leadership::Leadership;
use self::record::OtherHolder;
use crate::cache_sync::CacheSync;

/// A standby looks at least this often, so that a clean handover is quick.
const STANDBY_POLL: Duration = Duration::from_secs(1);
const RELEASE_TIMEOUT: Duration = Duration::from_secs(3);

#[derive(Debug)]
pub(crate) struct Election {
    pub name: String,
    pub namespace: String,
    pub lease_duration: Duration,
    pub renew_deadline: Duration,
    pub retry_period: Duration,
}

pub(crate) struct Clients {
    pub direct: kube::Client,
    /// Refuses to write once our term is over, so a process that was frozen in mid-renewal sends nothing.
    pub fenced: kube::Client,
}

/// Stands for election once the caches are filled, and leads once elected, until `stop`.
/// Losing the lease is an error.
/// With no `election`, it leads as soon as the caches are filled.
pub(crate) async fn run(
    clients: Clients,
    election: Option<Election>,
    leadership: Leadership,
    caches: CacheSync,
    stop: CancellationToken,
) -> anyhow::Result<()> {
    let Some(election) = election else {
        if stop.run_until_cancelled(caches.synced()).await.is_some() {
            leadership.assume();
        }
        stop.cancelled().await;
        return Ok(());
    };
    let host = std::env::var("HOSTNAME").unwrap_or_else(|_| "jobset-controller".to_owned());
    let direct = Api::namespaced(clients.direct, &election.namespace);
    let fenced = Api::namespaced(clients.fenced, &election.namespace);
    let mut candidate = Candidate {
        leases: direct.clone(),
        identity: format!("{host}_{:016x}", rand::random::<u64>()),
        election,
        other_holder: OtherHolder::default(),
    };
    let term = async {
        let deadline = candidate.campaign(&caches).await?;
        candidate.leases = fenced;
        candidate.lead(deadline, &leadership).await
    };
    let ended = stop.run_until_cancelled(term).await;
    leadership.resign();
    candidate.leases = direct;
    if let Some(lost) = ended {
        return lost;
    }
    if let Err(error) = timeout(RELEASE_TIMEOUT, candidate.release()).await.unwrap_or_else(|e| Err(e.into()))
    {
        warn!(%error, "could not release the lease; the next leader must wait for it to run out");
    }
    Ok(())
}

struct Candidate {
    leases: Api<Lease>,
    identity: String,
    election: Election,
    other_holder: OtherHolder,
}

impl Candidate {
    /// Returns the first deadline of our term.
    async fn campaign(&mut self, caches: &CacheSync) -> anyhow::Result<Instant> {
        let Election { name, namespace, .. } = &self.election;
        info!(lease = %format_args!("{namespace}/{name}"), identity = self.identity, "waiting for the lease");
        loop {
            caches.synced().await;
            match self.claim().await {
                Ok(Some(deadline)) => return Ok(deadline),
                Ok(None) => {}
                Err(error) if is_missing_namespace(&error) => bail!(
                    "the namespace {} of the Lease does not exist; create it, set \
                     leaderElection.resourceNamespace, or pass --leader-elect=false",
                    self.election.namespace
                ),
                Err(error) => warn!(%error, "cannot take the lease"),
            }
            sleep(self.election.retry_period.min(STANDBY_POLL)).await;
        }
    }

    /// Renews until that fails.
    async fn lead(&mut self, mut deadline: Instant, leadership: &Leadership) -> anyhow::Result<()> {
        info!("became the leader");
        loop {
            leadership.extend(deadline);
            let renewed = timeout_at(deadline, self.renew()).await;
            // After a freeze both can be ready at once. Refused writes have been dropped by then.
            let renewed = match renewed {
                Ok(renewed) if leadership.is_held() => renewed,
                Ok(_) | Err(_) => {
                    Err(anyhow!("it was not renewed within {:?}", self.election.renew_deadline))
                }
            };
            deadline = renewed.context("lost the lease, so stopping for another replica to lead")?;
        }
    }

    async fn renew(&mut self) -> anyhow::Result<Instant> {
        loop {
            sleep(self.election.retry_period).await;
            match self.claim().await {
                Ok(Some(deadline)) => return Ok(deadline),
                Ok(None) => bail!("another replica holds it"),
                Err(error) => warn!(%error, "cannot renew the lease"),
            }
        }
    }

    /// Takes or renews the Lease and returns how long we may act, unless another holds it.
    async fn claim(&mut self) -> anyhow::Result<Option<Instant>> {
        // Counted from before the write, so that our term ends before anyone who saw it may take over.
        let deadline = Instant::now() + self.election.renew_deadline;
        // Half, so that one hung connection does not cost the whole term.
        let claimed = timeout(self.election.renew_deadline / 2, self.write_claim()).await??;
        Ok(claimed.then_some(deadline))
    }

    async fn write_claim(&mut self) -> kube::Result<bool> {
        let Election { name, lease_duration, .. } = &self.election;
        loop {
            let stored = self.leases.get_opt(name).await?;
            let old = stored.as_ref().map(|lease| lease.spec.clone().unwrap_or_default());
            if !self.other_holder.allows_claim(old.as_ref(), &self.identity, Instant::now()) {
                return Ok(false);
            }
            let spec = Some(record::claimed(old, &self.identity, *lease_duration));
            let written = match stored {
                Some(lease) => {
                    self.leases.replace(name, &PostParams::default(), &Lease { spec, ..lease }).await
                }
                None => {
                    let metadata = ObjectMeta { name: Some(name.clone()), ..ObjectMeta::default() };
                    self.leases.create(&PostParams::default(), &Lease { metadata, spec }).await
                }
            };
            if !is_conflict(&written) {
                return written.map(|_| true);
            }
        }
    }

    /// Reads the Lease afresh, since a claim that was cut short may or may not have been written.
    async fn release(&self) -> anyhow::Result<()> {
        let name = &self.election.name;
        while let Some(Lease { metadata, spec: Some(spec) }) = self.leases.get_opt(name).await?
            && record::holder(&spec) == Some(&self.identity)
        {
            let lease = Lease { metadata, spec: Some(record::released(spec)) };
            let written = self.leases.replace(name, &PostParams::default(), &lease).await;
            if !is_conflict(&written) {
                written?;
                info!("released the lease");
                break;
            }
        }
        Ok(())
    }
}

fn is_conflict(result: &kube::Result<Lease>) -> bool {
    matches!(result, Err(kube::Error::Api(status)) if status.code == 409)
}

fn is_missing_namespace(error: &anyhow::Error) -> bool {
    matches!(error.downcast_ref(), Some(kube::Error::Api(status))
        if status.is_not_found() && status.details.as_ref().is_some_and(|about| about.kind == "namespaces"))
}
