//! Questions. The server groups and sorts, and the answer is visited as it arrives.

use std::collections::BTreeMap;

use api::meter::{Place, Profile, Step};
use serde::Deserialize;

use super::records::{self, MinuteRecord, during};
use super::{Client, Parameters};
use crate::row::Item;
use crate::store::coverage::{Day, Gathering};
use crate::store::plan::{ALL_TIME, Table};
use crate::store::sums::{self, Sums, columns};
use crate::store::{Coverage, Group, Query, Result, Selection};
use crate::time::{DAY, Minute, Period};

pub(super) fn totals(
    client: &Client,
    query: &Query,
    spans: &[(Table, Period)],
    visit: &mut dyn FnMut(Group),
) -> Result<()> {
    #[derive(Deserialize)]
    struct Line {
        names: Vec<String>,
        step: Option<i64>,
        sums: Sums,
    }

    let mut tables: BTreeMap<Table, Vec<Period>> = BTreeMap::new();
    spans.iter().for_each(|&(table, period)| tables.entry(table).or_default().push(period));
    if tables.is_empty() {
        return Ok(());
    }
    let (matching, parameters) = matching(&query.selection);
    let mut key = query.key("step");
    let names: Vec<&str> = key.iter().copied().filter(|name| *name != "step").collect();
    let items = if query.is_itemised { "" } else { " AND resource = ''" };
    let wanted = [names.as_slice(), &["time", &columns("$")]].concat().join(", ");
    let parts = tables.into_iter().map(|(table, periods)| {
        let during = during(periods);
        let ids = if table.step() == Step::Minute { records::minute_ids(&during) } else { records::day_ids() };
        format!("SELECT {wanted} FROM {} WHERE {during} AND id IN {ids}{matching}{items}", table.name())
    });
    let step = query.step.map(Step::minutes).map(|step| format!("intDiv(toUInt32(time), {}) * {step}", step * 60));
    let cuts: String = query.cuts.iter().map(|cut| format!(", {}", cut.0)).collect();
    let step = step.or((!cuts.is_empty()).then(|| format!("roundDown(intDiv(toUInt32(time), 60), [0{cuts}])")));
    // With no filter nearly every row that is read counts, and planning a PREWHERE is a tenth of a report's time.
    let settings = if matching.is_empty() { " SETTINGS optimize_move_to_prewhere = 0" } else { "" };
    key.retain(|name| step.is_some() || *name != "step");
    let key = key.join(", ");
    let select = format!(
        "SELECT [{}] AS names, {} AS step, [{}] AS sums FROM ({}) {}{settings}",
        names.join(", "),
        step.as_deref().unwrap_or("NULL"),
        columns("toFloat64(sum($))"),
        parts.collect::<Vec<_>>().join(" UNION ALL "),
        if key.is_empty() { "HAVING count() > 0".into() } else { format!("GROUP BY {key} ORDER BY {key}") },
    );
    client.select(&select, &parameters, |Line { names, step, sums }| {
        let (mut place, mut names) = (Place::default(), names.into_iter());
        query.by.iter().for_each(|dimension| place.set(*dimension, names.next()));
        let item = Item { resource: names.next().unwrap_or_default(), class: names.next().unwrap_or_default() };
        visit(Group { place, time: step.map(Minute), item, totals: sums::totals(sums) });
        Ok(())
    })
}

