//! The embedded engine: one SQLite file in WAL mode, which the processes of one machine may share.
//!
//! One connection writes, and holds SQLite's write lock from its first read, so a commit never conflicts. Each view
//! borrows a connection from a pool and reads a snapshot, which neither waits for the writer nor holds it up.
//!
//! Opening proves the store whole: `remains` looks at the files, `mark` knows how many commits there should be, and
//! `audit` holds every row to its `seal`. The last process to close leaves everything in the one file.

mod audit;
mod changes;
mod connection;
mod failure;
mod folder;
mod mark;
mod opening;
mod readers;
mod remains;
mod salvage;
mod seal;
mod session;
mod writer;

use std::path::Path;

use yapi_engine::{Engine, Result, Revision, Space, Transaction, View};

use self::failure::Classify;
use self::folder::Folder;
use self::readers::Readers;
pub(crate) use self::salvage::Wreck;
use self::session::Session;
use self::writer::Writer;

const BATCH_BYTES: usize = 64 << 20;

pub struct Embedded {
    readers: Readers,
    writer: Writer,
}

impl Embedded {
    /// Creates the folder and the database if they are missing, and refuses a damaged one.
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
        self.writer.begin()?.finish_and_mark(changes::clear)
    }

    fn space(&self) -> Result<Space> {
        let bytes = "SELECT page_count * page_size, (page_count - freelist_count) * page_size
                     FROM pragma_page_count, pragma_freelist_count, pragma_page_size";
        let (size, used): (i64, i64) = self.readers.borrow()?.query_row(bytes, [], |row| row.try_into()).classify()?;
        Ok(Space { size: size.unsigned_abs(), used: used.unsigned_abs(), capacity: self.writer.folder.capacity() })
    }

    fn close(&self) -> Result<()> {
        self.readers.close();
        self.writer.close()
    }
}

impl Drop for Embedded {
    fn drop(&mut self) {
        // After a failure the log still holds it all.
        let _ = self.close();
    }
}
