//! Waits for work that takes a cluster minutes.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use yanetes_e2e::operator;

const PATIENCE: Duration = Duration::from_secs(900);
const PAUSE: Duration = Duration::from_secs(2);
/// More API calls than the replicas' timers make in a pause.
const BUSY: f64 = 15.0;

pub(crate) fn for_count(what: &str, expected: usize, mut count: impl FnMut() -> Result<usize>) -> Result<()> {
    let started = Instant::now();
    loop {
        let found = count()?;
        if found == expected {
            return Ok(());
        }
        ensure!(started.elapsed() < PATIENCE, "there are {found} {what}, and not {expected}");
        std::thread::sleep(PAUSE);
    }
}

/// Until `superapp` has sent what it had queued, which would otherwise be charged to the next measurement.
pub(crate) fn for_quiet() -> Result<()> {
    let calls = || operator::total("yanetes_api_requests_total", &[]);
    let (started, mut before) = (Instant::now(), calls());
    loop {
        std::thread::sleep(PAUSE);
        let now = calls();
        if now - before < BUSY {
            return Ok(());
        }
        ensure!(started.elapsed() < PATIENCE, "superapp still makes {} API calls in {PAUSE:?}", now - before);
        before = now;
    }
}
