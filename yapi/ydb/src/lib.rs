//! The YDB engine.

use std::sync::Arc;

use yapi_engine::{Engine, Error, Result};

#[derive(clap::Args)]
pub struct Options {
    /// The YDB database.
    #[arg(long, value_name = "CONNECTION_STRING", env = "YDB_CONNECTION_STRING")]
    ydb: Option<String>,
}

impl Options {
    pub fn is_named(&self) -> bool {
        self.ydb.is_some()
    }

    pub fn open(&self) -> Result<Arc<dyn Engine>> {
        Err(Error::Failed("this build has no YDB engine".into()))
    }
}
