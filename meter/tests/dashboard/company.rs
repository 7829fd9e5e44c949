//! Half a year of a made-up company.

use std::f64::consts::TAU;
use std::path::Path;
use std::sync::Arc;

use api::meter::{SourceState, Step};
use meter::report::Meter;
use meter::row::{Amount, Batch, Measured, Row, Series, Traffic};
use meter::source::health::Health;
use meter::store::embedded::Embedded;
use meter::store::{Retention, Store};
use meter::time::{DAY, HOUR, Minute, Period};

use crate::browser::pictures;

const GIB: f64 = (1 << 30) as f64;
const DAYS: i64 = 181;
pub(crate) const CAUSE: &str = "connection refused <b>twice</b>";
/// Markup, a formula, a query string, SQL and an escape sequence at once.
pub(crate) const HOSTILE: &str = "=1+1<img src=x onerror=alert(1)>\"'&unit=go#%;--\u{1b}[2J\nTOTAL";

/// Some pods that are alike.
struct Service {
    /// The cluster, unit, namespace, workload and container.
    names: [&'static str; 5],
    pods: usize,
    /// The cores and GiB that a pod requests, and the share of that which it uses, by the age in days.
    requests: fn(f64) -> (f64, f64),
    share: fn(f64) -> (f64, f64),
}

/// A share that follows the day and the week.
fn busy(age: f64, usual: f64) -> (f64, f64) {
    let week = 1.0 + 0.16 * (age * TAU / 7.0).sin() + 0.05 * (age * TAU / 3.5).cos() + 0.04 * (age * TAU / 47.0).sin();
    (usual * week * (1.0 + 0.3 * (age * TAU).sin()), usual * 1.1)
}

/// Requests that somebody raises every so many days.
fn raised(age: f64, every: f64, now: f64) -> (f64, f64) {
    let cores = now * (1.0 - (age / every).floor() * every / 420.0);
    (cores, cores * 2.0)
}

#[rustfmt::skip]
const SERVICES: [Service; 12] = [
    Service { names: ["east", "search", "web", "ranker", "main"], pods: 2, requests: |age| raised(age, 23.0, 44.0), share: |age| busy(age, 0.55) },
    Service { names: ["west", "search", "web", "ranker", "main"], pods: 1, requests: |age| raised(age, 37.0, 40.0), share: |age| busy(age, 0.5) },
    Service { names: ["east", "market", "shop", "catalogue", "main"], pods: 1, requests: |age| raised(age, 13.0, 48.0), share: |age| busy(age, 0.45) },
    Service { names: ["west", "market", "shop", "basket", "main"], pods: 1, requests: |_| (16.0, 48.0), share: |age| (0.4, 0.3 + 0.1 * (6.0 - age).max(0.0)) },
    Service { names: ["east", "taxi", "rides", "dispatch", "main"], pods: 2, requests: |_| (16.0, 24.0), share: |_| (0.5, 0.5) },
    Service { names: ["east", "taxi", "rides", "dispatch", "proxy"], pods: 2, requests: |_| (1.0, 3.0), share: |_| (0.25, 0.25) },
    Service { names: ["east", "taxi", "maps", "routes", "main"], pods: 1, requests: |_| (6.0, 12.0), share: |_| (0.6, 0.6) },
    Service { names: ["west", "taxi", "rides", "surge", "main"], pods: 1, requests: |_| (4.0, 12.0), share: |_| (0.75, 0.75) },
    Service { names: ["east", "alice", "voice", "speech", "main"], pods: 1, requests: |age| (((130.0 - age) / 5.0).floor().max(0.0) * 1.3, if age < 125.0 { 36.0 } else { 0.0 }), share: |age| busy(age, 0.7) },
    Service { names: ["west", "lavka", "couriers", "picker", "main"], pods: 1, requests: |age| raised(age, 61.0, 20.0), share: |age| busy(age, 0.4) },
    Service { names: ["west", "museum", "exhibits", "narod", "main"], pods: 1, requests: |_| (8.0, 24.0), share: |_| (0.01, 0.04) },
    Service { names: ["west", "museum", "exhibits", HOSTILE, "main"], pods: 1, requests: |_| (1.0, 3.0), share: |_| (0.5, 0.5) },
];

pub(crate) struct Company {
    pub(crate) meter: Arc<Meter>,
    pub(crate) sources: Vec<Health>,
    /// Four whole days in which no cluster was measured.
    pub(crate) blackout: Period,
}

impl Company {
    pub(crate) fn found(folder: &Path) -> Self {
        let store = Embedded::open(folder, Retention::default()).unwrap();
        let end = Minute::now().floor(Step::Hour);
        store.expire(end).unwrap();
        let today = end.floor(Step::Day);
        let blackout = Period::starting(today - 70 * DAY, 4 * DAY);
        let sources = [("east", end), ("west", end - 2 * HOUR)].map(|(cluster, last)| {
            for day in 0..=DAYS {
                let period =
                    Period::starting(today - (DAYS - day) * DAY, DAY).within(Period { from: Minute(0), to: last });
                if !period.is_empty() && !blackout.contains(period.from) {
                    store.write(&batch(cluster, period, end)).unwrap();
                }
            }
            let health = Health::new("prod", cluster, "prometheus");
            health.reached(last);
            health.set(
                if last == end { SourceState::Up } else { SourceState::Down },
                (last != end).then(|| CAUSE.into()),
            );
            health
        });
        // East's data ends on the hour, and the minutes since are not to count as a gap.
        let collected = ["west".into()].into();
        let meter = Arc::new(Meter::new(Arc::new(store), "east", collected));
        Self { meter, sources: sources.into(), blackout }
    }
}

fn batch(cluster: &str, period: Period, end: Minute) -> Batch {
    let minutes = || (period.from.0..period.to.0).map(Minute);
    let amount = |cores: f64, gib: f64| Amount { cores, bytes: gib * GIB };
    let mut rows = Vec::new();
    for service in SERVICES.iter().filter(|service| service.names[0] == cluster) {
        // To be quick, one row stands for all of an older hour. Its RV is the same, but anomalies are told by the pod.
        let exact = if matches!(service.names[3], "basket" | "narod") { 23 * DAY } else { 5 * HOUR };
        let stride = |minute: Minute| if pictures().is_some() || minute >= end - exact { 1 } else { HOUR };
        for number in 0..service.pods {
            let [_, unit, namespace, workload, container] = service.names.map(String::from);
            let (pod, node) = (format!("{workload}-{number}"), format!("{cluster}-{number}"));
            let series = Arc::new(Series { unit, namespace, workload, pod, container, node, ..Series::default() });
            rows.extend(minutes().filter(|minute| minute.0 % stride(*minute) == 0).map(|minute| {
                let (age, weight) = ((end.0 - minute.0) as f64 / DAY as f64, stride(minute) as f64);
                let ((cores, gib), (busy, full)) = ((service.requests)(age), (service.share)(age));
                let traffic = Traffic { sent: 9e6 * cores * busy * weight, received: 4e6 * cores * busy * weight };
                Row {
                    minute,
                    series: series.clone(),
                    seconds: 60,
                    used: Some(amount(cores * busy, gib * full).times(weight)),
                    requested: Some(amount(cores, gib).times(weight)),
                    pod: (series.container == "main").then_some(traffic),
                    killed_at: None,
                }
            }));
        }
    }
    let measured = minutes().map(|minute| Measured { minute, allocatable: Some(amount(256.0, 768.0)) }).collect();
    Batch { environment: "prod".into(), cluster: cluster.into(), period, measured, rows }
}
