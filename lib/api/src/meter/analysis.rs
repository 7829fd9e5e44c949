//! Anomalies and the forecast.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{Place, Question, Volume};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct AskAnomalies {
    pub filter: Place,
}

impl Question for AskAnomalies {
    const ROUTE: &str = "anomalies";
    type Answer = Anomalies;

    fn namespace(&self) -> Option<&str> {
        self.filter.namespace.as_deref()
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Anomalies {
    /// The one with the most at stake first.
    pub anomalies: Vec<Anomaly>,
    pub omitted: usize,
    /// How many workloads were looked at, and how many more have too little history to say.
    pub examined: usize,
    pub too_new: usize,
    /// Set if the answer was worked out ahead of the question.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub as_of: Option<Timestamp>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub currency: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Anomaly {
    pub kind: AnomalyKind,
    pub place: Place,
    pub since: Option<Timestamp>,
    /// What is at stake.
    pub rv: f64,
    #[serde(default)]
    pub stake: Volume,
    /// The same for a month, at the workload's present prices.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub monthly_cost: Option<f64>,
    /// A sentence with the figures.
    pub evidence: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum AnomalyKind {
    MemoryGrowth,
    Step,
    Outlier,
    Overrequested,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct AskForecast {
    pub filter: Place,
}

impl Question for AskForecast {
    const ROUTE: &str = "forecast";
    type Answer = Forecast;

    fn namespace(&self) -> Option<&str> {
        self.filter.namespace.as_deref()
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Forecast {
    /// The next one, as in `2027Q1`.
    pub quarter: String,
    pub units: Vec<UnitForecast>,
    /// Whether the caller sees only some namespaces or one cluster.
    pub partial: bool,
    /// Only for whole clusters, and for a caller who may see totals.
    #[serde(default)]
    pub clusters: Vec<Capacity>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub currency: Option<String>,
}

/// How long a cluster's nodes will hold what its pods request.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Capacity {
    pub cluster: String,
    /// The mean of its last day.
    pub allocatable: Volume,
    /// The mean of the next quarter. Absent where there is not enough history.
    pub requested: Option<Volume>,
    /// The day on which CPU or memory does, if that is within a year.
    pub runs_out: Option<Timestamp>,
    /// `cpu` or `memory`, or both, where the next quarter's mean is more than is allocatable.
    pub overcommitted: Vec<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct UnitForecast {
    pub unit: String,
    pub history_days: usize,
    /// Both are absent where there is not enough history.
    pub requested: Option<Estimate>,
    pub used: Option<Estimate>,
    /// The whole quarter's, at the prices of its first day.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cost: Option<CostEstimate>,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct CostEstimate {
    pub total: f64,
    pub low: f64,
    pub high: f64,
}

/// A quarter's mean RV.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Estimate {
    pub rv: f64,
    pub low: f64,
    pub high: f64,
    /// The mean relative error of the same method on the history: 0.05 is 5%.
    pub backtest_error: Option<f64>,
}
