//! Making, reading and verifying certificates.

use std::sync::Arc;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use rcgen::{
    BasicConstraints, CertificateParams, DistinguishedName, DnType, ExtendedKeyUsagePurpose, IsCa, Issuer,
    KeyPair, KeyUsagePurpose,
};
use rustls::RootCertStore;
use rustls::client::WebPkiServerVerifier;
use rustls::client::danger::ServerCertVerifier;

use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime};
use rustls::sign::CertifiedKey;

use super::{CertificateError, context};
use crate::provider;

pub(super) const YEAR: Duration = Duration::from_hours(365 * 24);
pub(super) const CA_LIFETIME: Duration = Duration::from_hours(10 * 365 * 24);

/// Certificates start this early, for clocks that are behind ours.
const BACKDATING: Duration = Duration::from_hours(1);

/// One certificate of a PEM file.
#[derive(Clone)]
pub(super) struct Certificate {
    pub pem: String,
    der: CertificateDer<'static>,
    not_before: SystemTime,
    not_after: SystemTime,
}

impl Certificate {
    /// The certificates in a text. Whatever else is there is skipped.
    pub(super) fn all(text: &str) -> Vec<Self> {
        let blocks = text.split_inclusive("-----END CERTIFICATE-----");
        let read = |block: &str| {
            let pem = format!("{}\n", &block[block.rfind("-----BEGIN CERTIFICATE-----")?..]);
            let der = CertificateDer::from_pem_slice(pem.as_bytes()).ok()?;
            let validity = x509_parser::parse_x509_certificate(&der).ok()?.1.validity().clone();
            let [not_before, not_after] = [validity.not_before, validity.not_after]
                .map(|time| UNIX_EPOCH + Duration::from_secs(time.timestamp().try_into().unwrap_or(0)));
            Some(Self { pem, der, not_before, not_after })
        };
        blocks.filter_map(read).collect()
    }

    pub(super) fn is_valid(&self, now: SystemTime) -> bool {
        (self.not_before..self.not_after).contains(&now)
    }

    /// Whether less than a third of its life is left.
    pub(super) fn is_due(&self, now: SystemTime) -> bool {
        let until_end = |from| self.not_after.duration_since(from).unwrap_or_default();
        until_end(now) <= until_end(self.not_before) / 3
    }

    /// Whether a client that trusts `authorities` accepts it for that name.
    pub(super) fn is_trusted<'a>(
        &self,
        authorities: impl Iterator<Item = &'a Self>,
        dns_name: &str,
        now: SystemTime,
    ) -> bool {
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(authorities.map(|authority| authority.der.clone()));
        let verifier =
            WebPkiServerVerifier::builder_with_provider(roots.into(), Arc::new(provider())).build();
        let (Ok(verifier), Ok(name)) = (verifier, ServerName::try_from(dns_name)) else { return false };
        let now = UnixTime::since_unix_epoch(since_epoch(now));
        verifier.verify_server_cert(&self.der, &[], &name, &[], now).is_ok()
    }
}

/// A CA that can sign.
pub(super) struct Authority {
    pub certificate: String,
    issuer: Issuer<'static, KeyPair>,
}

impl Authority {
    pub(super) fn new(now: SystemTime) -> Result<Self, CertificateError> {
        let make = || {
            let mut params = params("jobset-ca", vec![], now, CA_LIFETIME)?;
            params.distinguished_name.push(DnType::OrganizationName, "jobset");
            params.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
            params.key_usages = vec![KeyUsagePurpose::KeyCertSign, KeyUsagePurpose::DigitalSignature];
            let key = KeyPair::generate()?;
            Ok(Self { certificate: params.self_signed(&key)?.pem(), issuer: Issuer::new(params, key) })
        };
        make().map_err(context::<rcgen::Error>("cannot make a CA"))
    }

    /// `None` unless the key is of a kind that we can sign with, and belongs to the certificate.
    pub(super) fn load(certificate: &Certificate, key: &str) -> Option<Self> {
        key_pair(certificate.pem.as_bytes(), key.as_bytes()).ok()?;
        let issuer = Issuer::from_ca_cert_der(&certificate.der, KeyPair::from_pem(key).ok()?).ok()?;
        Some(Self { certificate: certificate.pem.clone(), issuer })
    }

    pub(super) fn key(&self) -> String {
        self.issuer.key().serialize_pem()
    }

    /// A serving certificate and its key, as PEM.
    pub(super) fn issue(
        &self,
        dns_name: &str,
        now: SystemTime,
        lifetime: Duration,
    ) -> Result<(String, String), CertificateError> {
        let make = || {
            let mut params = params("jobset", vec![dns_name.into()], now, lifetime)?;
            params.key_usages = vec![KeyUsagePurpose::DigitalSignature];
            params.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth];
            params.use_authority_key_identifier_extension = true;
            let key = KeyPair::generate()?;
            Ok((params.signed_by(&key, &self.issuer)?.pem(), key.serialize_pem()))
        };
        make().map_err(context::<rcgen::Error>(format!("cannot make a certificate for {dns_name}")))
    }
}

fn params(
    common_name: &str,
    dns_names: Vec<String>,
    now: SystemTime,
    lifetime: Duration,
) -> Result<CertificateParams, rcgen::Error> {
    let mut params = CertificateParams::new(dns_names)?;
    params.distinguished_name = DistinguishedName::new();
    params.distinguished_name.push(DnType::CommonName, common_name);
    let now = rcgen::date_time_ymd(1970, 1, 1) + since_epoch(now);
    (params.not_before, params.not_after) = (now - BACKDATING, now + lifetime);
    Ok(params)
}

fn since_epoch(time: SystemTime) -> Duration {
    time.duration_since(UNIX_EPOCH).unwrap_or_default()
}

/// A chain and its key, from PEM, if they belong together.
pub(super) fn key_pair(chain: &[u8], key: &[u8]) -> Result<CertifiedKey, CertificateError> {
    let chain =
        CertificateDer::pem_slice_iter(chain).collect::<Result<_, _>>().map_err(context("tls.crt"))?;
    let key = PrivateKeyDer::from_pem_slice(key).map_err(context("tls.key"))?;
    CertifiedKey::from_der(chain, key, &provider()).map_err(context("tls.crt and tls.key are no pair"))
}
