//! Decides what the certificate's Secret should hold.
//!
//! Each certificate signs itself, so there is no CA key to guard. A successor is first added to the trusted bundle,
//! and is served only once the API server has had that bundle for a while.

use std::time::{Duration, SystemTime};

use jiff::Timestamp;
use rcgen::{CertificateParams, DistinguishedName, DnType, ExtendedKeyUsagePurpose, KeyPair};
use x509_parser::extensions::GeneralName;
use x509_parser::pem::parse_x509_pem;

use crate::safe::Files;

pub(super) const CERTIFICATE: &str = "tls.crt";
pub(super) const KEY: &str = "tls.key";
pub(super) const BUNDLE: &str = "ca.crt";
const NEXT_CERTIFICATE: &str = "next.crt";
const NEXT_KEY: &str = "next.key";

/// Allows for an API server whose clock is behind ours.
const BACKDATING: Duration = Duration::from_secs(3600);

pub(super) struct Terms {
    pub(super) host: String,
    /// The API's host.
    pub(super) alias: String,
    pub(super) lifetime: Duration,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Validity {
    pub(super) expires: Timestamp,
    /// The lifetime that it was issued with, which the chart may since have changed.
    lifetime: Duration,
}

impl Validity {
    /// Of the first certificate in the text, if it is one for this host.
    pub(super) fn of(pem: &str, host: &str) -> Option<Self> {
        let (_, pem) = parse_x509_pem(pem.as_bytes()).ok()?;
        let certificate = pem.parse_x509().ok()?;
        let names = &certificate.subject_alternative_name().ok()??.value.general_names;
        names.contains(&GeneralName::DNSName(host)).then_some(())?;
        let (from, to) = (certificate.validity().not_before.timestamp(), certificate.validity().not_after.timestamp());
        let lifetime = Duration::from_secs((to - from).try_into().ok()?).saturating_sub(BACKDATING);
        Some(Self { expires: Timestamp::from_second(to).ok()?, lifetime })
    }
}

impl Terms {
    /// How long the API server is given to take up a new bundle, and so how often the files need a look.
    pub(super) fn grace(&self, files: &Files) -> Duration {
        let served = files.get(CERTIFICATE).and_then(|pem| Validity::of(pem, &self.host));
        let lifetime = served.map_or(self.lifetime, |served| served.lifetime.min(self.lifetime));
        (lifetime / 10).clamp(Duration::from_secs(1), Duration::from_secs(60))
    }

    /// The files to store in place of these, if any. `trusted_for` is how long their bundle has been in place.
    pub(super) fn next(
        &self,
        files: &Files,
        trusted_for: Duration,
        now: Timestamp,
    ) -> Result<Option<Files>, rcgen::Error> {
        let usable = |certificate: &str, key: &str| {
            let (certificate, key) = (files.get(certificate)?, files.get(key)?);
            let validity = Validity::of(certificate, &self.host).filter(|validity| validity.expires > now)?;
            let trusted = files.get(BUNDLE)?.contains(certificate);
            let pairs =
                serve::tls::Tls::new(None).and_then(|tls| tls.load(certificate.as_bytes(), key.as_bytes())).is_ok();
            (trusted && pairs).then(|| (certificate.clone(), key.clone(), validity))
        };
        let will_do = |served: Validity| now + served.lifetime / 3 < served.expires && served.lifetime <= self.lifetime;
        let (certificate, key, bundle, next) = match (usable(CERTIFICATE, KEY), usable(NEXT_CERTIFICATE, NEXT_KEY)) {
            (Some(_), Some(_)) if trusted_for < self.grace(files) => return Ok(None),
            (_, Some((certificate, key, _))) => (certificate, key, files[BUNDLE].clone(), None),
            (Some((_, _, served)), None) if will_do(served) => return Ok(None),
            (Some((certificate, key, _)), None) => {
                // The predecessor stays trusted: if it was replaced a moment ago, another replica still serves it.
                let others = files[BUNDLE].replace(&certificate, "");
                let predecessor = others.rfind("-----BEGIN").map_or("", |start| &others[start..]);
                let next = self.issue(now)?;
                (certificate.clone(), key, format!("{predecessor}{certificate}{}", next.0), Some(next))
            }
            (None, None) => {
                let (certificate, key) = self.issue(now)?;
                (certificate.clone(), key, certificate, None)
            }
        };
        let next = next.into_iter().flat_map(|(certificate, key)| [(NEXT_CERTIFICATE, certificate), (NEXT_KEY, key)]);
        let files = [(CERTIFICATE, certificate), (KEY, key), (BUNDLE, bundle)].into_iter().chain(next);
        Ok(Some(files.map(|(name, text)| (name.to_owned(), text)).collect()))
    }

