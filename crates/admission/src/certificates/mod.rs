//! The certificate that a server presents, and the three places that it can come from.

mod renewal;
mod secret;
mod x509;

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use rustls::server::{ClientHello, ResolvesServerCert};
use rustls::sign::CertifiedKey;
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;
use tracing::{info, warn};

pub use self::secret::SecretOptions;
use self::x509::Authority;

const RELOAD_PERIOD: Duration = Duration::from_secs(1);

/// The certificate in use. Clones share it, and each new connection gets the latest.
#[derive(Clone, Debug, Default)]
pub struct Identity(watch::Sender<Option<Arc<CertifiedKey>>>);

/// Why a certificate could not be made, read or stored.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct CertificateError(String);

impl Identity {
    /// A certificate that lives only in memory, and that no client has reason to trust.
    pub fn self_signed(dns_name: &str) -> Result<Self, CertificateError> {
        let now = SystemTime::now();
        let (chain, key) = Authority::new(now)?.issue(dns_name, now, x509::CA_LIFETIME)?;
        let identity = Self::default();
        identity.present(x509::key_pair(chain.as_bytes(), key.as_bytes())?);
        Ok(identity)
    }

    /// Reads `tls.crt` and `tls.key`, and again whenever they change. While they are missing or do
    /// not match, the last good pair stays in use.
    pub fn from_dir(dir: PathBuf, shutdown: CancellationToken) -> Self {
        let identity = Self::default();
        tokio::spawn(shutdown.run_until_cancelled_owned(identity.clone().reload_from(dir)));
        identity
    }

    /// Shares a self-issued certificate with the other replicas through a Secret, renews it, and
    /// keeps the `caBundle` of both webhook configurations current.
    pub fn from_secret(client: kube::Client, options: SecretOptions, shutdown: CancellationToken) -> Self {
        let identity = Self::default();
        tokio::spawn(shutdown.run_until_cancelled_owned(secret::keep_in_sync(
            client,
            options,
            identity.clone(),
        )));
        identity
    }

    /// Waits until there is a certificate.
    pub async fn ready(&self) {
        // It only fails without a sender, and `self` is one.
        _ = self.0.subscribe().wait_for(Option::is_some).await;
    }

    /// Returns whether the certificate is another than before.
    fn present(&self, pair: CertifiedKey) -> bool {
        self.0.send_if_modified(|current| {
            let is_new = current.as_ref().is_none_or(|current| current.cert != pair.cert);
            *current = Some(pair.into());
            is_new
        })
    }

    /// Polls, because the kubelet swaps a link to the folder's content, which a file watch misses.
    async fn reload_from(self, dir: PathBuf) {
        let (mut loaded, mut errors) = (None, ErrorLog::default());
        loop {
            let outcome = read_files(&dir).await.and_then(|files| {
                if loaded.as_ref() != Some(&files) {
                    self.present(x509::key_pair(&files.0, &files.1)?);
                    info!(dir = %dir.display(), "loaded the serving certificate");
                    loaded = Some(files);
                }
                Ok(())
            });
            errors
                .report(outcome.map_err(context(format!("cannot use the certificate in {}", dir.display()))));
            tokio::time::sleep(RELOAD_PERIOD).await;
        }
    }
}

async fn read_files(dir: &Path) -> Result<(Vec<u8>, Vec<u8>), CertificateError> {
    let read = async |name| tokio::fs::read(dir.join(name)).await.map_err(context(name));
    Ok((read("tls.crt").await?, read("tls.key").await?))
}

impl ResolvesServerCert for Identity {
    fn resolve(&self, _: ClientHello<'_>) -> Option<Arc<CertifiedKey>> {
        self.0.borrow().clone()
    }
}

/// Puts what was being done before an error.
fn context<E: ToString>(doing: impl Into<String>) -> impl FnOnce(E) -> CertificateError {
    move |error| CertificateError(format!("{}: {}", doing.into(), error.to_string()))
}

/// Logs an error once, however often it comes again.
#[derive(Default)]
struct ErrorLog(Option<String>);

impl ErrorLog {
    fn report(&mut self, outcome: Result<(), CertificateError>) {
        let error = outcome.err().map(|error| error.0);
        if error != self.0
            && let Some(error) = &error
        {
            warn!("{error}; trying again");
        }
        self.0 = error;
    }
}
