use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Sizing's settings. Its presets, ratios and ranges are the chart's.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct Sizing {
    /// Whether new pods with the label yanetes.io/language or yanetes.io/size get the requests and limits that they lack.
    pub enabled: bool,
}
