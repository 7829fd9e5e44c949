//! A cluster whose pods have two containers and are replaced every week. One service in ten runs on spot nodes too,
//! and one in ten has a volume.
//!
//! No machine here can write half a year of its minutes. So SQL makes the rollups as the stores would have left them, and
//! only the last hours have minute rows.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use meter::row::{Amount, Batch, Measured, Row, Series, Traffic};
use meter::store::Config;
use meter::store::clickhouse::{Client, Parameters};
use meter::store::embedded::FILE;
use meter::time::{DAY, HOUR, Minute, Period};
use serde_json::{Value, json};

pub(super) const CLUSTER: &str = "east";
pub(super) const UNITS: i64 = 40;
/// 2025-01-01.
pub(super) const START: Minute = Minute(20_089 * DAY);
/// As far as the search for outliers looks back.
pub(super) const BY_MINUTE: i64 = 3 * HOUR;

#[derive(Clone, Copy)]
pub(super) struct Shape {
    pub(super) days: i64,
    pub(super) services: i64,
    /// Of each service.
    pub(super) pods: i64,
}

/// What the store took on disk.
pub(super) struct Bytes {
    pub(super) rollups: f64,
    pub(super) minutes: f64,
}

pub(super) fn batch(period: Period, containers: usize) -> Batch {
    let series = |n: usize| {
        let (service, day) = (n / 10, period.from.0 / DAY);
        Arc::new(Series {
            unit: format!("unit-{}", service % UNITS as usize),
            namespace: format!("namespace-{}", service % 500),
            workload: format!("service-{service}"),
            item: Default::default(),
            pod: format!("service-{service}-{day}-{}", n / 2),
            container: ["app", "proxy"][n % 2].into(),
            node: format!("node-{}", n / 2 % 1000),
        })
    };
    let all: Vec<_> = (0..containers).map(series).collect();
    let allocatable = Some(Amount { cores: 1e3, bytes: 4e12 });
    let measured: Vec<_> =
        (period.from.0..period.to.0).map(|at| Measured { minute: Minute(at), allocatable }).collect();
    let mut rows = Vec::with_capacity(measured.len() * containers);
    for &Measured { minute, .. } in &measured {
        rows.extend(all.iter().enumerate().map(|(n, series)| {
            let load = ((minute.0 as usize * 7919 + n * 104_729) % 1009) as f64 / 1009.0;
            Row {
                minute,
                series: series.clone(),
                seconds: 60,
                used: Some(Amount { cores: load, bytes: (1e9 * load).round() }),
                requested: Some(Amount { cores: 1.0, bytes: 2e9 }),
                pod: (n % 2 == 0).then_some(Traffic { sent: (1e6 * load).round(), received: (1e7 * load).round() }),
                killed_at: None,
            }
        }));
    }
    Batch { environment: "prod".into(), cluster: CLUSTER.into(), period, measured, rows }
}

const SUMS: &str = "seconds, pod_seconds, used_seconds, requested_seconds, used_core_seconds, used_byte_seconds, \
    requested_core_seconds, requested_byte_seconds, sent_bytes, received_bytes";
const FIGURES: &str = "seconds, used_cores, used_bytes, requested_cores, requested_bytes, sent, received";
const NAMES: &str = "environment, cluster, unit, namespace, workload, resource, class";

/// Of the member `n` at the time `at`, from 0.3 to 0.5 and with all the digits of a real figure.
fn load(salt: i64) -> String {
    format!("(0.3 + (at * 7919 + n * 104729 + {salt}) % 1000003 * (at + n * 31 + {salt}) % 999983 / 4999915.0)")
}

fn figures() -> String {
    let of_pod = |bytes: String| format!("CASE WHEN n % 2 = 0 THEN round({bytes}) END");
    let [sent, received] = [3, 5].map(|salt| of_pod(format!("1e6 * {}", load(salt))));
    format!("60, {}, round(2e9 * {}), 1, 2e9, {sent}, {received}", load(0), load(7))
}

/// For so many containers over so many minutes, of which `pods` is the part that carries a pod.
fn sums(containers: &str, pods: &str, minutes: i64) -> String {
    let (ran, [cpu, memory, sent]) = (format!("{containers} * {minutes} * 60.0"), [0, 7, 3].map(load));
    format!(
        "{ran}, {ran} * {pods}, {ran}, {ran}, {ran} * {cpu}, {ran} * 2e9 * {memory}, {ran}, {ran} * 2e9, {ran} * 1e4 * {sent}, {ran} * 3e4 * {sent}"
    )
}

impl Shape {
    pub(super) fn containers(self) -> i64 {
        self.services * self.pods * 2
    }

    /// The midnight from which there are minute rows.
    pub(super) fn today(self) -> Minute {
        START + self.days * DAY
    }

    pub(super) fn now(self) -> Minute {
        self.today() + BY_MINUTE
    }

