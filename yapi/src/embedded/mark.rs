//! `yapi.mark`: how far the store has come, kept outside it. A log that was cut short looks to SQLite like one whose
//! last commits never happened, and only this tells the two apart.
//!
//! It is written after a commit is durable and before it is answered, and is not synced then. So it is exact after a
//! kill, may be behind after a loss of power, and is never ahead.

use std::fs::File;
use std::io::{self, ErrorKind};
use std::os::unix::fs::FileExt;
use std::path::Path;

use yapi_engine::Revision;

/// Well within a sector, which a disk writes whole or not at all.
const BYTES: usize = 20;

#[derive(Clone, Copy, Debug)]
pub(super) struct Progress {
    pub(super) commits: i64,
    pub(super) revision: Revision,
}

impl Progress {
    pub(super) fn bytes(self) -> Vec<u8> {
        let numbers = [self.commits.to_be_bytes(), self.revision.to_be_bytes()].concat();
        [&numbers[..], &crc32fast::hash(&numbers).to_be_bytes()].concat()
    }

    fn parse(bytes: &[u8]) -> Option<Self> {
        let ([commits, revision], _) = bytes.as_chunks() else { return None };
        let progress = Self { commits: i64::from_be_bytes(*commits), revision: i64::from_be_bytes(*revision) };
        (progress.bytes() == bytes).then_some(progress)
    }
}

pub(super) struct Mark(File);

impl Mark {
    pub(super) fn open(path: &Path) -> io::Result<Option<Self>> {
        match File::options().read(true).write(true).open(path) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
            file => file.map(Self).map(Some),
        }
    }

    /// None if the file is damaged.
    pub(super) fn read(&self) -> io::Result<Option<Progress>> {
        self.locked(Ok)
    }

    /// Another process may have made a later commit, and noted it first.
    pub(super) fn raise(&self, progress: Progress) -> io::Result<()> {
        self.locked(|noted| match noted {
            Some(noted) if noted.commits >= progress.commits => Ok(()),
            _ => self.0.write_all_at(&progress.bytes(), 0),
        })
    }

    pub(super) fn sync(&self) -> io::Result<()> {
        self.0.sync_data()
    }

    fn locked<T>(&self, work: impl FnOnce(Option<Progress>) -> io::Result<T>) -> io::Result<T> {
        self.0.lock()?;
        let mut bytes = [0; BYTES];
        let outcome = self.0.read_at(&mut bytes, 0).and_then(|read| work(Progress::parse(&bytes[..read])));
        self.0.unlock().and(outcome)
    }
}
