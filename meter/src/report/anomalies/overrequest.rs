//! Requests far above the busiest hour of the last week.

use super::Finding;
use super::hours::{DAY, Hours, Resource, WEEK, duration};
use crate::report::series::known;

/// Sizing requests twice the usual use, and must not be reported for it.
const FACTOR: f64 = 3.0;
/// The same while the history may hold nothing but a weekend.
const FACTOR_AT_FIRST: f64 = 10.0;
const AT_FIRST: usize = 3 * DAY;
const LEAST_RV: f64 = 0.25;

pub(super) fn find(hours: &Hours, resource: Resource) -> Option<Finding> {
    let requested = resource.of(hours.latest()?.requested?);
    let used = hours.used_by_each(resource);
    let first = used.len().saturating_sub(WEEK);
    let peak = known(&used[first..]).reduce(f64::max)?;
    // Counted in days that have a measurement, so that a gap is no history and a nightly job has some.
    let days = used[first..].rchunks(DAY).filter(|day| known(day).next().is_some()).count();
    let factor = if days * DAY > AT_FIRST { FACTOR } else { FACTOR_AT_FIRST };
    let stake = resource.amount((requested - peak) * hours.pods);
    (requested >= factor * peak && stake.volume().rv >= LEAST_RV).then(|| {
        let evidence = format!(
            "Each pod's {} request is {}, and its busiest hour in {} used {}.",
            resource.name(),
            resource.show(requested),
            duration(used.len() - first),
            resource.show(peak)
        );
        Finding { since: None, stake, evidence }
    })
}
