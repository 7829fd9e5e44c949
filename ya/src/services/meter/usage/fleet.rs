//! Several clusters' meters as one. Each is asked for its own cluster alone, so none is counted twice.

use std::collections::BTreeMap;

use api::meter::{
    AskCharges, AskSources, AskUsage, Charges, Cost, DEFAULT_LINES, Dimension, Gap, Line, MAX_LINES, Order, Place,
    SourceHealth, Sources, Usage, Volume,
};
use jiff::Timestamp;
use rules::duration::MINUTE;

use super::Statement;
use crate::cluster::Cluster;
use crate::services::meter::Meter;
use crate::{Error, Result};

/// The source of the cluster that the meter runs in. A meter may collect others too.
pub(super) async fn own_source(meter: &Meter, context: &str) -> Result<SourceHealth> {
    let Sources { sources, .. } = meter.ask(&AskSources {}).await?;
    let is_alone = sources.len() == 1;
    let own = sources
        .iter()
        .find(|one| is_alone || one.kind == "kubelets")
        .or(sources.iter().find(|one| one.cluster == context));
    own.cloned()
        .ok_or_else(|| Error::Input(format!("its meter collects several clusters, and calls none of them {context}")))
}

/// In a fleet a cluster goes by its context, since meters may all call theirs `local`.
fn rename(context: &str, places: &mut dyn Iterator<Item = &mut Place>, gaps: &mut [Gap]) {
    places
        .filter_map(|place| place.cluster.as_mut())
        .chain(gaps.iter_mut().map(|gap| &mut gap.cluster))
        .for_each(|name| *name = context.into());
}

pub(super) async fn statement(cluster: &Cluster, mut question: AskUsage) -> Result<Statement> {
    let (meter, context) = (&Meter::of(cluster).await?, &cluster.context);
    let mut source = own_source(meter, context).await?;
    question.filter.cluster = Some(std::mem::replace(&mut source.cluster, context.into()));
    // A line that is small in each cluster may be among the largest in all.
    question.limit = question.step.map_or(Some(MAX_LINES), |_| question.limit);
    let mut usage = meter.ask(&question).await?;
    rename(context, &mut usage.lines.iter_mut().map(|line| &mut line.place), &mut usage.gaps);
    Ok(Statement { usage, sources: vec![source], notice: None, step: question.step })
}

pub(super) async fn charges(cluster: &Cluster, mut question: AskCharges) -> Result<Charges> {
    let (meter, context) = (&Meter::of(cluster).await?, &cluster.context);
    question.filter.cluster = Some(own_source(meter, context).await?.cluster);
    let mut all = meter.ask(&question).await?;
    rename(context, &mut all.charges.iter_mut().map(|charge| &mut charge.place), &mut all.gaps);
    Ok(all)
}

pub(super) fn add_charges(parts: Vec<(String, Charges)>) -> Result<Option<Charges>> {
    let mut parts = parts.into_iter();
    let Some((first, mut sum)) = parts.next() else { return Ok(None) };
    for (context, part) in parts {
        if part.currency != sum.currency {
            let (ours, theirs) = (&sum.currency, part.currency);
            return Err(Error::Input(format!(
                "{first} is priced in {ours} and {context} in {theirs}. Select those of one currency."
            )));
        }
        sum.charges.extend(part.charges);
        sum.gaps.extend(part.gaps);
        sum.unpriced.extend(part.unpriced);
        sum.partial |= part.partial;
    }
    Ok(Some(sum))
}

fn either<T>(sum: &mut Option<T>, part: Option<T>, add: impl FnOnce(T, T) -> T) {
    *sum = match (sum.take(), part) {
        (Some(sum), Some(part)) => Some(add(sum, part)),
        (sum, part) => sum.or(part),
    };
}

fn volumes(one: Volume, other: Volume) -> Volume {
    Volume { cores: one.cores + other.cores, memory_gib: one.memory_gib + other.memory_gib, rv: one.rv + other.rv }
}

fn amounts(sum: &mut BTreeMap<String, f64>, part: BTreeMap<String, f64>) {
    part.into_iter().for_each(|(name, amount)| *sum.entry(name).or_default() += amount);
}

