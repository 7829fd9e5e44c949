//! The one certificate that the scheduler and the extender both present, and alone trust.
//!
//! It is not the webhooks' and is not rotated, because the scheduler reads what it trusts only when it starts.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Context as _;
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use crds::names::SCHEDULER;
use k8s_openapi::api::core::v1::Secret;
use kube::{Client, ResourceExt};
use rcgen::{CertificateParams, ExtendedKeyUsagePurpose, KeyPair};
use serde_json::json;
use serve::tls::Tls;

use crate::cluster;

const FILES: [&str; 2] = ["tls.crt", "tls.key"];

/// Returns once the Secret has a certificate, which is issued if no replica has done so yet.
pub(crate) async fn obtain(client: &Client, namespace: &str) -> Arc<Tls> {
    loop {
        match load(client, namespace).await {
            Ok(tls) => return tls,
            Err(error) if error.downcast_ref().and_then(cluster::code) == Some(409) => {}
            Err(error) => tracing::warn!(error = format!("{error:#}"), "cannot get the scheduler's certificate"),
        }
        tokio::time::sleep(Duration::from_secs(1)).await;
    }
}

async fn load(client: &Client, namespace: &str) -> anyhow::Result<Arc<Tls>> {
    let secrets = cluster::untyped::<Secret>(client, Some(namespace));
    let secret = secrets.get(SCHEDULER).await?;
    let [certificate, key] = match FILES.map(|file| BASE64_STANDARD.decode(secret.data["data"][file].as_str()?).ok()) {
        [Some(certificate), Some(key)] => [certificate, key],
        _ => {
            let mut params = CertificateParams::new([format!("yanetes-extender.{namespace}.svc")])?;
            params.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth, ExtendedKeyUsagePurpose::ClientAuth];
            let key = KeyPair::generate()?;
            let pair = [params.self_signed(&key)?.pem(), key.serialize_pem()].map(String::into_bytes);
            let data = json!({FILES[0]: BASE64_STANDARD.encode(&pair[0]), FILES[1]: BASE64_STANDARD.encode(&pair[1])});
            cluster::merge(
                &secrets,
                SCHEDULER,
                json!({"metadata": {"resourceVersion": secret.resource_version()}, "data": data}),
            )
            .await?;
            pair
        }
    };
    let tls = Tls::new(Some(&certificate))?;
    tls.load(&certificate, &key).context("the Secret's certificate is unusable").map(|()| tls)
}
