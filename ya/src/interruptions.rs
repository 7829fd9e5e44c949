//! The signals that ask us to stop, for a command that must tidy up first.

use rustix::process::Signal;
use tokio::signal::unix::{self, SignalKind};

use crate::{Error, Result};

/// Once there is one, SIGINT and SIGTERM no longer end the process.
pub(crate) struct Interruptions {
    pub(crate) by_key: unix::Signal,
    terminations: unix::Signal,
}

impl Interruptions {
    pub(crate) fn listen() -> Result<Self> {
        let listen = |kind| unix::signal(kind).map_err(Error::input);
        Ok(Self { by_key: listen(SignalKind::interrupt())?, terminations: listen(SignalKind::terminate())? })
    }

    pub(crate) async fn next(&mut self) -> Signal {
        tokio::select! {
            _ = self.by_key.recv() => Signal::INT,
            _ = self.terminations.recv() => Signal::TERM,
        }
    }
}
