//! When the line through a cluster's requests meets what its nodes offer now.

use api::meter::{Capacity, Volume};
use prices::{CPU, MEMORY};

use super::history::Clusters;
use super::trend;
use crate::report::View;
use crate::store::Result;
use crate::time::{DAY, Minute, Period};

/// A cluster that has not been measured for a day is left out.
pub(super) fn of(view: View, history: &Clusters, quarter: Period) -> Result<Vec<Capacity>> {
    let coverage = view.store.coverage(Period::ending(view.now, DAY))?;
    let capacity = |(cluster, days): (&str, [Vec<Option<f64>>; 2])| {
        let allocatable = coverage.iter().find(|one| one.cluster == cluster)?.allocatable?;
        let levels = [allocatable.cores, allocatable.bytes];
        let means = days.each_ref().map(|days| Some(trend::estimate(days, history.end, quarter)?.rv));
        let ends = [0, 1].map(|at| trend::reaches(&days[at], history.end, levels[at]));
        let over = (0..2).filter(|at| means[*at] > Some(levels[*at]));
        Some(Capacity {
            cluster: cluster.into(),
            allocatable: allocatable.volume(),
            requested: means[0].zip(means[1]).map(|(cores, bytes)| Volume::new(cores, bytes)),
            runs_out: ends.into_iter().flatten().min().map(Minute::start),
            overcommitted: over.map(|at| [CPU, MEMORY][at].into()).collect(),
        })
    };
    Ok(history.requested().filter_map(capacity).collect())
}