    /// The rows of `services` are each service, then each tenth one's spot pod, and then each tenth one's volume.
    fn rows(self) -> i64 {
        self.services + self.services / 10 * 2
    }

    /// Of the row `row`.
    fn names(self, row: &str) -> String {
        let (all, volumes) = (self.services, self.services + self.services / 10);
        let service = format!("(CASE WHEN {row} < {all} THEN {row} ELSE ({row} - {all}) * 10 % {all} END)");
        let name = |stem: &str, count: i64| format!("'{stem}-' || CAST({service} % {count} AS TEXT)");
        let class = format!(
            "CASE WHEN {row} < {all} THEN 'pool=' WHEN {row} < {volumes} THEN 'pool=spot' ELSE 'storage class=ssd' END"
        );
        let resource = format!("CASE WHEN {row} < {volumes} THEN '' ELSE 'storage' END");
        format!(
            "'prod', '{CLUSTER}', {}, {}, {}, {resource}, {class}",
            name("unit", UNITS),
            name("namespace", 500),
            name("service", all)
        )
    }

    /// How many containers, or GiB of a volume, the row `n` stands for.
    fn size(self) -> String {
        let (all, containers) = (self.services, 2 * self.pods);
        format!("(CASE WHEN n >= {all} THEN 2 WHEN n % 10 = 0 THEN {} ELSE {containers} END)", containers - 2)
    }

    fn runs(self, day: Period) -> String {
        let allocatable = [1.5, 3e9].map(|each| each * self.containers() as f64);
        json!([{"from": day.from.0, "to": day.to.0, "environment": "prod", "allocatable": allocatable}]).to_string()
    }
}

/// One table's rows: each of `members` at each of `times`, which are `step` minutes apart.
struct Grid {
    table: &'static str,
    from: Minute,
    times: i64,
    step: i64,
    members: i64,
    columns: &'static str,
    values: String,
}

/// The lasting rollups, and what is kept by the minute. `until` is the end of the rollups.
fn grids(shape: Shape, until: Minute) -> [Vec<Grid>; 2] {
    let (containers, size, length) = (shape.containers(), shape.size(), Period { from: START, to: until }.minutes());
    let grid = |table, step: i64, members, columns, values| match step {
        1 => Grid { table, from: shape.today(), times: BY_MINUTE, step, members, columns, values },
        _ => Grid { table, from: START, times: (length + step - 1) / step, step, members, columns, values },
    };
    let services = |table, step| grid(table, step, shape.rows(), SUMS, sums(&size, "0.5", step));
    let pod_days = grid("pod_days", DAY, containers, SUMS, sums("1", "(1 - n % 2)", DAY));
    [
        vec![services("service_days", DAY), services("service_hours", HOUR), pod_days],
        vec![services("service_minutes", 1), grid("minutes", 1, containers, FIGURES, figures())],
    ]
}

/// `div` divides whole numbers. Gives the row of `services` that the container `n` is in, and its pod, name and node.
fn container(shape: Shape, div: fn(&str, i64) -> String) -> [String; 2] {
    let (service, each) = (div("n", 2 * shape.pods), 2 * shape.pods);
    let row = format!(
        "(CASE WHEN {service} % 10 = 0 AND n % {each} < 2 THEN {} + {} ELSE {service} END)",
        shape.services,
        div(&service, 10)
    );
    let (week, pod) = (div(&format!("(at - {})", START.0), 7 * DAY), div("n", 2));
    let name = format!(
        "'service-' || CAST({service} AS TEXT) || '-5d4f7c9b' || CAST({week} AS TEXT) || '-' || CAST({pod} AS TEXT)"
    );
    [row, format!("{name}, CASE WHEN n % 2 = 0 THEN 'app' ELSE 'proxy' END, 'node-' || CAST({pod} % 5000 AS TEXT)")]
}

pub(super) fn fill(config: &Config, shape: Shape) -> Result<Bytes> {
    drop(config.open()?);
    match &config.clickhouse {
        Some(store) => clickhouse(&Client::new(&store.url, &store.access)?.within(&store.database), shape),
        None => embedded(&rusqlite::Connection::open(config.folder.join(FILE))?, shape),
    }
}

