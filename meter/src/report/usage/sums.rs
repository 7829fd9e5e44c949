//! One line's sums in each of its clusters, and the means and costs that they come to.

use std::collections::BTreeMap;

use api::meter::{Cost, Line, Place, Point};

use crate::report::calendar::{Calendar, Means};
use crate::report::cost::{Stocked, Till};
use crate::row::Amount;
use crate::store::{Group, Totals};
use crate::time::{Minute, Period};

/// What all the lines of a report go by.
pub(super) struct Basis<'a> {
    pub(super) calendar: &'a Calendar,
    /// The steps, if points are wanted.
    pub(super) windows: &'a [Period],
    /// By cluster, where idle capacity and shared namespaces are spread.
    pub(super) surcharges: &'a BTreeMap<String, f64>,
    pub(super) stocked: &'a Stocked,
    pub(super) with_allocatable: bool,
}

#[derive(Default)]
pub(super) struct Sums {
    pub(super) place: Place,
    clusters: BTreeMap<String, Account>,
}

#[derive(Default)]
struct Account {
    whole: Totals,
    steps: BTreeMap<Minute, (Totals, Option<f64>)>,
    /// By resource: its hours, and its cost if any of it has a price.
    resources: BTreeMap<String, (f64, Option<f64>)>,
    spread: f64,
    wasted: f64,
}

/// Makes the key only where it is new, since most groups bring none.
fn at<'a, T: Default>(map: &'a mut BTreeMap<String, T>, key: &str) -> Option<&'a mut T> {
    if !map.contains_key(key) {
        map.insert(key.into(), T::default());
    }
    map.get_mut(key)
}

impl Sums {
    pub(super) fn of(place: Place) -> Self {
        Self { place, clusters: BTreeMap::new() }
    }

    pub(super) fn add(&mut self, group: &Group, is_shared: bool, till: &mut Till<'_>, basis: &Basis<'_>) {
        let cluster = group.place.cluster.as_deref().unwrap_or_default();
        let Some(account) = at(&mut self.clusters, cluster) else { return };
        let surcharge = basis.surcharges.get(cluster).map_or(0.0, |rate| if is_shared { -1.0 } else { *rate });
        let mut step =
            group.time.filter(|_| !basis.windows.is_empty()).map(|time| account.steps.entry(time).or_default());
        if group.item.resource.is_empty() {
            account.whole += group.totals;
            step.iter_mut().for_each(|(totals, _)| *totals += group.totals);
        }
        for part in till.parts(group) {
            let Some((hours, sum)) = at(&mut account.resources, part.resource) else { continue };
            *hours += part.hours;
            let Some((cost, hourly)) = part.cost().zip(part.hourly) else { continue };
            *sum.get_or_insert(0.0) += cost;
            account.spread += cost * surcharge;
            account.wasted += part.wasted * hourly;
            step.iter_mut().for_each(|(_, sum)| *sum.get_or_insert(0.0) += cost * (1.0 + surcharge));
        }
    }

    pub(super) fn means(&self, calendar: &Calendar) -> Means {
        let mut means = Means::default();
        self.clusters
            .iter()
            .for_each(|(cluster, account)| means += calendar.means(cluster, calendar.period, &account.whole));
        means
    }

    pub(super) fn cost(&self, calendar: &Calendar) -> Option<Cost> {
        let mut cost = Cost::default();
        for (cluster, account) in &self.clusters {
            let fill = calendar.fill(cluster, calendar.period);
            for (resource, (_, sum)) in &account.resources {
                sum.iter().for_each(|sum| *cost.resources.entry(resource.clone()).or_default() += sum * fill);
            }
            cost.spread += account.spread * fill;
            cost.wasted += account.wasted * fill;
        }
        cost.total = cost.resources.values().sum::<f64>() + cost.spread;
        (!cost.resources.is_empty()).then_some(cost)
    }

    /// Absent where none of its clusters was measured. Where only some were, the others stand at their means.
    fn point(&self, calendar: &Calendar, window: Period) -> Option<Point> {
        let (mut means, mut cost, mut is_measured) = (Means::default(), None, false);
        for (cluster, account) in &self.clusters {
            let measured = calendar.measured(cluster, window) > 0;
            is_measured |= measured;
            let step = account.steps.get(&window.from);
            means += match step.filter(|(totals, _)| totals.seconds > 0.0) {
                Some((totals, _)) => calendar.means(cluster, window, totals),
                None => {
                    let usual = calendar.means(cluster, calendar.period, &account.whole);
                    let weights = [window, calendar.period].map(|window| calendar.weight(cluster, window));
                    let share = if measured { 0.0 } else { weights[0] / weights[1].max(f64::MIN_POSITIVE) };
                    let scaled = |amount: Option<Amount>| Some(amount?.times(share));
                    Means { used: scaled(usual.used), requested: scaled(usual.requested), ..Means::default() }
                }
            };
            if let Some((_, Some(more))) = step {
                *cost.get_or_insert(0.0) += more * calendar.fill(cluster, window);
            }
        }
        let [used, requested] = [means.used, means.requested].map(|amount| amount.map(Amount::volume));
        is_measured.then(|| Point { time: window.from.start(), used, requested, cost })
    }

    pub(super) fn line(&self, means: Means, basis: &Basis<'_>) -> Line {
        let (calendar, mut allocatable, mut held) = (basis.calendar, None::<Amount>, BTreeMap::new());
        let own = calendar.clusters().filter(|one| basis.with_allocatable && self.clusters.contains_key(&one.cluster));
        own.filter_map(|one| Some(one.allocatable?.times(calendar.weight(&one.cluster, calendar.period))))
            .for_each(|amount| *allocatable.get_or_insert_default() += amount);
        for (cluster, account) in &self.clusters {
            let minutes =
                basis.stocked.minutes(cluster).unwrap_or_else(|| calendar.measured(cluster, calendar.period) as f64);
            let measured = minutes.max(1.0) / 60.0 / calendar.weight(cluster, calendar.period).max(f64::MIN_POSITIVE);
            let others =
                account.resources.iter().filter(|(name, _)| ![prices::CPU, prices::MEMORY].contains(&name.as_str()));
            others.for_each(|(name, (hours, _))| *held.entry(name.clone()).or_insert(0.0) += hours / measured);
        }
        Line {
            place: self.place.clone(),
            used: means.used.map(Amount::volume),
            requested: means.requested.map(Amount::volume),
            allocatable: allocatable.map(Amount::volume),
            pods: means.pods,
            sent_bytes: self.clusters.values().map(|account| account.whole.sent).sum(),
            received_bytes: self.clusters.values().map(|account| account.whole.received).sum(),
            wasted: means.wasted.map(Amount::volume),
            held,
            cost: self.cost(calendar),
            measured: self.clusters.keys().map(|cluster| calendar.share(cluster)).reduce(f64::min).unwrap_or(0.0),
            points: basis.windows.iter().filter_map(|window| self.point(calendar, *window)).collect(),
        }
    }
}
