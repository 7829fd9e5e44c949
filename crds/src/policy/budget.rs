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
    /// The millicores that take the place of Taxi's base. They outlast the budget for as long as the workloads need them.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub base_millicores: Option<i64>,
    /// The most millicores that its workloads have needed in the last week, with their rollouts' surges.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub needed: Option<Peak>,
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
    /// How much it is now.
    pub latest: f64,
    /// When it is forgotten: a week after it last fell. Unset while the amount still stands.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub until: Option<Time>,
}