    fn issue(&self, now: Timestamp) -> Result<(String, String), rcgen::Error> {
        let mut params = CertificateParams::new([self.host.clone(), self.alias.clone()])?;
        // Verifiers find a trusted certificate by its subject, so each gets its own.
        params.distinguished_name = DistinguishedName::new();
        params.distinguished_name.push(DnType::CommonName, format!("yanetes@{}", now.as_second()));
        params.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth];
        params.not_before = SystemTime::from(now - BACKDATING).into();
        params.not_after = SystemTime::from(now + self.lifetime).into();
        let key = KeyPair::generate()?;
        Ok((params.self_signed(&key)?.pem(), key.serialize_pem()))
    }
}

#[cfg(test)]
mod tests {
    use rules::duration::{DAY, MINUTE};

    use super::*;

    fn terms(host: &str) -> Terms {
        Terms { host: host.into(), alias: "api.svc".into(), lifetime: DAY * 90 }
    }

    fn step(files: &Files, trusted_for: Duration, day: u32) -> Option<Files> {
        terms("a.svc").next(files, trusted_for, Timestamp::from_second(1_800_000_000).unwrap() + DAY * day).unwrap()
    }

    #[test]
    fn a_successor_is_trusted_before_it_is_served() {
        let first = step(&Files::new(), Duration::ZERO, 0).unwrap();
        assert_eq!(step(&first, DAY, 59), None);

        let announced = step(&first, DAY, 61).unwrap();
        assert_eq!(announced[CERTIFICATE], first[CERTIFICATE]);
        assert_eq!(announced[BUNDLE], first[CERTIFICATE].clone() + &announced[NEXT_CERTIFICATE]);
        assert_eq!(step(&announced, MINUTE / 2, 62), None);

        let rotated = step(&announced, MINUTE, 62).unwrap();
        assert_eq!((&rotated[CERTIFICATE], &rotated[BUNDLE]), (&announced[NEXT_CERTIFICATE], &announced[BUNDLE]));
        assert_eq!(step(&rotated, DAY, 63), None);
    }

    #[test]
    fn replicas_that_disagree_on_the_lifetime_keep_trusting_what_either_serves() {
        let (long, short) = (terms("a.svc"), Terms { lifetime: MINUTE, ..terms("a.svc") });
        let mut now = Timestamp::from_second(1_800_000_000).unwrap();
        let mut files = long.next(&Files::new(), Duration::ZERO, now).unwrap().unwrap();
        let mut served = vec![files[CERTIFICATE].clone()];
        for terms in [&short, &long].repeat(40) {
            now += long.grace(&files).min(short.grace(&files));
            assert!(Validity::of(&files[CERTIFICATE], "a.svc").unwrap().expires > now);
            files = terms.next(&files, MINUTE, now).unwrap().unwrap_or(files);
            served.push(files[CERTIFICATE].clone());
            served.dedup();
            assert!(served.iter().rev().take(2).all(|certificate| files[BUNDLE].contains(certificate)));
            assert!(files[BUNDLE].matches("BEGIN").count() <= 3);
        }
        assert!(served.len() > 3);
    }

    #[test]
    fn an_unusable_certificate_is_replaced_at_once() {
        let good = step(&Files::new(), Duration::ZERO, 0).unwrap();
        let other = step(&Files::new(), Duration::ZERO, 0).unwrap();
        let replaced =
            |files: &Files, day| step(files, Duration::ZERO, day).unwrap()[CERTIFICATE] != files[CERTIFICATE];
        assert!(replaced(&good, 91));
        for (file, text) in [(CERTIFICATE, "rubbish"), (KEY, &other[KEY]), (BUNDLE, &other[BUNDLE])] {
            let mut damaged = good.clone();
            damaged.insert(file.into(), text.into());
            assert!(replaced(&damaged, 1), "{file}");
        }
        assert_eq!(Validity::of(&good[CERTIFICATE], "b.svc"), None);
    }
}
