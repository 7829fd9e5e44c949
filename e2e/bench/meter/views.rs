//! What each view of the dashboard asks of half a year, with a price list.

use std::sync::Arc;
use std::time::Instant;

use anyhow::{Result, ensure};
use api::meter::{AskUsage, Dimension, Order, Place, Quarter, Scope, Step};
use meter::report::{Meter, View, anomalies, forecast, usage};
use meter::store::Store;
use meter::time::{DAY, Minute};
use serde_json::json;

use super::fill::{CLUSTER, START, Shape, UNITS};
use crate::results::{Results, Samples, Target};

const PRICES: &str = "resource,price,per,currency,from,node label\ncpu,0.03,hour,USD\ncpu,0.02,hour,USD,2025-01-04\n\
    cpu,0.01,hour,USD,,pool=spot\nmemory,0.004,hour,USD\nstorage,0.1,month,USD";

fn priced(store: Arc<dyn Store>) -> Result<Meter> {
    let mut meter = Meter::new(store, CLUSTER, Default::default());
    meter.pricing.list = Some(prices::PriceList::read(PRICES.as_bytes())?);
    Ok(meter)
}

fn timed(rounds: usize, work: impl Fn() -> Result<()>) -> Result<Samples> {
    let once = |_| {
        let started = Instant::now();
        work().map(|()| started.elapsed().as_secs_f64() * 1000.0)
    };
    Ok(Samples((0..rounds).map(once).collect::<Result<_>>()?))
}

/// `stores` are the same one, with its rollups and without.
pub(super) fn run(
    results: &mut Results,
    name: &str,
    stores: [Arc<dyn Store>; 2],
    shape: Shape,
    rounds: usize,
) -> Result<()> {
    let [meter, raw] = stores.map(priced);
    let (meter, raw) = (meter?, raw?);
    let [view, raw] = [&meter, &raw].map(|meter| View { now: shape.now(), ..meter.view(&Scope::Everything) });
    let ask =
        |by, from: Minute| AskUsage { by: Some(by), from: Some(from.start()), limit: Some(100), ..AskUsage::default() };
    let charted = |by| AskUsage { step: Some(Step::Day), ..ask(by, START) };
    let one = Place { namespace: Some("namespace-7".into()), workload: Some("service-7".into()), ..Place::default() };
    let pods = (shape.containers() / 2) as f64;
    let check = |view: View<'_>, ask: &AskUsage, lines: Option<i64>| {
        let report = usage::answer(view, ask)?;
        let expected = if ask.filter.workload.is_some() { shape.pods as f64 } else { pods };
        let is_right = lines.is_none_or(|lines| (report.lines.len() + report.omitted) as i64 == lines);
        ensure!(
            is_right && (report.total.pods / expected - 1.0).abs() < 0.11 && report.total.cost.is_some(),
            "wrong counts: {}",
            report.total.pods
        );
        Ok(())
    };
    let mut add = |what: &str, times: Samples, baseline: Option<Samples>| {
        eprintln!("meter: {name}, {what}: {times}");
        results.add(&format!("meter: {name}, ms for {what}"), &times, baseline.as_ref(), Target::Under(1000.0));
    };
    for (what, question, lines) in [
        ("by unit", charted(Dimension::Unit), Some(UNITS.min(shape.services))),
        ("by service", charted(Dimension::Workload), Some(shape.services)),
        ("of one service by container", AskUsage { filter: one, ..charted(Dimension::Container) }, None),
    ] {
        let recent = AskUsage { from: Some(shape.today().start()), ..question.clone() };
        let baseline = timed(rounds.min(2), || check(raw, &recent, lines))?;
        let what = format!("{} days {what}, against its last 3 hours from minute rows", shape.days);
        add(&what, timed(rounds, || check(view, &question, lines))?, Some(baseline));
    }
    let savings =
        AskUsage { order: Some(Order::Wasted), ..ask(Dimension::Workload, (shape.now() - 7 * DAY).max(START)) };
    add("Savings", timed(rounds, || check(view, &savings, Some(shape.services)))?, None);
    add("Sources", timed(rounds, || check(view, &ask(Dimension::Cluster, START), Some(1)))?, None);
    let forecast = || {
        ensure!(!forecast::answer(view, &Default::default())?.units.is_empty(), "there is no forecast");
        Ok(())
    };
    add("Forecast", timed(rounds, forecast)?, None);
    let spec = json!({"unit": "unit-1", "quarter": Quarter::containing(shape.now().start()).to_string(), "rv": 1, "reason": "", "requestedBy": ""});
    let budgets = [crds::Budget::new("one", serde_json::from_value(spec)?)];
    let budgets = || {
        ensure!(
            meter::budget::answer(view, Some(&budgets), &Default::default())?.units[0].cost.is_some(),
            "it has no cost"
        );
        Ok(())
    };
    add("Budgets", timed(rounds, budgets)?, None);
    let kept = anomalies::Kept::default();
    let ahead = timed(1, || Ok(kept.refresh(view)?))?;
    for (what, unit) in [("Anomalies of one unit", Some("unit-1".into())), ("Anomalies of all", None)] {
        let question = api::meter::AskAnomalies { filter: Place { unit, ..Place::default() } };
        let anomalies = || {
            ensure!(kept.answer(view, &question)?.examined > 0, "no workload was examined");
            Ok(())
        };
        add(what, timed(rounds, anomalies)?, None);
    }
    results.add(&format!("meter: {name}, ms to work out the anomalies of all ahead"), &ahead, None, Target::None);
    Ok(())
}
