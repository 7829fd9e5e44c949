use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::DURATION_PATTERN;

/// Tracker's settings.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct Tracker {
    /// Whether changes need an approved ticket.
    pub enabled: bool,
    /// Whether approvers are barred from using their own tickets.
    pub four_eyes: bool,
    /// How long an approval lasts when it names no duration, from 1s to 3660d.
    #[schemars(regex(pattern = DURATION_PATTERN))]
    pub approval_duration: String,
    /// How long `ya take` assigns a ticket, and how long an incident's ticket lasts, from 1s to 7d.
    #[schemars(regex(pattern = DURATION_PATTERN))]
    pub take_duration: String,
}

impl Default for Tracker {
    fn default() -> Self {
        Self { enabled: false, four_eyes: false, approval_duration: "24h".into(), take_duration: "1h".into() }
    }
}
