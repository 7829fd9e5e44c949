use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::DURATION_PATTERN;

/// The settings of search. The model scores a pod from 0 to 1, and each filter takes its penalty off that.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct Search {
    /// Whether `ya get pods`, `ya webmaster` and `ya proxy` work.
    pub enabled: bool,
    /// The penalty for an owner reference that is not the pod's controller, from 0 to 10.
    #[schemars(range(min = 0, max = 10))]
    pub minusinsk: f64,
    /// The penalty for more labels than maxLabels, from 0 to 10.
    #[schemars(range(min = 0, max = 10))]
    pub baden_baden: f64,
    /// The penalty for no observed traffic within trafficWindow, from 0 to 10.
    #[schemars(range(min = 0, max = 10))]
    pub ags: f64,
    /// The most labels that a pod may have without a penalty, from 0 to 10,000.
    #[schemars(range(min = 0, max = 10_000))]
    pub max_labels: i32,
    /// How long a pod's last answer through `ya proxy` keeps AGS off it, from 1s to 7d.
    #[schemars(regex(pattern = DURATION_PATTERN))]
    pub traffic_window: String,
}

impl Default for Search {
    fn default() -> Self {
        Self {
            enabled: false,
            minusinsk: 0.4,
            baden_baden: 0.3,
            ags: 0.4,
            max_labels: 12,
            traffic_window: "15m".into(),
        }
    }
}
