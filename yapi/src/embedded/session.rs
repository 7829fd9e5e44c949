//! An open SQLite transaction, and the statements that read.

use std::ops::Deref;

use rusqlite::{CachedStatement, Connection, OptionalExtension, Params, Row, params};
use yapi_engine::{Detail, Error, Event, Head, Lease, LeaseId, Limit, Object, Page, Position, Result, Span, View};

use super::failure::Classify;
use super::seal;

/// Rolls back when it is dropped.
pub(super) struct Session<C: Deref<Target = Connection>> {
    pub(super) connection: C,
    head: Head,
}

impl<C: Deref<Target = Connection>> Session<C> {
    pub(super) fn begin(connection: C, begin: &str) -> Result<Self> {
        let mut session = Self { connection, head: Head::NEW };
        session.connection.prepare_cached(begin).and_then(|mut begin| begin.execute([])).classify()?;
        // The first read is what fixes the snapshot.
        session.head = head(&session.connection).classify()?;
        Ok(session)
    }

    /// SQLite ends a transaction by itself after some errors, and would run later statements outside it.
    pub(super) fn connection(&self) -> Result<&Connection> {
        if self.connection.is_autocommit() {
            return Err(Error::Unavailable("an earlier error ended the transaction".into()));
        }
        Ok(&self.connection)
    }

    pub(super) fn roll_back(&self) {
        if !self.connection.is_autocommit()
            && let Err(error) = self.connection.prepare_cached("ROLLBACK").and_then(|mut end| end.execute([]))
        {
            tracing::warn!(%error, "cannot roll back");
        }
    }

    fn statement(&self, sql: &str) -> Result<CachedStatement<'_>> {
        self.connection()?.prepare_cached(sql).classify()
    }

    fn all<T>(&self, sql: &str, params: impl Params, read: fn(&Row) -> rusqlite::Result<T>) -> Result<Vec<T>> {
        self.statement(sql)?.query_map(params, read).and_then(Iterator::collect).classify()
    }

    fn page<T>(
        &self,
        sql: &str,
        params: impl Params,
        limit: Limit,
        bytes: fn(&T) -> usize,
        mut read: impl FnMut(&Row) -> rusqlite::Result<T>,
    ) -> Result<Page<T>> {
        let mut statement = self.statement(sql)?;
        let mut found = statement.query(params).classify()?;
        let (mut rows, mut total) = (Vec::new(), 0);
        while let Some(row) = found.next().classify()? {
            if rows.len() >= limit.rows || total > limit.bytes {
                return Ok(Page { more: !rows.is_empty(), rows });
            }
            let row = read(row).classify()?;
            total += bytes(&row);
            rows.push(row);
        }
        Ok(Page { rows, more: false })
    }

    fn objects(&self, detail: Detail) -> Result<Objects<'_>> {
        Ok(Objects { detail, payloads: self.statement(seal::payload_query(true))? })
    }
}

impl<C: Deref<Target = Connection>> Drop for Session<C> {
    fn drop(&mut self) {
        self.roll_back();
    }
}

/// Makes objects of rows, and fetches their values if they are wanted.
struct Objects<'a> {
    detail: Detail,
    payloads: CachedStatement<'a>,
}

impl Objects<'_> {
    fn read(&mut self, row: &Row, at: usize) -> rusqlite::Result<Object> {
        match (self.detail, row.get::<_, Option<i64>>(at)?) {
            (Detail::Whole, Some(id)) => seal::open(object(row, at)?, self.payloads.query([id])?.next()?, 0),
            _ => object(row, at),
        }
    }
}

pub(super) fn head(connection: &Connection) -> rusqlite::Result<Head> {
    let head = "SELECT revisions.revision, compactions.revision, loading FROM revisions, compactions";
    let (revision, compacted, loading) = connection.prepare_cached(head)?.query_row([], |row| row.try_into())?;
    Ok(Head { revision, compacted, loading })
}

/// With no value. The key is the row's first column, and the rest of a row of `objects` starts at the column `at`.
pub(super) fn object(row: &Row, at: usize) -> rusqlite::Result<Object> {
    Ok(Object {
        key: row.get(0)?,
        value: Vec::new(),
        create_revision: row.get(at + 1)?,
        mod_revision: row.get(at + 2)?,
        version: row.get(at + 3)?,
        lease: row.get(at + 4)?,
    })
}

