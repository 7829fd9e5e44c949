//! What a commit writes, as the parameters of its one statement.

use std::collections::BTreeMap;

use yapi_engine::{Batch, Event, Head, Lease, LeaseId, Object};

use crate::failure::{Failure, Outcome};
use crate::rows::{self, KEY_BYTES, bytes, list, record};
use crate::schema::FORMAT_VERSION;
use crate::statements::Parameters;

/// How many of the latest batches are remembered.
const BATCHES_KEPT: i64 = 100_000;

/// A batch's row in `batches`.
#[derive(Clone, Copy)]
pub(crate) struct Ticket {
    /// One more than that of the last batch that the transaction saw.
    pub(crate) serial: i64,
    pub(crate) id: i64,
}

pub(crate) struct Changes<'a> {
    batch: &'a Batch,
    /// Each key's stored lease, and its object from now on. YDB keeps no order among the rows of one statement.
    objects: BTreeMap<&'a [u8], (LeaseId, Option<&'a Object>)>,
}

impl<'a> Changes<'a> {
    pub(crate) fn of(batch: &'a Batch) -> Self {
        let mut objects: BTreeMap<_, _> = batch.loaded.iter().map(|object| (&*object.key, (0, Some(object)))).collect();
        for Event { object, previous, .. } in &batch.events {
            let stored = previous.as_ref().map_or(0, |previous| previous.lease);
            objects.entry(&*object.key).or_insert((stored, None)).1 = (!object.is_tombstone()).then_some(object);
        }
        Self { batch, objects }
    }

    /// Also deletes these stored objects, with no event.
    pub(crate) fn erasing(mut self, objects: &'a [Object]) -> Self {
        self.objects.extend(objects.iter().map(|object| (&*object.key, (object.lease, None))));
        self
    }

    /// `stored` is the head that the batch replaces, if there is one.
    pub(crate) fn parameters(&self, stored: Option<Head>, ticket: Ticket) -> Outcome<Parameters> {
        if let Some(key) = self.objects.keys().find(|key| key.len() > KEY_BYTES) {
            let length = key.len();
            return Err(Failure::refused(format!("a key has {length} bytes, and on YDB the most is {KEY_BYTES}")));
        }
        let (mut objects, mut deleted, mut attached, mut detached) = (Vec::new(), Vec::new(), Vec::new(), Vec::new());
        for (&key, &(old_lease, object)) in &self.objects {
            match object {
                Some(object) => objects.push(object),
                None => deleted.push(key),
            }
            let lease = object.map_or(0, |object| object.lease);
            if lease != old_lease {
                attached.extend((lease != 0).then_some((lease, key)));
                detached.extend((old_lease != 0).then_some((old_lease, key)));
            }
        }

        let Batch { head, events, granted, revoked, .. } = self.batch;
        let compacted = Some(head.compacted).filter(|new| stored.is_none_or(|stored| stored.compacted != *new));
        let old_batch = Some(ticket.serial - BATCHES_KEPT).filter(|serial| *serial >= 0);
        let revisions = |head: &Head| {
            record([
                ("id", 0_i64.into()),
                ("format_version", FORMAT_VERSION.into()),
                ("revision", head.revision.into()),
                ("loading", i64::from(head.loading).into()),
                ("last_batch", ticket.serial.into()),
            ])
        };
        let batch = |Ticket { serial, id }| record([("serial", serial.into()), ("id", id.into())]);
        let compaction = |revision: i64| record([("id", 0_i64.into()), ("revision", revision.into())]);
        let leased = |(lease, key): (LeaseId, &[u8])| record([("lease", lease.into()), ("key", bytes(key))]);
        let example = Event { index: 0, object: Object::default(), previous: None };
        let no_key: &[u8] = &[];
        Ok(vec![
            ("$batches", list(ticket, [ticket], batch)?),
            ("$old_batches", list(0, old_batch, |serial: i64| record([("serial", serial.into())]))?),
            ("$revisions", list(head, [head], revisions)?),
            ("$compactions", list(0, compacted, compaction)?),
            ("$events", list(&example, events, rows::event)?),
            ("$objects", list(&example.object, objects, rows::object)?),
            ("$deleted", list(no_key, deleted, |key| record([("key", bytes(key))]))?),
            ("$attached", list((0, no_key), attached, leased)?),
            ("$detached", list((0, no_key), detached, leased)?),
            ("$granted", list(&Lease { id: 0, ttl: 0, expires: 0 }, granted, rows::lease)?),
            ("$revoked", list(&0, revoked, |id: &LeaseId| record([("id", (*id).into())]))?),
        ])
    }
}
