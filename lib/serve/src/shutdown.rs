//! Stops in two steps, so that no request is sent to a server that has gone.

use std::time::Duration;

use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;

#[derive(Clone, Default)]
pub struct Shutdown {
    /// The process is no longer ready, and still answers whoever has not heard.
    pub draining: CancellationToken,
    /// It takes no more connections.
    pub stopping: CancellationToken,
}

impl Shutdown {
    /// Drains at SIGTERM or SIGINT, and stops `drain` later.
    pub fn on_signal(drain: Duration) -> std::io::Result<Self> {
        let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
        let shutdown = Self::default();
        let Self { draining, stopping } = shutdown.clone();
        tokio::spawn(async move {
            tokio::select! {
                _ = terminate.recv() => {}
                _ = interrupt.recv() => {}
            }
            tracing::info!("draining");
            draining.cancel();
            tokio::time::sleep(drain).await;
            stopping.cancel();
        });
        Ok(shutdown)
    }
}
