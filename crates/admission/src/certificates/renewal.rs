//! What the Secret should hold next, as a function of what it holds and the time.
//!
//! A new CA comes in two steps, so that no request fails. First it joins the old one in `ca.crt`. Only
//! when the API servers trust both does it sign a serving certificate.

use std::time::SystemTime;

use super::CertificateError;
use super::x509::{self, Authority, Certificate, YEAR};

/// The four values of the Secret, as PEM.
#[derive(Clone, Default, PartialEq, Eq)]
pub(super) struct SecretData {
    /// The CAs to trust. The first is the one that `ca_key` belongs to.
    pub ca_crt: String,
    pub ca_key: String,
    pub tls_crt: String,
    pub tls_key: String,
}

impl SecretData {
    /// The content to store in place of this, if any. `is_trusted` says that the API servers have
    /// had time to take in `ca_crt`.
    pub(super) fn next(
        &self,
        dns_name: &str,
        now: SystemTime,
        is_trusted: bool,
    ) -> Result<Option<Self>, CertificateError> {
        let mut authorities = Certificate::all(&self.ca_crt);
        authorities.retain(|authority| authority.is_valid(now));
        let lasting = || authorities.iter().filter(|authority| !authority.is_due(now));
        let serving = Certificate::all(&self.tls_crt).into_iter().next().filter(|serving| {
            x509::key_pair(self.tls_crt.as_bytes(), self.tls_key.as_bytes()).is_ok()
                && serving.is_trusted(authorities.iter(), dns_name, now)
        });
        if serving
            .as_ref()
            .is_some_and(|serving| !serving.is_due(now) && serving.is_trusted(lasting(), dns_name, now))
        {
            return Ok(None);
        }

        let mut next =
            Self { ca_crt: authorities.iter().map(|authority| &*authority.pem).collect(), ..self.clone() };
        let stored = lasting().find_map(|authority| Authority::load(authority, &self.ca_key));
        // A CA from elsewhere may have constraints that our certificates break.
        let stored = stored.filter(|signer| {
            let trial = signer.issue(dns_name, now, YEAR).map(|(chain, _)| Certificate::all(&chain));
            trial.is_ok_and(|chain| chain.iter().all(|serving| serving.is_trusted(lasting(), dns_name, now)))
        });
        let signer = match stored {
            Some(_) if serving.is_some() && !is_trusted => return Ok(None),
            Some(signer) => signer,
            None => {
                let signer = Authority::new(now)?;
                next.ca_crt.insert_str(0, &signer.certificate);
                next.ca_key = signer.key();
                // With nothing to serve meanwhile, there is no reason to wait.
                if serving.is_some() {
                    return Ok(Some(next));
                }
                signer
            }
        };
        (next.tls_crt, next.tls_key) = signer.issue(dns_name, now, YEAR)?;
        Ok(Some(next))
    }
}

#[cfg(test)]
mod tests {
    use std::time::{Duration, UNIX_EPOCH};

    use super::*;

    const NAME: &str = "webhook.system.svc";

    fn day(number: u64) -> SystemTime {
        UNIX_EPOCH + Duration::from_hours(24 * (20_000 + number))
    }

    fn fresh() -> SecretData {
        SecretData::default().next(NAME, day(0), false).unwrap().unwrap()
    }

    fn verifies(serving: &SecretData, trusting: &SecretData, now: SystemTime) -> bool {
        let authorities = Certificate::all(&trusting.ca_crt);
        Certificate::all(&serving.tls_crt)[0].is_trusted(
            authorities.iter().filter(|ca| ca.is_valid(now)),
            NAME,
            now,
        )
    }

    #[test]
    fn for_thirty_years_replicas_and_bundles_one_step_apart_agree() {
        let (mut content, mut new_authorities, mut renewals) = (fresh(), 0, 0);
        for now in (0..30 * 365).step_by(30).map(day) {
            assert!(verifies(&content, &content, now));
            while let Some(next) = content.next(NAME, now, true).unwrap() {
                assert!(verifies(&content, &next, now) && verifies(&next, &content, now));
                assert!(Certificate::all(&next.ca_crt).len() <= 2, "expired CAs are dropped");
                new_authorities += usize::from(next.ca_key != content.ca_key);
                renewals += usize::from(next.tls_crt != content.tls_crt);
                content = next;
            }
        }
        assert_eq!(new_authorities, 4);
        assert!((40..50).contains(&renewals), "{renewals}");
    }

    #[test]
    fn a_new_authority_signs_only_once_it_is_trusted() {
        let unusable_key = SecretData { ca_key: "of a kind that we cannot read".into(), ..fresh() };
        assert!(unusable_key.next(NAME, day(1), true).unwrap().is_none(), "a good certificate is kept");
        let staged = unusable_key.next(NAME, day(300), true).unwrap().unwrap();
        assert_eq!(staged.tls_crt, unusable_key.tls_crt);
        assert!(staged.next(NAME, day(300), false).unwrap().is_none());
        assert_ne!(staged.next(NAME, day(300), true).unwrap().unwrap().tls_crt, staged.tls_crt);
    }

    #[test]
    fn what_cannot_be_served_is_replaced_at_once() {
        let (good, other) = (fresh(), fresh());
        let misnamed = SecretData::default().next("other.system.svc", day(0), false).unwrap().unwrap();
        for (what, broken, now) in [
            ("expired", good.clone(), day(400)),
            ("expired with its CA", good.clone(), day(4000)),
            ("another name", misnamed, day(0)),
            ("another key", SecretData { tls_key: other.tls_key, ..good.clone() }, day(0)),
            ("another CA", SecretData { ca_crt: other.ca_crt, ..good.clone() }, day(0)),
            ("garbage", SecretData { tls_crt: "-----END CERTIFICATE-----".into(), ..good }, day(0)),
        ] {
            let next = broken.next(NAME, now, false).unwrap().expect(what);
            assert!(verifies(&next, &next, now), "{what}");
            assert!(next.next(NAME, now, true).unwrap().is_none(), "{what}");
        }
    }
}
