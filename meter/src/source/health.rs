//! How a source is doing. Its collector writes this, and reports and metrics read it.

use std::sync::Arc;

use api::meter::{SourceHealth, SourceState};
use jiff::Timestamp;
use parking_lot::Mutex;

use crate::time::Minute;

#[derive(Clone)]
pub struct Health(Arc<Mutex<SourceHealth>>);

impl Health {
    pub fn new(environment: &str, cluster: &str, kind: &str) -> Self {
        Self(Arc::new(Mutex::new(SourceHealth {
            cluster: cluster.into(),
            environment: environment.into(),
            kind: kind.into(),
            state: SourceState::Starting,
            since: Timestamp::now(),
            watermark: None,
            cause: None,
        })))
    }

    pub fn get(&self) -> SourceHealth {
        self.0.lock().clone()
    }

    /// Logs a change of state.
    pub fn set(&self, state: SourceState, cause: Option<String>) {
        let mut health = self.0.lock();
        if health.state != state {
            match &cause {
                Some(cause) => tracing::warn!(cluster = health.cluster, ?state, cause, "a source is in trouble"),
                None => tracing::info!(cluster = health.cluster, ?state, "a source answers"),
            }
            (health.state, health.since) = (state, Timestamp::now());
        }
        health.cause = cause;
    }

    pub fn reached(&self, watermark: Minute) {
        self.0.lock().watermark = Some(watermark.start());
    }
}
