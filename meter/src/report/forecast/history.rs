//! Each unit's RV, day by day.

use api::meter::{Dimension, Place, Step};

use crate::report::View;
use crate::report::calendar::{Calendar, Means};
use crate::report::series::together;
use crate::row::Amount;
use crate::store::{Group, Query, Result};
use crate::time::{DAY, HOUR, Minute, Period};

const DAYS: i64 = 52 * 7;
/// A unit that has run nothing for this long is gone, and has no forecast.
const GONE_AFTER: i64 = 28 * DAY;
/// A day that was measured in fewer of its hours would show a part of the daily cycle, and is a gap.
const LEAST_HOURS: f64 = 12.0;

/// Whole days, from the unit's first to yesterday.
pub(crate) struct History {
    pub(crate) requested: Vec<Option<f64>>,
    pub(crate) used: Vec<Option<f64>>,
    pub(crate) end: Minute,
}

#[derive(Clone, Copy, PartialEq)]
enum Day {
    /// The cluster did not exist.
    Outside,
    Gap,
    Measured(f64),
}

impl Day {
    fn rv(self) -> Option<f64> {
        if let Self::Measured(rv) = self { Some(rv) } else { None }
    }
}

/// Holds one unit at a time.
pub(crate) fn visit(view: View, filter: &Place, visit: &mut dyn FnMut(&str, History)) -> Result<()> {
    let today = view.now.floor(Step::Day);
    let period = Period { from: today - DAYS * DAY, to: today + DAY };
    let by = vec![Dimension::Unit, Dimension::Cluster];
    let query = Query { selection: view.select(period, filter), by, step: Some(Step::Day) };
    let calendar = view.calendar(period, filter)?;
    together(view.store, &query, 1, &mut |groups| {
        let times = || groups.iter().filter_map(|group| group.time);
        let (Some(first), Some(last)) = (times().min(), times().max()) else { return };
        if last + GONE_AFTER < calendar.period.to {
            return;
        }
        let days: Vec<Period> =
            (0..(today.0 - first.0) / DAY).map(|day| Period::starting(first + day * DAY, DAY)).collect();
        let series = |pick: fn(Means) -> Option<Amount>| {
            let clusters = groups.chunk_by(|a, b| a.place.cluster == b.place.cluster);
            let clusters = clusters.map(|groups| days.iter().map(|day| read(&calendar, groups, *day, pick)).collect());
            add_up(&calendar, &days, &clusters.collect::<Vec<_>>())
        };
        let history = History { requested: series(|day| day.requested), used: series(|day| day.used), end: today };
        visit(groups[0].place.unit.as_deref().unwrap_or_default(), history);
    })
}

/// The groups are those of one unit in one cluster.
fn read(calendar: &Calendar, groups: &[Group], day: Period, pick: fn(Means) -> Option<Amount>) -> Day {
    let cluster = groups[0].place.cluster.as_deref().unwrap_or_default();
    let existed = calendar.existed(cluster, day);
    if existed == 0.0 {
        return Day::Outside;
    }
    let hours = (0..24).filter(|hour| calendar.measured(cluster, Period::starting(day.from + hour * HOUR, HOUR)) > 0);
    if (hours.count() as f64) < LEAST_HOURS * existed {
        return Day::Gap;
    }
    match groups.binary_search_by_key(&Some(day.from), |group| group.time) {
        Ok(at) => pick(calendar.means(cluster, day, &groups[at].totals))
            .map_or(Day::Gap, |mean| Day::Measured(mean.volume().rv)),
        Err(_) => Day::Measured(0.0),
    }
}

/// While one of a unit's clusters has a gap and another has not, its nearest earlier day stands in.
fn add_up(calendar: &Calendar, days: &[Period], clusters: &[Vec<Day>]) -> Vec<Option<f64>> {
    let stand_in = |cluster: &[Day], at: usize| {
        let (before, after) = cluster.split_at(at);
        before.iter().rev().chain(after).find_map(|day| day.rv())
    };
    let sum = |(at, day): (usize, &Period)| {
        let existing = || clusters.iter().filter(move |cluster| cluster[at] != Day::Outside);
        let is_known = match existing().next() {
            Some(_) => existing().any(|cluster| cluster[at] != Day::Gap),
            None => !day.within(calendar.period).is_empty(),
        };
        let values = existing().filter_map(|cluster| cluster[at].rv().or_else(|| stand_in(cluster, at)));
        is_known.then(|| values.fold(0.0, |sum, rv| sum + rv))
    };
    days.iter().enumerate().map(sum).collect()
}
