use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The museum's settings.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct Museum {
    /// Whether changes, and the deletion of the namespace, are refused.
    pub enabled: bool,
}
