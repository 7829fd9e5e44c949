//! The admission and conversion handlers. Internal to the project.
//!
//! ```text
//! review -> decode -> the index's view -> rules -> answer; effects go to a channel and never hold the answer up
//! ```
//!
//! Unless the API server's client certificate is required, any pod can send a review. So a review changes nothing
//! but metrics, logs and a ticket's history.

mod admission;
mod body;
mod conversion;
mod lanes;
mod metrics;
mod tracker;

pub use admission::PROBE_ANSWER;
pub use body::MAX_REVIEW_BYTES;
pub use lanes::{Lanes, Shares};

use std::sync::Arc;

use axum::Router;
use axum::routing::post;
use index::Index;
use prometheus_client::registry::Registry;
use rules::admission::{Effect, Phase};
use tokio::sync::{Semaphore, mpsc};

pub struct Config {
    pub index: Arc<Index>,
    /// Used for one thing: reading the ticket of a workload that is being scaled.
    pub client: kube::Client,
    pub lanes: Arc<Lanes>,
    pub effects: mpsc::Sender<Effect>,
    pub require_client_certificate: bool,
}

struct Webhooks {
    config: Config,
    metrics: metrics::Metrics,
    /// How many large bodies may be held at once. Conversion needs no certificate, so it cannot use up admission's.
    large_bodies: Semaphore,
    large_conversions: Semaphore,
}

pub fn router(config: Config, registry: &mut Registry) -> Router {
    let webhooks = Webhooks {
        config,
        metrics: metrics::Metrics::register(registry),
        large_bodies: Semaphore::new(4),
        large_conversions: Semaphore::new(1),
    };
    Router::new()
        .route("/mutate", post(|state, request| admission::review(Phase::Mutate, state, request)))
        .route("/validate", post(|state, request| admission::review(Phase::Validate, state, request)))
        .route("/probe", post(admission::probe))
        .route("/convert", post(conversion::review))
        .with_state(Arc::new(webhooks))
}
