//! The admission and conversion handlers. Internal to the project.
//!
//! ```text
//! review -> decode -> the index's view -> rules -> answer; effects go to a channel and never hold the answer up
//! ```
//!
//! Unless the API server's client certificate is required, any pod can send a review. So a review changes nothing
//! but metrics, logs, a ticket's history and an account's count of writes.

mod admission;
mod body;
mod captcha;
mod conversion;
mod lanes;
mod metrics;
mod release;
mod tracker;

pub use admission::PROBE_ANSWER;
pub use body::MAX_REVIEW_BYTES;
pub use lanes::{Lanes, Shares};

use std::sync::Arc;

use axum::Router;
use axum::routing::post;
use index::Index;
use prometheus_client::registry::Registry;
use rules::admission::Phase;
use rules::tracker::Use;
use tokio::sync::{Semaphore, mpsc};

pub struct Config {
    pub index: Arc<Index>,
    /// Used only to read the ticket of a workload that is being scaled, and the chain for a new release.
    pub client: kube::Client,
    pub lanes: Arc<Lanes>,
    pub ticket_uses: mpsc::Sender<Use>,
    pub require_client_certificate: bool,
}

struct Webhooks {
    config: Config,
    metrics: metrics::Metrics,
    /// How many large bodies may be held at once. Conversion needs no certificate, so it cannot use up admission's.
    large_bodies: Semaphore,
    large_conversions: Semaphore,
    /// How many Helm releases may be held inflated at once.
    open_releases: Semaphore,
    writes: captcha::Writes,
}

pub fn router(config: Config, registry: &mut Registry) -> Router {
    let webhooks = Webhooks {
        config,
        metrics: metrics::Metrics::register(registry),
        large_bodies: Semaphore::new(4),
        large_conversions: Semaphore::new(1),
        open_releases: Semaphore::new(2),
        writes: captcha::Writes::default(),
    };
    Router::new()
        .route("/mutate", post(|state, request| admission::review(Phase::Mutate, state, request)))
        .route("/validate", post(|state, request| admission::review(Phase::Validate, state, request)))
        .route("/probe", post(admission::probe))
        .route("/convert", post(conversion::review))
        .with_state(Arc::new(webhooks))
}
