//! A transaction that has read the head, and the statements that read. Any answer may be truncated.

use std::collections::BTreeMap;

use yapi_engine::{Detail, Event, Head, Lease, LeaseId, Limit, Object, Page, Position, Span};

use crate::database::Database;
use crate::failure::{Failure, Outcome};
use crate::rows::{self, KEY_BYTES, Row, bytes, list};
use crate::schema::check_format;
use crate::statements::{self, Parameters, Statement};
use crate::transaction::{Mode, Transaction};

/// The most that one statement asks for.
pub(crate) const PAGE: Limit = Limit { rows: 1000, bytes: 16 << 20 };

pub(crate) struct Snapshot<'a> {
    pub(crate) transaction: Transaction<'a>,
    pub(crate) head: Head,
    pub(crate) last_batch: i64,
}

impl<'a> Snapshot<'a> {
    pub(crate) fn begin(database: &'a Database, mode: Mode) -> Outcome<Self> {
        let mut transaction = Transaction::new(database, mode)?;
        let row = transaction.read(statements::HEAD, Vec::new())?.rows.pop();
        let mut row = row.ok_or_else(|| Failure::refused("the row of revisions or compactions has been deleted"))?;
        check_format(row.number("format_version")?)?;
        let head = Head {
            revision: row.number("revision")?,
            compacted: row.number("compacted")?,
            loading: row.number::<i64>("loading")? != 0,
        };
        Ok(Self { transaction, head, last_batch: row.number("last_batch")? })
    }

    pub(crate) fn get(&mut self, keys: &[&[u8]]) -> Outcome<Vec<Option<Object>>> {
        let storable = keys.iter().filter(|key| key.len() <= KEY_BYTES).map(|key| key.to_vec()).collect();
        let found = self.find(
            statements::GET,
            storable,
            |keys| Ok(vec![("$keys", list(&Vec::new(), keys, |key| bytes(key))?)]),
            |row| row.object(Detail::Whole).map(|object| (object.key.clone(), object)),
        )?;
        Ok(keys.iter().map(|key| found.get(*key).cloned()).collect())
    }

    pub(crate) fn previous(&mut self, events: &[Position]) -> Outcome<Vec<Object>> {
        let found = self.find(
            statements::PREVIOUS,
            events.to_vec(),
            |positions| Ok(vec![("$positions", rows::positions(positions)?)]),
            |row| Ok((row.position()?, row.object(Detail::Whole)?)),
        )?;
        let previous = |position @ Position { revision, index }: &Position| {
            let object = found.get(position).filter(|object| !object.is_tombstone()).cloned();
            object
                .ok_or_else(|| Failure::refused(format!("event {index} of revision {revision} has no previous object")))
        };
        events.iter().map(previous).collect()
    }

    /// Looks up rows by their keys. Only a whole answer proves that a row is absent.
    fn find<K: Ord>(
        &mut self,
        statement: Statement,
        mut wanted: Vec<K>,
        parameters: impl Fn(&[K]) -> Outcome<Parameters>,
        decode: impl Fn(&mut Row) -> Outcome<(K, Object)>,
    ) -> Outcome<BTreeMap<K, Object>> {
        wanted.sort_unstable();
        wanted.dedup();
        let mut found = BTreeMap::new();
        while !wanted.is_empty() {
            let asked = wanted.split_off(wanted.len().saturating_sub(PAGE.rows));
            let answer = self.transaction.read(statement, parameters(&asked)?)?;
            for mut row in answer.rows {
                let (key, object) = decode(&mut row)?;
                found.insert(key, object);
            }
            if answer.is_truncated {
                wanted.extend(asked.into_iter().filter(|key| !found.contains_key(key)));
            }
        }
        Ok(found)
    }

    pub(crate) fn scan(&mut self, span: &Span, detail: Detail, limit: Limit) -> Outcome<Page<Object>> {
        self.page([statements::SCAN_SIZES, statements::SCAN], bounds(span), detail, limit, Row::object, Object::bytes)
    }

    pub(crate) fn events(&mut self, from: Position, span: &Span, detail: Detail, limit: Limit) -> Outcome<Page<Event>> {
        let from = vec![("$revision", from.revision.into()), ("$ordinal", i64::from(from.index).into())];
        let parameters = bounds(span).map(|bounds| [from, bounds].concat());
        self.page([statements::EVENTS_SIZES, statements::EVENTS], parameters, detail, limit, Row::event, Event::bytes)
    }

