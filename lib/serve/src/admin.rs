//! `/healthz`, `/readyz` and `/metrics`.

use std::sync::Arc;

use axum::Router;
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use prometheus_client::encoding::text::encode;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::registry::Registry;

const OPEN_METRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

pub trait Health: Send + Sync + 'static {
    /// Why the process should get no traffic, if it should not.
    fn unready(&self) -> Option<&'static str>;
    /// Brings up to date the gauges that are worked out only when they are scraped.
    fn measure(&self);
}

pub fn router(mut registry: Registry, health: Arc<dyn Health>) -> Router {
    let (resident, peak) = (Gauge::<i64>::default(), Gauge::<i64>::default());
    registry.register("process_resident_memory_bytes", "Resident memory", resident.clone());
    registry.register("process_resident_memory_peak_bytes", "The most resident memory so far", peak.clone());
    let (registry, readiness) = (Arc::new(registry), health.clone());
    let ready = async move || match readiness.unready() {
        None => (StatusCode::OK, "ok"),
        Some(cause) => (StatusCode::SERVICE_UNAVAILABLE, cause),
    };
    let metrics = async move || {
        health.measure();
        let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
        resident.set(bytes(&status, "VmRSS:").unwrap_or(0));
        peak.set(bytes(&status, "VmHWM:").unwrap_or(0));
        scrape(&registry)
    };
    Router::new().route("/healthz", get(async || "ok")).route("/readyz", get(ready)).route("/metrics", get(metrics))
}

pub fn scrape(registry: &Registry) -> Response {
    let mut text = String::new();
    match encode(&mut text, registry) {
        Ok(()) => ([(header::CONTENT_TYPE, OPEN_METRICS)], text).into_response(),
        Err(_) => StatusCode::INTERNAL_SERVER_ERROR.into_response(),
    }
}

fn bytes(status: &str, field: &str) -> Option<i64> {
    let kibibytes = status.lines().find_map(|line| line.strip_prefix(field))?.split_whitespace().next()?;
    Some(kibibytes.parse::<i64>().ok()? * 1024)
}
