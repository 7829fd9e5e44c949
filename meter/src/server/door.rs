//! How `superapp`, and nobody else, finds the meter: a Secret with this process's address, certificate and token.
//! The key never leaves the process, and all three are new at each start. The Secret also has the token for the units'
//! metrics, which lasts, since a scraper has a copy.

use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use api::meter::Door;
use base64::Engine;
use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD};
use crds::names::METER;
use k8s_openapi::api::core::v1::Secret;
use kube::Api;
use kube::api::{Patch, PatchParams};
use serde_json::{Value, json};
use serve::tls::Tls;

use crate::metrics::Metrics;

const METRICS_KEY: &str = "metrics-token";

fn random_token() -> anyhow::Result<String> {
    let mut token = [0; 32];
    getrandom::fill(&mut token).map_err(|error| anyhow::anyhow!("cannot make a token: {error}"))?;
    Ok(BASE64_URL_SAFE_NO_PAD.encode(token))
}

pub(crate) fn make(address: SocketAddr) -> anyhow::Result<(Door, Arc<Tls>)> {
    let issued = rcgen::generate_simple_self_signed([address.ip().to_string()])?;
    let (certificate, tls) = (issued.cert.pem(), Tls::new(None)?);
    tls.load(certificate.as_bytes(), issued.signing_key.serialize_pem().as_bytes())?;
    Ok((Door { address, certificate, token: random_token()? }, tls))
}

pub(crate) struct Announcer {
    pub(crate) client: kube::Client,
    pub(crate) namespace: String,
    /// Helm's, which has to know a Secret that was made again for its own.
    pub(crate) release: Option<String>,
    pub(crate) door: Door,
    pub(crate) metrics: Arc<Metrics>,
}

impl Announcer {
    /// Writes it again and again, since an upgrade or a person may empty or delete the Secret. It never returns.
    pub(crate) async fn keep(self) {
        loop {
            let written = self.announce().await;
            if let Err(error) = &written {
                tracing::warn!(%error, "cannot tell superapp where we are");
            }
            tokio::time::sleep(Duration::from_secs(if written.is_ok() { 10 } else { 2 })).await;
        }
    }

    async fn announce(&self) -> anyhow::Result<()> {
        let secret = self.write(Door::KEY, &json!(self.door).to_string()).await?;
        self.metrics.ready.store(true, Ordering::Relaxed);
        let stored = secret.data.and_then(|mut data| String::from_utf8(data.remove(METRICS_KEY)?.0).ok());
        let token = match stored.filter(|token| !token.trim().is_empty()) {
            Some(token) => token.trim().into(),
            None => {
                let token = random_token()?;
                self.write(METRICS_KEY, &token).await?;
                token
            }
        };
        self.metrics.show_units_to(token);
        Ok(())
    }

    async fn write(&self, key: &str, text: &str) -> kube::Result<Secret> {
        let secrets = Api::<Secret>::namespaced(self.client.clone(), &self.namespace);
        let patch = Patch::Merge(json!({"data": {key: BASE64_STANDARD.encode(text)}}));
        match secrets.patch(METER, &PatchParams::default(), &patch).await {
            Err(error) if listing::code(&error) == Some(404) => {
                tracing::warn!("the Secret {METER} has been deleted, and is made again");
                // Unlike a POST, this has the name in its path, so RBAC can grant the creation of that one Secret.
                secrets.patch(METER, &PatchParams::apply(METER), &Patch::Apply(self.empty_secret())).await?;
                secrets.patch(METER, &PatchParams::default(), &patch).await
            }
            result => result,
        }
    }

    fn empty_secret(&self) -> Value {
        let mut metadata = json!({"name": METER, "labels": {"app.kubernetes.io/part-of": "yanetes"}});
        if let Some(release) = &self.release {
            metadata["labels"]["app.kubernetes.io/managed-by"] = "Helm".into();
            metadata["annotations"] =
                json!({"meta.helm.sh/release-name": release, "meta.helm.sh/release-namespace": self.namespace});
        }
        json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata})
    }
}
