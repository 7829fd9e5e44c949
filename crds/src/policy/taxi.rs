use k8s_openapi::apimachinery::pkg::api::resource::Quantity;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::DURATION_PATTERN;

/// Taxi's settings.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct Taxi {
    /// Whether the quota and the tariffs apply.
    pub enabled: bool,
    /// The CPU that the namespace may request when there is no surge.
    pub base: Quantity,
    /// The CPU below which no surge pushes the quota, even if the running pods need less. It may not be above the base.
    pub floor: Quantity,
    /// Whose pods count as demand: the Namespace's or the whole Cluster's.
    pub demand: DemandScope,
    /// The surge when every pod is pending, from 1 to 100, to three decimal places.
    #[schemars(range(min = 1, max = 100))]
    pub max_surge: f64,
    /// How long a pod waits for a node before it counts as pending, up to 1h.
    #[schemars(regex(pattern = DURATION_PATTERN))]
    pub pending_after: String,
    /// The CPU request of a container that names none.
    pub default_request: Quantity,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum DemandScope {
    #[default]
    Namespace,
    Cluster,
}

impl Default for Taxi {
    fn default() -> Self {
        Self {
            enabled: false,
            base: Quantity("4".into()),
            floor: Quantity("0".into()),
            demand: DemandScope::Namespace,
            max_surge: 2.7,
            pending_after: "5s".into(),
            default_request: Quantity("50m".into()),
        }
    }
}

/// Taxi's current figures.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct TaxiStatus {
    /// The base, after the installation's cap.
    pub base: String,
    /// The CPU that Plus adds to the base, while it adds any.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub bonus: Option<String>,
    /// The CPU that the namespace may request now.
    pub quota: String,
    /// The surge, to two decimal places.
    pub surge: String,
    /// The traffic jam, from 0 to 10.
    pub jam: i32,
    /// The pods that wait for a node.
    pub pending: i64,
    /// The pods that count as demand. It is given only while some are pending, to spare the cluster a write per pod.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub total: Option<i64>,
}
