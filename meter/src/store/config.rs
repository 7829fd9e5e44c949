//! Which store to use, and for how long it keeps what.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::Deserialize;

use super::clickhouse::{self, ClickHouse};
use super::embedded::Embedded;
use super::{Result, Retention, Store};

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
