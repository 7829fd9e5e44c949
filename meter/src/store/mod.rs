//! Keeps minute rows and their rollups. Both stores pass one contract suite.

mod batch;
pub mod clickhouse;
mod config;
mod coverage;
pub mod embedded;
mod plan;
pub mod retention;
mod sums;

use std::collections::BTreeMap;
use std::ops::AddAssign;

use api::meter::{Dimension, Place, Profile, Step};

pub use self::config::Config;
pub use self::retention::{Retention, Terms};
use crate::row::{Amount, Batch, Item};
use crate::time::{Minute, Period};

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The question or the batch is at fault.
    #[error("{0}")]
    Refused(String),
    #[error("{0}")]
    Failed(String),
}

/// Which rows count.
#[derive(Clone, Debug)]
pub struct Selection {
    pub period: Period,
    pub filter: Place,
    /// Only these, each from this minute. A rollup that starts earlier is left out whole.
    pub namespaces: Option<BTreeMap<String, Minute>>,
    /// Only these namespaces, or workloads.
    pub among: Option<(Dimension, Vec<String>)>,
}

impl Selection {
    /// The namespaces that count only from some time in the period, or after it.
    fn latecomers(&self) -> impl Iterator<Item = (&String, Minute)> {
        let all = self.namespaces.iter().flatten().map(|(name, since)| (name, *since));
        all.filter(|(name, since)| {
            *since > self.period.from && self.filter.namespace.as_ref().is_none_or(|only| only == *name)
        })
    }
}

#[derive(Clone, Debug)]
pub struct Query {
    pub selection: Selection,
    /// Each at most once.
    pub by: Vec<Dimension>,
    pub step: Option<Step>,
    /// Also read what is not a container's CPU and memory, and give each item a group of its own.
    pub is_itemised: bool,
    /// Without a step, groups are split at these midnights, which are in order.
    pub cuts: Vec<Minute>,
}

impl Query {
    pub fn new(selection: Selection, by: Vec<Dimension>, step: Option<Step>) -> Self {
        Self { selection, by, step, is_itemised: false, cuts: Vec::new() }
    }

    /// The time of the group that a row of this time is in.
    pub fn bucket(&self, time: Minute) -> Option<Minute> {
        let cut = || self.cuts.iter().copied().rfind(|cut| *cut <= time).unwrap_or_default();
        self.step.map(|step| time.floor(step)).or_else(|| (!self.cuts.is_empty()).then(cut))
    }

    /// The columns that tell its groups apart, in their order.
    fn key(&self, time: &'static str) -> Vec<&'static str> {
        let items: &[&str] = if self.is_itemised { &["resource", "class"] } else { &[] };
        self.by.iter().map(|dimension| dimension.name()).chain([time]).chain(items.iter().copied()).collect()
    }
}

/// Sums over rows. An amount here is in core-seconds and byte-seconds.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Totals {
    /// For how long containers ran, and pods.
    pub seconds: f64,
    pub pod_seconds: f64,
    /// For how much of `seconds` the use is known, and the requests.
    pub used_seconds: f64,
    pub requested_seconds: f64,
    pub used: Amount,
    pub requested: Amount,
    pub sent: f64,
    pub received: f64,
    /// What was used beyond the requests. Rollups from before schema 2 have none.
    pub excess: Amount,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Group {
    /// The names in the query's `by`.
    pub place: Place,
    /// The start of the step, even where the period starts later. Or else the last cut before it, or zero.
    pub time: Option<Minute>,
    pub item: Item,
    pub totals: Totals,
}

/// When a cluster was measured.
#[derive(Clone, Debug, PartialEq)]
pub struct Coverage {
    /// The latest that it had.
    pub environment: String,
    pub cluster: String,
    /// From its first measured minute to its last, whatever the period.
    pub life: Period,
    /// The unbroken runs of measured minutes within the period, in order.
    pub runs: Vec<Period>,
    /// The mean over those of the minutes that have one.
    pub allocatable: Option<Amount>,
}

pub trait Store: Send + Sync {
    /// Replaces all that is kept of the cluster in the batch's measured minutes, rollups included. Other minutes stay
    /// as they are. Writing a batch again, after a crash at any point or long after, changes no total.
    ///
    /// Where minute rows have expired, it fills gaps in the rollups and leaves a minute that was measured as it is.
    fn write(&self, batch: &Batch) -> Result<()>;

    /// The end of what has been collected from a cluster's source without a break.
    fn watermark(&self, cluster: &str) -> Result<Option<Minute>>;
    fn set_watermark(&self, cluster: &str, watermark: Minute) -> Result<()>;

    /// The query's period, widened to whole hours or days where nothing finer is kept. It refuses a step that is finer
    /// than what is kept.
    fn answerable(&self, query: &Query) -> Result<Period>;

    /// Visits the groups of a query whose period is answerable, in the byte order of the names in `by` and then of
    /// time and item. It holds only a few at once.
    fn totals(&self, query: &Query, visit: &mut dyn FnMut(Group)) -> Result<()>;

    /// For each cluster that was ever measured, in the order of their names.
    fn coverage(&self, period: Period) -> Result<Vec<Coverage>>;

    /// Visits them in the order of namespace, workload, container and cluster. It reads minute rows alone.
    fn profiles(&self, selection: &Selection, visit: &mut dyn FnMut(Profile)) -> Result<()>;

    fn terms(&self) -> Result<Terms>;

    /// Replaces the retention on record. A shorter one lets `expire` delete more.
    fn record(&self, retention: Retention) -> Result<()>;

    /// Deletes what is past the retention in force.
    fn expire(&self, now: Minute) -> Result<()>;

    /// Leaves its files as somebody who copies them would expect.
    fn close(&self) -> Result<()> {
        Ok(())
    }
}

impl Totals {
    /// The greater of each container's requests and its use, minute by minute.
    pub fn charged(&self) -> Amount {
        let beyond = self.excess.zip(self.used.zip(self.requested, |used, requested| used - requested), f64::max);
        self.requested.zip(beyond, |requested, beyond| requested + beyond)
    }

    /// What was charged and not used. Containers whose use is not known count like the others.
    pub fn wasted(&self) -> Option<Amount> {
        let used = self.used.times(self.seconds / self.used_seconds);
        let is_known = self.used_seconds > 0.0 && self.requested_seconds > 0.0;
        is_known.then(|| self.charged().zip(used, |charged, used| (charged - used).max(0.0)))
    }
}

impl AddAssign for Totals {
    fn add_assign(&mut self, other: Self) {
        self.seconds += other.seconds;
        self.pod_seconds += other.pod_seconds;
        self.used_seconds += other.used_seconds;
        self.requested_seconds += other.requested_seconds;
        self.used += other.used;
        self.requested += other.requested;
        self.sent += other.sent;
        self.received += other.received;
        self.excess += other.excess;
    }
}

impl Error {
    fn newer_schema(found: usize, known: usize) -> Self {
        Self::Failed(format!(
            "its schema has version {found}, and this meter knows only up to {known}; upgrade, or restore a backup"
        ))
    }
}