fn add_line(sum: &mut Line, part: Line) {
    let Line {
        place,
        used,
        requested,
        allocatable,
        pods,
        sent_bytes,
        received_bytes,
        wasted,
        held,
        cost,
        measured,
        points,
    } = part;
    for dimension in Dimension::ALL
        .into_iter()
        .filter(|dimension| sum.place.get(*dimension) != place.get(*dimension))
        .collect::<Vec<_>>()
    {
        sum.place.set(dimension, None);
    }
    for (sum, part) in [
        (&mut sum.used, used),
        (&mut sum.requested, requested),
        (&mut sum.allocatable, allocatable),
        (&mut sum.wasted, wasted),
    ] {
        either(sum, part, volumes);
    }
    (sum.pods, sum.measured) = (sum.pods + pods, sum.measured.min(measured));
    (sum.sent_bytes, sum.received_bytes) = (sum.sent_bytes + sent_bytes, sum.received_bytes + received_bytes);
    amounts(&mut sum.held, held);
    either(&mut sum.cost, cost, |mut sum, Cost { total, resources, spread, wasted }| {
        amounts(&mut sum.resources, resources);
        Cost { total: sum.total + total, spread: sum.spread + spread, wasted: sum.wasted + wasted, ..sum }
    });
    for point in points {
        match sum.points.binary_search_by_key(&point.time, |point| point.time) {
            Err(index) => sum.points.insert(index, point),
            Ok(index) => {
                let sum = &mut sum.points[index];
                either(&mut sum.used, point.used, volumes);
                either(&mut sum.requested, point.requested, volumes);
                either(&mut sum.cost, point.cost, |one, other| one + other);
            }
        }
    }
}

/// Money that cannot be added is left out everywhere, since a part of it would pass for the whole.
fn drop_unlike_costs(parts: &mut [(String, Statement)]) -> Option<String> {
    let other = parts.iter().find(|(_, part)| part.usage.currency != parts[0].1.usage.currency)?;
    let [one, other] = [&parts[0], other].map(|(context, part)| match &part.usage.currency {
        Some(currency) => format!("{context} is priced in {currency}"),
        None => format!("{context} has no price list"),
    });
    for (_, Statement { usage, .. }) in parts {
        (usage.currency, usage.bill, usage.unpriced) = (None, None, Vec::new());
        for line in usage.lines.iter_mut().chain([&mut usage.total]) {
            line.cost = None;
            line.points.iter_mut().for_each(|point| point.cost = None);
        }
    }
    Some(format!("Costs are left out, since {one} and {other}. Select clusters of one currency to see them."))
}

/// Puts a cluster's figures into the fleet's period, in part of which it may not have been measured.
fn widen(context: &str, usage: &mut Usage, from: Timestamp, to: Timestamp) {
    let share = usage.to.duration_since(usage.from).div_duration_f64(to.duration_since(from));
    usage.lines.iter_mut().chain([&mut usage.total]).for_each(|line| line.measured *= share.min(1.0));
    // Meters do not end their minutes together.
    let ends = [(from, usage.from), (usage.to, to)].into_iter().filter(|(from, to)| *from + MINUTE * 2 < *to);
    usage.gaps.extend(ends.map(|(from, to)| Gap { cluster: context.into(), from, to }));
    (usage.from, usage.to) = (from, to);
}

