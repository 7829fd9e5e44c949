//! Which tables answer which part of a period: days in the middle, then hours, then minutes at the ends.

use std::collections::BTreeSet;

use api::meter::{Dimension, Step};

use super::{Error, Query, Result};
use crate::time::{DAY, Minute, Period};

/// From 1970 to 2100, which ClickHouse's `DateTime` can hold.
pub(super) const ALL_TIME: Period = Period { from: Minute(0), to: Minute(47_482 * DAY) };

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Table {
    Minutes,
    PodDays,
    ServiceMinutes,
    ServiceHours,
    ServiceDays,
}

impl Table {
    /// Those that expire at the horizon, and those that outlive it.
    pub(super) const BY_MINUTE: [Self; 2] = [Self::Minutes, Self::ServiceMinutes];
    pub(super) const LASTING: [Self; 3] = [Self::PodDays, Self::ServiceHours, Self::ServiceDays];

    pub(super) fn name(self) -> &'static str {
        ["minutes", "pod_days", "service_minutes", "service_hours", "service_days"][self as usize]
    }

    pub(super) fn step(self) -> Step {
        match self {
            Self::Minutes | Self::ServiceMinutes => Step::Minute,
            Self::ServiceHours => Step::Hour,
            Self::PodDays | Self::ServiceDays => Step::Day,
        }
    }

    pub(super) fn has_pods(self) -> bool {
        matches!(self, Self::Minutes | Self::PodDays)
    }
}

pub(super) fn is_about_pods(query: &Query) -> bool {
    let named = |dimension| query.by.contains(&dimension) || query.selection.filter.get(dimension).is_some();
    named(Dimension::Pod) || named(Dimension::Container)
}

pub(super) fn answerable(query: &Query, horizon: Minute) -> Result<Period> {
    let Period { from, to } = query.selection.period;
    if to <= from || from.max(ALL_TIME.from) >= horizon {
        return Ok(query.selection.period);
    }
    let (kept, what) = match is_about_pods(query) {
        true => (Step::Day, "pods and containers are kept only by the day"),
        false => (Step::Hour, "figures are kept only by the hour and the day"),
    };
    if query.step.is_some_and(|step| step < kept) {
        let horizon = horizon.start();
        return Err(Error::Refused(format!("before {horizon}, {what}; ask for a longer step or a later start")));
    }
    Ok(Period { from: from.floor(kept), to: if to < horizon { to.ceil(kept) } else { to } })
}

/// In the order of time. `unrolled` are the days, in order, whose lasting rollups are not to be read. Nor are those of the
/// day on which a namespace begins to count.
pub(super) fn spans(query: &Query, horizon: Minute, unrolled: &[Minute]) -> Result<Vec<(Table, Period)>> {
    let tables: &[Table] = match is_about_pods(query) {
        true => &[Table::PodDays, Table::Minutes],
        false => &[Table::ServiceDays, Table::ServiceHours, Table::ServiceMinutes],
    };
    let tables = &tables[tables.partition_point(|table| query.step.is_some_and(|step| step < table.step()))..];
    let mut rest = checked(query, horizon)?;
    let mut spans = Vec::new();
    let first_days = query.selection.latecomers().map(|(_, since)| since.floor(Step::Day));
    for day in first_days.chain(unrolled.iter().copied()).collect::<BTreeSet<_>>() {
        let day = Period::starting(day, DAY).within(rest);
        if !day.is_empty() {
            cover(Period { to: day.from, ..rest }, tables, &mut spans);
            let finest = tables.iter().rfind(|table| day.from >= horizon || table.step() != Step::Minute);
            cover(day, finest.copied().as_slice(), &mut spans);
            rest.from = day.to;
        }
    }
    cover(rest, tables, &mut spans);
    Ok(spans)
}

/// The same question on the minute rows alone.
pub(super) fn raw_spans(query: &Query, horizon: Minute) -> Result<Vec<(Table, Period)>> {
    let period = checked(query, horizon)?;
    match period.from < horizon {
        true => Err(Error::Refused(format!("minute rows are kept only from {}", horizon.start()))),
        false => Ok(vec![(Table::Minutes, period)]),
    }
}

fn checked(query: &Query, horizon: Minute) -> Result<Period> {
    match answerable(query, horizon)? == query.selection.period {
        true => Ok(query.selection.period.within(ALL_TIME)),
        false => Err(Error::Refused(format!("before {}, ask for whole hours, or days of pods", horizon.start()))),
    }
}

fn cover(period: Period, tables: &[Table], spans: &mut Vec<(Table, Period)>) {
    let Some((&table, finer)) = tables.split_first().filter(|_| !period.is_empty()) else { return };
    let whole = Period { from: period.from.ceil(table.step()), to: period.to.floor(table.step()) };
    if whole.is_empty() {
        return cover(period, finer, spans);
    }
    cover(Period { to: whole.from, ..period }, finer, spans);
    match spans.last_mut() {
        Some((last, before)) if *last == table => before.to = whole.to,
        _ => spans.push((table, whole)),
    }
    cover(Period { from: whole.to, ..period }, finer, spans);
}

#[cfg(test)]
mod tests {
    use api::meter::Place;

    use super::*;
    use crate::store::Selection;

    fn plan(from: i64, to: i64, by: Dimension, unrolled: &[Minute]) -> Vec<(&'static str, i64, i64)> {
        let period = Period { from: Minute(from), to: Minute(to) };
        let selection = Selection { period, filter: Place::default(), namespaces: None, among: None };
        let spans = spans(&Query::new(selection, vec![by], None), Minute(0), unrolled).unwrap();
        spans.into_iter().map(|(table, period)| (table.name(), period.from.0, period.to.0)).collect()
    }

    #[test]
    fn the_coarsest_table_answers_each_part() {
        let services = [
            ("service_minutes", 7, 60),
            ("service_hours", 60, 1440),
            ("service_days", 1440, 4320),
            ("service_hours", 4320, 4380),
            ("service_minutes", 4380, 4400),
        ];
        assert_eq!(plan(7, 4400, Dimension::Unit, &[]), services);
        let pods = [("minutes", 7, 2880), ("pod_days", 2880, 4320), ("minutes", 4320, 4400)];
        assert_eq!(plan(7, 4400, Dimension::Pod, &[Minute(1440)]), pods);
    }
}
