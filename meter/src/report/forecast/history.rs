//! Each unit's RV and cost, day by day.

use std::collections::BTreeMap;

use api::meter::{Dimension, Place, Step};

use crate::report::View;
use crate::report::calendar::{Calendar, Means};
use crate::report::cost::Till;
use crate::report::series::together;
use crate::store::{Query, Result, Totals};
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
    /// Empty where nothing of it has a price.
    pub(crate) hourly_cost: Vec<Option<f64>>,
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

/// One cluster's sums and their cost, by the day.
type Days = BTreeMap<Minute, (Totals, Option<f64>)>;

/// What the clusters requested, all units together.
pub(crate) struct Clusters {
    calendar: Calendar,
    sums: BTreeMap<String, Days>,
    pub(crate) end: Minute,
}

impl Clusters {
    /// Each one's name, and its cores and bytes day by day.
    pub(crate) fn requested(&self) -> impl Iterator<Item = (&str, [Vec<Option<f64>>; 2])> {
        self.sums.iter().map(|(cluster, sums)| {
            let days = days(sums.keys().next().copied().unwrap_or(self.end), self.end);
            let series =
                |pick: Pick| days.iter().map(|day| read(&self.calendar, cluster, sums, *day, pick).rv()).collect();
            (&**cluster, [series(|day, _| Some(day.requested?.cores)), series(|day, _| Some(day.requested?.bytes))])
        })
    }
}

fn days(first: Minute, end: Minute) -> Vec<Period> {
    (0..(end.0 - first.0) / DAY).map(|day| Period::starting(first + day * DAY, DAY)).collect()
}

/// Holds one unit at a time. All of the past is priced as at `priced_at`, so that a change of prices is no trend.
pub(crate) fn visit(
    view: View,
    filter: &Place,
    priced_at: Minute,
    visit: &mut dyn FnMut(&str, History),
) -> Result<Clusters> {
    let today = view.now.floor(Step::Day);
    let period = Period { from: today - DAYS * DAY, to: today + DAY };
    let by = vec![Dimension::Unit, Dimension::Cluster];
    let query = view.itemised(Query::new(view.select(period, filter), by, Some(Step::Day)));
    let (calendar, mut all) = (view.calendar(period, filter)?, BTreeMap::<String, Days>::new());
    let mut till = Till::new(view.pricing, Period::starting(priced_at, 1));
    together(view.store, &query, 1, &mut |groups| {
        let mut clusters = BTreeMap::<&str, Days>::new();
        for group in groups.iter().filter(|group| group.item.offer().is_none()) {
            let (cluster, day) = (group.place.cluster.as_deref().unwrap_or_default(), group.time.unwrap_or_default());
            let (totals, cost) = clusters.entry(cluster).or_default().entry(day).or_default();
            till.parts(group).filter_map(|part| part.cost()).for_each(|more| *cost.get_or_insert(0.0) += more);
            if group.item.resource.is_empty() {
                *totals += group.totals;
                all.entry(cluster.into()).or_default().entry(day).or_default().0 += group.totals;
            }
        }
        let times = || clusters.values().flat_map(|sums| sums.keys().copied());
        let (Some(first), Some(last)) = (times().min(), times().max()) else { return };
        if last + GONE_AFTER < calendar.period.to {
            return;
        }
        let days = days(first, today);
        let series = |pick: Pick| {
            let of = |(cluster, sums): (&&str, _)| {
                days.iter().map(|day| read(&calendar, cluster, sums, *day, pick)).collect()
            };
            add_up(&calendar, &days, &clusters.iter().map(of).collect::<Vec<_>>())
        };
        let is_priced = clusters.values().flat_map(Days::values).any(|(_, cost)| cost.is_some());
        let history = History {
            requested: series(|day, _| Some(day.requested?.volume().rv)),
            used: series(|day, _| Some(day.used?.volume().rv)),
            hourly_cost: if is_priced { series(|_, cost| cost) } else { Vec::new() },
            end: today,
        };
        visit(groups[0].place.unit.as_deref().unwrap_or_default(), history);
    })?;
    Ok(Clusters { calendar, sums: all, end: today })
}

/// A figure, from a day's means and what an hour of it cost.
type Pick = fn(Means, Option<f64>) -> Option<f64>;

fn read(calendar: &Calendar, cluster: &str, sums: &Days, day: Period, pick: Pick) -> Day {
    let existed = calendar.existed(cluster, day);
    if existed == 0.0 {
        return Day::Outside;
    }
    let hours = (0..24).filter(|hour| calendar.measured(cluster, Period::starting(day.from + hour * HOUR, HOUR)) > 0);
    if (hours.count() as f64) < LEAST_HOURS * existed {
        return Day::Gap;
    }
    let Some((totals, cost)) = sums.get(&day.from) else { return Day::Measured(0.0) };
    let hourly = cost.map(|cost| cost * HOUR as f64 / calendar.measured(cluster, day) as f64);
    // A day with only a volume has no pods, which is no gap.
    let none = Means { used: Some(Default::default()), requested: Some(Default::default()), ..Means::default() };
    pick(if totals.seconds > 0.0 { calendar.means(cluster, day, totals) } else { none }, hourly)
        .map_or(Day::Gap, Day::Measured)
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
