//! Which store to use, and for how long it keeps what.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use api::meter::Step;
use serde::Deserialize;

use super::clickhouse::{self, ClickHouse};
use super::embedded::Embedded;
use super::{Error, Result, Store};
use crate::time::{DAY, Minute};

#[derive(Clone, Debug, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct Config {
    /// Where the embedded store keeps its file.
    pub folder: PathBuf,
    /// With this, the folder is not used.
    pub clickhouse: Option<clickhouse::Config>,
    pub retention: Retention,
}

impl Default for Config {
    fn default() -> Self {
        Self { folder: "/var/lib/yanetes-meter".into(), clickhouse: None, retention: Retention::default() }
    }
}

impl Config {
    /// Absent where the store is not the embedded one.
    pub fn folder(&self) -> Option<&Path> {
        self.clickhouse.is_none().then_some(&self.folder)
    }

    pub fn open(&self) -> Result<Arc<dyn Store>> {
        Ok(match &self.clickhouse {
            Some(config) => Arc::new(ClickHouse::open(config, self.retention)?),
            None => Arc::new(Embedded::open(&self.folder, self.retention)?),
        })
    }
}

/// In whole days of UTC, besides the present one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct Retention {
    pub minute_days: u16,
    pub rollup_days: u16,
}

impl Default for Retention {
    fn default() -> Self {
        Self { minute_days: 7, rollup_days: 400 }
    }
}

impl Retention {
    pub(super) fn checked(self) -> Result<Self> {
        let Self { minute_days, rollup_days } = self;
        match (1..=rollup_days).contains(&minute_days) {
            true => Ok(self),
            false => Err(Error::Refused(format!(
                "retention.minuteDays is {minute_days}, and must be from 1 to retention.rollupDays ({rollup_days})"
            ))),
        }
    }

    /// The horizon: the midnight from which minute rows are kept.
    pub(super) fn minutes_from(self, now: Minute) -> Minute {
        days_before(now, self.minute_days)
    }

    pub(super) fn rollups_from(self, now: Minute) -> Minute {
        days_before(now, self.rollup_days)
    }
}

fn days_before(now: Minute, days: u16) -> Minute {
    (now.floor(Step::Day) - DAY * i64::from(days)).max(Minute(0))
}
