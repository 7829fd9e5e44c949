//! The data folder: its files, and the queue for writing to it.

use std::fs::{self, DirBuilder, File, TryLockError};
use std::io::{self, ErrorKind};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::time::Instant;

use yapi_engine::{Error, Result};

use super::connection::{PATIENCE, pause};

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

    pub(super) fn index(&self) -> PathBuf {
        self.path.join("yapi.db-shm")
    }

    pub(super) fn mark(&self) -> PathBuf {
        self.path.join("yapi.mark")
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

    /// Makes a file that appears whole or not at all. The caller has the turn.
    pub(super) fn create(&self, file: &Path, fill: impl FnOnce(&Path) -> Result<()>) -> Result<()> {
        let (draft, failed) = (self.path.join("yapi.new"), |error| unusable(file, &error));
        // The database holds Secrets, and SQLite gives its other files the same mode.
        let handle =
            File::options().write(true).create(true).truncate(true).mode(0o600).open(&draft).map_err(failed)?;
        fill(&draft)?;
        handle.sync_all().and_then(|()| fs::rename(&draft, file)).and_then(|()| self.handle.sync_all()).map_err(failed)
    }

    /// The database itself must not be opened here: closing it would drop the locks that SQLite holds for this process.
    pub(super) fn sync(&self) -> Result<()> {
        match File::open(self.log()).and_then(|log| log.sync_all()).and_then(|()| self.handle.sync_all()) {
            Err(error) if error.kind() != ErrorKind::NotFound => Err(unusable(&self.path, &error)),
            _ => Ok(()),
        }
    }

    /// The size that the database's file would have if it took all the free space of its disk.
    pub(super) fn capacity(&self) -> Option<u64> {
        // Some file systems give no figures.
        let disk = rustix::fs::fstatvfs(&self.handle).ok().filter(|disk| disk.f_blocks > 0)?;
        Some(self.database().metadata().ok()?.len().saturating_add(disk.f_bavail.saturating_mul(disk.f_frsize)))
    }

    pub(super) fn damaged(&self, cause: &str) -> Error {
        let path = self.path.display();
        Error::Failed(format!(
            "the store in {path} is damaged: {cause}. Its files are left as they are. Put back what was lost, or fill a \
             new folder: from a backup with `yapi restore FILE --data-dir NEW`, or with what is left here with \
             `yapi salvage {path} --data-dir NEW`"
        ))
    }
}

pub(super) fn unusable(path: &Path, error: &io::Error) -> Error {
    let text = format!("cannot use {}: {error}", path.display());
    match error.kind() {
        ErrorKind::StorageFull | ErrorKind::QuotaExceeded => Error::Full(text),
        ErrorKind::AlreadyExists => Error::Failed(format!("{} is not a folder", path.display())),
        _ => Error::Failed(text),
    }
}
