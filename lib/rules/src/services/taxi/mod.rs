//! Taxi: a CPU quota that follows demand, and priorities by tariff.

mod admission;
pub(crate) mod class;
mod declaration;
mod demand;

pub use admission::Usage;
pub use class::{PriorityClass, PriorityClasses};
pub use demand::{Demand, Funding, Queue, Rider};

use std::sync::Arc;
use std::time::Duration;

use crds::policy::{DemandScope, TaxiStatus};

use crate::admission::{View, fact};
use crate::duration::{self, HOUR};
use crate::installation::Installation;
use crate::policy::{InField, Invalid, Policy};
use crate::quantity::Millicores;

#[derive(Clone, Debug, Default)]
pub struct Known {
    pub priority_classes: Arc<PriorityClasses>,
    /// In audit mode, where there is no quota: how the namespace stands against the one that it would have.
    pub would_be_quota: Option<Usage>,
    pub funded: Option<Funding>,
}

fact!(Known);

#[derive(Clone, Debug)]
pub struct Settings {
    pub base: Millicores,
    pub floor: Millicores,
    pub scope: DemandScope,
    pub pending_after: Duration,
    pub default_request: Millicores,
    /// What a full jam adds to the surge, in thousandths. It keeps the quota in integers.
    steepness: u64,
}

impl Settings {
    fn read(spec: &crds::policy::Taxi, installation: &Installation) -> Result<Self, Invalid> {
        let asked: Millicores = spec.base.0.parse().in_field("taxi.base")?;
        let floor: Millicores = spec.floor.0.parse().in_field("taxi.floor")?;
        if floor > asked {
            return Err(Invalid::new("taxi.floor", format!("{floor} is above the base of {asked}")));
        }
        if !(1.0..=100.0).contains(&spec.max_surge) {
            return Err(Invalid::new("taxi.maxSurge", format!("{} is not between 1 and 100", spec.max_surge)));
        }
        // The cap may have been lowered since the policy was admitted.
        let base = installation.max_taxi_base.map_or(asked, |cap| asked.min(cap));
        Ok(Self {
            base,
            floor: floor.min(base),
            scope: spec.demand,
            pending_after: duration::parse(&spec.pending_after, Duration::ZERO..=HOUR).in_field("taxi.pendingAfter")?,
            default_request: spec.default_request.0.parse().in_field("taxi.defaultRequest")?,
            steepness: ((spec.max_surge - 1.0) * 1000.0).round() as u64,
        })
    }

    /// The surge as a fraction.
    fn surge(&self, demand: Demand) -> (u128, u128) {
        let calm = 1000 * u128::from(demand.total.max(1));
        (calm + u128::from(self.steepness) * u128::from(demand.pending), calm)
    }

    /// The CPU that the namespace may request at the given demand.
    pub fn quota(&self, bonus: Millicores, demand: Demand) -> Millicores {
        let (numerator, denominator) = self.surge(demand);
        let calm = demand.funded.map_or(self.base, |funded| funded.base) + bonus;
        // A surge must not deepen an outage, so it leaves room to replace what ran before it.
        let floor = self.floor.max(with_headroom(demand.established).min(calm));
        let floor = demand.funded.map_or(floor, |funded| floor.max(funded.needed));
        Millicores((u128::from(calm.0) * denominator / numerator) as u64).max(floor)
    }

    pub fn status(&self, bonus: Millicores, demand: Demand) -> TaxiStatus {
        let (numerator, denominator) = self.surge(demand);
        let mut status = TaxiStatus::default();
        status.base = demand.funded.map_or(self.base, |funded| funded.base).to_string();
        status.bonus = (bonus.0 > 0).then(|| bonus.to_string());
        status.quota = self.quota(bonus, demand).to_string();
        status.surge = format!("{:.2}", numerator as f64 / denominator as f64);
        status.jam = demand.jam().into();
        status.pending = demand.pending.into();
        status.total = (demand.pending > 0).then_some(demand.total.into());
        status
    }
}

fn with_headroom(requested: Millicores) -> Millicores {
    requested + Millicores(requested.0.div_ceil(4))
}

/// What the other services may count on in a namespace where Taxi is on.
pub(crate) struct Terms {
    pub(crate) default_request: Millicores,
    /// In a full jam, with no bonus.
    pub(crate) least_quota: Millicores,
}

pub(crate) fn terms(view: &View) -> Option<Terms> {
    let settings = view.valid_policy()?.of::<Settings>()?;
    let funded = view.fact::<Known>().funded;
    let least_quota = settings.quota(Millicores(0), Demand { pending: 1, total: 1, funded, ..Demand::default() });
    Some(Terms { default_request: settings.default_request, least_quota })
}

pub(crate) fn own_base(policy: &Policy) -> Option<Millicores> {
    policy.of::<Settings>().map(|settings| settings.base)
}

/// The base within the chart's cap, whether or not Taxi is on.
pub(crate) fn base(spec: &crds::policy::Taxi, installation: &Installation) -> Result<Millicores, Invalid> {
    Settings::read(spec, installation).map(|settings| settings.base)
}

/// The base and the floor for a namespace that requests this much, where its owner has not chosen them.
pub fn starting_terms(
    requested: Millicores,
    floor: Option<Millicores>,
    base: Option<Millicores>,
) -> (Millicores, Millicores) {
    let floor = floor.unwrap_or(with_headroom(requested));
    let base = base.unwrap_or_else(|| Millicores(4000).max(floor + floor));
    (base, floor.min(base))
}

#[cfg(test)]
mod tests;
