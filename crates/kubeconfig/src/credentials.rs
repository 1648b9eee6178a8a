//! OIDC, and plain words for the credentials that kubectl takes and kube does not.

use anyhow::anyhow;
use kube::{
    Config,
    client::{AuthError, ConfigExt, RustlsTlsError, middleware::AuthLayer},
};
use rustls::CertificateError;

/// The layer that renews the token, if the kubeconfig's `auth-provider` is `oidc`.
pub(crate) fn oidc_layer(config: &mut Config) -> anyhow::Result<Option<AuthLayer>> {
    match &mut config.auth_info.auth_provider {
        Some(provider) if provider.name == "oidc" => {
            // A public client has no secret, but kube renews nothing without the key.
            provider.config.entry("client-secret".into()).or_default();
            config.auth_layer().map_err(explain)
        }
        _ => Ok(None),
    }
}

/// Words an error in setting up a client.
pub(crate) fn explain(error: kube::Error) -> anyhow::Error {
    match &error {
        kube::Error::RustlsTls(RustlsTlsError::InvalidPrivateKey(cause)) if is_version_1(cause) => anyhow!(
            "the kubeconfig's client certificate is X.509 v1, and only v3 is supported; \
             have it signed again with an extension, such as extendedKeyUsage=clientAuth"
        ),
        kube::Error::RustlsTls(RustlsTlsError::InvalidPrivateKey(cause)) => anyhow!(
            "cannot use the kubeconfig's client key ({cause}); it must belong to the certificate, \
             and be RSA of 2048 to 4096 bits, ECDSA P-256 or P-384, or Ed25519"
        ),
        _ => anyhow!("correct the credentials in the kubeconfig: {error}"),
    }
}

fn is_version_1(error: &rustls::Error) -> bool {
    let rustls::Error::InvalidCertificate(CertificateError::Other(other)) = error else { return false };
    matches!(other.0.downcast_ref(), Some(webpki::Error::UnsupportedCertVersion))
}

/// What to tell the user, if a request was not sent because its token could not be renewed.
pub fn renewal_failure(error: &kube::Error) -> Option<String> {
    let kube::Error::Service(error) = error else { return None };
    let error: &AuthError = error.downcast_ref()?;
    let mut text = format!("cannot renew the kubeconfig's token: {error}");
    let root = anyhow::Chain::new(error).last()?.to_string();
    if !text.ends_with(&root) {
        text = format!("{text}: {root}");
    }
    if matches!(error, AuthError::Oidc(_)) {
        text += "; log in again. The provider is reached with no proxy, and idp-certificate-authority is not \
                 read: name a private CA in SSL_CERT_FILE";
    }
    Some(text)
}
