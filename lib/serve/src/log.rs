//! Logs, on standard error.

use tracing::Level;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::layer::SubscriberExt;
use tracing_subscriber::util::SubscriberInitExt;
use tracing_subscriber::{fmt, registry};

pub fn init(level: Level, json: bool) {
    // The client logs each failed request as an error, expected conflicts included. We log those that matter.
    let filter =
        Targets::new().with_default(level).with_target("kube_client", tracing::level_filters::LevelFilter::OFF);
    let layer = fmt::layer().with_writer(std::io::stderr).with_target(false);
    match json {
        true => registry().with(layer.json().flatten_event(true).with_span_list(false)).with(filter).init(),
        false => registry().with(layer).with(filter).init(),
    }
}
