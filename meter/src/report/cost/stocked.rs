//! For how long more than containers' CPU and memory was known. It was not before schema 2, and is not while
//! kube-state-metrics is away.

use std::collections::BTreeMap;

use api::meter::{Dimension, Place, Scope};

use crate::report::View;
use crate::report::calendar::Calendar;
use crate::row::STOCK_TAKEN;
use crate::store::Result;
use crate::time::Period;

/// Minutes, by cluster.
#[derive(Default)]
pub(crate) struct Stocked(BTreeMap<String, f64>);

impl Stocked {
    /// It tells a caller no more than the gaps do, so it is read beyond their scope.
    pub(crate) fn read(view: View<'_>, period: Period) -> Result<Self> {
        let (all, mut stocked) = (View { scope: &Scope::Everything, ..view }, Self::default());
        let nobodys = Place { namespace: Some(String::new()), workload: Some(String::new()), ..Place::default() };
        view.store.totals(&all.itemised(all.query(period, &nobodys, &[Dimension::Cluster], None)?), &mut |group| {
            if group.item.offer() == Some(STOCK_TAKEN) {
                *stocked.0.entry(group.place.cluster.unwrap_or_default()).or_default() += group.totals.seconds / 60.0;
            }
        })?;
        Ok(stocked)
    }

    pub(crate) fn minutes(&self, cluster: &str) -> Option<f64> {
        self.0.get(cluster).copied()
    }

    pub(crate) fn notes<'a>(&'a self, calendar: &'a Calendar) -> impl Iterator<Item = String> + 'a {
        calendar.clusters().filter_map(|one| {
            let (cluster, measured) = (&one.cluster, calendar.measured(&one.cluster, calendar.period) as f64);
            let share = self.minutes(cluster).unwrap_or(0.0) / measured;
            (share < 0.99).then(|| {
                format!(
                    "Volumes, load balancers and GPUs are not known for {:.0}% of the measured time in {cluster}, and the \
                     cost leaves that out.",
                    (1.0 - share) * 100.0
                )
            })
        })
    }
}
