//! Prices, and what they make of the figures. With no price list there is none of this.

use std::collections::BTreeMap;

use jiff::Timestamp;
use prices::PriceList;
use serde::{Deserialize, Serialize};

use super::{Gap, Place, Question};

pub const MAX_CHARGES: usize = 50_000;

/// A sum over the period, of what has a price.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Cost {
    /// The resources and `spread` together.
    pub total: f64,
    pub resources: BTreeMap<String, f64>,
    /// Its part of idle capacity and shared namespaces, less what it has handed on as one of those.
    pub spread: f64,
    /// What was requested of CPU and memory, and not used.
    pub wasted: f64,
}

/// Where the money of whole clusters went. `allocated` and `idle` add up to `nodes`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Bill {
    pub nodes: f64,
    pub allocated: f64,
    pub idle: f64,
    /// Volumes and load balancers.
    pub other: f64,
    /// The part of `allocated` and `other` that is the shared namespaces'.
    pub shared: f64,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct AskPrices {}

impl Question for AskPrices {
    const ROUTE: &str = "prices";
    type Answer = Prices;
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Prices {
    pub list: Option<PriceList>,
    /// Why the list that the meter was given is not in force.
    pub fault: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct AskCharges {
    /// Any time in a calendar month of UTC.
    pub month: Timestamp,
    #[serde(default)]
    pub filter: Place,
}

impl Question for AskCharges {
    const ROUTE: &str = "charges";
    type Answer = Charges;

    fn namespace(&self) -> Option<&str> {
        self.filter.namespace.as_deref()
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Charges {
    pub currency: String,
    /// The month.
    pub from: Timestamp,
    pub to: Timestamp,
    pub charges: Vec<Charge>,
    pub unpriced: Vec<String>,
    pub partial: bool,
    pub gaps: Vec<Gap>,
}

/// One resource of one workload in one cluster, at one price.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Charge {
    /// Idle capacity has only its cluster.
    pub place: Place,
    pub resource: String,
    pub from: Timestamp,
    pub to: Timestamp,
    /// Of one core, GiB or piece.
    pub hours: f64,
    pub hourly: f64,
}
