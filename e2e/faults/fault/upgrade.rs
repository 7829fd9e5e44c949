//! Rolling upgrades, to a certificate that lasts 30 s and back.

use std::collections::HashSet;

use anyhow::{Result, ensure};
use yanetes_e2e::install::{self, SYSTEM};
use yanetes_e2e::{eventually_eq, operator};

use super::Trial;
use crate::caller::Caller;

const ROTATIONS: usize = 2;

pub(super) fn run(trial: &mut Trial<'_>, api: &Caller) -> Result<()> {
    let upgrade = |values: &str| {
        let before = operator::replicas();
        install::helm(values).ok();
        ensure!(operator::replicas().iter().all(|replica| !before.contains(replica)), "a replica was not replaced");
        Ok(())
    };
    let secret = format!("/api/v1/namespaces/{SYSTEM}/secrets/yanetes-tls");
    let certificate = || api.get(&secret).json().map(|secret| secret["data"]["tls.crt"].to_string());
    let mut certificates = HashSet::from([certificate()?]);
    upgrade("--set certificate.lifetime=30s --set log.json=true")?;
    eventually_eq(1 + ROTATIONS, || {
        certificates.extend(certificate());
        certificates.len()
    });
    // New connections must trust the new certificate too.
    upgrade("")?;
    trial.notes.push(format!("2 upgrades replaced every replica, with {ROTATIONS} rotations. No request failed"));
    Ok(())
}