pub(super) fn coverage(client: &Client, period: Period, unrolled: &[Minute]) -> Result<Vec<Coverage>> {
    #[derive(Deserialize)]
    struct Line {
        cluster: String,
        day: i64,
        runs: String,
    }

    let (mut gathering, none) = (Gathering::new(period), Parameters::default());
    let select = format!(
        "SELECT cluster, intDiv(toUInt32(time), 60) AS day, runs FROM days
         WHERE id IN {}
           AND ({} OR (cluster, time) IN (SELECT cluster, arrayJoin([min(time), max(time)]) FROM days GROUP BY cluster))
         ORDER BY cluster, time",
        records::day_ids(),
        during([Period { from: period.within(ALL_TIME).from.floor(Step::Day), ..period }]),
    );
    client.select(&select, &none, |Line { cluster, day, runs }| {
        if unrolled.binary_search(&Minute(day)).is_err() {
            gathering.add(&cluster, Day::parse(&runs)?);
        }
        Ok(())
    })?;
    if !unrolled.is_empty() {
        let select = records::select_minutes(&during(unrolled.iter().map(|day| Period::starting(*day, DAY))));
        client.select(&select, &none, |record: MinuteRecord| {
            let mut minute = Day::default();
            minute.set(&record.environment, record.measured());
            gathering.add(&record.cluster, minute);
            Ok(())
        })?;
    }
    Ok(gathering.finish())
}

pub(super) fn profiles(
    client: &Client,
    selection: &Selection,
    period: Period,
    visit: &mut dyn FnMut(Profile),
) -> Result<()> {
    #[derive(Deserialize)]
    struct Line {
        names: [Option<String>; 5],
        measured: u32,
        figures: [f64; 4],
        killed: Option<f64>,
    }

    let ((matching, parameters), during) = (matching(selection), during([period]));
    // `quantileExact` rounds a rank down. Counted from the top, that is the nearest rank.
    let quartile = |column: &str| format!("ifNull(abs(quantileExact(0.25)(-{column})), 0)");
    let select = format!(
        "SELECT [argMax(environment, time), cluster, namespace, workload, container] AS names,
                uniqExactIf(time, isNotNull(used_cores)) AS measured,
                [{}, {}, ifNull(max(used_cores), 0), ifNull(max(used_bytes), 0)] AS figures, max(killed_at) AS killed
         FROM minutes WHERE {during} AND id IN {}{matching} AND resource = ''
         GROUP BY namespace, workload, container, cluster HAVING measured > 0 OR isNotNull(killed)
         ORDER BY namespace, workload, container, cluster",
        quartile("used_cores"),
        quartile("used_bytes"),
        records::minute_ids(&during),
    );
    client.select(&select, &parameters, |Line { names, measured, figures, killed }| {
        let [environment, cluster, namespace, workload, container] = names;
        let place = Place { environment, cluster, namespace, workload, container, ..Place::default() };
        let [cores, memory_bytes, peak_cores, peak_memory_bytes] = figures;
        visit(Profile {
            place,
            minutes: measured,
            cores,
            memory_bytes,
            peak_cores,
            peak_memory_bytes,
            killed_at_bytes: killed,
        });
        Ok(())
    })
}

/// Conditions to add to others, and their parameters.
fn matching(selection: &Selection) -> (String, Parameters) {
    let (mut conditions, mut parameters) = (String::new(), Parameters::default());
    for (dimension, name) in selection.filter.names() {
        conditions += &format!(" AND {0} = {{{0}:String}}", dimension.name());
        parameters = parameters.with(dimension.name(), name);
    }
    if let Some(namespaces) = &selection.namespaces {
        let is_wanted = |name: &&String| selection.filter.namespace.as_ref().is_none_or(|wanted| wanted == *name);
        conditions += " AND namespace IN {visible:Array(String)}";
        parameters = parameters.with("visible", namespaces.keys().filter(is_wanted).collect::<Vec<_>>());
    }
    if let Some((dimension, names)) = &selection.among {
        conditions += &format!(" AND {} IN {{among:Array(String)}}", dimension.name());
        parameters = parameters.with("among", names);
    }
    let (late, since): (Vec<_>, Vec<_>) = selection.latecomers().map(|(name, since)| (name, since.0)).unzip();
    if !late.is_empty() {
        conditions += " AND intDiv(toUInt32(time), 60) >= transform(namespace, {late:Array(String)}, {since:Array(Int64)}, toInt64(0))";
        parameters = parameters.with("late", late).with("since", since);
    }
    (conditions, parameters)
}
