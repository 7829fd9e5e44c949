//! A certificate authority, and the certificates that it signs.

use std::time::{Duration, SystemTime};

use rcgen::{
    BasicConstraints, CertificateParams, CertifiedIssuer, DistinguishedName, DnType, Error, ExtendedKeyUsagePurpose,
    IsCa, KeyPair, KeyUsagePurpose,
};

pub(super) const YEAR: Duration = Duration::from_secs(365 * 24 * 3600);
/// Of what never leaves the pod. The components need no renewal while they run.
pub(super) const LONG: Duration = YEAR.saturating_mul(10);
/// Allows for a client whose clock is behind ours.
const BACKDATING: Duration = Duration::from_secs(3600);

pub(super) struct Authority<'a> {
    issuer: CertifiedIssuer<'static, &'a KeyPair>,
    now: SystemTime,
}

/// Both are PEM.
pub(super) struct Pair {
    pub(super) certificate: String,
    pub(super) key: String,
}

fn params(name: &str, hosts: &[String], now: SystemTime, lifetime: Duration) -> Result<CertificateParams, Error> {
    let mut params = CertificateParams::new(hosts)?;
    params.distinguished_name = DistinguishedName::new();
    params.distinguished_name.push(DnType::CommonName, name);
    (params.not_before, params.not_after) = ((now - BACKDATING).into(), (now + lifetime).into());
    params.key_usages = vec![KeyUsagePurpose::DigitalSignature];
    Ok(params)
}

impl<'a> Authority<'a> {
    pub(super) fn new(name: &str, key: &'a KeyPair, now: SystemTime) -> Result<Self, Error> {
        let mut params = params(name, &[], now, LONG)?;
        params.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
        params.key_usages.push(KeyUsagePurpose::KeyCertSign);
        // It is otherwise derived from the key, and two certificates of one issuer must not share it.
        params.serial_number = Some(fastrand::u64(1..u64::MAX / 2).into());
        Ok(Self { issuer: CertifiedIssuer::self_signed(params, key)?, now })
    }

    pub(super) fn certificate(&self) -> String {
        self.issuer.pem()
    }

    pub(super) fn server(&self, name: &str, hosts: &[String]) -> Result<Pair, Error> {
        self.sign(params(name, hosts, self.now, LONG)?, ExtendedKeyUsagePurpose::ServerAuth)
    }

    pub(super) fn client(&self, user: &str, group: Option<&str>, lifetime: Duration) -> Result<Pair, Error> {
        let mut params = params(user, &[], self.now, lifetime)?;
        if let Some(group) = group {
            params.distinguished_name.push(DnType::OrganizationName, group);
        }
        self.sign(params, ExtendedKeyUsagePurpose::ClientAuth)
    }

    fn sign(&self, mut params: CertificateParams, purpose: ExtendedKeyUsagePurpose) -> Result<Pair, Error> {
        params.extended_key_usages = vec![purpose];
        params.use_authority_key_identifier_extension = true;
        let key = KeyPair::generate()?;
        Ok(Pair { certificate: params.signed_by(&key, &self.issuer)?.pem(), key: key.serialize_pem() })
    }
}
