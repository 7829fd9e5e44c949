//! Metrics and readiness.

use std::sync::Arc;

use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::Registry;

use crate::store::Store;

pub(crate) struct Metrics {
    pub(crate) requests: Family<[(&'static str, &'static str); 2], Counter>,
    pub(crate) commits: Counter,
    pub(crate) commit_seconds: Histogram,
    pub(crate) conflicts: Counter,
    pub(crate) pruned: Counter,
    pub(crate) database_bytes: Gauge,
    pub(crate) used_bytes: Gauge,
    pub(crate) quota_bytes: Gauge,
    pub(crate) space_alarm: Gauge,
    database_up: Gauge,
    revision: Gauge,
    compacted: Gauge,
    watchers: Gauge,
}

impl Default for Metrics {
    fn default() -> Self {
        Self {
            requests: Family::default(),
            commits: Counter::default(),
            commit_seconds: Histogram::new(exponential_buckets(0.001, 2.0, 14)),
            conflicts: Counter::default(),
            pruned: Counter::default(),
            database_bytes: Gauge::default(),
            used_bytes: Gauge::default(),
            quota_bytes: Gauge::default(),
            space_alarm: Gauge::default(),
            database_up: Gauge::default(),
            revision: Gauge::default(),
            compacted: Gauge::default(),
            watchers: Gauge::default(),
        }
    }
}

impl Metrics {
    pub(crate) fn registry(&self) -> Registry {
        let mut registry = Registry::default();
        let ours = registry.sub_registry_with_prefix("yapi");
        ours.register("requests", "Calls, by method and gRPC code", self.requests.clone());
        ours.register("commits", "Batches of writes committed", self.commits.clone());
        ours.register("commit_seconds", "The time that a commit takes", self.commit_seconds.clone());
        ours.register("conflicts", "Batches done again after losing a race", self.conflicts.clone());
        ours.register("pruned_events", "Events deleted after a compaction", self.pruned.clone());
        ours.register("database_bytes", "The size of the database", self.database_bytes.clone());
        ours.register("used_bytes", "The part of that size which is not free", self.used_bytes.clone());
        ours.register("quota_bytes", "The quota in force, or 0", self.quota_bytes.clone());
        ours.register("space_alarm", "Whether the quota refuses writes", self.space_alarm.clone());
        ours.register("database_up", "Whether the database answers", self.database_up.clone());
        ours.register("revision", "The latest revision that watchers can have", self.revision.clone());
        ours.register("compacted_revision", "The oldest readable revision", self.compacted.clone());
        ours.register("watchers", "Open watches", self.watchers.clone());
        registry
    }
}

pub(crate) struct Monitor {
    pub(crate) store: Arc<Store>,
    pub(crate) metrics: Arc<Metrics>,
}

impl serve::admin::Health for Monitor {
    fn unready(&self) -> Option<&'static str> {
        self.store.cache.is_stale().then_some("the database does not answer")
    }

    fn measure(&self) {
        let (cache, metrics) = (&self.store.cache, &self.metrics);
        metrics.database_up.set((!cache.is_stale()).into());
        metrics.revision.set(cache.revision());
        metrics.compacted.set(cache.compacted());
        metrics.watchers.set(cache.watchers() as i64);
    }
}
