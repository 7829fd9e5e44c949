//! An embedded store, filled from a function of time.

use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::Arc;

use api::meter::Scope;
use meter::report::View;
use meter::report::cost::Pricing;
use meter::row::{Amount, Batch, Measured, Row, Series, Traffic};
use meter::store::embedded::Embedded;
use meter::store::{Retention, Store};
use meter::time::{DAY, Minute, Period};
use tempfile::TempDir;

pub(crate) const GIB: f64 = (1 << 30) as f64;
pub(crate) const HOME: &str = "east";

pub(crate) struct History {
    store: Embedded,
    start: Minute,
    collected: BTreeSet<String>,
    pub(crate) pricing: Pricing,
    /// What each cluster's nodes offer, as a store of schema 1 has it.
    pub(crate) allocatable: Option<Amount>,
    _folder: TempDir,
}

/// A pod of one container, in a namespace that is named for its unit.
#[derive(Clone)]
pub(crate) struct Pod {
    pub(crate) series: Series,
    pub(crate) used: Amount,
    pub(crate) requested: Amount,
}

impl Pod {
    pub(crate) fn new(unit: &str, workload: &str, pod: String, used: Amount, requested: Amount) -> Self {
        let (namespace, workload) = (unit.into(), workload.into());
        let series = Series {
            unit: unit.into(),
            namespace,
            workload,
            pod,
            container: "main".into(),
            node: "n".into(),
            ..Series::default()
        };
        Self { series, used, requested }
    }

    /// One that requests so much, and uses half.
    pub(crate) fn requesting(unit: &str, rv: f64) -> Self {
        let requested = Amount { cores: rv / 2.0, bytes: 3.0 * GIB * rv / 2.0 };
        Self::new(unit, "web", "web-0".into(), requested.times(0.5), requested)
    }
}

pub(crate) fn seeds(usually: u64) -> Range<u64> {
    let Ok(range) = std::env::var("ANALYSIS_SEEDS") else { return 0..usually };
    let (from, to) = range.split_once("..").expect("a range such as 100..120");
    from.parse().unwrap()..to.parse().unwrap()
}

/// A sample of the standard normal distribution.
pub(crate) fn normal(random: &mut fastrand::Rng) -> f64 {
    (-2.0 * (1.0 - random.f64()).ln()).sqrt() * (std::f64::consts::TAU * random.f64()).cos()
}

impl History {
    /// Its other times are minutes since this day began.
    pub(crate) fn since(day: &str) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let store = Embedded::open(folder.path(), Retention::default()).unwrap();
        let start = Minute::containing(format!("{day}T00:00:00Z").parse().unwrap());
        Self {
            store,
            start,
            collected: [HOME.into()].into(),
            pricing: Pricing::default(),
            allocatable: None,
            _folder: folder,
        }
    }

    /// Measures the cluster in these minutes. Few are enough, since the means stand for the gaps between them.
    pub(crate) fn measure(
        &self,
        cluster: &str,
        minutes: impl Iterator<Item = i64>,
        mut pods: impl FnMut(i64) -> Vec<Pod>,
    ) {
        for minutes in minutes.collect::<Vec<_>>().chunk_by(|a, b| a / DAY == b / DAY) {
            let (mut measured, mut rows) = (Vec::new(), Vec::new());
            for at in minutes {
                let minute = self.start + *at;
                measured.push(Measured { minute, allocatable: self.allocatable });
                rows.extend(pods(*at).into_iter().map(|pod| Row {
                    minute,
                    series: Arc::new(pod.series),
                    seconds: 60,
                    used: Some(pod.used),
                    requested: Some(pod.requested),
                    pod: Some(Traffic::default()),
                    killed_at: None,
                }));
            }
            let period = Period { from: measured[0].minute, to: measured[measured.len() - 1].minute + 1 };
            self.store
                .write(&Batch { environment: "prod".into(), cluster: cluster.into(), period, measured, rows })
                .unwrap();
        }
    }

    /// The lines of a price list in dollars an hour: the resource, the price, and perhaps the day, a label and a class.
    pub(crate) fn priced(mut self, lines: &str) -> Self {
        let lines: String = lines.split_whitespace().map(|line| format!("hour,USD,{line}\n")).collect();
        let sheet = format!("per,currency,resource,price,from,node label,storage class\n{lines}");
        self.pricing.list = Some(prices::PriceList::read(sheet.as_bytes()).unwrap());
        self.pricing.shared = ["system".into()].into();
        self
    }

    pub(crate) fn time(&self, minute: i64) -> jiff::Timestamp {
        (self.start + minute).start()
    }

    /// Leaves only the rollups of what is older than a week.
    pub(crate) fn expire(&self, now: i64) {
        self.store.expire(self.start + now).unwrap();
    }

    pub(crate) fn view<'a>(&'a self, scope: &'a Scope, now: i64) -> View<'a> {
        View {
            store: &self.store,
            scope,
            home: HOME,
            collected: &self.collected,
            pricing: &self.pricing,
            now: self.start + now,
        }
    }

    pub(crate) fn minute_of(&self, time: jiff::Timestamp) -> i64 {
        Minute::containing(time).0 - self.start.0
    }
}