pub(super) fn add_statements(parts: Vec<(String, Statement)>, question: &AskUsage) -> Option<Statement> {
    let (mut parts, empty): (Vec<_>, Vec<_>) = parts.into_iter().partition(|(_, part)| !part.usage.lines.is_empty());
    let (mut notes, mut sources) = (Vec::from_iter(drop_unlike_costs(&mut parts)), Vec::new());
    let period =
        parts.iter().map(|(_, part)| part.usage.from).min().zip(parts.iter().map(|(_, part)| part.usage.to).max());
    let Some((from, to)) = period else { return empty.into_iter().next().map(|(_, part)| part) };
    for (context, part) in empty {
        notes.push(format!("{context} measured nothing there in that period."));
        sources.extend(part.sources);
    }

    let (mut sum, mut lines) = (None::<Usage>, BTreeMap::<Vec<Option<String>>, Line>::new());
    for (context, Statement { mut usage, sources: own, .. }) in parts {
        widen(&context, &mut usage, from, to);
        sources.extend(own);
        notes.extend(usage.unpriced.drain(..).map(|note| format!("{context}: {note}")));
        notes.extend((usage.omitted > 0).then(|| {
            format!("{context} gave only its largest lines, so a line may lack its part. The total is whole.")
        }));
        for line in std::mem::take(&mut usage.lines) {
            let key = usage.by.key().iter().map(|dimension| line.place.get(*dimension).map(str::to_owned)).collect();
            match lines.get_mut(&key) {
                Some(sum) => add_line(sum, line),
                None => drop(lines.insert(key, line)),
            }
        }
        either(&mut sum, Some(usage), |mut sum, part| {
            add_line(&mut sum.total, part.total);
            sum.gaps.extend(part.gaps);
            sum.partial |= part.partial;
            sum.bill = sum.bill.zip(part.bill).map(|(one, other)| api::meter::Bill {
                nodes: one.nodes + other.nodes,
                allocated: one.allocated + other.allocated,
                idle: one.idle + other.idle,
                other: one.other + other.other,
                shared: one.shared + other.shared,
            });
            sum
        });
    }
    let (mut lines, limit) = (Vec::from_iter(lines.into_values()), question.limit.unwrap_or(DEFAULT_LINES));
    let is_priced = lines.iter().any(|line| line.cost.is_some());
    let size = |line: &Line| {
        Order::size(question.order, is_priced, [line.used, line.requested, line.wasted], || line.cost.clone())
    };
    lines.sort_by(|one, other| size(other).total_cmp(&size(one)));
    let omitted = lines.drain(limit.min(lines.len())..).count();
    Some(Statement {
        usage: Usage { lines, omitted, unpriced: notes, ..sum? },
        sources,
        notice: None,
        step: question.step,
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::output::Report;

    /// Each unit uses so many cores, at 10 a core, from that hour until 12:00.
    fn part(context: &str, hour: u8, currency: &str, units: &[(&str, f64)]) -> (String, Statement) {
        let line = |place, cores: f64| {
            let cost = json!({"total": cores * 10.0, "resources": {"cpu": cores * 10.0}, "spread": 0, "wasted": 0});
            json!({"place": place, "used": Volume::new(cores, 0.0), "pods": 1, "sentBytes": 0, "receivedBytes": 0, "measured": 1, "cost": cost})
        };
        let usage = json!({
            "by": "unit", "from": format!("2027-01-01T{hour:02}:00:00Z"), "to": "2027-01-01T12:00:00Z", "omitted": 0, "partial": false, "gaps": [],
            "lines": Vec::from_iter(units.iter().map(|(unit, cores)| line(json!({"unit": unit}), *cores))),
            "total": line(json!({}), units.iter().map(|(_, cores)| cores).sum()), "currency": currency,
        });
        (
            context.into(),
            Statement { usage: serde_json::from_value(usage).unwrap(), sources: Vec::new(), notice: None, step: None },
        )
    }

    #[test]
    fn a_unit_is_one_line_in_all_its_clusters_and_the_limit_comes_last() {
        let parts = vec![
            part("a", 0, "RUB", &[("taxi", 3.0), ("eda", 2.0)]),
            part("b", 9, "RUB", &[("disk", 2.5), ("eda", 2.0)]),
            part("c", 0, "USD", &[]),
        ];
        let sum = add_statements(parts, &AskUsage { limit: Some(2), ..AskUsage::default() }).unwrap();
        let figures =
            |line: &Line| (line.used.unwrap().cores, line.cost.as_ref().unwrap().resources["cpu"], line.measured);
        assert_eq!(Vec::from_iter(sum.usage.lines.iter().map(figures)), [(4.0, 40.0, 0.25), (3.0, 30.0, 1.0)]);
        assert_eq!((sum.usage.lines[0].place.unit.as_deref(), sum.usage.omitted), (Some("eda"), 1));
        assert_eq!(figures(&sum.usage.total), (9.5, 95.0, 0.25));
        let warnings = sum.warnings().join("\n");
        assert!(
            warnings.contains("b was not measured for 9h") && warnings.contains("c measured nothing"),
            "{warnings}"
        );
    }

    #[test]
    fn waste_with_no_price_is_not_ranked_against_money() {
        let mut parts = vec![part("a", 0, "RUB", &[("taxi", 3.0), ("eda", 2.0)])];
        let lines = &mut parts[0].1.usage.lines;
        lines.iter_mut().for_each(|line| line.wasted = line.used);
        lines[1].cost = None;
        let sum = add_statements(parts, &AskUsage { order: Some(Order::Wasted), ..AskUsage::default() }).unwrap();
        assert_eq!(sum.usage.lines[0].place.unit.as_deref(), Some("taxi"));
    }

    #[test]
    fn two_currencies_are_not_added() {
        let parts = vec![part("a", 0, "RUB", &[("taxi", 3.0)]), part("b", 0, "USD", &[("taxi", 1.0)])];
        let sum = add_statements(parts, &AskUsage::default()).unwrap();
        assert_eq!((&sum.usage.total.cost, &sum.usage.lines[0].cost, &sum.usage.currency), (&None, &None, &None));
        assert!(sum.warnings()[0].contains("a is priced in RUB and b is priced in USD"));
    }
}
