//! Works out what a unit's budget leaves to one of its namespaces.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use crds::policy::{Allowance, Peak};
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
}

fn thousandths(amount: f64) -> f64 {
    (amount * 1000.0).round() / 1000.0
}

fn peak(old: Option<&Peak>, amount: f64, now: Timestamp) -> Peak {
    let higher = old.filter(|old| old.amount > amount && old.until.as_ref().is_none_or(|until| until.0 > now));
    let mut peak = higher.cloned().unwrap_or_default();
    match higher {
        // A stored time has no fraction of a second.
        Some(_) => peak.until = peak.until.or(Timestamp::from_second((now + MEMORY).as_second()).ok().map(Time)),
        None => peak.amount = amount,
    }
    peak
}

pub fn reckon(
    old: &Allowance,
    ground: Ground,
    policy: &Policy,
    installation: &Installation,
    now: Timestamp,
) -> Allowance {
    let footprints: BTreeMap<&str, Footprint> = ground.own.footprints().collect();
    let mut new = Allowance::default();
    new.rv = ground.approved.map(|approved| thousandths((approved - ground.elsewhere).max(0.0)));

    let lasting = footprints.iter().filter(|(_, footprint)| footprint.lasts).map(|(name, _)| *name);
    let peak_of = |name: &str| {
        let amount = thousandths(footprints.get(name).map_or(0.0, Footprint::rv));
        Some((name.to_owned(), peak(old.peaks.get(name), amount, now))).filter(|(_, peak)| peak.amount > 0.0)
    };
    let peaks: BTreeMap<_, _> = lasting.chain(old.peaks.keys().map(String::as_str)).filter_map(peak_of).collect();
    let mut peaks = Vec::from_iter(peaks);
    peaks.sort_by(|(_, a), (_, b)| b.amount.total_cmp(&a.amount));
    new.peaks = peaks.into_iter().take(MAX_PEAKS).collect();

    if let Some(own) = taxi::own_base(policy).map(|base| base.0 as f64) {
        let memory_rv: f64 = footprints.values().map(|footprint| footprint.rv() - footprint.cores).sum();
        let funded = new.rv.map(|rv| ((rv - memory_rv) * 1000.0).max(0.0).round());
        // Every pod must be replaceable and every rollout have its surge. But a template is anybody's to write, so that
        // lifts the base no higher than a surge can need, or than it has been before.
        let needed = footprints.values().map(|footprint| (footprint.cores_at_most * 1000.0).round()).sum::<f64>();
        let highest = peak(old.highest_base.as_ref(), own.max(old.base_millicores.unwrap_or(0) as f64), now).amount;
        let base = funded.unwrap_or(own).max(needed.min(highest.max(2.0 * funded.unwrap_or(0.0))));
        let base = installation.max_taxi_base.map_or(base, |cap| base.min(cap.0 as f64));
        new.base_millicores = Some(base as i64);
        new.highest_base = Some(peak(old.highest_base.as_ref(), base, now));
    }
    new.unit = ground.unit;
    new
}
