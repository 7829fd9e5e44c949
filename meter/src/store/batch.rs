//! Checks a batch before any of it is stored.

use std::collections::HashMap;
use std::sync::Arc;

use super::plan::ALL_TIME;
use super::{Error, Result};
use crate::row::{Amount, Batch, Measured, Row, Series, is_figure};
use crate::time::Minute;

/// A batch that keeps the rules in `row`.
pub(super) struct Checked<'a> {
    /// Each once, in order, so those of one service are next to each other.
    pub(super) series: Vec<&'a Series>,
    /// Each measured minute, with its rows in the order of their series, which the number points to.
    pub(super) minutes: Vec<(Measured, Vec<(usize, &'a Row)>)>,
}

/// The names that service rollups keep.
pub(super) fn service(series: &Series) -> [&str; 5] {
    [&series.unit, &series.namespace, &series.workload, &series.item.resource, &series.item.class]
}

pub(super) fn check(batch: &Batch) -> Result<Checked<'_>> {
    let refuse = |minute: Minute, fault: &str| {
        Error::Refused(format!("cannot store {} of the cluster {:?}: {fault}", minute.start(), batch.cluster))
    };
    let mut minutes: Vec<(Measured, Vec<(usize, &Row)>)> = Vec::with_capacity(batch.measured.len());
    for &measured in &batch.measured {
        let fault = match measured.minute {
            minute if !ALL_TIME.contains(minute) => "it is not between 1970 and 2100",
            minute if minutes.last().is_some_and(|(last, _)| last.minute >= minute) => "the minutes are not in order",
            _ if !is_sound(measured.allocatable) => "what is allocatable is negative, huge or not a number",
            _ => {
                minutes.push((measured, Vec::new()));
                continue;
            }
        };
        return Err(refuse(measured.minute, fault));
    }

    let (series, numbers) = number_series(&batch.rows);
    let refuse_row = |row: &Row, fault: &str| {
        let Series { namespace, pod, container, .. } = &*row.series;
        refuse(row.minute, &format!("the container {container:?} of the pod {pod:?} in {namespace:?} {fault}"))
    };
    for row in &batch.rows {
        let Ok(at) = minutes.binary_search_by_key(&row.minute, |(measured, _)| measured.minute) else {
            return Err(refuse_row(row, "has a row in a minute that was not measured"));
        };
        if !(1..=60).contains(&row.seconds) {
            return Err(refuse_row(row, &format!("ran for {} seconds", row.seconds)));
        }
        let traffic = row.pod.is_none_or(|pod| is_figure(pod.sent) && is_figure(pod.received));
        if !(traffic && is_sound(row.used) && is_sound(row.requested) && row.killed_at.is_none_or(is_figure)) {
            return Err(refuse_row(row, "has a figure that is negative, huge or not a number"));
        }
        minutes[at].1.push((numbers[&Arc::as_ptr(&row.series)], row));
    }
    for (_, rows) in &mut minutes {
        rows.sort_unstable_by_key(|(number, _)| *number);
        if let Some(pair) = rows.windows(2).find(|pair| pair[0].0 == pair[1].0) {
            return Err(refuse_row(pair[0].1, "has two rows"));
        }
    }
    Ok(Checked { series, minutes })
}

/// Rows mostly share their series, so names are compared once for each allocation.
fn number_series(rows: &[Row]) -> (Vec<&Series>, HashMap<*const Series, usize>) {
    let mut numbers = HashMap::new();
    let mut shared: Vec<&Arc<Series>> =
        rows.iter().map(|row| &row.series).filter(|series| numbers.insert(Arc::as_ptr(series), 0).is_none()).collect();
    shared.sort_unstable();
    let mut series: Vec<&Series> = Vec::new();
    for one in shared {
        if series.last() != Some(&one.as_ref()) {
            series.push(one);
        }
        numbers.insert(Arc::as_ptr(one), series.len() - 1);
    }
    (series, numbers)
}

fn is_sound(amount: Option<Amount>) -> bool {
    amount.is_none_or(|amount| is_figure(amount.cores) && is_figure(amount.bytes))
}
