//! Writes a batch within a transaction.
//!
//! A minute's rows and service sums are replaced. An hour or a day changes by the difference between the new rows and
//! the old, which is nothing when a batch is repeated. So a write costs the same at the end of a day as at its start.

use api::meter::Step;
use rusqlite::{Connection, OptionalExtension, Statement};

use super::read::sums_at;
use crate::row::{Batch, Row, Series};
use crate::store::Result;
use crate::store::batch::{Checked, service};
use crate::store::coverage::Day;
use crate::store::plan::Table;
use crate::store::sums::{self, Sums, columns};
use crate::time::Minute;

/// The ids of a service and of one of its series.
type Ids = (i64, i64);

const IN_MINUTE: &str = "time = ?1 AND service IN (SELECT id FROM services WHERE cluster = ?2)";

pub(super) fn batch(connection: &Connection, batch: &Batch, checked: &Checked) -> Result<()> {
    let Some(last) = batch.measured.last() else { return Ok(()) };
    let horizon = super::horizon(connection)?;
    let ids = register(connection, batch, &checked.series, last.minute.floor(Step::Day))?;
    for minutes in checked.minutes.chunk_by(|a, b| a.0.minute.floor(Step::Day) == b.0.minute.floor(Step::Day)) {
        let key = (&batch.cluster, minutes[0].0.minute.floor(Step::Day).0);
        let select = "SELECT runs FROM days WHERE cluster = ? AND time = ?";
        let runs: Option<String> = connection.query_row(select, key, |row| row.get(0)).optional()?;
        let mut day = runs.as_deref().map(Day::parse).transpose()?.unwrap_or_default();
        let mut changes = Changes::default();
        for (measured, rows) in minutes {
            let (minute, is_kept) = (measured.minute, measured.minute >= horizon);
            match day.has(minute) {
                true if is_kept => changes.note(Side::Old, minute, &remove(connection, &batch.cluster, minute)?),
                true => continue,
                false => {}
            }
            let mut rows: Vec<(Ids, &Row)> = rows.iter().map(|&(number, row)| (ids[number], row)).collect();
            rows.sort_unstable_by_key(|(ids, _)| *ids);
            let sums: Vec<(Ids, Sums)> = rows.iter().map(|&(ids, row)| (ids, sums::of(row))).collect();
            if is_kept {
                insert(connection, minute, &rows, &sums)?;
            }
            changes.note(Side::New, minute, &sums);
            day.set(&batch.environment, *measured);
        }
        changes.apply(connection)?;
        connection.execute("REPLACE INTO days VALUES (?, ?, ?)", (key.0, key.1, day.json()))?;
    }
    Ok(())
}

/// Gives each series its ids, and keeps it from expiring before the day does.
fn register(connection: &Connection, batch: &Batch, series: &[&Series], Minute(day): Minute) -> Result<Vec<Ids>> {
    let mut find_service = connection.prepare_cached(
        "SELECT id FROM services
         WHERE (environment, cluster, unit, namespace, workload, resource, class) = (?, ?, ?, ?, ?, ?, ?)",
    )?;
    let mut add_service = connection.prepare_cached("INSERT INTO services VALUES (NULL, ?, ?, ?, ?, ?, ?, ?)")?;
    let mut find = connection
        .prepare_cached("SELECT id, last_day FROM series WHERE (service, pod, container, node) = (?, ?, ?, ?)")?;
    let mut add = connection.prepare_cached("INSERT INTO series VALUES (NULL, ?, ?, ?, ?, ?)")?;
    let mut renew = connection.prepare_cached("UPDATE series SET last_day = ? WHERE id = ?")?;
    let mut ids = Vec::with_capacity(series.len());
    for siblings in series.chunk_by(|a, b| service(a) == service(b)) {
        let [unit, namespace, workload, resource, class] = service(siblings[0]);
        let names = [&batch.environment, &batch.cluster, unit, namespace, workload, resource, class];
        let found = find_service.query_row(names, |row| row.get(0)).optional()?;
        let service: i64 = found.map_or_else(|| add_service.insert(names), Ok)?;
        for Series { pod, container, node, .. } in siblings {
            let found: Option<(i64, i64)> =
                find.query_row((service, pod, container, node), |row| row.try_into()).optional()?;
            let id = match found {
                None => add.insert((service, pod, container, node, day))?,
                Some((id, last_day)) if last_day < day => renew.execute((day, id)).map(|_| id)?,
                Some((id, _)) => id,
            };
            ids.push((service, id));
        }
    }
    Ok(ids)
}

