//! The connection that writes, and the upkeep of the log.

use std::time::{Duration, Instant};

use parking_lot::{MappedMutexGuard, Mutex, MutexGuard};
use rusqlite::Connection;
use yapi_engine::{Batch, Error, Result, Transaction};

use super::connection::{PATIENCE, set_patience};
use super::failure::{Classify, in_commit};
use super::folder::Folder;
use super::session::Session;
use super::{BATCH_BYTES, changes};

const CACHE_KIB: i64 = 4096;
/// 32 MiB. A page that many commits change is copied to the database once for all of them.
const CHECKPOINT_PAGES: u32 = 8192;
/// Writes wait while the log is copied. Under a light load, copying it sooner keeps that wait short.
const CHECKPOINT_TRANSACTIONS: u32 = 128;
/// The log starts again only at a moment when nobody reads it. Past this size, the writer waits for such a moment.
const LOG_BYTES: u64 = 64 << 20;
const RESTART_PATIENCE: Duration = Duration::from_millis(200);
/// A backup reads for longer than a writer can wait, so a restart that failed is not tried again at once.
const RESTART_INTERVAL: Duration = Duration::from_secs(2);

pub(super) struct Writer {
    folder: Folder,
    state: Mutex<State>,
}

struct State {
    connection: Connection,
    transactions: u32,
    next_restart: Instant,
}

pub(super) type Writing<'a> = Session<MappedMutexGuard<'a, Connection>>;

impl Writer {
    pub(super) fn open(folder: Folder) -> Result<Self> {
        let connection = folder.prepare(CACHE_KIB)?;
        connection.pragma_update(None, "wal_autocheckpoint", CHECKPOINT_PAGES).classify()?;
        connection.pragma_update(None, "journal_size_limit", LOG_BYTES.cast_signed()).classify()?;
        Ok(Self { folder, state: Mutex::new(State { connection, transactions: 0, next_restart: Instant::now() }) })
    }

    pub(super) fn begin(&self) -> Result<Writing<'_>> {
        let busy = || Error::Unavailable("another transaction has not finished".into());
        let mut state = self.state.try_lock_for(PATIENCE).ok_or_else(busy)?;
        let _turn = self.folder.turn()?;
        if state.next_restart <= Instant::now() && self.folder.log().metadata().is_ok_and(|log| log.len() > LOG_BYTES) {
            state.restart_log().classify()?;
        }
        state.transactions = (state.transactions + 1) % CHECKPOINT_TRANSACTIONS;
        if state.transactions == 0 {
            copy_log(&state.connection);
        }
        Session::begin(MutexGuard::map(state, |state| &mut state.connection), "BEGIN IMMEDIATE")
    }
}

impl State {
    fn restart_log(&mut self) -> rusqlite::Result<()> {
        set_patience(&mut self.connection, RESTART_PATIENCE)?;
        let blocked = self.connection.query_row("PRAGMA wal_checkpoint(RESTART)", [], |row| row.get(0));
        if blocked.unwrap_or(true) {
            self.next_restart = Instant::now() + RESTART_INTERVAL;
        }
        set_patience(&mut self.connection, PATIENCE)
    }
}

/// Copies to the database what no reader still needs in the log. After a failure the log still holds it all.
fn copy_log(connection: &Connection) {
    let _ = connection.query_row("PRAGMA wal_checkpoint(PASSIVE)", [], |_| Ok(()));
}

impl Writing<'_> {
    /// Makes the changes and commits them.
    pub(super) fn finish<T>(self, change: impl FnOnce(&Connection) -> rusqlite::Result<T>) -> Result<T> {
        let connection = self.connection()?;
        let outcome = change(connection).classify().and_then(|answer| {
            let mut commit = connection.prepare_cached("COMMIT").classify()?;
            commit.execute([]).map(|_| answer).map_err(|error| in_commit(&error))
        });
        if matches!(outcome, Err(Error::Full(_))) {
            // If the database has room for what is in the log, the next commit can use the log's space again.
            self.roll_back();
            copy_log(connection);
        }
        outcome
    }
}

impl Transaction for Writing<'_> {
    fn commit(self: Box<Self>, batch: &Batch) -> Result<()> {
        let bytes = batch.bytes();
        if bytes > BATCH_BYTES {
            return Err(Error::Failed(format!("a commit of {bytes} bytes is over the limit of {BATCH_BYTES}")));
        }
        self.finish(|connection| changes::apply(connection, batch))
    }
}
