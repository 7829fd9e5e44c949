//! The connection that writes, and the upkeep of the log.

use std::ops::Deref;
use std::time::{Duration, Instant};

use parking_lot::{MappedMutexGuard, Mutex, MutexGuard};
use rusqlite::config::DbConfig;
use rusqlite::{Connection, ErrorCode};
use yapi_engine::{Batch, Error, Result, Transaction};

use super::audit::Standing;
use super::connection::{PATIENCE, set_patience};
use super::failure::{Classify, closed, in_commit};
use super::folder::Folder;
use super::mark::{Mark, Progress};
use super::session::Session;
use super::{BATCH_BYTES, changes, opening};

const CACHE_KIB: i64 = 4096;
/// 32 MiB. A page that many commits change is copied to the database once for all of them.
const CHECKPOINT_PAGES: u32 = 8192;
/// Writes wait while the log is copied. Under a light load, copying it sooner keeps that wait short.
const CHECKPOINT_SMALL_COMMITS: u32 = 24;
/// In events. Commits grow with the load.
const SMALL: usize = 8;
/// The log starts again only at a moment when nobody reads it. Past this size, the writer waits for such a moment.
const LOG_BYTES: u64 = 64 << 20;
const RESTART_PATIENCE: Duration = Duration::from_millis(200);
/// A backup reads for longer than a writer can wait, so a restart that failed is not tried again at once.
const RESTART_INTERVAL: Duration = Duration::from_secs(2);

pub(super) struct Writer {
    pub(super) folder: Folder,
    /// None once it is closed.
    state: Mutex<Option<State>>,
}

pub(super) struct State {
    connection: Connection,
    mark: Mark,
    /// The first commit after a clean stop is copied at once, so that the database's file no longer calls itself whole.
    is_open: bool,
    small_commits: u32,
    next_restart: Instant,
}

pub(super) struct Held<'a>(MappedMutexGuard<'a, State>);

impl Deref for Held<'_> {
    type Target = Connection;

    fn deref(&self) -> &Connection {
        &self.0.connection
    }
}

pub(super) type Writing<'a> = Session<Held<'a>>;

fn busy() -> Error {
    Error::Unavailable("another transaction has not finished".into())
}

impl Writer {
    pub(super) fn open(folder: Folder) -> Result<Self> {
        let (connection, mark) = opening::open(&folder, CACHE_KIB)?;
        connection.pragma_update(None, "wal_autocheckpoint", CHECKPOINT_PAGES).classify()?;
        connection.pragma_update(None, "journal_size_limit", LOG_BYTES.cast_signed()).classify()?;
        let is_open = Standing::read(&connection).classify()?.is_open;
        let state = State { connection, mark, is_open, small_commits: 0, next_restart: Instant::now() };
        Ok(Self { folder, state: Mutex::new(Some(state)) })
    }

    pub(super) fn begin(&self) -> Result<Writing<'_>> {
        let state = self.state.try_lock_for(PATIENCE).ok_or_else(busy)?;
        let mut state = MutexGuard::try_map(state, Option::as_mut).map_err(|_| closed())?;
        let _turn = self.folder.turn()?;
        if state.next_restart <= Instant::now()
            && self.folder.log().metadata().is_ok_and(|log| log.len() > LOG_BYTES)
            && !state.checkpoint("RESTART").classify()?
        {
            state.next_restart = Instant::now() + RESTART_INTERVAL;
        }
        if state.small_commits >= CHECKPOINT_SMALL_COMMITS {
            state.small_commits = 0;
            copy_log(&state.connection);
        }
        Session::begin(Held(state), "BEGIN IMMEDIATE")
    }

    /// The last process to close moves the log into the database. The readers must have been closed.
    pub(super) fn close(&self) -> Result<()> {
        let Some(mut state) = self.state.try_lock_for(PATIENCE).ok_or_else(busy)?.take() else { return Ok(()) };
        // Two that stop together would each leave the work to the other.
        let _turn = self.folder.turn()?;
        let _ = state.mark.sync();
        let outcome = state.empty_log();
        drop(state);
        match outcome {
            Err(error) if error.sqlite_error_code() == Some(ErrorCode::DatabaseBusy) => Ok(()),
            other => other.classify(),
        }
    }
}

impl State {
    /// Waits a little for readers, and says whether it went through.
    fn checkpoint(&mut self, mode: &str) -> rusqlite::Result<bool> {
        set_patience(&mut self.connection, RESTART_PATIENCE)?;
        let blocked = self.connection.query_row(&format!("PRAGMA wal_checkpoint({mode})"), [], |row| row.get(0));
        set_patience(&mut self.connection, PATIENCE).map(|()| !blocked.unwrap_or(true))
    }

    /// Fails as busy if any other connection is open.
    fn empty_log(&mut self) -> rusqlite::Result<()> {
        set_patience(&mut self.connection, Duration::ZERO)?;
        // The file may call itself whole only once it is.
        self.connection.execute_batch(
            "PRAGMA locking_mode = EXCLUSIVE; BEGIN IMMEDIATE; COMMIT; PRAGMA wal_checkpoint(TRUNCATE);
             UPDATE revisions SET is_open = FALSE WHERE is_open; PRAGMA wal_checkpoint(TRUNCATE)",
        )?;
        self.connection.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, false).map(drop)
    }
}

/// Copies to the database what no reader still needs in the log. After a failure the log still holds it all.
fn copy_log(connection: &Connection) {
    let _ = connection.query_row("PRAGMA wal_checkpoint(PASSIVE)", [], |_| Ok(()));
}

impl Writing<'_> {
    /// Makes the changes and commits them.
    pub(super) fn finish<T>(&self, change: impl FnOnce(&Connection) -> rusqlite::Result<T>) -> Result<T> {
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

    /// The same, for changes whose loss must be noticed.
    pub(super) fn finish_and_mark(
        mut self,
        change: impl FnOnce(&Connection) -> rusqlite::Result<Progress>,
    ) -> Result<()> {
        let progress = self.finish(change)?;
        // The commit stands whatever fails here: a mark may be behind, and a later checkpoint does this one's work.
        let state = &mut *self.connection.0;
        if let Err(error) = state.mark.raise(progress) {
            tracing::warn!(%error, "cannot write yapi.mark");
        }
        if !std::mem::replace(&mut state.is_open, true) {
            let _ = state.checkpoint("FULL");
        }
        Ok(())
    }
}

impl Transaction for Writing<'_> {
    fn commit(mut self: Box<Self>, batch: &Batch) -> Result<()> {
        let bytes = batch.bytes();
        if bytes > BATCH_BYTES {
            return Err(Error::Failed(format!("a commit of {bytes} bytes is over the limit of {BATCH_BYTES}")));
        }
        self.connection.0.small_commits += u32::from(batch.events.len() <= SMALL);
        self.finish_and_mark(|connection| changes::apply(connection, batch))
    }
}
