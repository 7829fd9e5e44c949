//! A snapshot as `yapi` sees it.

use yapi_engine::{
    Batch, Detail, Event, Head, Lease, LeaseId, Limit, Object, Page, Position, Result, Span, Transaction, View,
};

use crate::changes::Changes;
use crate::commit::commit;
use crate::database::Database;
use crate::failure::Outcome;
use crate::snapshot::Snapshot;
use crate::transaction::Mode;

pub(crate) struct Session<'a> {
    snapshot: Snapshot<'a>,
    mode: Mode,
}

impl<'a> Session<'a> {
    /// Only this first read is tried again. A later one would see another state.
    pub(crate) fn begin(database: &'a Database, mode: Mode) -> Result<Self> {
        Ok(Self { snapshot: database.retry(|| Snapshot::begin(database, mode))?, mode })
    }

    fn read<T>(&mut self, read: impl FnOnce(&mut Snapshot<'a>) -> Outcome<T>) -> Result<T> {
        read(&mut self.snapshot).map_err(|failure| match self.mode {
            Mode::Read => failure.into(),
            Mode::Write => failure.to_writer(),
        })
    }
}

impl View for Session<'_> {
    fn head(&mut self) -> Result<Head> {
        Ok(self.snapshot.head)
    }

    fn get(&mut self, keys: &[&[u8]]) -> Result<Vec<Option<Object>>> {
        self.read(|snapshot| snapshot.get(keys))
    }

    fn scan(&mut self, span: &Span, detail: Detail, limit: Limit) -> Result<Page<Object>> {
        self.read(|snapshot| snapshot.scan(span, detail, limit))
    }

    fn count(&mut self, span: &Span) -> Result<u64> {
        self.read(|snapshot| snapshot.count(span))
    }

    fn events(&mut self, from: Position, span: &Span, detail: Detail, limit: Limit) -> Result<Page<Event>> {
        self.read(|snapshot| snapshot.events(from, span, detail, limit))
    }

    fn previous(&mut self, events: &[Position]) -> Result<Vec<Object>> {
        self.read(|snapshot| snapshot.previous(events))
    }

    fn lease(&mut self, id: LeaseId) -> Result<Option<Lease>> {
        self.read(|snapshot| snapshot.lease(id))
    }

    fn leases(&mut self, expiring_by: i64) -> Result<Vec<Lease>> {
        self.read(|snapshot| snapshot.leases(expiring_by))
    }

    fn leased(&mut self, id: LeaseId) -> Result<Vec<Vec<u8>>> {
        self.read(|snapshot| snapshot.leased(id))
    }
}

impl Transaction for Session<'_> {
    fn commit(self: Box<Self>, batch: &Batch) -> Result<()> {
        commit(self.snapshot, &Changes::of(batch))
    }
}
