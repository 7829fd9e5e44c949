//! Tells the API server from every other caller, with no set-up.
//!
//! An API server presents no certificate unless it is configured to, and a secret in a webhook's URL would be shown to
//! whoever's write fails. But a pod cannot choose its address. So when an address is new, the replica sends a fresh
//! secret to itself through the API server, and believes the address that brings it back.

use std::collections::HashMap;
use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use axum::extract::{Extension, Path, Request, State};
use axum::http::{HeaderValue, StatusCode, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use index::Index;
use ipnet::IpNet;
use parking_lot::{Mutex, RwLock};
use serve::crowd::{Crowd, Limits};
use serve::http::{Admission, Peer, VerifiedClient};
use tokio::sync::Notify;
use tokio::time::{Instant, sleep};

use crate::body::Rejection;

/// With the secret after it, the path by which the API server's proxy brings it.
pub const KNOCK: &str = "/knock/";
/// The annotation in which a probe brings it.
pub const SECRET_ANNOTATION: &str = "yanetes.io/knock";

/// How long a review waits for its address to be proved. The API server waits twice as long by default.
const PATIENCE: Duration = Duration::from_secs(5);
const LOOK_EVERY: Duration = Duration::from_millis(25);
/// A pod is the API server's tunnel only on rare clusters. An address that is no pod's may be a busy API server's.
const AT_WEBHOOKS: [Limits; 2] = [
    Limits { each: 32, period: Duration::from_secs(30), all: 1024 },
    Limits { each: 512, period: Duration::from_secs(10), all: 2048 },
];
const AT_OTHER_PORTS: [Limits; 2] = [
    Limits { each: 100, period: Duration::from_secs(1), all: 1024 },
    Limits { each: 512, period: Duration::from_secs(1), all: 2048 },
];

pub struct Callers {
    index: Arc<Index>,
    /// The networks that the chart names.
    given: Vec<IpNet>,
    /// With the UID of the pod that had the address then, if one did. A proof ends when that changes.
    proved: RwLock<HashMap<IpAddr, Option<Box<str>>>>,
    secret: Mutex<Option<String>>,
    wanted: Notify,
}

/// Rations one port's connections among those who are not the API server: pods, and everybody else.
pub struct Doorman {
    callers: Arc<Callers>,
    crowds: [Crowd; 2],
}

impl Doorman {
    pub fn admit(&self, address: IpAddr) -> Admission {
        if self.callers.is_api_server(address) {
            return Admission::Freely;
        }
        let crowd = &self.crowds[usize::from(self.callers.index.occupant(address).is_none())];
        crowd.admit(address).map_or(Admission::Refused, Admission::Once)
    }
}

impl Callers {
    pub fn new(index: Arc<Index>, given: Vec<IpNet>) -> Arc<Self> {
        Arc::new(Self { index, given, proved: RwLock::default(), secret: Mutex::default(), wanted: Notify::new() })
    }

    pub fn at_webhooks(self: &Arc<Self>) -> Doorman {
        Doorman { callers: self.clone(), crowds: AT_WEBHOOKS.map(Crowd::new) }
    }

    pub fn at_other_port(self: &Arc<Self>) -> Doorman {
        Doorman { callers: self.clone(), crowds: AT_OTHER_PORTS.map(Crowd::new) }
    }

    /// Resolves when a review is waiting for its address to be proved.
    pub async fn proof_is_wanted(&self) {
        self.wanted.notified().await;
    }

    /// Believes whoever brings this, until the next call.
    pub fn expect(&self, secret: &str) {
        *self.secret.lock() = Some(secret.into());
    }

    pub(crate) fn hear(&self, address: IpAddr, secret: &str) {
        if self.secret.lock().as_deref() == Some(secret) {
            let pod = self.index.occupant(address).map(|occupant| occupant.listing.uid.clone());
            if self.proved.write().insert(address, pod.clone()) != Some(pod) {
                tracing::info!(%address, "the API server calls from here");
            }
        }
    }

    /// A cluster may have more of Konnectivity's agents than could be proved in time. Loopback is
    /// `kubectl port-forward`, which takes an administrator of our namespace.
    fn is_api_server(&self, address: IpAddr) -> bool {
        let occupant = self.index.occupant(address);
        let pod = occupant.as_ref().map(|occupant| &*occupant.listing.uid);
        self.proved.read().get(&address).is_some_and(|then| then.as_deref() == pod)
            || occupant.is_some_and(|occupant| occupant.is_tunnel)
            || address.is_loopback()
            || self.given.iter().any(|network| network.contains(&address))
    }

    async fn await_proof(&self, address: IpAddr) -> bool {
        let deadline = Instant::now() + PATIENCE;
        while !self.is_api_server(address) {
            if Instant::now() >= deadline {
                return false;
            }
            self.wanted.notify_one();
            sleep(LOOK_EVERY).await;
        }
        true
    }
}

/// The API server dials anew after this, and so comes by each of its ways in turn.
pub(crate) fn hang_up(mut response: Response) -> Response {
    response.headers_mut().insert(header::CONNECTION, HeaderValue::from_static("close"));
    response
}

pub(crate) async fn knock(
    State(callers): State<Arc<Callers>>,
    Extension(Peer(address)): Extension<Peer>,
    Path(secret): Path<String>,
) -> Response {
    callers.hear(address, &secret);
    hang_up(StatusCode::OK.into_response())
}

/// Nothing of anybody else's request is read.
pub(crate) async fn only_the_api_server(
    State(callers): State<Arc<Callers>>,
    Extension(Peer(address)): Extension<Peer>,
    request: Request,
    next: Next,
) -> Response {
    if request.extensions().get::<VerifiedClient>().is_some() || callers.await_proof(address).await {
        return next.run(request).await;
    }
    tracing::warn!(%address, "refused a review that is not from the API server");
    let text = format!(
        "Яnetes answers only the API server, and {address} is not known to be it. \
         If it is, the platform team adds its network to the chart's webhook.callers."
    );
    hang_up(Rejection(StatusCode::FORBIDDEN, text).into_response())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_address_that_brings_the_latest_secret_is_believed() {
        let callers = Callers::new(Index::new(Default::default()), vec!["172.16.0.0/28".parse().unwrap()]);
        let [server, guesser, late, given] =
            ["10.0.0.1", "10.0.0.2", "10.0.0.3", "172.16.0.9"].map(|text| text.parse().unwrap());
        callers.hear(guesser, "");
        callers.expect("first");
        callers.expect("second");
        [(server, "second"), (guesser, "third"), (late, "first")].into_iter().for_each(|(at, it)| callers.hear(at, it));
        assert_eq!([server, guesser, late, given].map(|one| callers.is_api_server(one)), [true, false, false, true]);
    }
}