    /// YQL can limit rows but not bytes. So the sizes are read first, and then as many values as fit.
    fn page<T>(
        &mut self,
        [sizes, values]: [Statement; 2],
        parameters: Option<Parameters>,
        detail: Detail,
        limit: Limit,
        decode: fn(&mut Row, Detail) -> Outcome<T>,
        bytes: fn(&T) -> usize,
    ) -> Outcome<Page<T>> {
        let Some(parameters) = parameters else { return Ok(Page { rows: Vec::new(), more: false }) };
        let Page { rows: sized, mut more } = self.first(sizes, parameters.clone(), limit.rows)?;
        let (mut rows, mut total) = (Vec::new(), 0);
        for mut row in sized {
            if total > limit.bytes.min(PAGE.bytes) {
                more = true;
                break;
            }
            let item = decode(&mut row, Detail::NoValue)?;
            total += bytes(&item) + if detail == Detail::Whole { row.number("value_bytes")? } else { 0 };
            rows.push(item);
        }
        if detail == Detail::Whole && !rows.is_empty() {
            let whole = self.first(values, parameters, rows.len())?.rows;
            if whole.is_empty() {
                return Err(Failure::away("rows have vanished from YDB's snapshot"));
            }
            more |= whole.len() < rows.len();
            rows = whole.into_iter().map(|mut row| decode(&mut row, detail)).collect::<Outcome<_>>()?;
        }
        Ok(Page { rows, more })
    }

    fn first(&mut self, statement: Statement, mut parameters: Parameters, rows: usize) -> Outcome<Page<Row>> {
        let limit = rows.min(PAGE.rows);
        parameters.push(("$limit", (limit as u64).into()));
        let answer = self.transaction.read(statement, parameters)?;
        Ok(Page { more: answer.is_truncated || answer.rows.len() >= limit.max(1), rows: answer.rows })
    }

    pub(crate) fn count(&mut self, span: &Span) -> Outcome<u64> {
        let Some(bounds) = bounds(span) else { return Ok(0) };
        let row = self.transaction.read(statements::COUNT, bounds)?.rows.pop();
        row.ok_or_else(|| Failure::away("YDB gave no count"))?.number("total")
    }

    pub(crate) fn lease(&mut self, id: LeaseId) -> Outcome<Option<Lease>> {
        self.transaction.read(statements::LEASE, vec![("$id", id.into())])?.rows.first_mut().map(Row::lease).transpose()
    }

    pub(crate) fn leases(&mut self, expiring_by: i64) -> Outcome<Vec<Lease>> {
        let (mut leases, mut next) = (Vec::new(), Some(LeaseId::MIN));
        while let Some(start) = next {
            let parameters = vec![("$start", start.into()), ("$expiring_by", expiring_by.into())];
            let page = self.first(statements::LEASES, parameters, PAGE.rows)?;
            for mut row in page.rows {
                leases.push(row.lease()?);
            }
            next = leases.last().filter(|_| page.more).and_then(|last| last.id.checked_add(1));
        }
        Ok(leases)
    }

    pub(crate) fn leased(&mut self, id: LeaseId) -> Outcome<Vec<Vec<u8>>> {
        let (mut keys, mut next) = (Vec::new(), Some(Vec::new()));
        while let Some(start) = next {
            let page =
                self.first(statements::LEASED, vec![("$lease", id.into()), ("$start", bytes(&start))], PAGE.rows)?;
            for mut row in page.rows {
                keys.push(row.bytes("key")?);
            }
            next = keys.last().filter(|_| page.more).map(|last| Span::ALL.after(last).start);
        }
        Ok(keys)
    }
}

/// None for an empty span. One byte more than the longest key decides every comparison with a stored key.
fn bounds(span: &Span) -> Option<Parameters> {
    static AFTER_ALL: [u8; KEY_BYTES + 1] = [0xff; KEY_BYTES + 1];
    let [start, end] = [span.start.as_slice(), span.end.as_deref().unwrap_or(&AFTER_ALL)]
        .map(|key| &key[..key.len().min(KEY_BYTES + 1)]);
    (start < end).then(|| vec![("$start", bytes(start)), ("$end", bytes(end))])
}
