//! Reads a report's lines. The store's groups go by, and only the largest lines are kept.

use api::meter::{AskUsage, Dimension, Order, Place};

use super::sums::{Basis, Sums};
use crate::report::calendar::{Calendar, Means};
use crate::report::cost::Till;
use crate::report::{View, both};
use crate::store::{Query, Result};

/// So many of the longest names fit in one of ClickHouse's parameters.
const MOST_NAMED: usize = 400;

/// The largest lines so far.
pub(super) struct Largest<'a> {
    calendar: &'a Calendar,
    limit: usize,
    order: Option<Order>,
    is_priced: bool,
    /// With their sizes.
    pub(super) kept: Vec<(f64, Means, Sums)>,
    pub(super) count: usize,
    pub(super) total: Means,
}

impl Largest<'_> {
    fn offer(&mut self, sums: Sums) {
        let means = sums.means(self.calendar);
        let volumes = [means.used, means.requested, means.wasted].map(|amount| Some(amount?.volume()));
        let size = Order::size(self.order, self.is_priced, volumes, || sums.cost(self.calendar));
        self.count += 1;
        self.total += means;
        self.kept.push((size, means, sums));
        if self.kept.len() > 2 * self.limit {
            self.trim();
        }
    }

    fn trim(&mut self) {
        self.kept.sort_by(|(one, ..), (other, ..)| other.total_cmp(one));
        self.kept.truncate(self.limit);
    }
}

pub(super) struct Lines<'a> {
    pub(super) largest: Largest<'a>,
    pub(super) all: Sums,
    pub(super) notes: Vec<String>,
}

/// What the store must tell apart, for lines of this key.
pub(super) fn dimensions(key: &[Dimension], ask: &AskUsage) -> Vec<Dimension> {
    let besides = [Dimension::Cluster].into_iter().chain(ask.spread.then_some(Dimension::Namespace));
    key.iter().copied().chain(besides.filter(|dimension| !key.contains(dimension))).collect()
}

pub(super) struct Reader<'a> {
    pub(super) view: View<'a>,
    pub(super) ask: &'a AskUsage,
    pub(super) query: &'a Query,
    pub(super) basis: &'a Basis<'a>,
    pub(super) limit: usize,
}

impl<'a> Reader<'a> {
    /// `meanwhile` is another question to the store.
    pub(super) fn read<T: Send>(
        &self,
        by: Dimension,
        meanwhile: impl FnOnce() -> Result<T> + Send,
    ) -> Result<(T, Lines<'a>)> {
        let (query, may_be_many) = (self.query, matches!(by, Dimension::Namespace | Dimension::Workload));
        if !may_be_many || query.step.is_none() || self.limit > MOST_NAMED {
            return both(meanwhile, || self.gather(query, by.key()));
        }
        // Thousands of lines are ranked far sooner without their steps, which are then read for the largest alone.
        let largest = || {
            let ranked = self.gather(&Query { step: None, ..query.clone() }, by.key())?.largest;
            let names = ranked.kept.iter().filter_map(|(.., sums)| sums.place.get(by).map(str::to_owned));
            let mut narrow = query.clone();
            narrow.selection.among = Some((by, names.collect()));
            Ok(Largest { kept: self.gather(&narrow, by.key())?.largest.kept, ..ranked })
        };
        let total = || self.gather(&Query { by: dimensions(&[], self.ask), ..query.clone() }, &[]);
        let ((other, total), largest) = both(|| Ok((meanwhile()?, total()?)), largest)?;
        Ok((other, Lines { largest, ..total }))
    }

    fn gather(&self, query: &Query, key: &[Dimension]) -> Result<Lines<'a>> {
        let Self { view, basis, limit, .. } = *self;
        let (calendar, order, is_priced) = (basis.calendar, self.ask.order, view.pricing.list.is_some());
        let mut largest =
            Largest { calendar, limit, order, is_priced, kept: Vec::new(), count: 0, total: Means::default() };
        let (mut line, mut all) = (None::<Sums>, Sums::default());
        let mut till = Till::new(view.pricing, query.selection.period);
        if !calendar.period.is_empty() {
            view.store.totals(query, &mut |group| {
                if group.item.offer().is_some() {
                    return;
                }
                let differs = |line: &mut Sums| key.iter().any(|name| line.place.get(*name) != group.place.get(*name));
                line.take_if(differs).into_iter().for_each(|finished| largest.offer(finished));
                let line = line.get_or_insert_with(|| {
                    let mut place = Place::default();
                    key.iter().for_each(|name| place.set(*name, group.place.get(*name).map(str::to_owned)));
                    Sums::of(place)
                });
                let is_shared = group.place.namespace.as_ref().is_some_and(|name| view.pricing.shared.contains(name));
                [line, &mut all].into_iter().for_each(|sums| sums.add(&group, is_shared, &mut till, basis));
            })?;
        }
        line.into_iter().for_each(|last| largest.offer(last));
        largest.trim();
        Ok(Lines { largest, all, notes: till.notes() })
    }
}