/// Deletes a cluster's minute, and returns what its rows held.
fn remove(connection: &Connection, cluster: &str, Minute(time): Minute) -> Result<Vec<(Ids, Sums)>> {
    let select =
        format!("SELECT service, series, {} FROM minutes WHERE {IN_MINUTE} ORDER BY service, series", columns("$"));
    let mut select = connection.prepare_cached(&select)?;
    let rows = select.query_map((time, cluster), |row| Ok(((row.get(0)?, row.get(1)?), sums_at(row, 2)?)))?;
    let rows = rows.collect::<Result<_, _>>()?;
    for table in Table::BY_MINUTE.map(Table::name) {
        connection.prepare_cached(&format!("DELETE FROM {table} WHERE {IN_MINUTE}"))?.execute((time, cluster))?;
    }
    Ok(rows)
}

fn insert(connection: &Connection, Minute(time): Minute, rows: &[(Ids, &Row)], sums: &[(Ids, Sums)]) -> Result<()> {
    let mut insert = connection.prepare_cached("INSERT INTO minutes VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)")?;
    for &((service, series), row) in rows {
        run(&mut insert, &[time, service, series, row.seconds.into()], &sums::figures(row))?;
    }
    let mut insert =
        connection.prepare_cached(&format!("INSERT INTO service_minutes VALUES (?, ?, {})", columns("?")))?;
    by_service(sums).try_for_each(|(service, sums)| run(&mut insert, &[time, service], &sums))
}

fn run(statement: &mut Statement, key: &[i64], figures: &[impl rusqlite::ToSql]) -> Result<()> {
    for (index, part) in (1_usize..).zip(key) {
        statement.raw_bind_parameter(index, part)?;
    }
    for (index, figure) in (1 + key.len()..).zip(figures) {
        statement.raw_bind_parameter(index, figure)?;
    }
    statement.raw_execute()?;
    Ok(())
}

fn by_service(rows: &[(Ids, Sums)]) -> impl Iterator<Item = (i64, Sums)> {
    rows.chunk_by(|a, b| a.0.0 == b.0.0).map(|rows| {
        let mut sums = Sums::default();
        rows.iter().for_each(|(_, more)| sums::add(&mut sums, more));
        (rows[0].0.0, sums)
    })
}

#[derive(Clone, Copy)]
enum Side {
    Old,
    New,
}

/// What leaves each bucket and what enters it. Both are summed in the same order, so equal rows cancel exactly.
#[derive(Default)]
struct Changes([Vec<([i64; 3], Side, Sums)>; Table::LASTING.len()]);

impl Changes {
    fn note(&mut self, side: Side, minute: Minute, rows: &[(Ids, Sums)]) {
        let services: Vec<(Ids, Sums)> = by_service(rows).map(|(service, sums)| ((service, 0), sums)).collect();
        for (table, buckets) in Table::LASTING.into_iter().zip(&mut self.0) {
            let time = minute.floor(table.step()).0;
            let rows = if table.has_pods() { rows } else { &services };
            buckets.extend(rows.iter().map(|&((service, series), sums)| ([time, service, series], side, sums)));
        }
    }

    fn apply(self, connection: &Connection) -> Result<()> {
        for (table, mut buckets) in Table::LASTING.into_iter().zip(self.0) {
            let (name, key) = (table.name(), &["time", "service", "series"][..2 + usize::from(table.has_pods())]);
            let (places, figures) = (vec!["?"; key.len()].join(", "), columns("?"));
            // Rounding may leave a trace of what was taken away, but never less than nothing.
            let changed = columns("$ = max($ + excluded.$, 0)");
            let upsert = format!("INSERT INTO {name} VALUES ({places}, {figures}) ON CONFLICT DO UPDATE SET {changed}");
            let delete = format!("DELETE FROM {name} WHERE ({}) = ({places}) AND seconds = 0", key.join(", "));
            let (mut upsert, mut delete) = (connection.prepare_cached(&upsert)?, connection.prepare_cached(&delete)?);
            buckets.sort_by_key(|(bucket, ..)| *bucket);
            let sides = buckets.chunk_by(|a, b| a.0 == b.0).map(|rows| {
                let mut sides = [Sums::default(); 2];
                rows.iter().for_each(|(_, side, sums)| sums::add(&mut sides[*side as usize], sums));
                (rows[0].0, sides)
            });
            for (bucket, [old, new]) in sides.filter(|(_, [old, new])| old != new) {
                let difference: Sums = std::array::from_fn(|column| new[column] - old[column]);
                run(&mut upsert, &bucket[..key.len()], &difference)?;
                if new == Sums::default() {
                    delete.execute(rusqlite::params_from_iter(&bucket[..key.len()]))?;
                }
            }
        }
        Ok(())
    }
}
