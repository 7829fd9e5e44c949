//! How `superapp`, and nobody else, finds the meter: a Secret with this process's address, certificate and token.
//! The key never leaves the process, and all three are new at each start.

use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use api::meter::Door;
use base64::Engine;
use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD};
use crds::names::METER;
use k8s_openapi::api::core::v1::Secret;
use kube::Api;
use kube::api::{Patch, PatchParams};
use serde_json::json;
use serve::tls::Tls;

pub fn make(address: SocketAddr) -> anyhow::Result<(Door, Arc<Tls>)> {
    let issued = rcgen::generate_simple_self_signed([address.ip().to_string()])?;
    let (certificate, tls) = (issued.cert.pem(), Tls::new(None)?);
    tls.load(certificate.as_bytes(), issued.signing_key.serialize_pem().as_bytes())?;
    let mut token = [0; 32];
    getrandom::fill(&mut token).map_err(|error| anyhow::anyhow!("cannot make a token: {error}"))?;
    Ok((Door { address, certificate, token: BASE64_URL_SAFE_NO_PAD.encode(token) }, tls))
}

/// Writes it again and again, since an upgrade or a person may empty the Secret. It never returns.
pub async fn announce(secrets: Api<Secret>, door: Door, announced: Arc<AtomicBool>) {
    let patch = Patch::Merge(json!({"data": {Door::KEY: BASE64_STANDARD.encode(json!(door).to_string())}}));
    loop {
        let written = secrets.patch(METER, &PatchParams::default(), &patch).await;
        match &written {
            Ok(_) => announced.store(true, Ordering::Relaxed),
            Err(error) => tracing::warn!(%error, "cannot tell superapp where we are"),
        }
        tokio::time::sleep(Duration::from_secs(if written.is_ok() { 30 } else { 2 })).await;
    }
}
