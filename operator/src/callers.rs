//! Has the API server bring a secret to this replica, which is how `webhooks::Callers` learns its addresses.

use std::sync::Arc;
use std::time::Duration;

use kube::{Client, Config};
use tokio::time::{sleep, timeout};
use webhooks::{Callers, KNOCK};

use crate::probe;

/// Bounds the requests that a stranger's reviews can cause.
const PACE: Duration = Duration::from_millis(250);
const TIMEOUT: Duration = Duration::from_secs(2);
/// A replica that has just started does not wait to be asked, so that it knows each API server before its first review.
const UNASKED_ROUNDS: usize = 30;

pub(crate) struct Prover {
    pub(crate) callers: Arc<Callers>,
    pub(crate) config: Config,
    pub(crate) namespace: String,
    pub(crate) pod: String,
    pub(crate) port: u16,
}

impl Prover {
    pub(crate) async fn run(self) {
        let mut unasked = 0..UNASKED_ROUNDS;
        loop {
            let wanted = self.callers.proof_is_wanted();
            match unasked.next().is_some() {
                true => drop(timeout(PACE * 4, wanted).await),
                false => wanted.await,
            }
            if let Ok(Err(error)) = timeout(TIMEOUT, self.round()).await {
                tracing::warn!(%error, "cannot ask the API server where it calls from");
            }
            sleep(PACE).await;
        }
    }

    /// The proxy is sure to reach this replica. The probe may reach another, but it is sure to come the way that
    /// reviews do, and on some networks the two come from different addresses.
    async fn round(&self) -> anyhow::Result<()> {
        let mut random = [0; 16];
        getrandom::fill(&mut random)?;
        let secret = format!("{:032x}", u128::from_le_bytes(random));
        self.callers.expect(&secret);
        // A new connection may lead to another of the cluster's API servers.
        let client = Client::try_from(self.config.clone())?;
        let Self { namespace, pod, port, .. } = self;
        let path = format!("/api/v1/namespaces/{namespace}/pods/https:{pod}:{port}/proxy{KNOCK}{secret}");
        let knock = client.request_text(http::Request::get(path).body(Vec::new())?);
        let (knocked, probed) = tokio::join!(knock, probe::carry(&client, namespace, &secret));
        tracing::debug!(knock = ?knocked.err(), probe = probed.err(), "asked the API server to call");
        Ok(())
    }
}
