//! What each workload pays for a core and a GiB, on the nodes that it has lately run on.

use std::collections::BTreeMap;

use api::meter::{Dimension, Place, Step, Volume};
use prices::HOURS_A_MONTH;

use super::Till;
use crate::report::View;
use crate::store::Result;
use crate::time::{DAY, HOUR, Period};

/// For cores and for GiB: the sum of each price times its seconds, and those seconds.
#[derive(Default)]
pub(crate) struct Rates(BTreeMap<Place, [[f64; 2]; 2]>);

impl Rates {
    pub(crate) fn read(view: View<'_>, filter: &Place) -> Result<Self> {
        let mut rates = Self::default();
        if view.pricing.list.is_none() {
            return Ok(rates);
        }
        let period = Period::ending(view.now.floor(Step::Hour) + HOUR, 2 * DAY);
        let by = [Dimension::Cluster, Dimension::Namespace, Dimension::Workload];
        let mut till = Till::new(view.pricing, Period::starting(view.now, 1));
        view.store.totals(&view.itemised(view.query(period, filter, &by, None)?), &mut |group| {
            if group.item.resource.is_empty() {
                for ([sum, seconds], part) in
                    rates.0.entry(group.place.clone()).or_default().iter_mut().zip(till.parts(&group))
                {
                    let Some(hourly) = part.hourly else { continue };
                    *sum += hourly * group.totals.seconds;
                    *seconds += group.totals.seconds;
                }
            }
        })?;
        Ok(rates)
    }

    pub(crate) fn monthly(&self, place: &Place, volume: Volume) -> Option<f64> {
        let Place { cluster, namespace, workload, .. } = place.clone();
        let rates = self.0.get(&Place { cluster, namespace, workload, ..Place::default() })?;
        let parts = rates.iter().zip([volume.cores, volume.memory_gib]).filter(|(_, amount)| *amount > 0.0);
        parts.map(|([sum, seconds], amount)| (*seconds > 0.0).then(|| amount * sum / seconds * HOURS_A_MONTH)).sum()
    }
}
