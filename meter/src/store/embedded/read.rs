//! Totals, in bounded memory.
//!
//! Rows are read in the order of time and summed, one step at a time, into a temporary table: each series under its own
//! id, or each group's services under the first of theirs. SQLite then gives those sums their names and sorts them, on
//! disk if they are many.

use std::collections::HashMap;

use api::meter::{Dimension, Place};
use rusqlite::{Connection, Row, params_from_iter};

use crate::row::Item;
use crate::store::plan::{Table, is_about_pods};
use crate::store::sums::{self, Sums, columns};
use crate::store::{Group, Query, Result, Selection};
use crate::time::{Minute, Period};

/// The most sums that are held in memory: about 12 MiB.
const MAX_HELD: usize = 110_000;

pub(super) fn totals(
    connection: &Connection,
    query: &Query,
    spans: &[(Table, Period)],
    visit: &mut dyn FnMut(Group),
) -> Result<()> {
    let pods = is_about_pods(query);
    let is_narrow = choose_services(connection, &query.selection, query.is_itemised)?;
    let firsts = if pods { Vec::new() } else { firsts(connection, query)? };
    connection.execute(&format!("CREATE TEMP TABLE sums (member, time, {})", columns("$")), [])?;
    let mut insert = connection.prepare(&format!("INSERT INTO sums VALUES (?, ?, {})", columns("?")))?;
    let mut put_away = |held: &mut HashMap<i64, Sums>, time: Option<Minute>| -> Result<()> {
        // In a fixed order, so that the same rows give the same sums to the last bit.
        let mut members: Vec<i64> = held.keys().copied().collect();
        members.sort_unstable();
        for member in members {
            insert.raw_bind_parameter(1, member)?;
            insert.raw_bind_parameter(2, time.map(|time| time.0))?;
            (3_usize..).zip(held[&member]).try_for_each(|(index, sum)| insert.raw_bind_parameter(index, sum))?;
            insert.raw_execute()?;
        }
        held.clear();
        Ok(())
    };

    let mut late = HashMap::<i64, Minute>::new();
    let mut services = connection.prepare("SELECT id FROM services WHERE namespace = ?")?;
    for (namespace, since) in query.selection.latecomers() {
        for id in services.query_map([namespace], |row| row.get(0))? {
            late.insert(id?, since);
        }
    }

    let (mut held, mut step) = (HashMap::new(), None);
    for &(table, period) in spans {
        let wanted = format!("time, service, {}, {}", if pods { "series" } else { "service" }, columns("$"));
        let select = match is_narrow {
            true => seek(table, &wanted, "service IN chosen"),
            // The plus keeps SQLite from looking each service up.
            false => {
                format!("SELECT {wanted} FROM {} WHERE time >= ? AND time < ? AND +service IN chosen", table.name())
            }
        };
        let mut select = connection.prepare(&select)?;
        let mut rows = select.query((period.from.0, period.to.0))?;
        while let Some(row) = rows.next()? {
            let time = Minute(row.get(0)?);
            if !late.is_empty() && late.get(&row.get(1)?).is_some_and(|since| time < *since) {
                continue;
            }
            let time = query.bucket(time);
            if time != step || held.len() == MAX_HELD {
                put_away(&mut held, std::mem::replace(&mut step, time))?;
            }
            let id: i64 = row.get(2)?;
            let member = firsts.get(id as usize).copied().unwrap_or(id);
            sums::add(held.entry(member).or_default(), &sums_at(row, 3)?);
        }
    }
    put_away(&mut held, step)?;
    drop(held);
    name(connection, query, visit)
}

/// At each chosen service's id, that of the first in its group.
fn firsts(connection: &Connection, query: &Query) -> Result<Vec<i64>> {
    let key = query.key("NULL").join(", ");
    let select = format!("SELECT id, min(id) OVER (PARTITION BY {key}) FROM services WHERE id IN chosen ORDER BY id");
    let mut firsts = Vec::new();
    for pair in connection.prepare(&select)?.query_map([], |row| <(i64, i64)>::try_from(row))? {
        let (id, first) = pair?;
        firsts.resize(id as usize + 1, first);
    }
    Ok(firsts)
}