fn embedded(store: &rusqlite::Connection, shape: Shape) -> Result<Bytes> {
    let (containers, [row, names]) = (shape.containers(), container(shape, |number, by| format!("({number} / {by})")));
    let (weeks, week) = (shape.days / 7 + 1, 7 * DAY);
    let grid = |from: Minute, times: i64, step: i64, members: i64| {
        format!(
            "(SELECT {} + a.i * {step} AS at, b.i AS n FROM numbers a CROSS JOIN numbers b WHERE a.i < {times} AND b.i < {members})",
            from.0
        )
    };
    store.execute_batch(&format!(
        "PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF; PRAGMA cache_size = -500000;
         CREATE TEMP TABLE numbers (i INTEGER PRIMARY KEY);
         INSERT INTO numbers WITH RECURSIVE up (i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM up WHERE i < 200000) SELECT i FROM up;
         INSERT INTO services SELECT n, {} FROM {};
         INSERT INTO series SELECT (at - {start}) / {week} * {containers} + n, {row}, {names}, at + {week} FROM {};
         UPDATE horizon SET time = {};",
        shape.names("n"),
        grid(START, 1, 1, shape.rows()),
        grid(START, weeks, week, containers),
        shape.today().0,
        start = START.0,
    ))?;
    for day in (0..=shape.days).map(|day| Period::starting(START + day * DAY, DAY)) {
        let runs = shape.runs(Period { to: day.to.min(shape.now()), ..day });
        store.execute("INSERT INTO days VALUES (?, ?, ?)", (CLUSTER, day.from.0, runs))?;
    }
    let mut sizes = Vec::new();
    for grids in grids(shape, shape.today() + 1) {
        for Grid { table, from, times, step, members, columns, values } in grids {
            let (key, ids) = match members == containers {
                true => ("service, series", format!("{row}, (at - {}) / {week} * {containers} + n", START.0)),
                false => ("service", "n".into()),
            };
            // Today's hours are whole, and its day has only those.
            let times = if step == HOUR { times - 1 + BY_MINUTE / HOUR } else { times };
            let rows = grid(from, times, step, members);
            store.execute(
                &format!("INSERT INTO {table} (time, {key}, {columns}) SELECT at, {ids}, {values} FROM {rows}"),
                [],
            )?;
            if step == DAY {
                let parts = columns.split(", ").map(|column| format!("{column} = {column} * {BY_MINUTE} / {DAY}"));
                store.execute(
                    &format!("UPDATE {table} SET {} WHERE time = ?", parts.collect::<Vec<_>>().join(", ")),
                    [shape.today().0],
                )?;
            }
        }
        let size = "SELECT page_count * page_size * 1.0 FROM pragma_page_count, pragma_page_size";
        sizes.push(store.query_row(size, [], |row| row.get::<_, f64>(0))?);
    }
    Ok(Bytes { rollups: sizes[0], minutes: sizes[1] - sizes[0] })
}

fn clickhouse(client: &Client, shape: Shape) -> Result<Bytes> {
    let (none, [row, names]) =
        (Parameters::default(), container(shape, |number, by| format!("intDiv({number}, {by})")));
    let (time, mut sizes) = ("toDateTime(at * 60, 'UTC')", Vec::new());
    for day in (0..shape.days).map(|day| Period::starting(START + day * DAY, DAY)) {
        let insert = format!(
            "INSERT INTO days WITH {} AS at SELECT {time}, at, '{CLUSTER}', 0, 0, 0, {{runs:String}}",
            day.from.0
        );
        client.execute(&insert, &Parameters::default().with("runs", shape.runs(day)))?;
    }
    let [cores, bytes] = [1.5, 3e9].map(|each| each * shape.containers() as f64);
    let today = shape.today().0;
    client.execute(&format!("INSERT INTO horizon SELECT {today}"), &none)?;
    let measured = format!(
        "WITH {today} + number AS at SELECT {time}, at, 'prod', '{CLUSTER}', 0, 0, {cores}, {bytes} FROM numbers({BY_MINUTE})"
    );
    client.execute(&format!("INSERT INTO measured {measured}"), &none)?;
    for grids in grids(shape, shape.today()) {
        for Grid { table, from, times, step, members, columns, values } in grids {
            let (key, names) = match members == shape.containers() {
                true => (", pod, container, node", format!("{}, {names}", shape.names(&row))),
                false => ("", shape.names("n")),
            };
            let id = if step == 1 { "at".into() } else { format!("at - at % {DAY}") };
            let at_once = (2_000_000 / members).max(1);
            for first in (0..times).step_by(at_once as usize) {
                let insert = format!(
                    "INSERT INTO {table} (time, id, {NAMES}{key}, {columns})
                     WITH toInt64({} + intDiv(number, {members}) * {step}) AS at, toInt64(number % {members}) AS n
                     SELECT {time}, {id}, {names}, {values} FROM numbers_mt({})",
                    from.0 + first * step,
                    at_once.min(times - first) * members,
                );
                client.execute(&insert, &none)?;
            }
        }
        while !client.rows::<Value>("SELECT table FROM system.merges", &none)?.is_empty() {
            std::thread::sleep(Duration::from_secs(1));
        }
        let size = "SELECT toFloat64(sum(bytes_on_disk)) AS size FROM system.parts WHERE active AND database = currentDatabase()";
        sizes.push(client.row::<Value>(size, &none)?["size"].as_f64().unwrap_or_default());
    }
    Ok(Bytes { rollups: sizes[0], minutes: sizes[1] - sizes[0] })
}
