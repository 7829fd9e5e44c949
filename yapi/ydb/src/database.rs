//! Keeps a connection to YDB, and tries work again while YDB is away.

use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use crate::address::Address;
use crate::connection::Connection;
use crate::credentials::Credentials;
use crate::discovery::Turns;
use crate::failure::{Kind, Outcome};

/// Between attempts to connect, each of which may be a login.
const RECONNECT_AFTER: Duration = Duration::from_secs(2);
const FIRST_PAUSE: Duration = Duration::from_millis(2);
const LONGEST_PAUSE: Duration = Duration::from_millis(500);

pub(crate) struct Database {
    pub(crate) address: Address,
    pub(crate) timeout: Duration,
    credentials: Credentials,
    latest: Mutex<Option<(Outcome<Arc<Connection>>, Instant)>>,
    turns: Mutex<Turns>,
}

impl Database {
    pub(crate) fn new(address: Address, credentials: Credentials, timeout: Duration) -> Self {
        Self { address, timeout, credentials, latest: Mutex::default(), turns: Mutex::default() }
    }

    /// It is replaced when its token is refused or its node fails: at once, if that is away and there is another to try.
    pub(crate) fn connection(&self) -> Outcome<Arc<Connection>> {
        let (mut latest, mut turns) = (self.latest.lock(), self.turns.lock());
        if let Some((outcome, made)) = &*latest {
            let fault = outcome.as_ref().map_or_else(|failure| Some(failure.kind), |connection| connection.fault());
            let is_due = made.elapsed() >= RECONNECT_AFTER || (fault == Some(Kind::Away) && turns.has_more());
            if fault.is_none() || !is_due {
                return outcome.clone();
            }
        }
        let outcome = Connection::open(&self.address, &self.credentials, &mut turns, self.timeout).map(Arc::new);
        *latest = Some((outcome.clone(), Instant::now()));
        outcome
    }

    /// The work must be safe to repeat whatever became of it.
    pub(crate) fn retry<T>(&self, mut work: impl FnMut() -> Outcome<T>) -> Outcome<T> {
        let (started, mut pause, mut was_refused) = (Instant::now(), FIRST_PAUSE, false);
        let mut has_moved = false;
        loop {
            match work() {
                Err(failure) if failure.kind == Kind::Unauthenticated && !was_refused => was_refused = true,
                Err(failure) if failure.is_passing() && started.elapsed() < self.timeout => {
                    tracing::debug!(cause = failure.text, "trying YDB again");
                    std::thread::sleep(pause.mul_f64(0.5 + fastrand::f64() / 2.0));
                    pause = (pause * 2).min(LONGEST_PAUSE);
                }
                // One silent node takes all the time.
                Err(failure) if failure.kind == Kind::Away && !has_moved && self.turns.lock().has_more() => {
                    has_moved = true
                }
                outcome => return outcome,
            }
        }
    }
}
