//! Recomputes a cluster's rollups for one day under a new id, checks them, and commits them with a record.

use serde::Deserialize;

use super::records::{self, DayRecord, during};
use super::rows::{self, DayRow};
use super::{Client, Parameters};
use crate::row::Measured;
use crate::store::Result;
use crate::store::coverage::Day;
use crate::store::plan::Table;
use crate::store::sums::columns;
use crate::time::{DAY, Minute, Period};

/// What a day's rollups are made from.
#[derive(Default)]
pub(super) struct Contents {
    pub(super) day: Day,
    /// The ids of earlier rollups and of minutes.
    rollups: Option<u64>,
    minutes: Vec<u64>,
    commits: u64,
    seconds: u64,
}

impl Contents {
    pub(super) fn of_rollups(record: &DayRecord) -> Result<Self> {
        let DayRecord { id, commits, seconds, .. } = *record;
        Ok(Self { day: Day::parse(&record.runs)?, rollups: Some(id), minutes: Vec::new(), commits, seconds })
    }

    pub(super) fn add(&mut self, id: u64, environment: &str, measured: Measured, seconds: u64) {
        self.day.set(environment, measured);
        self.minutes.push(id);
        self.seconds += seconds;
    }
}

/// From the minutes that count.
pub(super) fn day(client: &Client, cluster: &str, day: Minute) -> Result<()> {
    let mut contents = Contents::default();
    for record in records::minutes(client, cluster, Period::starting(day, DAY))? {
        contents.add(record.id, &record.environment, record.measured(), record.seconds);
        contents.commits += record.commits;
    }
    replace(client, cluster, day, &contents, records::day(client, cluster, day)?.as_ref())
}

pub(super) fn replace(
    client: &Client,
    cluster: &str,
    day: Minute,
    contents: &Contents,
    old: Option<&DayRecord>,
) -> Result<()> {
    #[derive(Deserialize)]
    struct Check {
        total: f64,
    }

    let id = records::new_id()?;
    let parameters = Parameters::default().with("cluster", cluster).with("rollups", contents.rollups.as_slice());
    let parameters = parameters.with("minutes", &contents.minutes);
    let in_day = format!("cluster = {{cluster:String}} AND {}", during([Period::starting(day, DAY)]));
    for table in Table::LASTING {
        let service = "environment, cluster, unit, namespace, workload, resource, class";
        let (names, source) = match table.has_pods() {
            true => (format!("{service}, pod, container, node"), Table::Minutes),
            false => (service.to_owned(), Table::ServiceMinutes),
        };
        let part = |table: Table, ids: &str| {
            let (sums, table) = (columns("$"), table.name());
            format!("SELECT time, {names}, {sums} FROM {table} WHERE {in_day} AND id IN {{{ids}:Array(UInt64)}}")
        };
        let insert = format!(
            "INSERT INTO {} (time, id, {names}, {})
             SELECT toStartOfInterval(time, INTERVAL {} MINUTE) AS bucket, toUInt64({id}), {names}, {}
             FROM ({} UNION ALL {}) GROUP BY bucket, {names}",
            table.name(),
            columns("$"),
            table.step().minutes(),
            columns("sum($)"),
            part(source, "minutes"),
            part(table, "rollups"),
        );
        client.execute(&insert, &parameters)?;
    }

    // A replica that lags, or a deletion at the same time, would otherwise lose rows for good.
    let checks = Table::LASTING
        .map(|table| format!("SELECT sum(seconds) AS total FROM {} WHERE {in_day} AND id = {id}", table.name()));
    let checks: Vec<Check> =
        client.rows(&checks.join(" UNION ALL "), &Parameters::default().with("cluster", cluster))?;
    if checks.len() != Table::LASTING.len() || checks.iter().any(|check| check.total != contents.seconds as f64) {
        let day = day.start();
        return Err(client.failed(format!(
            "rows of the cluster {cluster:?} are missing from the day that starts at {day}; if this lasts, backfill it"
        )));
    }

    let sequence = old.map_or(0, |old| old.sequence + 1);
    let (commits, seconds, runs) = (contents.commits, contents.seconds, &contents.day.json());
    client.insert::<DayRow>("days", [DayRow { time: rows::time(day), id, cluster, commits, sequence, seconds, runs }])
}
