//! What the operator counts, apart from admission.

use std::sync::atomic::AtomicU64;

use index::Index;
use jiff::Timestamp;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::registry::Registry;

use crate::certificate::Certificate;

type Labels<const N: usize> = [(&'static str, String); N];

#[derive(Default)]
pub(crate) struct Metrics {
    pub(crate) leader: Gauge,
    pub(crate) api_requests: Family<Labels<2>, Counter>,
    pub(crate) reconcile_errors: Family<[(&'static str, &'static str); 1], Counter>,
    pub(crate) verdicts: Family<Labels<3>, Counter>,
    pub(crate) voided_exercises: Counter,
    pub(crate) skipped_interviews: Counter,
    pub(crate) points_earned: Counter,
    pub(crate) picks: Counter,
    pub(crate) deliveries: Family<[(&'static str, &'static str); 1], Counter>,
    pub(crate) calls: Family<Labels<2>, Counter>,
    fresh: Gauge,
    certificate_expiry: Gauge,
    enabled: Gauge,
    lifted: Gauge,
    held: Family<Labels<1>, Gauge>,
    quota: Family<Labels<1>, Gauge<f64, AtomicU64>>,
    jam: Family<Labels<1>, Gauge>,
}

impl Metrics {
    /// Anybody can read the first registry, and the second takes a token.
    pub(crate) fn register(registry: &mut Registry, naming_namespaces: &mut Registry) -> Self {
        let metrics = Self::default();
        let registry = registry.sub_registry_with_prefix("yanetes");
        registry.register("leader", "Whether this replica runs the controllers", metrics.leader.clone());
        registry.register("api_requests", "Requests sent to the API server", metrics.api_requests.clone());
        registry.register("reconcile_errors", "Reconciliations that failed", metrics.reconcile_errors.clone());
        registry.register("hiring_verdicts", "Verdicts given, by section", metrics.verdicts.clone());
        registry.register(
            "hiring_voided",
            "Exercises that started over for a fault of ours",
            metrics.voided_exercises.clone(),
        );
        registry.register("plus_points_earned", "Points credited", metrics.points_earned.clone());
        registry.register("lavka_deliveries", "Pods that were Delivered or Late", metrics.deliveries.clone());
        registry.register("scheduler_picks", "Pods for which we gave the scheduler a node", metrics.picks.clone());
        registry.register("calls", "Calls of our API, by route and HTTP status", metrics.calls.clone());
        registry.register("index_fresh", "Whether this replica may answer from its cache", metrics.fresh.clone());
        registry.register(
            "certificate_expiry_seconds",
            "When the certificate expires, in Unix time",
            metrics.certificate_expiry.clone(),
        );
        registry.register("enabled_namespaces", "Namespaces that have a policy", metrics.enabled.clone());
        registry.register(
            "lifted_namespaces",
            "Enabled namespaces where enforcement is lifted",
            metrics.lifted.clone(),
        );
        registry.register("hiring_skipped", "Pods that came in with no interview", metrics.skipped_interviews.clone());
        let registry = naming_namespaces.sub_registry_with_prefix("yanetes");
        registry.register("hiring_held_pods", "Pods that our gates keep from traffic", metrics.held.clone());
        registry.register("taxi_quota_cores", "The CPU that a namespace may request", metrics.quota.clone());
        registry.register("taxi_jam", "A namespace's traffic jam, from 0 to 10", metrics.jam.clone());
        metrics
    }

    pub(crate) fn measure(&self, index: &Index, certificate: &Certificate) {
        self.fresh.set(index.is_fresh().into());
        self.certificate_expiry.set(certificate.expiry());
        let mut enabled = Vec::new();
        index.each_enabled(|name, _, _| enabled.push(name.to_owned()));
        self.enabled.set(enabled.len() as i64);
        enabled.retain(|name| certificate.webhooks_are_missing() || index.is_lifted(name));
        self.lifted.set(enabled.len() as i64);
    }

    pub(crate) fn measure_namespaces(&self, index: &Index) {
        self.held.clear();
        self.quota.clear();
        self.jam.clear();
        let mut taxis = Vec::new();
        index.each_enabled(|name, policy, held| {
            if policy.hiring.is_some() {
                self.held.get_or_create(&[("namespace", name.into())]).set(held as i64);
            }
            taxis.extend(policy.taxi.clone().map(|settings| (name.to_owned(), settings)));
        });
        for (name, settings) in taxis {
            let (demand, _) = index.demand(&name, &settings, Timestamp::now());
            let bonus = index.policy(&name).and_then(|stored| Some(stored.valid()?.bonus(index.bought(&name))));
            let labels = [("namespace", name)];
            self.quota.get_or_create(&labels).set(settings.quota(bonus.unwrap_or_default(), demand).0 as f64 / 1000.0);
            self.jam.get_or_create(&labels).set(demand.jam().into());
        }
    }
}
