//! The embedded engine: one SQLite file in WAL mode, which the processes of one machine may share.
//!
//! One connection writes, and holds SQLite's write lock from its first read, so a commit never conflicts. Each view
//! borrows a connection from a pool and reads a snapshot, which neither waits for the writer nor holds it up.

mod changes;
mod connection;
mod failure;
mod folder;
mod readers;
mod session;
mod writer;

use std::path::Path;

use yapi_engine::{Engine, Result, Revision, Transaction, View};

use self::failure::Classify;
use self::folder::Folder;
use self::readers::Readers;
use self::session::Session;
use self::writer::Writer;

const BATCH_BYTES: usize = 64 << 20;

pub struct Embedded {
    readers: Readers,
    writer: Writer,
}

impl Embedded {
    /// Creates the folder and the database if they are missing.
    pub fn open(folder: &Path) -> Result<Self> {
        let folder = Folder::open(folder)?;
        Ok(Self { readers: Readers::new(folder.database()), writer: Writer::open(folder)? })
    }
}

impl Engine for Embedded {
    fn name(&self) -> &'static str {
        "embedded"
    }

    fn read(&self) -> Result<Box<dyn View + '_>> {
        Ok(Box::new(Session::begin(self.readers.borrow()?, "BEGIN")?))
    }

    fn write(&self) -> Result<Box<dyn Transaction + '_>> {
        Ok(Box::new(self.writer.begin()?))
    }

    fn batch_bytes(&self) -> usize {
        BATCH_BYTES
    }

    fn prune(&self, below: Revision, events: usize) -> Result<usize> {
        self.writer.begin()?.finish(|connection| changes::prune(connection, below, events))
    }

    fn clear(&self) -> Result<()> {
        self.writer.begin()?.finish(changes::clear)
    }

    fn size(&self) -> Result<u64> {
        let size = "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size";
        self.readers.borrow()?.query_row(size, [], |row| row.get(0)).map(i64::unsigned_abs).classify()
    }
}
