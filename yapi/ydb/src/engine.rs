//! The engine, and its work outside views.

use std::sync::Once;
use std::time::Duration;

use yapi_engine::{Batch, Detail, Engine, Error, Head, Result, Revision, Space, Span, View};

use crate::changes::Changes;
use crate::commit::commit;
use crate::database::Database;
use crate::failure::Outcome;
use crate::rows::{self, Row};
use crate::snapshot::{PAGE, Snapshot};
use crate::statements::{OLDEST, PRUNE, SIZE};
use crate::transaction::{Mode, Transaction};
use crate::view::Session;

/// YDB takes 50 MB of parameters. On the wire, a batch of the smallest rows is about twice its counted size.
const BATCH_BYTES: usize = 16 << 20;
/// How many times in a row `clear` may lose a race, or find YDB busy.
const RACES: u32 = 10;

pub(crate) struct Ydb {
    database: Database,
    has_no_size: Once,
}

impl Ydb {
    pub(crate) fn new(database: Database) -> Self {
        Self { database, has_no_size: Once::new() }
    }

    /// It leaves the head alone, so it does not make writers start again.
    fn prune_once(&self, below: Revision, events: usize) -> Outcome<usize> {
        let mut transaction = Transaction::new(&self.database, Mode::Write)?;
        let limit = events.min(PAGE.rows) as u64;
        let mut oldest = transaction.read(OLDEST, vec![("$below", below.into()), ("$limit", limit.into())])?.rows;
        let positions = oldest.iter_mut().map(Row::position).collect::<Outcome<Vec<_>>>()?;
        if !positions.is_empty() {
            transaction.commit(PRUNE, vec![("$positions", rows::positions(&positions)?)])?;
        }
        Ok(positions.len())
    }

    /// Deletes some objects and leases, or the head if they are gone. Says whether that was the end.
    fn clear_some(&self, head: Head) -> Result<bool> {
        let (snapshot, objects, leases) = self.database.retry(|| {
            let mut snapshot = Snapshot::begin(&self.database, Mode::Write)?;
            let objects = snapshot.scan(&Span::ALL, Detail::NoValue, PAGE)?.rows;
            let leases = if objects.is_empty() { snapshot.leases(i64::MAX)? } else { Vec::new() };
            Ok((snapshot, objects, leases))
        })?;
        if snapshot.head != head {
            return Err(Error::Failed("another process wrote to the database while it was being cleared".into()));
        }
        let is_end = objects.is_empty() && leases.is_empty();
        let revoked = leases.iter().take(10 * PAGE.rows).map(|lease| lease.id).collect();
        let batch = Batch { revoked, ..Batch::new(if is_end { Head::NEW } else { head }) };
        commit(snapshot, &Changes::of(&batch).erasing(&objects)).map(|()| is_end)
    }

    fn measure(&self) -> Outcome<u64> {
        let address = &self.database.address;
        let parameters = vec![("$folder", format!("{}/", address.folder).into())];
        let answer = Transaction::new(&self.database, Mode::Read)?.read_within(&address.database, SIZE, parameters)?;
        answer.rows.into_iter().map(|mut row| row.number::<u64>("total")).sum()
    }
}

impl Engine for Ydb {
    fn name(&self) -> &'static str {
        "ydb"
    }

    fn read(&self) -> Result<Box<dyn View + '_>> {
        Ok(Box::new(Session::begin(&self.database, Mode::Read)?))
    }

    fn write(&self) -> Result<Box<dyn yapi_engine::Transaction + '_>> {
        Ok(Box::new(Session::begin(&self.database, Mode::Write)?))
    }

    fn batch_bytes(&self) -> usize {
        BATCH_BYTES
    }

    fn prune(&self, below: Revision, events: usize) -> Result<usize> {
        self.database.retry(|| self.prune_once(below, events)).map_err(|failure| failure.to_writer())
    }

    fn clear(&self) -> Result<()> {
        let head = self.read()?.head()?;
        while self.prune(Revision::MAX, PAGE.rows)? > 0 {}
        let mut races = 0;
        loop {
            match self.clear_some(head) {
                Ok(true) => return Ok(()),
                Ok(false) => races = 0,
                Err(error) if error.is_passing() && races < RACES => {
                    races += 1;
                    std::thread::sleep(Duration::from_millis(100) * races);
                }
                Err(error) => return Err(error),
            }
        }
    }

    /// YDB's statistics need rights of their own, and the API server's status requests must not fail for want of them.
    fn space(&self) -> Result<Space> {
        let size = match self.database.retry(|| self.measure()) {
            Err(failure) if !failure.is_passing() => {
                self.has_no_size
                    .call_once(|| tracing::warn!(cause = failure.text, "the database's size is given as 0"));
                0
            }
            outcome => outcome?,
        };
        Ok(Space { size, used: size, capacity: None })
    }
}
