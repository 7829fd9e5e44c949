//! The flags that name a YDB database.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use clap::{Args, value_parser};
use yapi_engine::{Engine, Error, Result};

use crate::address::Address;
use crate::credentials::Credentials;
use crate::database::Database;
use crate::engine::Ydb;
use crate::schema;

#[derive(Args)]
#[group(skip)]
pub struct Options {
    /// The YDB database: grpcs://HOST:PORT/DATABASE, or grpc:// for no TLS on loopback.
    #[arg(long, value_name = "CONNECTION_STRING", env = "YDB_CONNECTION_STRING", hide_env_values = true)]
    ydb: Option<String>,
    /// The folder of yapi's tables in that database. Each cluster needs its own.
    #[arg(long, value_name = "PATH", default_value = "yapi", requires = "ydb")]
    ydb_folder: String,
    /// The CAs of YDB's certificates, in PEM, in place of the system's.
    #[arg(long, value_name = "FILE", requires = "ydb")]
    ydb_ca_file: Option<PathBuf>,
    /// Let grpc:// leave this machine, with credentials and every Secret in the clear.
    #[arg(long, requires = "ydb")]
    ydb_plaintext: bool,
    #[command(flatten)]
    credentials: Credentials,
    /// Use only the named address, and not the nodes that YDB lists. For a proxy or a forwarded port.
    #[arg(long, requires = "ydb")]
    ydb_no_discovery: bool,
    /// How long to wait for one statement, and how long to keep trying while YDB is away.
    #[arg(long, value_name = "SECONDS", default_value_t = 10, value_parser = value_parser!(u16).range(1..))]
    #[arg(requires = "ydb")]
    ydb_timeout_seconds: u16,
}

impl Options {
    pub fn is_named(&self) -> bool {
        self.ydb.as_ref().is_some_and(|text| !text.is_empty())
    }

    /// Creates the tables if they are missing.
    pub fn open(&self) -> Result<Arc<dyn Engine>> {
        let mut address = Address {
            ca_file: self.ydb_ca_file.clone(),
            discovers: !self.ydb_no_discovery && !self.credentials.is_of_a_cloud(),
            ..Address::parse(self.ydb.as_deref().unwrap_or_default(), &self.ydb_folder).map_err(Error::Failed)?
        };
        if address.ca_file.is_some() && !address.named.has_tls() {
            return Err(Error::Failed("--ydb-ca-file needs a connection string that starts with grpcs://".into()));
        }
        if !address.named.has_tls() && !self.ydb_plaintext {
            if !address.is_loopback() {
                return Err(Error::Failed(
                    "grpc:// would send credentials and every Secret over the network in the clear. Use grpcs://, or \
                     give --ydb-plaintext if something else encrypts that path"
                        .into(),
                ));
            }
            // The nodes that YDB lists may be on other machines.
            address.discovers = false;
        }
        let timeout = Duration::from_secs(self.ydb_timeout_seconds.into());
        let database = Database::new(address, self.credentials.clone(), timeout);
        schema::prepare(&database).map_err(|failure| failure.at(&database.address))?;
        Ok(Arc::new(Ydb::new(database)))
    }
}
