//! The pool of connections that read.

use std::ops::Deref;
use std::path::PathBuf;
use std::time::Duration;

use parking_lot::{Condvar, Mutex};
use rusqlite::Connection;
use yapi_engine::Result;

use super::connection::{PATIENCE, connect};
use super::failure::{Classify, closed};

const KEPT: usize = 8;
/// After this wait a reader gets a connection beyond the pool, so that long views cannot hold up the rest.
const QUEUE: Duration = Duration::from_millis(250);
/// Every commit empties a reader's cache, so a large one would gain little on the kernel's.
const CACHE_KIB: i64 = 512;

pub(super) struct Readers {
    file: PathBuf,
    pool: Mutex<Pool>,
    returned: Condvar,
}

#[derive(Default)]
struct Pool {
    idle: Vec<Connection>,
    lent: usize,
    is_closed: bool,
}

pub(super) struct Reader<'a> {
    readers: &'a Readers,
    connection: Option<Connection>,
}

impl Readers {
    pub(super) fn new(file: PathBuf) -> Self {
        Self { file, pool: Mutex::default(), returned: Condvar::new() }
    }

    pub(super) fn borrow(&self) -> Result<Reader<'_>> {
        let mut pool = self.pool.lock();
        self.returned.wait_while_for(&mut pool, |pool| pool.idle.is_empty() && pool.lent >= KEPT, QUEUE);
        if pool.is_closed {
            return Err(closed());
        }
        pool.lent += 1;
        let mut reader = Reader { readers: self, connection: pool.idle.pop() };
        drop(pool);
        if reader.connection.is_none() {
            reader.connection = Some(connect(&self.file, CACHE_KIB).classify()?);
        }
        Ok(reader)
    }

    /// Lets the views that are open end.
    pub(super) fn close(&self) {
        let mut pool = self.pool.lock();
        pool.is_closed = true;
        self.returned.notify_all();
        self.returned.wait_while_for(&mut pool, |pool| pool.lent > 0, PATIENCE);
        pool.idle.clear();
    }
}

impl Deref for Reader<'_> {
    type Target = Connection;

    fn deref(&self) -> &Connection {
        self.connection.as_ref().expect("a reader has its connection until it is dropped")
    }
}

impl Drop for Reader<'_> {
    fn drop(&mut self) {
        let mut pool = self.readers.pool.lock();
        pool.lent -= 1;
        if pool.idle.len() < KEPT || pool.is_closed {
            pool.idle.extend(self.connection.take_if(|connection| connection.is_autocommit()));
        }
        self.readers.returned.notify_one();
    }
}
