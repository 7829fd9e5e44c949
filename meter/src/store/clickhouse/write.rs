//! Writes a batch: first its rows, under new ids, and then the records that make them count.

use std::collections::HashMap;

use api::meter::Step;

use super::roll::{self, Contents};
use super::rows::{ContainerRow, MeasuredRow, ServiceRow, time};
use super::{Client, records};
use crate::row::{Batch, Measured, Row, Series};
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
    let commits = minutes.iter().zip(ids).map(|((Measured { minute, allocatable }, rows), id)| MeasuredRow {
        time: time(*minute),
        id,
        environment: &batch.environment,
        cluster: &batch.cluster,
        sequence: old.get(&minute.0).map_or(0, |sequence| sequence + 1),
        seconds: seconds(rows),
        cores: allocatable.map(|amount| amount.cores),
        bytes: allocatable.map(|amount| amount.bytes),
    });
    client.insert::<MeasuredRow>("measured", commits)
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
    let staged = minutes
        .map(|(measured, rows)| Ok((time(measured.minute), records::new_id()?, rows)))
        .collect::<Result<Vec<_>>>()?;
    let (environment, cluster) = (batch.environment.as_str(), batch.cluster.as_str());
    let containers = staged.iter().flat_map(|&(time, id, rows)| {
        rows.iter().map(move |(_, row)| {
            let ([unit, namespace, workload, resource, class], Series { pod, container, node, .. }) =
                (service(&row.series), &*row.series);
            let ([used_cores, used_bytes, requested_cores, requested_bytes, sent, received, killed_at], seconds) =
                (sums::figures(row), row.seconds);
            ContainerRow {
                time,
                id,
                environment,
                cluster,
                unit,
                namespace,
                workload,
                resource,
                class,
                pod,
                container,
                node,
                seconds,
                used_cores,
                used_bytes,
                requested_cores,
                requested_bytes,
                sent,
                received,
                killed_at,
            }
        })
    });
    client.insert::<ContainerRow>(Table::Minutes.name(), containers)?;
    let services = staged.iter().flat_map(|&(time, id, rows)| {
        rows.chunk_by(|a, b| service(&a.1.series) == service(&b.1.series)).map(move |siblings| {
            let ([unit, namespace, workload, resource, class], mut total) =
                (service(&siblings[0].1.series), Sums::default());
            siblings.iter().for_each(|(_, row)| sums::add(&mut total, &sums::of(row)));
            let [
                seconds,
                pod_seconds,
                used_seconds,
                requested_seconds,
                used_core_seconds,
                used_byte_seconds,
                requested_core_seconds,
                requested_byte_seconds,
                sent_bytes,
                received_bytes,
                excess_core_seconds,
                excess_byte_seconds,
            ] = total;
            ServiceRow {
                time,
                id,
                environment,
                cluster,
                unit,
                namespace,
                workload,
                resource,
                class,
                seconds,
                pod_seconds,
                used_seconds,
                requested_seconds,
                used_core_seconds,
                used_byte_seconds,
                requested_core_seconds,
                requested_byte_seconds,
                sent_bytes,
                received_bytes,
                excess_core_seconds,
                excess_byte_seconds,
            }
        })
    });
    client.insert::<ServiceRow>(Table::ServiceMinutes.name(), services)?;
    Ok(staged.into_iter().map(|(_, id, _)| id).collect())
}

fn seconds(rows: &[(usize, &Row)]) -> u64 {
    rows.iter().map(|(_, row)| u64::from(row.seconds)).sum()
}
