//! Batches and questions, from a seed.

use std::sync::Arc;

use api::meter::{Dimension, Place, Step};
use fastrand::Rng;
use meter::row::{Amount, Batch, Item, Measured, Row, Series, Traffic};
use meter::store::{Query, Selection};
use meter::time::{DAY, Minute, Period};

/// 2026-01-30, so that a few days cross the end of a month.
pub(crate) const START: Minute = Minute(20_483 * DAY);
pub(crate) const GIB: f64 = (1 << 30) as f64;

pub(crate) fn series(unit: &str, namespace: &str, workload: &str, pod: &str, container: &str) -> Arc<Series> {
    let [unit, namespace, workload, pod, container] = [unit, namespace, workload, pod, container].map(String::from);
    Arc::new(Series { unit, namespace, workload, pod, container, node: "node".into(), ..Series::default() })
}

/// Each series uses and requests 1 CPU and 2 GiB, as a pod of its own.
pub(crate) fn steady(cluster: &str, period: Period, all: &[Arc<Series>]) -> Batch {
    let amount = Some(Amount { cores: 1.0, bytes: 2.0 * GIB });
    let measured: Vec<_> = minutes(period).map(|minute| Measured { minute, allocatable: None }).collect();
    let rows = minutes(period).flat_map(|minute| {
        let (pod, killed_at) = (Some(Traffic::default()), None);
        let row = move |series| Row { minute, series, seconds: 60, used: amount, requested: amount, pod, killed_at };
        all.iter().cloned().map(row)
    });
    Batch { environment: "prod".into(), cluster: cluster.into(), period, measured, rows: rows.collect() }
}

fn minutes(period: Period) -> impl Iterator<Item = Minute> {
    (period.from.0..period.to.0).map(Minute)
}

/// With gaps, short lives, unknown figures, and a namespace that is in two units.
pub(crate) fn batch(rng: &mut Rng, cluster: &str, period: Period) -> Batch {
    let mut all = vec![
        series("retail", "shop", "web", "web-1", "app"),
        series("retail", "shop", "web", "web-1", "proxy"),
        series("retail", "shop", "web", "web-2", "app"),
        series("Market", "shop", "web", "web-3", "app"),
        series("Market", "ads", "web", "web-1", "app"),
        series("такси", "taxi", "import", &format!("import-{}", rng.u8(..4)), "job"),
        series("retail", "till", "queue", "queue-0", "app"),
    ];
    for (resource, class) in [("", "pool=spot"), ("nvidia.com/gpu", "pool=spot")] {
        let item = Item { resource: resource.into(), class: class.into() };
        all.push(Arc::new(Series { item, ..Series::clone(&series("retail", "shop", "web", "web-4", "app")) }));
    }
    rng.shuffle(&mut all);
    all.truncate(rng.usize(3..=6));
    let amount = |rng: &mut Rng| (rng.u8(..10) > 0).then(|| Amount { cores: rng.f64() * 4.0, bytes: rng.f64() * GIB });
    let (mut measured, mut rows, mut allocatable) = (Vec::new(), Vec::new(), amount(rng));
    for minute in minutes(period) {
        match rng.u8(..40) {
            0 => continue,
            1 => allocatable = amount(rng),
            _ => {}
        }
        measured.push(Measured { minute, allocatable });
        for series in &all[..all.len().min(rng.usize(..20))] {
            let traffic = Traffic { sent: rng.f64() * 1e6, received: rng.f64() * 1e7 };
            rows.push(Row {
                minute,
                series: series.clone(),
                seconds: rng.u8(1..200).min(60),
                used: amount(rng),
                requested: amount(rng),
                pod: (series.container != "proxy").then_some(traffic),
                killed_at: (rng.u16(..300) == 0).then(|| rng.f64() * GIB),
            });
        }
    }
    rng.shuffle(&mut rows);
    let environment = if rng.u8(..5) == 0 { "test" } else { "prod" }.into();
    Batch { environment, cluster: cluster.into(), period, measured, rows }
}

/// Two clusters over some days. Batches cross each midnight, and do not overlap.
pub(crate) fn days(rng: &mut Rng, days: i64) -> Vec<Batch> {
    let mut batches = Vec::new();
    for day in 0..days {
        for (cluster, start) in [("east", rng.i64(200..1100)), ("east", DAY - 70), ("west", rng.i64(100..1200))] {
            let period = Period::starting(START + day * DAY + start, rng.i64(80..190));
            batches.push(batch(rng, cluster, period));
        }
    }
    batches
}

pub(crate) fn everything(period: Period) -> Selection {
    Selection { period, filter: Place::default(), namespaces: None, among: None }
}

pub(crate) fn by(by: &[Dimension], period: Period, step: Option<Step>) -> Query {
    Query::new(everything(period), by.to_vec(), step)
}

/// Its ends fall within batches, and on neither hours nor days but by chance.
pub(crate) fn query(rng: &mut Rng, batches: &[Batch]) -> Query {
    let mut end = |batches: &[Batch]| {
        let period = batches[rng.usize(..batches.len())].period;
        period.from + rng.i64(0..period.minutes())
    };
    let (early, late) = batches.split_at(batches.len() / 2);
    let (one, other) = (end(early), end(late));
    let since = end(batches);
    let mut selection = everything(Period { from: one.min(other), to: one.max(other) });
    let names = ["prod", "east", "retail", "shop", "web", "web-1", "app"];
    for (dimension, name) in Dimension::ALL.into_iter().zip(names).filter(|_| rng.u8(..8) == 0) {
        selection.filter.set(dimension, Some(name.into()));
    }
    selection.namespaces = match rng.u8(..12) {
        0 => Some([].into()),
        1 => Some([("taxi".into(), Minute(0))].into()),
        2..=4 => {
            Some([("shop", since), ("ads", one), ("none", other)].map(|(name, since)| (name.into(), since)).into())
        }
        _ => None,
    };
    let mut by = Dimension::ALL.to_vec();
    rng.shuffle(&mut by);
    by.truncate(rng.usize(..4));
    let step = [None, None, Some(Step::Minute), Some(Step::Hour), Some(Step::Day)][rng.usize(..5)];
    let cuts = (1..4).filter(|_| rng.u8(..4) == 0).map(|day| START + day * DAY).collect();
    Query { selection, by, step, is_itemised: rng.bool(), cuts }
}
