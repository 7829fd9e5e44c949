//! A span as it is at one revision: the stored objects, corrected by the events between.
//!
//! For an earlier revision the log is undone, since each event keeps the object that it replaced. For a later one the
//! draft's own events are laid on top.

use std::collections::BTreeMap;

use yapi_engine::{Detail, Limit, Object, Position, Revision, Span};

use super::draft::Draft;
use crate::error::Result;

const PAGE: Limit = Limit { rows: 10_000, bytes: 8 << 20 };

/// How many replaced values are read at once, where their size matters.
const GROUP: usize = 8;

/// Where a key's object at the revision is.
#[derive(Clone, Copy, PartialEq)]
enum Source {
    Absent,
    ReplacedBy(Position),
    /// A place in the batch's events.
    Drafted(usize),
}

struct Correction {
    source: Source,
    /// Whether the view has an object for the key.
    is_stored: bool,
}

pub(super) struct Snapshot<'a, 'b> {
    draft: &'a mut Draft<'b>,
    span: Span,
    corrections: BTreeMap<Vec<u8>, Correction>,
}

impl<'a, 'b> Snapshot<'a, 'b> {
    /// The revision must not be compacted.
    pub(super) fn at(draft: &'a mut Draft<'b>, span: Span, revision: Revision) -> Result<Self> {
        let mut corrections = BTreeMap::<_, Correction>::new();
        let mut from = Position::first_of(revision + 1);
        let mut more = revision < draft.base.revision;
        while more {
            let page = draft.view.events(from, &span, Detail::NoValue, PAGE)?;
            more = page.more;
            for event in page.rows {
                let source =
                    if event.previous.is_some() { Source::ReplacedBy(event.position()) } else { Source::Absent };
                let is_stored = !event.object.is_tombstone();
                from = event.position().next();
                corrections.entry(event.object.key).or_insert(Correction { source, is_stored }).is_stored = is_stored;
            }
        }
        let drafted =
            draft.batch.events.iter().enumerate().take_while(|(_, event)| event.object.mod_revision <= revision);
        for (place, event) in drafted.filter(|(_, event)| span.contains(&event.object.key)) {
            let source = if event.object.is_tombstone() { Source::Absent } else { Source::Drafted(place) };
            let first = Correction { source, is_stored: event.previous.is_some() };
            corrections.entry(event.object.key.clone()).or_insert(first).source = source;
        }
        Ok(Self { draft, span, corrections })
    }

    pub(super) fn count(&mut self) -> Result<i64> {
        let change =
            |correction: &Correction| i64::from(correction.source != Source::Absent) - i64::from(correction.is_stored);
        Ok(self.draft.view.count(&self.span)? as i64 + self.corrections.values().map(change).sum::<i64>())
    }

    /// The first objects, in the order of their keys. Reading stops with fewer once they pass `bytes`.
    pub(super) fn first(&mut self, rows: usize, bytes: usize, detail: Detail) -> Result<Vec<Object>> {
        let (mut objects, mut rest, mut size) = (Vec::new(), self.span.clone(), 0);
        loop {
            // A span with many new keys would otherwise be read a row at a time.
            let wanted = (rows - objects.len()).saturating_add(self.corrections.len().min(100));
            let page = self.draft.view.scan(
                &rest,
                detail,
                Limit { rows: wanted.min(PAGE.rows), bytes: bytes.min(PAGE.bytes) },
            )?;
            let next = page.rows.last().filter(|_| page.more).map(|last| rest.after(&last.key));
            let read = Span { start: rest.start, end: next.as_ref().map_or(rest.end, |next| Some(next.start.clone())) };
            let corrected = self.correct(page.rows, &read, rows - objects.len(), bytes)?;
            size += corrected.iter().map(Object::bytes).sum::<usize>();
            objects.extend(corrected);
            match next {
                Some(next) if objects.len() < rows && size <= bytes => rest = next,
                _ => return Ok(objects),
            }
        }
    }

    /// Turns all the stored objects of a part of the span into the first `rows` that it has at the revision, or
    /// into fewer that pass `bytes`.
    fn correct(&mut self, mut objects: Vec<Object>, part: &Span, rows: usize, bytes: usize) -> Result<Vec<Object>> {
        if !self.corrections.is_empty() {
            objects.retain(|object| !self.corrections.contains_key(&object.key));
            let within = self.corrections.range(part.start.clone()..).take_while(|(key, _)| part.contains(key));
            let sources = within.map(|(_, correction)| correction.source).filter(|source| *source != Source::Absent);
            let mut replaced = Vec::new();
            for source in sources.take(rows) {
                match source {
                    Source::ReplacedBy(position) => replaced.push(position),
                    Source::Drafted(place) => objects.push(self.draft.batch.events[place].object.clone()),
                    Source::Absent => {}
                }
            }
            let mut size = 0;
            for group in replaced.chunks(if bytes == usize::MAX { usize::MAX } else { GROUP }) {
                let found = self.draft.view.previous(group)?;
                size += found.iter().map(Object::bytes).sum::<usize>();
                let end = found.last().filter(|_| size > bytes).map(|last| last.key.clone());
                objects.extend(found);
                if let Some(end) = end {
                    objects.retain(|object| object.key <= end);
                    break;
                }
            }
            objects.sort_by(|a, b| a.key.cmp(&b.key));
        }
        objects.truncate(rows);
        Ok(objects)
    }
}
