//! Works out what a unit's budget leaves to one of its namespaces.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use crds::floor::AppliedFloor;
use crds::policy::{Allowance, Mode, Peak, Service};
use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;

use crate::installation::Installation;
use crate::policy::Policy;
use crate::services::sizing::{Footprint, Neighbours};
use crate::services::taxi;

const MEMORY: Duration = Duration::from_secs(7 * 24 * 3600);
/// The status must stay far below the size of an object. The smallest are forgotten first.
const MAX_PEAKS: usize = 2000;

#[derive(Default)]
pub struct Ground {
    pub unit: Option<String>,
    /// For the present quarter. Absent where nothing is approved.
    pub approved: Option<f64>,
    pub own: Arc<Neighbours>,
    /// The RV of the unit's other namespaces.
    pub elsewhere: f64,
    pub floors: Vec<AppliedFloor>,
}

fn thousandths(amount: f64) -> f64 {
    (amount * 1000.0).round() / 1000.0
}

fn peak(old: Option<&Peak>, amount: f64, now: Timestamp) -> Peak {
    let mut peak = Peak::default();
    (peak.amount, peak.latest) = (amount, amount);
    // A stored time has no fraction of a second.
    let week = Timestamp::from_second((now + MEMORY).as_second()).ok().map(Time);
    match old {
        Some(old) if amount < old.latest => (peak.amount, peak.until) = (old.amount, week),
        Some(old) if amount < old.amount && old.until.as_ref().is_some_and(|until| until.0 > now) => {
            (peak.amount, peak.until) = (old.amount, old.until.clone());
        }
        _ => {}
    }
    peak
}

/// Under a floor that enforces Taxi, a budget sets the base only if a floor enforces that too.
fn may_set_base(floors: &[AppliedFloor]) -> bool {
    let enforce =
        |service| floors.iter().any(|one| one.spec.mode == Mode::Enforce && one.spec.services().contains(&service));
    enforce(Service::Budget) || !enforce(Service::Taxi)
}

/// Nothing once the budget is off and has left nothing behind.
pub fn reckon(
    old: &Allowance,
    ground: Ground,
    policy: &Policy,
    installation: &Installation,
    now: Timestamp,
) -> Option<Allowance> {
    let footprints: BTreeMap<&str, Footprint> = ground.own.footprints().collect();
    let (mut new, is_on) = (Allowance::default(), policy.is_on(Service::Budget));
    new.rv = ground.approved.filter(|_| is_on).map(|approved| thousandths((approved - ground.elsewhere).max(0.0)));

    let lasting = footprints.iter().filter(|(_, footprint)| footprint.lasts).map(|(name, _)| *name);
    let peak_of = |name: &str| {
        let amount = thousandths(footprints.get(name).map_or(0.0, Footprint::rv));
        Some((name.to_owned(), peak(old.peaks.get(name), amount, now))).filter(|(_, peak)| peak.amount > 0.0)
    };
    let peaks: BTreeMap<_, _> = lasting.chain(old.peaks.keys().map(String::as_str)).filter_map(peak_of).collect();
    let mut peaks = Vec::from_iter(peaks);
    peaks.sort_by(|(_, a), (_, b)| b.amount.total_cmp(&a.amount));
    new.peaks = peaks.into_iter().take(MAX_PEAKS).collect();

    if let Some(own) = taxi::own_base(policy).filter(|_| may_set_base(&ground.floors)).map(|base| base.0 as f64) {
        let memory_rv: f64 = footprints.values().map(|footprint| footprint.rv() - footprint.cores).sum();
        let funded =
            new.rv.filter(|_| !policy.audits(Service::Budget)).map(|rv| ((rv - memory_rv) * 1000.0).max(0.0).round());
        let needed = footprints.values().map(|footprint| (footprint.cores_at_most * 1000.0).round()).sum::<f64>();
        let (needed, before) = (peak(old.needed.as_ref(), needed, now), old.base_millicores.unwrap_or(0) as f64);
        // Every pod must be replaceable and every rollout have its surge. But a template is anybody's to write, so that
        // lifts the base no higher than a surge can need, or than it has been.
        let base = match funded {
            Some(funded) => Some(funded.max(needed.amount.min(before.max(own).max(2.0 * funded)))),
            None => Some(needed.amount.min(before)).filter(|base| *base > own),
        };
        let cap = installation.max_taxi_base.map_or(f64::MAX, |cap| cap.0 as f64);
        (new.base_millicores, new.needed) = (base.map(|base| base.min(cap) as i64), Some(needed));
    }
    new.unit = ground.unit;
    (is_on || new.base_millicores.is_some()).then_some(new)
}
