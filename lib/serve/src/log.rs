//! Logs, on standard error.
//!
//! Lines are written in batches. Each write wakes the container runtime, which costs more than judging a request does.

use std::io::{self, BufWriter, Stderr, Write};
use std::sync::LazyLock;
use std::time::Duration;

use parking_lot::{Condvar, Mutex};
use tracing::Level;
use tracing::level_filters::LevelFilter;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::layer::SubscriberExt;
use tracing_subscriber::util::SubscriberInitExt;
use tracing_subscriber::{fmt, registry};

/// The longest that a line waits, and so the most that a killed process loses.
const DELAY: Duration = Duration::from_millis(20);

static BUFFER: LazyLock<Mutex<BufWriter<Stderr>>> =
    LazyLock::new(|| Mutex::new(BufWriter::with_capacity(32 * 1024, io::stderr())));
static WRITTEN: Condvar = Condvar::new();

/// Writes the last lines when it is dropped.
pub struct Log(());

struct Batched;

impl Write for Batched {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        BUFFER.lock().write_all(line)?;
        WRITTEN.notify_one();
        Ok(line.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        BUFFER.lock().flush()
    }
}

impl Drop for Log {
    fn drop(&mut self) {
        // With standard error gone there is nobody left to tell.
        let _ = Batched.flush();
    }
}

pub fn init(level: Level, json: bool) -> Log {
    // The client logs each failed request as an error, expected conflicts included. We log those that matter.
    let filter = Targets::new().with_default(level).with_target("kube_client", LevelFilter::OFF);
    let layer = fmt::layer().with_writer(|| Batched).with_target(false).with_ansi(false);
    match json {
        true => registry().with(layer.json().flatten_event(true).with_span_list(false)).with(filter).init(),
        false => registry().with(layer).with(filter).init(),
    }
    std::thread::spawn(|| {
        loop {
            WRITTEN.wait_while(&mut BUFFER.lock(), |buffer| buffer.buffer().is_empty());
            std::thread::sleep(DELAY);
            drop(Log(()));
        }
    });
    Log(())
}
