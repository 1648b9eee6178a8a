//! The `tls` section of the configuration.

use std::sync::Arc;

use rustls::crypto::CryptoProvider;
use rustls::server::WantsServerCert;
use rustls::version::{TLS12, TLS13};
use rustls::{ConfigBuilder, ServerConfig, SupportedCipherSuite};
use tokio_rustls::TlsAcceptor;

use crate::certificates::Identity;
use crate::provider;

/// Go's servers offer these, so they are in existing configurations. rustls leaves them out as weak.
const WEAK_SUITES: &[&str] = &[
    "TLS_ECDHE_ECDSA_WITH_AES_128_CBC_SHA",
    "TLS_ECDHE_ECDSA_WITH_AES_128_CBC_SHA256",
    "TLS_ECDHE_ECDSA_WITH_AES_256_CBC_SHA",
    "TLS_ECDHE_ECDSA_WITH_RC4_128_SHA",
    "TLS_ECDHE_RSA_WITH_3DES_EDE_CBC_SHA",
    "TLS_ECDHE_RSA_WITH_AES_128_CBC_SHA",
    "TLS_ECDHE_RSA_WITH_AES_128_CBC_SHA256",
    "TLS_ECDHE_RSA_WITH_AES_256_CBC_SHA",
    "TLS_ECDHE_RSA_WITH_RC4_128_SHA",
    "TLS_RSA_WITH_3DES_EDE_CBC_SHA",
    "TLS_RSA_WITH_AES_128_CBC_SHA",
    "TLS_RSA_WITH_AES_128_CBC_SHA256",
    "TLS_RSA_WITH_AES_128_GCM_SHA256",
    "TLS_RSA_WITH_AES_256_CBC_SHA",
    "TLS_RSA_WITH_AES_256_GCM_SHA384",
    "TLS_RSA_WITH_RC4_128_SHA",
];

/// The protocol versions and cipher suites that a server offers.
#[derive(Clone, Debug)]
pub struct TlsOptions(ConfigBuilder<ServerConfig, WantsServerCert>);

/// What is wrong with the `tls` section. The text starts with the field's name.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct TlsError(String);

impl TlsOptions {
    /// Takes `VersionTLS12`, `VersionTLS13` or an empty text, and IANA names of suites; none means all.
    /// As in Go, the list only narrows TLS 1.2.
    pub fn new(min_version: &str, cipher_suites: &[String]) -> Result<Self, TlsError> {
        let versions = match min_version {
            "" | "VersionTLS12" => &[&TLS13, &TLS12][..],
            "VersionTLS13" if cipher_suites.is_empty() => &[&TLS13],
            "VersionTLS13" => {
                return Err(TlsError("tls.cipherSuites: cannot be chosen with VersionTLS13".into()));
            }
            other => {
                return Err(TlsError(format!(
                    "tls.minVersion: must be VersionTLS12 or VersionTLS13, not {other:?}"
                )));
            }
        };
        let provider = CryptoProvider { cipher_suites: suites(cipher_suites)?, ..provider() };
        let builder = ServerConfig::builder_with_provider(provider.into()).with_protocol_versions(versions);
        Ok(Self(builder.map_err(|error| TlsError(format!("tls: {error}")))?.with_no_client_auth()))
    }

    /// For a server of another protocol than HTTP, whose certificate never changes.
    #[doc(hidden)]
    pub fn with_key_pair(
        self,
        certificate: rustls::pki_types::CertificateDer<'static>,
        key: rustls::pki_types::PrivateKeyDer<'static>,
    ) -> Result<ServerConfig, TlsError> {
        self.0.with_single_cert(vec![certificate], key).map_err(|error| TlsError(error.to_string()))
    }

    pub(super) fn acceptor(self, identity: Identity) -> TlsAcceptor {
        let mut config = self.0.with_cert_resolver(Arc::new(identity));
        config.alpn_protocols = vec![b"http/1.1".to_vec()];
        Arc::new(config).into()
    }
}

fn suites(names: &[String]) -> Result<Vec<SupportedCipherSuite>, TlsError> {
    let mut suites = provider().cipher_suites;
    let is_named = |suite: &SupportedCipherSuite, name: &str| {
        let iana = suite.suite().as_str().unwrap_or_default().replace("TLS13_", "TLS_");
        // Kubernetes also spells the ChaCha20 suites without their hash.
        iana == name || (name.ends_with("_POLY1305") && iana.strip_suffix("_SHA256") == Some(name))
    };
    let is_offered = |name: &&String| suites.iter().any(|suite| is_named(suite, name));
    if let Some(name) = names.iter().find(|name| !is_offered(name) && !WEAK_SUITES.contains(&name.as_str())) {
        return Err(TlsError(format!("tls.cipherSuites: {name:?} is not the IANA name of a known suite")));
    }
    if !names.is_empty() {
        if !names.iter().any(|name| is_offered(&name)) {
            return Err(TlsError(
                "tls.cipherSuites: needs a suite with ECDHE, and GCM or ChaCha20; no other is offered".into(),
            ));
        }
        suites.retain(|suite| suite.tls13().is_some() || names.iter().any(|name| is_named(suite, name)));
    }
    Ok(suites)
}

#[cfg(test)]
mod tests {
    use super::*;

    const GCM: &str = "TLS_ECDHE_ECDSA_WITH_AES_128_GCM_SHA256";
    const WEAK: &str = "TLS_RSA_WITH_AES_128_CBC_SHA";

    fn owned(names: &[&str]) -> Vec<String> {
        names.iter().map(|name| (*name).into()).collect()
    }

    #[test]
    fn the_list_narrows_tls_12_only() {
        let chosen =
            suites(&owned(&[GCM, WEAK, "TLS_ECDHE_RSA_WITH_CHACHA20_POLY1305", "TLS_AES_128_GCM_SHA256"]))
                .unwrap();
        let (new, old): (Vec<_>, Vec<_>) = chosen.into_iter().partition(|suite| suite.tls13().is_some());
        let old: Vec<_> = old.iter().filter_map(|suite| suite.suite().as_str()).collect();
        assert_eq!((new.len(), old), (3, vec![GCM, "TLS_ECDHE_RSA_WITH_CHACHA20_POLY1305_SHA256"]));
    }

    #[test]
    fn mistakes_name_their_field() {
        for (version, names, expected) in [
            ("VersionTLS11", &[][..], "tls.minVersion: must be"),
            ("VersionTLS13", &[GCM], "tls.cipherSuites: cannot be chosen"),
            ("", &[GCM, "TLS_MADE_UP"], "tls.cipherSuites: \"TLS_MADE_UP\""),
            ("", &[WEAK], "tls.cipherSuites: needs a suite"),
        ] {
            let error = TlsOptions::new(version, &owned(names)).unwrap_err().to_string();
            assert!(error.starts_with(expected), "{error}");
        }
    }
}
