//! What each unit has requested and cost in a quarter so far.

use std::collections::BTreeMap;

use api::meter::{Dimension, Place, Quarter};

use crate::report::View;
use crate::report::cost::Till;
use crate::report::forecast::minutes_of;
use crate::report::series::together;
use crate::store::{Result, Totals};
use crate::time::Period;

#[derive(Default)]
pub(super) struct Spending {
    /// In RV: the mean so far, and what that comes to over the whole quarter.
    pub(super) mean: Option<f64>,
    pub(super) spent: Option<f64>,
    pub(super) measured: f64,
    pub(super) cost: Option<f64>,
    /// What CPU and memory cost in the measured minutes, and their RV over the whole quarter.
    rv_cost: Option<f64>,
    rv: f64,
}

fn add(sum: &mut Option<f64>, more: f64) {
    *sum.get_or_insert(0.0) += more;
}

impl Spending {
    /// By unit.
    pub(super) fn read(view: View, quarter: Quarter) -> Result<BTreeMap<String, Self>> {
        let whole = minutes_of(quarter);
        let so_far = whole.within(Period { to: view.now, ..whole });
        let mut units = BTreeMap::new();
        if so_far.is_empty() {
            return Ok(units);
        }
        let everywhere = Place::default();
        let query = view.itemised(view.query(so_far, &everywhere, &[Dimension::Unit, Dimension::Cluster], None)?);
        let calendar = view.calendar(query.selection.period, &everywhere)?;
        let mut till = Till::new(view.pricing, query.selection.period);
        together(view.store, &query, 2, &mut |groups| {
            let [unit, cluster] =
                [&groups[0].place.unit, &groups[0].place.cluster].map(|name| name.as_deref().unwrap_or_default());
            let own = units.entry(unit.to_owned()).or_insert(Self { measured: 1.0, ..Self::default() });
            let (mut totals, fill) = (Totals::default(), calendar.fill(cluster, so_far));
            for group in groups {
                let costs = till.parts(group).filter_map(|part| part.cost()).reduce(|a, b| a + b);
                costs.into_iter().for_each(|cost| add(&mut own.cost, cost * fill));
                if group.item.resource.is_empty() {
                    costs.into_iter().for_each(|cost| add(&mut own.rv_cost, cost));
                    totals += group.totals;
                }
            }
            let covered = calendar.period.minutes() as f64 / so_far.minutes() as f64;
            own.measured = own.measured.min(calendar.share(cluster) * covered);
            own.rv += totals.charged().volume().rv / 60.0 / whole.minutes() as f64;
            if let Some(requested) = calendar.means(cluster, so_far, &totals).requested {
                let rv = requested.volume().rv;
                add(&mut own.mean, rv);
                add(&mut own.spent, rv * so_far.minutes() as f64 / whole.minutes() as f64);
            }
        })?;
        Ok(units)
    }

    /// What so much RV costs for the quarter, at the unit's prices so far.
    pub(super) fn cost_of(&self, rv: f64) -> Option<f64> {
        self.rv_cost.filter(|_| self.rv > 0.0).map(|cost| rv * cost / self.rv)
    }
}
