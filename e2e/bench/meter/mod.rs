//! The meter's stores: the dashboard's views of half a year, a large cluster's minute, and the memory of
//! both. It needs no cluster.

mod fill;
#[allow(dead_code, clippy::unwrap_used, reason = "it is the tests' own, and we use a part")]
#[path = "../../../meter/tests/sources/history.rs"]
mod history;
mod job;
mod scraped;
#[path = "../../../meter/tests/server/mod.rs"]
pub(crate) mod server;
mod views;

use std::sync::Arc;
use std::time::Instant;

use anyhow::Result;
use api::meter::{AskUsage, Dimension, Place, Scope, Usage};
use meter::report::{Meter, usage};
use meter::store::clickhouse::ClickHouse;
use meter::store::embedded::Embedded;
use meter::store::{Config, Store};
use meter::time::{DAY, Period};
use serde_json::{Value, json};

use self::fill::{BY_MINUTE, Bytes, Shape};
use self::job::Job;
pub(crate) use self::job::work;
use self::server::Server;
use crate::results::{Results, Samples, Target};

pub(crate) fn run(results: &mut Results, rounds: usize, small: bool) -> Result<()> {
    let (days, services, containers) = if small { (9, 60, 2000) } else { (183, 3000, 100_000) };
    let shape = Shape { days, services, pods: 17 };
    let retention = json!({"minuteDays": 400});
    let folder = tempfile::tempdir()?;
    let store = |name| json!({"folder": folder.path().join(name), "retention": retention});
    write(results, "embedded", store("writes"), containers)?;
    scraped::run(results, store("collected"), containers)?;
    reports(results, "embedded", store("reports"), shape, rounds)?;

    let server = Server::start("chdb");
    let store = |name| json!({"clickhouse": {"url": server.url(), "database": name}, "retention": retention});
    write(results, "ClickHouse", store("writes"), containers)?;
    reports(results, "ClickHouse", store("reports"), shape, rounds)
}

fn write(results: &mut Results, name: &str, store: Value, containers: usize) -> Result<()> {
    let outcome = Job::Write { store, containers }.apart()?;
    let what = |figure| format!("meter: {name}, {figure} to write a minute of {containers} containers");
    results.add(&what("seconds"), &Samples(outcome.seconds), None, Target::Under(60.0));
    results.add(&what("peak MiB"), &Samples(vec![outcome.peak_mib]), None, Target::Under(256.0));
    Ok(())
}

fn reports(results: &mut Results, name: &str, store: Value, shape: Shape, rounds: usize) -> Result<()> {
    let (config, started): (Config, _) = (serde_json::from_value(store.clone())?, Instant::now());
    let Bytes { rollups, minutes } = fill::fill(&config, shape)?;
    eprintln!(
        "meter: {name} has {} days of {} containers, after {:.0?}",
        shape.days,
        shape.containers(),
        started.elapsed()
    );
    for (what, bytes, days) in
        [("rollups", rollups, shape.days as f64), ("minute rows", minutes, BY_MINUTE as f64 / DAY as f64)]
    {
        let each = Samples(vec![bytes / days / shape.containers() as f64]);
        results.add(&format!("meter: {name}, bytes of {what} for a container-day"), &each, None, Target::None);
    }
    let raw: Arc<dyn Store> = match &config.clickhouse {
        Some(clickhouse) => Arc::new(ClickHouse::open(clickhouse, config.retention)?.without_rollups()),
        None => Arc::new(Embedded::open(&config.folder, config.retention)?.without_rollups()),
    };
    views::run(results, name, [config.open()?, raw], shape, rounds)?;

    let peak = |days: i64| -> Result<Samples> {
        let job = Job::Report { store: store.clone(), from: (shape.today() - days * DAY).0, to: shape.today().0 };
        Ok(Samples(vec![job.apart()?.peak_mib]))
    };
    let what =
        format!("meter: {name}, peak MiB for {} days of a unit by container, against a third of them", shape.days);
    results.add(&what, &peak(shape.days)?, Some(&peak(shape.days / 3)?), Target::RatioAtMost(1.25));
    Ok(())
}

/// All that `ya usage` has the meter do.
fn report(store: &Arc<dyn Store>, by: Dimension, period: Period, unit: Option<&str>) -> Result<Usage> {
    let meter = Meter::new(store.clone(), fill::CLUSTER, Default::default());
    let (from, to) = (Some(period.from.start()), Some(period.to.start()));
    let filter = Place { unit: unit.map(str::to_owned), ..Place::default() };
    Ok(usage::answer(
        meter.view(&Scope::Everything),
        &AskUsage { by: Some(by), from, to, filter, ..AskUsage::default() },
    )?)
}
