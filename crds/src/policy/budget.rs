use std::collections::BTreeMap;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Whether the budget of the namespace's unit binds it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct Binding {
    /// Whether growth past the approved budget is refused. With Taxi on, the budget also sets the quota's base.
    pub enabled: bool,
}

/// What the budget allows the namespace now.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct Allowance {
    /// The namespace's label yanetes.io/unit.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub unit: Option<String>,
    /// The unit's approved RV for this quarter, less what its other namespaces request. Unset, nothing is refused.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rv: Option<f64>,
    /// The millicores that take the place of Taxi's base.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub base_millicores: Option<i64>,
    /// The highest of those in the last week.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub highest_base: Option<Peak>,
    /// The most RV that each workload has had in the last week, to which it may always return.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub peaks: BTreeMap<String, Peak>,
}

/// The most that something has been lately.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
#[non_exhaustive]
pub struct Peak {
    /// How much.
    pub amount: f64,
    /// When it is forgotten. Unset while the amount still stands.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub until: Option<Time>,
}
