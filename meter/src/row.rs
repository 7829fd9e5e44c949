//! What a source gives, and a store keeps.

use std::ops::AddAssign;
use std::sync::Arc;

use api::meter::Volume;

use crate::time::{Minute, Period};

/// The unit of a namespace that has no label and is not in the configuration's map.
pub const UNASSIGNED: &str = "unassigned";
pub const GIB: f64 = (1 << 30) as f64;

/// Any other is a source's fault, and would drown the sums that it is added to.
pub fn is_figure(figure: f64) -> bool {
    (0.0..=1e18).contains(&figure)
}

/// Whose a row is, within its cluster.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Series {
    pub unit: String,
    pub namespace: String,
    /// The bare name of the Deployment, CronJob or other top controller, or of a pod that has none.
    pub workload: String,
    pub item: Item,
    pub pod: String,
    pub container: String,
    pub node: String,
}

/// What a row is of, and what its price may depend on.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Item {
    /// Empty for a container's CPU and memory. A row of anything else has its quantity in the place of requested cores.
    pub resource: String,
    /// See `prices::class`.
    pub class: String,
}

/// Starts the resource of what a cluster's nodes offer. Such a row is in no namespace.
const OFFERED: &str = "nodes:";
/// One is offered in each minute in which the nodes, the volumes and the load balancers are known.
pub const STOCK_TAKEN: &str = "stock taken";

impl Item {
    pub fn offered(resource: &str, class: &str) -> Self {
        Self { resource: format!("{OFFERED}{resource}"), class: class.into() }
    }

    pub fn offer(&self) -> Option<&str> {
        self.resource.strip_prefix(OFFERED)
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Amount {
    pub cores: f64,
    pub bytes: f64,
}

impl Amount {
    pub fn times(self, factor: f64) -> Self {
        Self { cores: self.cores * factor, bytes: self.bytes * factor }
    }

    pub fn zip(self, other: Self, join: fn(f64, f64) -> f64) -> Self {
        Self { cores: join(self.cores, other.cores), bytes: join(self.bytes, other.bytes) }
    }

    pub fn volume(self) -> Volume {
        Volume::new(self.cores, self.bytes)
    }
}

impl AddAssign for Amount {
    fn add_assign(&mut self, other: Self) {
        self.cores += other.cores;
        self.bytes += other.bytes;
    }
}

/// One container in one minute. A batch has one row at most for each series and minute.
#[derive(Clone, Debug, PartialEq)]
pub struct Row {
    pub minute: Minute,
    pub series: Arc<Series>,
    /// For how long it ran, from 1 to 60.
    pub seconds: u8,
    /// Means while it ran. Each is absent where the source does not know it. No request at all is a request of zero.
    pub used: Option<Amount>,
    pub requested: Option<Amount>,
    /// On exactly one of a pod's rows in each minute, which is one that ran the longest.
    pub pod: Option<Traffic>,
    /// The limit, in bytes, at which it was killed for memory in this minute.
    pub killed_at: Option<f64>,
}

impl Row {
    /// So many of something other than a container's CPU and memory.
    pub fn holding(minute: Minute, series: Series, seconds: u8, quantity: f64) -> Self {
        let requested = Some(Amount { cores: quantity, bytes: 0.0 });
        Self { minute, series: Arc::new(series), seconds, used: None, requested, pod: None, killed_at: None }
    }
}

/// Bytes in the minute.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Traffic {
    pub sent: f64,
    pub received: f64,
}

/// A minute in which a cluster was measured. Any other minute is a gap.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Measured {
    pub minute: Minute,
    pub allocatable: Option<Amount>,
}

/// What one source knows of a period.
#[derive(Clone, Debug)]
pub struct Batch {
    pub environment: String,
    pub cluster: String,
    pub period: Period,
    /// In order. Each row's minute is among these.
    pub measured: Vec<Measured>,
    pub rows: Vec<Row>,
}
