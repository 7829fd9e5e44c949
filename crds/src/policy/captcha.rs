use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::DURATION_PATTERN;

/// Captcha's settings.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct Captcha {
    /// Whether each account's writes are limited.
    pub enabled: bool,
    /// How many writes an account may make in a minute, from 1 to 1,000,000. Each replica counts by itself.
    #[schemars(range(min = 1, max = 1_000_000))]
    pub writes_per_minute: i32,
    /// How long a solved captcha lifts the limit, from 1s to 1d.
    #[schemars(regex(pattern = DURATION_PATTERN))]
    pub pass_duration: String,
}

impl Default for Captcha {
    fn default() -> Self {
        Self { enabled: false, writes_per_minute: 300, pass_duration: "1h".into() }
    }
}
