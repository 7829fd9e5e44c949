//! The data folder: its files, its format, and the queue for writing to it.

use std::fs::{DirBuilder, File, TryLockError};
use std::io::{self, ErrorKind};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::time::Instant;

use rusqlite::{Connection, ErrorCode};
use yapi_engine::{Error, Result};

use super::connection::{PATIENCE, connect, pause};
use super::failure::Classify;

const APPLICATION: i32 = i32::from_be_bytes(*b"yapi");
const FORMAT: i32 = 1;

pub(super) struct Folder {
    path: PathBuf,
    handle: File,
}

/// The place at the front of the queue.
pub(super) struct Turn<'a>(&'a File);

impl Drop for Turn<'_> {
    fn drop(&mut self) {
        let _ = self.0.unlock();
    }
}

impl Folder {
    pub(super) fn open(path: &Path) -> Result<Self> {
        let open = || {
            // SQLite would take a relative path that starts with `file:` for a URI.
            let path = std::path::absolute(path)?;
            if !path.is_dir() {
                DirBuilder::new().recursive(true).mode(0o700).create(&path)?;
                File::open(path.join(".."))?.sync_all()?;
            }
            Ok(Self { handle: File::open(&path)?, path })
        };
        let folder = open().map_err(|error| unusable(path, &error))?;
        if folder.path.join("member").is_dir() && !folder.database().exists() {
            return Err(Error::Failed(format!(
                "{} holds etcd's data, which yapi cannot read: start etcd on it, and copy it to another folder with \
                 `yapi import --from-etcd URL`",
                path.display()
            )));
        }
        Ok(folder)
    }

    pub(super) fn database(&self) -> PathBuf {
        self.path.join("yapi.db")
    }

    pub(super) fn log(&self) -> PathBuf {
        self.path.join("yapi.db-wal")
    }

    /// SQLite's write lock has no queue, so a busy process would take it again before another woke up. A writer holds
    /// this lock while it waits for that one, which makes the last writer wait behind it.
    pub(super) fn turn(&self) -> Result<Turn<'_>> {
        let since = Instant::now();
        loop {
            match self.handle.try_lock() {
                Ok(()) => return Ok(Turn(&self.handle)),
                Err(TryLockError::WouldBlock) if pause(since, PATIENCE) => {}
                Err(TryLockError::WouldBlock) => {
                    return Err(Error::Unavailable(format!("another process has locked {}", self.path.display())));
                }
                Err(TryLockError::Error(error)) => return Err(unusable(&self.path, &error)),
            }
        }
    }

    /// Connects to the database, after creating it or checking its format.
    pub(super) fn prepare(&self, cache_kib: i64) -> Result<Connection> {
        let _turn = self.turn()?;
        let file = self.database();
        // It holds Secrets, and SQLite gives its other files the same mode. An existing file must not be opened here:
        // closing it would drop the locks that SQLite holds for this process.
        match File::options().write(true).create_new(true).mode(0o600).open(&file).map(drop) {
            Err(error) if error.kind() != ErrorKind::AlreadyExists => return Err(unusable(&file, &error)),
            _ => {}
        }
        let foreign = || Error::Failed(format!("{} is not a yapi database", file.display()));
        let identify = || {
            let connection = connect(&file, cache_kib)?;
            let marks = "SELECT application_id, user_version, (SELECT count(*) FROM sqlite_schema)
                         FROM pragma_application_id, pragma_user_version";
            let marks: (i32, i32, i64) = connection.query_row(marks, [], |row| row.try_into())?;
            Ok::<_, rusqlite::Error>((connection, marks))
        };
        let (connection, marks) = match identify() {
            Err(error) if error.sqlite_error_code() == Some(ErrorCode::NotADatabase) => return Err(foreign()),
            other => other.classify()?,
        };
        let new = match marks {
            (0, 0, 0) => true,
            (APPLICATION, FORMAT, _) => false,
            (APPLICATION, format, _) => {
                return Err(Error::Failed(format!(
                    "{} has format {format}, and this yapi reads format {FORMAT}: use a later yapi",
                    file.display()
                )));
            }
            _ => return Err(foreign()),
        };
        let mode: String = connection.query_row("PRAGMA journal_mode = WAL", [], |row| row.get(0)).classify()?;
        if mode != "wal" {
            return Err(Error::Failed(format!("{} cannot have a write-ahead log: use a local disk", file.display())));
        }
        if new {
            let schema = include_str!("schema.sql");
            let marks = format!("PRAGMA application_id = {APPLICATION}; PRAGMA user_version = {FORMAT}");
            connection.execute_batch(&format!("BEGIN IMMEDIATE; {schema} {marks}; COMMIT")).classify()?;
        }
        // A killed process may have left a commit that it had not synced, which readers are about to see.
        match File::open(self.log()).and_then(|log| log.sync_all()).and_then(|()| self.handle.sync_all()) {
            Err(error) if error.kind() != ErrorKind::NotFound => Err(unusable(&self.path, &error)),
            _ => Ok(connection),
        }
    }
}

fn unusable(path: &Path, error: &io::Error) -> Error {
    let text = format!("cannot use {}: {error}", path.display());
    match error.kind() {
        ErrorKind::StorageFull | ErrorKind::QuotaExceeded => Error::Full(text),
        ErrorKind::AlreadyExists => Error::Failed(format!("{} is not a folder", path.display())),
        _ => Error::Failed(text),
    }
}
