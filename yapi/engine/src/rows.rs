//! What an engine stores.

pub type Revision = i64;
/// Any number but 0, which means no lease.
pub type LeaseId = i64;

/// The bytes that a row is taken to need beyond its key and value.
const ROW: usize = 64;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Head {
    pub revision: Revision,
    /// The oldest readable revision.
    pub compacted: Revision,
    /// A restore or an import has begun and not finished, so the database must not be served.
    pub loading: bool,
}

impl Head {
    /// A new database's, with the numbers that a new etcd has.
    pub const NEW: Self = Self { revision: 1, compacted: -1, loading: false };
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Object {
    pub key: Vec<u8>,
    pub value: Vec<u8>,
    pub create_revision: Revision,
    pub mod_revision: Revision,
    /// 1 when created, and one more with each change.
    pub version: i64,
    pub lease: LeaseId,
}

impl Object {
    /// What a deletion leaves in its event.
    pub fn tombstone(key: Vec<u8>, mod_revision: Revision) -> Self {
        Self { key, mod_revision, ..Self::default() }
    }

    pub fn is_tombstone(&self) -> bool {
        self.version == 0
    }

    pub fn bytes(&self) -> usize {
        self.key.len() + self.value.len() + ROW
    }
}

/// An event's place in the log.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Position {
    pub revision: Revision,
    /// Counts the revision's events from 0.
    pub index: u32,
}

impl Position {
    pub fn first_of(revision: Revision) -> Self {
        Self { revision, index: 0 }
    }

    pub fn next(self) -> Self {
        Self { index: self.index + 1, ..self }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Event {
    pub index: u32,
    /// The object from now on, or its tombstone.
    pub object: Object,
    /// The object until now. It can be read for as long as this event can, however old it is.
    pub previous: Option<Object>,
}

impl Event {
    pub fn position(&self) -> Position {
        Position { revision: self.object.mod_revision, index: self.index }
    }

    pub fn bytes(&self) -> usize {
        self.object.bytes() + self.previous.as_ref().map_or(0, Object::bytes)
    }

    /// What it adds to [`Batch::bytes`]: the event, and the row of `objects`.
    pub fn bytes_written(&self) -> usize {
        self.bytes() + self.object.bytes()
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Lease {
    pub id: LeaseId,
    /// In seconds, as granted.
    pub ttl: i64,
    /// In milliseconds since 1970.
    pub expires: i64,
}

/// The keys from `start` up to `end`, which is not included. It is empty if `end` is not after `start`.
#[derive(Clone, Debug, PartialEq)]
pub struct Span {
    pub start: Vec<u8>,
    /// With none, every key from `start` on.
    pub end: Option<Vec<u8>>,
}

impl Span {
    pub const ALL: Self = Self { start: Vec::new(), end: None };

    pub fn key(key: &[u8]) -> Self {
        Self { start: key.to_vec(), end: Some([key, &[0]].concat()) }
    }

    pub fn contains(&self, key: &[u8]) -> bool {
        self.start.as_slice() <= key && self.end.as_ref().is_none_or(|end| key < end.as_slice())
    }

    /// The part of the span that follows one of its keys.
    pub fn after(&self, key: &[u8]) -> Self {
        Self { start: [key, &[0]].concat(), end: self.end.clone() }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Batch {
    /// Replaces the stored one.
    pub head: Head,
    /// In order, and after every stored event. Each also sets or deletes its object, and one key may have several.
    pub events: Vec<Event>,
    /// Objects with new keys that are stored as they are, with no event. Only a restore or an import has any.
    pub loaded: Vec<Object>,
    /// New or renewed, each once.
    pub granted: Vec<Lease>,
    /// Leases to forget, none of which is in `granted`. Their keys are deleted by `events`.
    pub revoked: Vec<LeaseId>,
}

impl Batch {
    pub fn new(head: Head) -> Self {
        Self { head, events: Vec::new(), loaded: Vec::new(), granted: Vec::new(), revoked: Vec::new() }
    }

    pub fn bytes(&self) -> usize {
        self.events.iter().map(Event::bytes_written).sum::<usize>()
            + self.loaded.iter().map(Object::bytes).sum::<usize>()
            + (self.granted.len() + self.revoked.len()) * ROW
    }
}
