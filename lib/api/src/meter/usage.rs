//! Who used what.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{Bill, Cost, Dimension, Place, Question, rv};

pub const DEFAULT_LINES: usize = 1000;
pub const MAX_LINES: usize = 10_000;
/// The most points in one line, and in all the lines of a report.
pub const MAX_STEPS: usize = 1500;
pub const MAX_POINTS: usize = 50_000;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct AskUsage {
    /// The default is by unit.
    pub by: Option<Dimension>,
    /// The default is a day before `to`.
    pub from: Option<Timestamp>,
    /// The default is now.
    pub to: Option<Timestamp>,
    pub filter: Place,
    /// Also give a point for each step that was measured.
    pub step: Option<Step>,
    /// Give only this many lines: those that use or request the most.
    pub limit: Option<usize>,
    /// Go by this instead.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub order: Option<Order>,
    /// Spread each cluster's idle capacity and shared namespaces over its other lines, in proportion to their cost.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub spread: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Order {
    Requested,
    Used,
    /// What is requested, less what is used.
    Idle,
    Cost,
    /// In money, or with no price list in RV.
    Wasted,
}

impl Order {
    /// Of a line that used, requested and wasted so much. The largest comes first.
    pub fn size(
        order: Option<Self>,
        is_priced: bool,
        volumes: [Option<Volume>; 3],
        cost: impl FnOnce() -> Option<Cost>,
    ) -> f64 {
        let [used, requested, wasted] = volumes.map(|volume| volume.map(|it| it.rv));
        let size = match order {
            None => used.into_iter().chain(requested).reduce(f64::max),
            Some(Self::Requested) => requested,
            Some(Self::Used) => used,
            Some(Self::Idle) => requested.zip(used).map(|(requested, used)| requested - used),
            Some(Self::Cost) => cost().map(|cost| cost.total),
            Some(Self::Wasted) if is_priced => wasted.and(cost()).map(|cost| cost.wasted),
            Some(Self::Wasted) => wasted,
        };
        size.unwrap_or(f64::MIN)
    }
}

impl Question for AskUsage {
    const ROUTE: &str = "usage";
    type Answer = Usage;

    fn namespace(&self) -> Option<&str> {
        self.filter.namespace.as_deref()
    }
}

/// Hours and days are those of UTC.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Step {
    Minute,
    Hour,
    Day,
}

impl Step {
    pub const fn minutes(self) -> i64 {
        match self {
            Self::Minute => 1,
            Self::Hour => 60,
            Self::Day => 24 * 60,
        }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Usage {
    pub by: Dimension,
    /// The period of the figures. It leaves out the time before the first measurement and after the last, and is
    /// widened to whole hours or days where nothing finer is kept.
    pub from: Timestamp,
    pub to: Timestamp,
    /// The largest first.
    pub lines: Vec<Line>,
    /// How many lines the limit left out.
    pub omitted: usize,
    /// Of every line, the omitted ones too.
    pub total: Line,
    /// Whether the caller sees only some namespaces or one cluster.
    pub partial: bool,
    /// The latest thousand.
    pub gaps: Vec<Gap>,
    /// That of the price list, if there is one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub currency: Option<String>,
    /// Only for whole clusters, and for a caller who may see totals.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub bill: Option<Bill>,
    /// Sentences on what the costs leave out, or only estimate.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub unpriced: Vec<String>,
}

/// Time-weighted means over the period. What was not measured is absent, and never zero.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Line {
    pub place: Place,
    pub used: Option<Volume>,
    pub requested: Option<Volume>,
    /// Only by cluster, and for a caller who may see totals.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub allocatable: Option<Volume>,
    /// How many ran at a time.
    pub pods: f64,
    /// Sums, over the time that was measured. A pod's bytes stand at one of its containers.
    pub sent_bytes: f64,
    pub received_bytes: f64,
    /// What was requested and not used, container by container and minute by minute.
    #[serde(default)]
    pub wasted: Option<Volume>,
    /// Extended resources, GiB of storage and load balancers.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub held: BTreeMap<String, f64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cost: Option<Cost>,
    /// The part of the period, from 0 to 1, in which its least measured cluster was measured.
    #[serde(default)]
    pub measured: f64,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub points: Vec<Point>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Point {
    /// The start of the step.
    pub time: Timestamp,
    pub used: Option<Volume>,
    pub requested: Option<Volume>,
    /// A sum over the step, of the clusters that were measured in it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cost: Option<f64>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Volume {
    pub cores: f64,
    pub memory_gib: f64,
    pub rv: f64,
}

impl Volume {
    pub fn new(cores: f64, memory_bytes: f64) -> Self {
        let memory_gib = memory_bytes / f64::from(1 << 30);
        Self { cores, memory_gib, rv: rv(cores, memory_gib) }
    }
}

/// Minutes in which a cluster was not measured.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Gap {
    pub cluster: String,
    pub from: Timestamp,
    pub to: Timestamp,
}
