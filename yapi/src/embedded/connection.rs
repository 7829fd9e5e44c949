//! What every connection has in common: its settings, and how it waits.

use std::path::Path;
use std::time::{Duration, Instant};

use rusqlite::config::DbConfig;
use rusqlite::{Connection, OpenFlags};

/// How long to wait for a lock before the database counts as unavailable.
pub(super) const PATIENCE: Duration = Duration::from_secs(5);

/// Reads nothing yet.
pub(super) fn attach(file: &Path) -> rusqlite::Result<Connection> {
    let flags = OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX;
    let connection = Connection::open_with_flags(file, flags)?;
    // Otherwise closing a damaged store would copy what is left of the log into it, and delete the log.
    connection.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true)?;
    Ok(connection)
}

pub(super) fn connect(file: &Path, cache_kib: i64) -> rusqlite::Result<Connection> {
    let mut connection = attach(file)?;
    set_patience(&mut connection, PATIENCE)?;
    // Otherwise SQLite plans some statements again for each new set of parameters.
    connection.set_db_config(DbConfig::SQLITE_DBCONFIG_ENABLE_QPSG, true)?;
    connection.set_prepared_statement_cache_capacity(32);
    connection.execute_batch(&format!(
        "PRAGMA synchronous = FULL; PRAGMA fullfsync = ON; PRAGMA temp_store = MEMORY; PRAGMA cache_size = -{cache_kib}"
    ))?;
    Ok(connection)
}

/// SQLite's own handler sleeps for up to 100 ms at a time, which is the length of many commits.
pub(super) fn set_patience(connection: &mut Connection, patience: Duration) -> rusqlite::Result<()> {
    let mut since = Instant::now();
    connection.busy_handler(Some(move |attempts| {
        if attempts == 0 {
            since = Instant::now();
        }
        pause(since, patience)
    }))
}

/// Sleeps for a small part of the time waited so far, and says whether to try again.
pub(super) fn pause(since: Instant, patience: Duration) -> bool {
    let waited = since.elapsed();
    std::thread::sleep((waited / 16).clamp(Duration::from_micros(50), Duration::from_millis(2)));
    waited < patience
}
