//! An empty store of either kind.

use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, Weak};

use meter::store::clickhouse::{self, ClickHouse, Client};
use meter::store::embedded::{self, Embedded};
use meter::store::{Retention, Store};
use parking_lot::Mutex;
use tempfile::TempDir;

use crate::server::Server;

/// Runs each function on each store.
macro_rules! on_both_stores {
    ($($test:ident),* $(,)?) => {
        mod in_sqlite { $(#[test] fn $test() { super::$test(&crate::subject::Subject::embedded()) })* }
        mod in_clickhouse { $(#[test] fn $test() { super::$test(&crate::subject::Subject::clickhouse()) })* }
    };
}
pub(crate) use on_both_stores;

pub(crate) enum Subject {
    Embedded(TempDir),
    ClickHouse { config: clickhouse::Config, _server: Arc<Server> },
}

impl Subject {
    pub(crate) fn embedded() -> Self {
        Self::Embedded(TempDir::new().unwrap())
    }

    /// A database of its own, in a server that the tests running at the time share.
    pub(crate) fn clickhouse() -> Self {
        static SHARED: Mutex<Weak<Server>> = Mutex::new(Weak::new());
        static DATABASES: AtomicU32 = AtomicU32::new(0);
        let mut shared = SHARED.lock();
        let server = shared.upgrade().unwrap_or_else(|| Arc::new(Server::start("chdb")));
        *shared = Arc::downgrade(&server);
        let database = format!("test-{}", DATABASES.fetch_add(1, Ordering::Relaxed));
        let config = clickhouse::Config { database, ..clickhouse::Config::new(&server.url()) };
        Self::ClickHouse { config, _server: server }
    }

    pub(crate) fn config(&self) -> meter::store::Config {
        match self {
            Self::Embedded(folder) => meter::store::Config { folder: folder.path().into(), ..Default::default() },
            Self::ClickHouse { config, .. } => {
                meter::store::Config { clickhouse: Some(config.clone()), ..Default::default() }
            }
        }
    }

    pub(crate) fn open(&self) -> Arc<dyn Store> {
        self.config().open().unwrap()
    }

    pub(crate) fn without_rollups(&self) -> Box<dyn Store> {
        let retention = Retention::default();
        match self {
            Self::Embedded(folder) => Box::new(Embedded::open(folder.path(), retention).unwrap().without_rollups()),
            Self::ClickHouse { config, .. } => Box::new(ClickHouse::open(config, retention).unwrap().without_rollups()),
        }
    }

    /// Runs SQL behind the store's back.
    pub(crate) fn execute(&self, statement: &str) {
        match self {
            Self::Embedded(folder) => sqlite(folder).execute_batch(statement).unwrap(),
            Self::ClickHouse { config, .. } => client(config).execute(statement, &Default::default()).unwrap(),
        }
    }

    /// How many rows a table holds, whether or not they count.
    pub(crate) fn count(&self, table: &str) -> i64 {
        let select = format!("SELECT count(*) AS count FROM {table}");
        match self {
            Self::Embedded(folder) => sqlite(folder).query_row(&select, [], |row| row.get(0)).unwrap(),
            Self::ClickHouse { config, .. } => {
                let row: serde_json::Value = client(config).row(&select, &Default::default()).unwrap();
                row["count"].as_i64().unwrap()
            }
        }
    }
}

fn sqlite(folder: &TempDir) -> rusqlite::Connection {
    rusqlite::Connection::open(folder.path().join(embedded::FILE)).unwrap()
}

fn client(config: &clickhouse::Config) -> Client {
    Client::new(&config.url, &config.access).unwrap().within(&config.database)
}
