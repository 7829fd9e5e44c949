//! Plus: each pod that becomes Ready earns a point, and points buy quota.
//!
//! A pod is credited and noted in one conditional write of the ledger. It is then marked with a condition, and only
//! then is the note dropped. At every instant a credited pod is noted or marked, so none is credited twice, and the
//! ledger does not grow with the number of pods.

pub(crate) mod admission;
mod ledger;

pub use ledger::{Declined, Ledger, Receipt};

use crds::names::PLUS_EARNED;

use crate::installation::Installation;
use crate::pod::Pod;
use crate::policy::{InField, Invalid};
use crate::quantity::Millicores;

#[derive(Clone, Copy, Debug)]
pub struct Settings {
    pub point_value: Millicores,
    /// The most that the bonus can be.
    pub cap: Millicores,
}

impl Settings {
    pub(crate) fn parse(
        spec: &crds::policy::Plus,
        base: Millicores,
        installation: &Installation,
    ) -> Result<Self, Invalid> {
        match spec.point_value.0.parse().in_field("plus.pointValue")? {
            Millicores(0) => Err(Invalid::new("plus.pointValue", "a point must be worth at least 1m")),
            point_value => Ok(Self { point_value, cap: installation.max_plus_bonus.unwrap_or(base) }),
        }
    }
}

/// Whether the pod may still earn its point. Lavka's never do, as there is one for each node.
pub fn can_earn(pod: &Pod) -> bool {
    pod.condition(PLUS_EARNED).is_none() && !crate::lavka::is_shelf(pod)
}
