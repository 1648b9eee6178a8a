//! The admission webhooks, the TLS server that they and the metrics run on, and its certificates.

mod budget;
mod certificates;
#[cfg(test)]
mod fuzz;
mod jobset;
mod pod;
mod review;
mod server;

pub use certificates::{CertificateError, Identity, SecretOptions};
pub use jobset::jobset_routes;
pub use pod::{Domains, pod_routes};
pub use server::{TlsError, TlsOptions, serve};

/// Why a request failed, without the dump of the whole `Status` that kube prints.
fn reason(error: kube::Error) -> String {
    match error {
        kube::Error::Api(status) => status.message,
        other => other.to_string(),
    }
}

#[allow(deprecated, reason = "ring has no post-quantum key exchange, but it is what kube's client uses")]
fn provider() -> rustls::crypto::CryptoProvider {
    rustls::crypto::ring::default_provider()
}
