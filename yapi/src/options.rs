//! The flags of `yapi serve`, and those that name a database.

use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Result, bail, ensure};
use clap::{Args, value_parser};
use tracing::Level;
use yapi_engine::{Engine, Head};

use crate::embedded::Embedded;

#[derive(Args)]
pub struct Database {
    /// The embedded engine's folder, on a local disk.
    #[arg(long, value_name = "DIR")]
    data_dir: Option<PathBuf>,
    #[command(flatten)]
    ydb: yapi_ydb::Options,
}

impl Database {
    pub fn open(&self) -> Result<Arc<dyn Engine>> {
        match (&self.data_dir, self.ydb.is_named()) {
            (Some(folder), false) => Ok(Arc::new(Embedded::open(folder)?)),
            (None, true) => Ok(self.ydb.open()?),
            (Some(_), true) => bail!("two databases are named: --data-dir, and --ydb or YDB_CONNECTION_STRING"),
            (None, false) => bail!("no database is named: give --data-dir DIR or --ydb CONNECTION_STRING"),
        }
    }

    /// A mistyped name must not yield a sound backup of nothing.
    pub fn open_existing(&self) -> Result<Arc<dyn Engine>> {
        if let Some(folder) = &self.data_dir {
            ensure!(folder.is_dir(), "there is no folder {}", folder.display());
        }
        let engine = self.open()?;
        ensure!(engine.read()?.head()? != Head::NEW, "nothing was ever written to this database. Check its name");
        Ok(engine)
    }
}

#[derive(Args)]
pub struct Serve {
    /// Where clients connect. Without TLS it must be a loopback address.
    #[arg(long, value_name = "ADDRESS", default_value = "127.0.0.1:2379")]
    pub(crate) listen: SocketAddr,
    /// The server's certificate chain, in PEM. The three TLS files are read again when they change.
    #[arg(long, value_name = "FILE", requires_all = ["key_file", "client_ca_file"])]
    pub(crate) cert_file: Option<PathBuf>,
    /// The certificate's key, in PEM.
    #[arg(long, value_name = "FILE", requires = "cert_file")]
    pub(crate) key_file: Option<PathBuf>,
    /// The CAs of clients' certificates, in PEM. Whoever has one may read and write everything.
    #[arg(long, value_name = "FILE", requires = "cert_file")]
    pub(crate) client_ca_file: Option<PathBuf>,
    /// Where to serve /healthz, /readyz and /metrics, without TLS.
    #[arg(long, value_name = "ADDRESS")]
    pub(crate) admin_listen: Option<SocketAddr>,
    /// The largest write.
    #[arg(long, value_name = "BYTES", default_value_t = 1_572_864, value_parser = value_parser!(u32).range(1024..=4 << 20))]
    pub(crate) max_request_bytes: u32,
    /// How much the database may hold before it takes nothing new, or 0 for no limit. Embedded, it is 8 GiB by default,
    /// and never more than three quarters of what the disk has room for.
    #[arg(long, value_name = "BYTES", env = "YAPI_QUOTA_BYTES")]
    pub(crate) quota_bytes: Option<u64>,
    /// How often a quiet watch is told the revision, if it has asked to be.
    #[arg(long, value_name = "SECONDS", default_value_t = 5, value_parser = value_parser!(u16).range(1..))]
    pub(crate) progress_seconds: u16,
    /// Memory for recent events. A watcher that is further behind reads the database.
    #[arg(long, value_name = "MIB", default_value_t = 16, value_parser = value_parser!(u16).range(1..))]
    pub(crate) watch_cache_mib: u16,
    /// error, warn, info, debug or trace.
    #[arg(long, value_name = "LEVEL", default_value = "info")]
    pub(crate) log_level: Level,
    /// Log in JSON.
    #[arg(long)]
    pub(crate) log_json: bool,
}