fn name(connection: &Connection, query: &Query, visit: &mut dyn FnMut(Group)) -> Result<()> {
    let (key, named) = (query.key("time"), query.by.len());
    let first_sum = key.len();
    let names = match is_about_pods(query) {
        true => "series ON series.id = member CROSS JOIN services ON services.id = service",
        false => "services ON services.id = member",
    };
    let (condition, values) = matching(&query.selection.filter);
    let (key, sums) = (key.join(", "), columns("total($)"));
    let select =
        format!("SELECT {key}, {sums} FROM sums CROSS JOIN {names} WHERE {condition} GROUP BY {key} ORDER BY {key}");
    let mut select = connection.prepare(&select)?;
    let mut rows = select.query(params_from_iter(values))?;
    while let Some(row) = rows.next()? {
        let mut place = Place::default();
        for (index, dimension) in query.by.iter().enumerate() {
            place.set(*dimension, row.get(index)?);
        }
        let time = row.get::<_, Option<i64>>(named)?.map(Minute);
        let item = match query.is_itemised {
            true => Item { resource: row.get(named + 1)?, class: row.get(named + 2)? },
            false => Item::default(),
        };
        visit(Group { place, time, item, totals: sums::totals(sums_at(row, first_sum)?) });
    }
    Ok(())
}

/// Fills the temporary table `chosen` with the selection's services. Returns whether they are few among all.
pub(super) fn choose_services(connection: &Connection, selection: &Selection, is_itemised: bool) -> Result<bool> {
    let filter = Place { pod: None, container: None, ..selection.filter.clone() };
    let (mut condition, values) = matching(&filter);
    connection
        .execute_batch("CREATE TEMP TABLE chosen (id INTEGER PRIMARY KEY); CREATE TEMP TABLE listed (list, name)")?;
    let visible = selection.namespaces.as_ref().map(|all| (Dimension::Namespace, Vec::from_iter(all.keys().cloned())));
    for (list, (dimension, names)) in (0_i64..).zip(visible.iter().chain(&selection.among)) {
        let mut insert = connection.prepare("INSERT INTO listed VALUES (?, ?)")?;
        names.iter().try_for_each(|name| insert.execute((list, name)).map(drop))?;
        condition += &format!(" AND {} IN (SELECT name FROM listed WHERE list = {list})", dimension.name());
    }
    if !is_itemised {
        condition += " AND resource = ''";
    }
    let choose = format!("INSERT INTO chosen SELECT id FROM services WHERE {condition}");
    let chosen = connection.execute(&choose, params_from_iter(values))?;
    let all: i64 = connection.query_row("SELECT count(*) FROM services", [], |row| row.get(0))?;
    Ok(chosen as i64 * 3 < all)
}

fn matching(filter: &Place) -> (String, Vec<&str>) {
    let condition: String = filter.names().map(|(dimension, _)| format!("{} = ? AND ", dimension.name())).collect();
    (condition + "true", filter.names().map(|(_, name)| name).collect())
}

/// Reads from ?1 up to ?2 by looking a few services up in each time that the table has.
pub(super) fn seek(table: Table, wanted: &str, services: &str) -> String {
    let table = table.name();
    format!(
        "WITH RECURSIVE times (at) AS (
             SELECT min(time) FROM {table} WHERE time >= ?1
             UNION ALL SELECT (SELECT min(time) FROM {table} WHERE time > at) FROM times WHERE at < ?2
         )
         SELECT {wanted} FROM times CROSS JOIN {table} ON time = at WHERE at < ?2 AND {services}"
    )
}

pub(super) fn sums_at(row: &Row, first: usize) -> rusqlite::Result<Sums> {
    let mut sums = Sums::default();
    for (index, sum) in (first..).zip(&mut sums) {
        *sum = row.get(index)?;
    }
    Ok(sums)
}
