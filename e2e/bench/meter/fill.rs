//! A cluster whose services each have five pods of two containers, replaced every day.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use meter::row::{Amount, Batch, Measured, Row, Series, Traffic};
use meter::store::Config;
use meter::store::clickhouse::{Client, Parameters};
use meter::time::{DAY, Minute, Period};
use serde_json::Value;

pub(super) const CLUSTER: &str = "east";
pub(super) const UNITS: usize = 4;
/// 2025-01-01.
pub(super) const START: Minute = Minute(20_089 * DAY);

#[derive(Clone, Copy)]
pub(super) struct Shape {
    pub(super) days: i64,
    pub(super) services: usize,
}

impl Shape {
    pub(super) fn period(self) -> Period {
        Period::starting(START, self.days * DAY)
    }

    pub(super) fn containers(self) -> usize {
        self.services * 10
    }

    pub(super) fn rows(self) -> i64 {
        self.period().minutes() * self.containers() as i64
    }
}

pub(super) fn batch(period: Period, containers: usize) -> Batch {
    let series = |n: usize| {
        let (service, day) = (n / 10, period.from.0 / DAY);
        Arc::new(Series {
            unit: format!("unit-{}", service % UNITS),
            namespace: format!("namespace-{}", service % 500),
            workload: format!("service-{service}"),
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

/// The embedded store is written to as a collector would. ClickHouse makes its minutes itself, and the store rolls
/// them up.
pub(super) fn fill(config: &Config, shape: Shape) -> Result<()> {
    let store = config.open()?;
    let Some(clickhouse) = &config.clickhouse else {
        let mut days = (0..shape.days).map(|day| batch(Period::starting(START + day * DAY, DAY), shape.containers()));
        return Ok(days.try_for_each(|batch| store.write(&batch))?);
    };
    let client = Client::new(&clickhouse.url, &clickhouse.access)?.within(&clickhouse.database);
    let (execute, containers) =
        (|statement: &str| client.execute(statement, &Parameters::default()), shape.containers());
    // Merging these would take longer than all the rest. Each part already holds one stretch of time.
    execute("SYSTEM STOP MERGES minutes")?;
    let place = format!("toDateTime(minute * 60, 'UTC'), intHash64(minute), 'prod', '{CLUSTER}'");
    for day in (0..shape.days).step_by(7) {
        let (first, minutes) = ((START + day * DAY).0, DAY * (shape.days - day).min(7));
        execute(&format!(
            "INSERT INTO minutes
             WITH toUInt64({first} + intDiv(number, {containers})) AS minute, number % {containers} AS n,
                  intDiv(n, 10) AS service, (minute * 7919 + n * 104729) % 1009 / 1009 AS load
             SELECT {place}, concat('unit-', toString(service % {UNITS})), concat('namespace-', toString(service)),
                    concat('service-', toString(service)) AS name,
                    concat(name, '-', toString(intDiv(minute, {DAY})), '-', toString(intDiv(n, 2))),
                    if(n % 2 = 0, 'app', 'proxy'), concat('node-', toString(intDiv(n, 2))), 60,
                    load, round(1e9 * load), 1, 2e9,
                    if(n % 2 = 0, round(1e6 * load), NULL), if(n % 2 = 0, round(1e7 * load), NULL), NULL
             FROM numbers_mt({})",
            minutes * containers as i64
        ))?;
        execute(&format!(
            "INSERT INTO service_minutes
             SELECT time, id, environment, cluster, unit, namespace, workload, sum(seconds), sum(pod_seconds),
                    sum(used_seconds), sum(requested_seconds), sum(used_core_seconds), sum(used_byte_seconds),
                    sum(requested_core_seconds), sum(requested_byte_seconds), sum(sent_bytes), sum(received_bytes)
             FROM minutes WHERE time >= toDateTime({first} * 60, 'UTC') GROUP BY ALL"
        ))?;
    }
    execute(&format!(
        "INSERT INTO measured WITH toUInt64({} + number) AS minute
         SELECT {place}, 0, 60 * {containers}, 1e3, 4e12 FROM numbers({})",
        START.0,
        shape.period().minutes()
    ))?;
    store.expire(shape.period().to)?;
    while !client.rows::<Value>("SELECT table FROM system.merges", &Parameters::default())?.is_empty() {
        std::thread::sleep(Duration::from_secs(1));
    }
    Ok(())
}
