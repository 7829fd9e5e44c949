//! Writes a batch: first its rows, under new ids, and then the records that make them count.

use std::collections::HashMap;

use api::meter::Step;

use super::binary::Insert;
use super::roll::{self, Contents};
use super::{Client, records};
use crate::row::{Batch, Measured, Row};
use crate::store::Result;
use crate::store::batch::{Checked, service};
use crate::store::plan::Table;
use crate::store::sums::{self, Sums};
use crate::time::{Minute, Period};

type Minutes<'a> = [(Measured, Vec<(usize, &'a Row)>)];

pub(super) fn batch(client: &Client, batch: &Batch, checked: &Checked) -> Result<()> {
    let is_before = |horizon: Minute| checked.minutes.partition_point(|(measured, _)| measured.minute < horizon);
    replace(client, batch, &checked.minutes[is_before(records::horizon(client)?)..])?;
    // The horizon is read again, in case it has passed those minutes meanwhile.
    let late = &checked.minutes[..is_before(records::horizon(client)?)];
    let mut days = late.chunk_by(|a, b| a.0.minute.floor(Step::Day) == b.0.minute.floor(Step::Day));
    days.try_for_each(|minutes| fill(client, batch, minutes))
}

fn replace(client: &Client, batch: &Batch, minutes: &Minutes) -> Result<()> {
    let (Some((first, _)), Some((last, _))) = (minutes.first(), minutes.last()) else { return Ok(()) };
    let old = records::minutes(client, &batch.cluster, Period { from: first.minute, to: last.minute + 1 })?;
    let old: HashMap<i64, u64> = old.iter().map(|record| (record.minute, record.sequence)).collect();
    let ids = stage(client, batch, minutes.iter())?;
    let mut commit = Insert::new(client, "measured");
    for ((Measured { minute, allocatable }, rows), id) in minutes.iter().zip(ids) {
        let sequence = old.get(&minute.0).map_or(0, |sequence| sequence + 1);
        commit.row(*minute, id)?.texts(&[&batch.environment, &batch.cluster]).counts(&[sequence, seconds(rows)]);
        commit.nullable(&[allocatable.map(|amount| amount.cores), allocatable.map(|amount| amount.bytes)]);
    }
    commit.send()
}

/// Adds minutes to a day whose minute rows have expired, by replacing its rollups with themselves and the new rows.
fn fill(client: &Client, batch: &Batch, minutes: &Minutes) -> Result<()> {
    let day = minutes[0].0.minute.floor(Step::Day);
    let mut outcome = Ok(());
    // Expiry may take the new rows first, and another writer's record may win over ours. So the day is looked at until
    // it has the minutes.
    for _ in 0..5 {
        let old = records::day(client, &batch.cluster, day)?;
        let mut contents = old.as_ref().map(Contents::of_rollups).transpose()?.unwrap_or_default();
        let missing: Vec<_> = minutes.iter().filter(|(measured, _)| !contents.day.has(measured.minute)).collect();
        if missing.is_empty() {
            return Ok(());
        }
        for ((measured, rows), id) in missing.iter().zip(stage(client, batch, missing.iter().copied())?) {
            contents.add(id, &batch.environment, *measured, seconds(rows));
        }
        outcome = roll::replace(client, &batch.cluster, day, &contents, old.as_ref());
    }
    outcome?;
    Err(client.failed(format!("others keep writing to {} of the cluster {:?}; try again", day.start(), batch.cluster)))
}

/// Inserts rows that do not count yet. Returns each minute's id.
fn stage<'a>(
    client: &Client,
    batch: &Batch,
    minutes: impl Iterator<Item = &'a (Measured, Vec<(usize, &'a Row)>)>,
) -> Result<Vec<u64>> {
    let [mut raw, mut services] = Table::BY_MINUTE.map(|table| Insert::new(client, table.name()));
    let (home, mut ids) = ([batch.environment.as_str(), &batch.cluster], Vec::new());
    for (Measured { minute, .. }, rows) in minutes {
        let id = records::new_id()?;
        for siblings in rows.chunk_by(|a, b| service(&a.1.series) == service(&b.1.series)) {
            let (names, mut sums) = (service(&siblings[0].1.series), Sums::default());
            for (_, row) in siblings {
                let pod = [row.series.pod.as_str(), &row.series.container, &row.series.node];
                raw.row(*minute, id)?.texts(&home).texts(&names).texts(&pod).byte(row.seconds);
                raw.nullable(&sums::figures(row));
                sums::add(&mut sums, &sums::of(row));
            }
            services.row(*minute, id)?.texts(&home).texts(&names).figures(&sums);
        }
        ids.push(id);
    }
    raw.send()?;
    services.send()?;
    Ok(ids)
}

fn seconds(rows: &[(usize, &Row)]) -> u64 {
    rows.iter().map(|(_, row)| u64::from(row.seconds)).sum()
}
