//! What whole clusters cost, and how much of that nobody took.

use std::collections::BTreeMap;

use api::meter::{Bill, Dimension, Place};
use prices::{CPU, MEMORY};

use super::Till;
use crate::report::View;
use crate::report::calendar::Calendar;
use crate::row::{GIB, Item};
use crate::store::{Group, Result, Totals};
use crate::time::Period;

/// Hours of one resource of a cluster's nodes, in one stretch of prices and at one price.
#[derive(Clone, Copy, Default)]
pub(crate) struct Entry {
    pub(crate) offered: f64,
    pub(crate) taken: f64,
}

/// One cluster's sums over its measured minutes.
#[derive(Default)]
pub(crate) struct Book {
    /// By stretch, resource and the bits of the price.
    pub(crate) nodes: BTreeMap<(usize, String, u64), Entry>,
    other: f64,
    shared: f64,
    /// By stretch: the hours of cores and GiB that have a row of their own. Absent if no node is known at all.
    recorded: Option<BTreeMap<usize, [f64; 2]>>,
}

pub(crate) struct Books(pub(crate) BTreeMap<String, Book>);

impl Book {
    fn enter(&mut self, till: &mut Till<'_>, group: &Group, is_shared: bool) {
        let (stretch, is_offer) = (till.stretch(group.time), group.item.offer().is_some());
        for part in till.parts(group) {
            if is_offer && let Some(at) = [CPU, MEMORY].iter().position(|name| *name == part.resource) {
                self.recorded.get_or_insert_default().entry(stretch).or_default()[at] += part.hours;
            }
            let (Some(hourly), Some(cost)) = (part.hourly, part.cost()) else { continue };
            self.shared += if is_shared { cost } else { 0.0 };
            if !prices::is_on_nodes(part.resource) {
                self.other += cost;
                continue;
            }
            let entry = self.nodes.entry((stretch, part.resource.into(), hourly.to_bits())).or_default();
            *(if is_offer { &mut entry.offered } else { &mut entry.taken }) += part.hours;
        }
    }

    pub(crate) fn knows_nodes(&self) -> bool {
        self.recorded.is_some()
    }

    /// Where the nodes are not known, they are taken to be no more than was allocated.
    fn bill(&self, fill: f64) -> Bill {
        let sum = |hours: fn(&Entry) -> f64| {
            self.nodes.iter().map(|((.., hourly), entry)| hours(entry) * f64::from_bits(*hourly) * fill).sum::<f64>()
        };
        let allocated = sum(|entry| entry.taken);
        let nodes = if self.knows_nodes() { sum(|entry| entry.offered) } else { allocated };
        Bill { nodes, allocated, idle: nodes - allocated, other: self.other * fill, shared: self.shared * fill }
    }
}

impl Books {
    /// Of the filter's clusters, whatever else it names.
    pub(crate) fn read(view: View<'_>, period: Period, filter: &Place) -> Result<Self> {
        let filter =
            Place { environment: filter.environment.clone(), cluster: filter.cluster.clone(), ..Place::default() };
        let query = view.itemised(view.query(period, &filter, &[Dimension::Cluster, Dimension::Namespace], None)?);
        let (mut till, mut books) = (Till::new(view.pricing, period), BTreeMap::<String, Book>::new());
        view.store.totals(&query, &mut |mut group| {
            let is_shared = group.place.namespace.as_ref().is_some_and(|name| view.pricing.shared.contains(name));
            books
                .entry(group.place.cluster.take().unwrap_or_default())
                .or_default()
                .enter(&mut till, &group, is_shared);
        })?;
        // Before schema 2 a store knew only what was allocatable in all, which is priced as nodes with no label.
        for (stretch, period) in till.stretches.clone().into_iter().enumerate() {
            for cluster in view.store.coverage(period)? {
                let is_wanted = filter.environment.as_ref().is_none_or(|name| *name == cluster.environment);
                let book = books.get_mut(&cluster.cluster).filter(|_| is_wanted);
                let Some((book, allocatable)) = book.zip(cluster.allocatable) else { continue };
                let hours = cluster.runs.iter().map(|run| run.minutes()).sum::<i64>() as f64 / 60.0;
                let recorded = book.recorded.get_or_insert_default().get(&stretch).copied().unwrap_or_default();
                let all = [(CPU, allocatable.cores * hours), (MEMORY, allocatable.bytes / GIB * hours)];
                for ((resource, all), recorded) in
                    all.into_iter().zip(recorded).filter(|((_, all), part)| all * 0.9999 > *part)
                {
                    let mut totals = Totals::default();
                    totals.requested.cores = (all - recorded) * 3600.0;
                    let (place, item) = (Place::default(), Item::offered(resource, ""));
                    book.enter(&mut till, &Group { place, time: Some(period.from), item, totals }, false);
                }
            }
        }
        Ok(Self(books))
    }

    pub(crate) fn bill(&self, calendar: &Calendar) -> Bill {
        let bills = self.0.iter().map(|(cluster, book)| book.bill(calendar.fill(cluster, calendar.period)));
        bills.fold(Bill::default(), |sum, more| Bill {
            nodes: sum.nodes + more.nodes,
            allocated: sum.allocated + more.allocated,
            idle: sum.idle + more.idle,
            other: sum.other + more.other,
            shared: sum.shared + more.shared,
        })
    }

    /// For each cluster that has anything to spread over: the part of its own cost that a line gets on top.
    pub(crate) fn surcharges(&self) -> BTreeMap<String, f64> {
        let surcharge = |(cluster, book): (&String, &Book)| {
            let Bill { allocated, idle, other, shared, .. } = book.bill(1.0);
            let bearers = allocated + other - shared;
            (bearers > 1e-9 * shared).then(|| (cluster.clone(), (idle + shared) / bearers))
        };
        self.0.iter().filter_map(surcharge).collect()
    }

    pub(crate) fn notes(&self) -> impl Iterator<Item = String> {
        let unknown = self.0.iter().filter(|(_, book)| !book.knows_nodes());
        unknown.map(|(cluster, _)| format!("The nodes of {cluster} are not known, so its idle capacity is left out."))
    }
}
