//! The harness that scenarios and benchmarks share. Internal to the project.
//!
//! It drives the real `ya`, kubectl and Helm against the cluster in `YANETES_E2E_KUBECONFIG`, which must have the
//! images that `cargo xtask` builds. It reports trouble by panicking, as a test does.

pub mod api;
pub mod client;
pub mod command;
pub mod fleet;
pub mod floor;
pub mod forward;
pub mod install;
pub mod namespace;
pub mod objects;
pub mod operator;
pub mod replica;
pub mod serving;
pub mod standalone;
pub mod twins;
pub mod webhook;

use std::net::{SocketAddr, TcpListener};
use std::time::{Duration, Instant};

/// A meter that starts late in a minute has its first figures two minutes later.
pub const FIRST_FIGURES: Duration = Duration::from_secs(180);

/// On loopback, for a server that is about to start.
pub fn free_address() -> SocketAddr {
    TcpListener::bind("127.0.0.1:0").and_then(|listener| listener.local_addr()).expect("a port is free")
}

/// Waits for a condition, and panics if it has not come within two minutes. The error says what was seen last.
#[track_caller]
pub fn eventually<T>(what: &str, look: impl FnMut() -> Result<T, String>) -> T {
    within(Duration::from_secs(120), what, look)
}

/// The same, for what Kubernetes itself may take longer over.
#[track_caller]
pub fn within<T>(patience: Duration, what: &str, mut look: impl FnMut() -> Result<T, String>) -> T {
    let started = Instant::now();
    loop {
        match look() {
            Ok(found) => return found,
            Err(seen) => {
                assert!(started.elapsed() < patience, "gave up waiting until {what}. Last seen: {seen}")
            }
        }
        // Each look starts a program, and the cluster shares our cores.
        std::thread::sleep((started.elapsed() / 4).clamp(Duration::from_millis(200), Duration::from_secs(2)));
    }
}

/// Waits until a value is the expected one.
#[track_caller]
pub fn eventually_eq<T: PartialEq<E> + std::fmt::Debug, E: std::fmt::Debug>(expected: E, mut look: impl FnMut() -> T) {
    eventually(&format!("{expected:?}"), || {
        Some(look()).filter(|seen| *seen != expected).map_or(Ok(()), |seen| Err(format!("{seen:?}")))
    });
}
