//! The meter's own health and metrics. Anybody may read those, and they name nothing but clusters. A unit often has a
//! namespace's name, so the units' metrics are only for a scraper with the token.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::time::Duration;

use api::meter::{AskUsage, Dimension, MAX_LINES, Place, Scope, SourceState};
use axum::Router;
use axum::body::{Body, to_bytes};
use axum::extract::{Request, State};
use axum::http::{StatusCode, header};
use axum::middleware::{Next, from_fn_with_state};
use axum::response::Response;
use dashboard::Guard;
use jiff::Timestamp;
use parking_lot::Mutex;
use prometheus_client::encoding::text::encode_registry;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::registry::Registry;

use crate::expiry::Notice;
use crate::report::{Meter, usage};
use crate::server::Questions;
use crate::source::health::Health;
use crate::store;
use crate::time::Minute;

type Gauges<const N: usize> = Family<[(&'static str, String); N], Gauge<f64, AtomicU64>>;

/// How many of a cluster's last minutes a unit's figures are the mean of, and how late the last may be.
const RECENT_MINUTES: i64 = 5;
const STALE_MINUTES: i64 = 30;

#[derive(Default)]
pub(crate) struct Metrics {
    pub(crate) ready: AtomicBool,
    sources: Vec<Health>,
    notice: Notice,
    unconfirmed: Gauge,
    units: Registry,
    scraper: Mutex<Option<Guard>>,
    up: Gauges<1>,
    lag: Gauges<1>,
    used: Gauges<2>,
    requested: Gauges<2>,
}

impl Metrics {
    /// With the routes of the admin port.
    pub(crate) fn new(sources: Vec<Health>, questions: Questions, notice: Notice) -> (Arc<Self>, Router) {
        let (mut metrics, mut public) = (Self { sources, notice, ..Self::default() }, Registry::default());
        metrics.units = Registry::with_prefix("yanetes_meter");
        metrics.units.register("used_rv", "The RV that a unit uses in a cluster", metrics.used.clone());
        metrics.units.register("requested_rv", "The RV that a unit requests in a cluster", metrics.requested.clone());
        let registry = public.sub_registry_with_prefix("yanetes_meter");
        registry.register("source_up", "Whether a cluster's source answers", metrics.up.clone());
        registry.register("source_lag_seconds", "The age of a cluster's last minute", metrics.lag.clone());
        registry.register("retention_unconfirmed", "Whether a shorter retention waits", metrics.unconfirmed.clone());
        registry.register("questions", "Questions, by route and HTTP status", questions);
        let metrics = Arc::new(metrics);
        let router = serve::admin::router(public, metrics.clone());
        (metrics.clone(), router.layer(from_fn_with_state(metrics, with_units)))
    }

    pub(crate) fn show_units_to(&self, token: String) {
        *self.scraper.lock() = Some(Guard::new(Some(token)));
    }

    /// A scrape never reaches the store, so whoever can scrape cannot load it. It never returns.
    pub(crate) async fn keep_units(self: Arc<Self>, meter: Arc<Meter>) {
        loop {
            let figures = tokio::task::block_in_place(|| self.units(&meter));
            self.used.clear();
            self.requested.clear();
            let figures = figures.inspect_err(|error| tracing::warn!(%error, "cannot work out the units' metrics"));
            for (gauges, labels, rv) in figures.into_iter().flatten() {
                gauges.get_or_create(&labels).set(rv);
            }
            tokio::time::sleep(Duration::from_secs(30)).await;
        }
    }

    fn units(&self, meter: &Meter) -> store::Result<Vec<Figure<'_>>> {
        let mut figures = Vec::new();
        for source in self.sources.iter().map(Health::get) {
            let to = source.watermark.map(Minute::containing).filter(|to| *to > Minute::now() - STALE_MINUTES);
            let Some(to) = to else { continue };
            let ask = AskUsage {
                by: Some(Dimension::Unit),
                from: Some((to - RECENT_MINUTES).start()),
                to: Some(to.start()),
                filter: Place { cluster: Some(source.cluster.clone()), ..Place::default() },
                limit: Some(MAX_LINES),
                ..AskUsage::default()
            };
            for line in usage::answer(meter.view(&Scope::Everything), &ask)?.lines {
                // The encoder does not escape, and another cluster's labels are that cluster's word.
                let unit = line.place.unit.unwrap_or_default().replace(['"', '\\', '\n'], "_");
                let labels = [("cluster", source.cluster.clone()), ("unit", unit)];
                for (gauges, volume) in [(&self.used, line.used), (&self.requested, line.requested)] {
                    figures.extend(volume.map(|volume| (gauges, labels.clone(), volume.rv)));
                }
            }
        }
        Ok(figures)
    }
}

/// A wrong token gets the public metrics and no refusal, so that it cannot pass for an outage.
async fn with_units(State(metrics): State<Arc<Metrics>>, request: Request, next: Next) -> Result<Response, StatusCode> {
    let is_known = metrics.scraper.lock().as_ref().is_some_and(|scraper| scraper.check(request.headers()).is_ok());
    if !is_known || request.uri().path() != "/metrics" {
        return Ok(next.run(request).await);
    }
    let ((mut head, body), mut units) = (next.run(request).await.into_parts(), String::new());
    encode_registry(&mut units, &metrics.units).map_err(|_| StatusCode::INTERNAL_SERVER_ERROR)?;
    let public = to_bytes(body, usize::MAX).await.map_err(|_| StatusCode::INTERNAL_SERVER_ERROR)?;
    head.headers.remove(header::CONTENT_LENGTH);
    Ok(Response::from_parts(head, Body::from([units.as_bytes(), &public].concat())))
}

type Figure<'a> = (&'a Gauges<2>, [(&'static str, String); 2], f64);

impl serve::admin::Health for Metrics {
    fn unready(&self) -> Option<&'static str> {
        (!self.ready.load(Ordering::Relaxed)).then_some("superapp has not been told where we are")
    }

    fn measure(&self) {
        self.unconfirmed.set(self.notice.get().is_some().into());
        for source in self.sources.iter().map(Health::get) {
            let labels = [("cluster", source.cluster)];
            let is_up = !matches!(source.state, SourceState::Starting | SourceState::Down);
            self.up.get_or_create(&labels).set(f64::from(u8::from(is_up)));
            if let Some(watermark) = source.watermark {
                self.lag.get_or_create(&labels).set((Timestamp::now().as_second() - watermark.as_second()) as f64);
            }
        }
    }
}