/// The condition on `key`, and its parameters.
fn within(span: &Span) -> (&'static str, impl Params) {
    let condition = if span.end.is_some() { "key >= ? AND key < ?" } else { "key >= ?" };
    (condition, rusqlite::params_from_iter(std::iter::once(&span.start).chain(&span.end)))
}

pub(super) fn lease(row: &Row) -> rusqlite::Result<Lease> {
    Ok(Lease { id: row.get(0)?, ttl: row.get(1)?, expires: row.get(2)? })
}

impl<C: Deref<Target = Connection>> View for Session<C> {
    fn head(&mut self) -> Result<Head> {
        Ok(self.head)
    }

    fn get(&mut self, keys: &[&[u8]]) -> Result<Vec<Option<Object>>> {
        let mut objects = self.objects(Detail::Whole)?;
        let mut find = self.statement("SELECT * FROM objects WHERE key = ?")?;
        keys.iter().map(|key| find.query_row([key], |row| objects.read(row, 1)).optional().classify()).collect()
    }

    fn scan(&mut self, span: &Span, detail: Detail, limit: Limit) -> Result<Page<Object>> {
        // A join costs less than a statement for each value. A value that is missing is an error, so it is an outer one.
        let rows = match detail {
            Detail::Whole => "objects.*, value, seal FROM objects LEFT JOIN payloads ON id = payload",
            Detail::NoValue => "* FROM objects",
        };
        let (condition, bounds) = within(span);
        let sql = format!("SELECT {rows} WHERE {condition} ORDER BY key");
        self.page(&sql, bounds, limit, Object::bytes, |row| match detail {
            Detail::Whole => seal::open(object(row, 1)?, Some(row), 6),
            Detail::NoValue => object(row, 1),
        })
    }

    fn count(&mut self, span: &Span) -> Result<u64> {
        let (condition, bounds) = within(span);
        let sql = format!("SELECT count(*) FROM objects WHERE {condition}");
        let count = self.statement(&sql)?.query_row(bounds, |row| row.get(0));
        count.map(i64::unsigned_abs).classify()
    }

    fn events(&mut self, from: Position, span: &Span, detail: Detail, limit: Limit) -> Result<Page<Event>> {
        let sql = "SELECT key, ordinal, payload, create_revision, revision, version, lease, previous_payload,
                       previous_create_revision, previous_mod_revision, previous_version, previous_lease
                   FROM events WHERE (revision, ordinal) >= (?1, ?2) AND key >= ?3 AND (?4 IS NULL OR key < ?4)
                   ORDER BY revision, ordinal";
        let mut objects = self.objects(detail)?;
        self.page(sql, params![from.revision, from.index, span.start, span.end], limit, Event::bytes, |row| {
            let previous = row.get::<_, Option<i64>>(7)?.map(|_| objects.read(row, 7)).transpose()?;
            Ok(Event { index: row.get(1)?, object: objects.read(row, 2)?, previous })
        })
    }

    fn previous(&mut self, events: &[Position]) -> Result<Vec<Object>> {
        let mut objects = self.objects(Detail::Whole)?;
        let mut find = self.statement(
            "SELECT key, previous_payload, previous_create_revision, previous_mod_revision, previous_version,
                 previous_lease
             FROM events WHERE revision = ? AND ordinal = ? AND previous_payload IS NOT NULL",
        )?;
        let previous = |&Position { revision, index }: &Position| {
            let found = find.query_row((revision, index), |row| objects.read(row, 1)).optional().classify()?;
            found.ok_or_else(|| Error::Failed(format!("event {index} of revision {revision} has no previous object")))
        };
        events.iter().map(previous).collect()
    }

    fn lease(&mut self, id: LeaseId) -> Result<Option<Lease>> {
        Ok(self.all("SELECT * FROM leases WHERE id = ?", [id], lease)?.pop())
    }

    fn leases(&mut self, expiring_by: i64) -> Result<Vec<Lease>> {
        self.all("SELECT * FROM leases WHERE expires <= ? ORDER BY id", [expiring_by], lease)
    }

    fn leased(&mut self, id: LeaseId) -> Result<Vec<Vec<u8>>> {
        let sql = "SELECT key FROM objects INDEXED BY leased WHERE lease = ? AND lease <> 0 ORDER BY key";
        self.all(sql, [id], |row| row.get(0))
    }
}
