//! What `yapi` asks of a database. Internal to the project.
//!
//! An engine stores rows and knows nothing of etcd: `yapi` works out each answer from a [`View`], and hands the changes
//! back as a [`Batch`]. Calls block, and are never made on an async runtime's own threads. Several processes may
//! share one database.

mod rows;

pub use self::rows::{Batch, Event, Head, Lease, LeaseId, Object, Position, Revision, Span};

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Error {
    /// Another transaction got in the way. Nothing was written, and the work should be done again from the start.
    #[error("the transaction lost a race")]
    Conflict,
    /// Nothing was written.
    #[error("the database is unavailable: {0}")]
    Unavailable(String),
    /// Nothing was written.
    #[error("the database is out of space: {0}")]
    Full(String),
    /// The commit may have landed, or may still land. It must not be repeated.
    #[error("the outcome of a commit is unknown: {0}")]
    Undetermined(String),
    /// Waiting will not help: a damaged file, a later format, a refused credential. Nothing was written.
    #[error("{0}")]
    Failed(String),
}

impl Error {
    /// Whether nothing was written, and the same work may soon succeed.
    pub fn is_passing(&self) -> bool {
        matches!(self, Self::Conflict | Self::Unavailable(_))
    }
}

pub type Result<T> = std::result::Result<T, Error>;

/// How much of each object to read.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Detail {
    Whole,
    /// Everything but the value, which is left empty.
    NoValue,
}

/// The most to read at once. An engine stops at `rows`, or after the row that takes it past `bytes`.
#[derive(Clone, Copy, Debug)]
pub struct Limit {
    pub rows: usize,
    pub bytes: usize,
}

/// An engine may give fewer rows than the limit allows.
#[derive(Debug, PartialEq)]
pub struct Page<T> {
    pub rows: Vec<T>,
    /// More may follow the last row. Never set on an empty page.
    pub more: bool,
}

/// In bytes. Each may be an estimate.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Space {
    /// What the database takes up.
    pub size: u64,
    /// The part of that which is not free to be used again.
    pub used: u64,
    /// The size at which its disk would be full, if the engine can tell.
    pub capacity: Option<u64>,
}

pub trait Engine: Send + Sync + 'static {
    /// `embedded` or `ydb`.
    fn name(&self) -> &'static str;
    /// One unchanging state, which holds every commit that any process has had acknowledged, and none that could
    /// still be lost.
    fn read(&self) -> Result<Box<dyn View + '_>>;
    /// A serializable transaction. Dropping it changes nothing.
    fn write(&self) -> Result<Box<dyn Transaction + '_>>;
    /// The largest [`Batch::bytes`] that a commit takes. At least 16 MiB.
    fn batch_bytes(&self) -> usize;
    /// Deletes up to `events` of the oldest events whose revision is less than `below`, and returns how many it did.
    fn prune(&self, below: Revision, events: usize) -> Result<usize>;
    /// Makes the database as new. [`Head::loading`] stays as it is until all else has gone.
    fn clear(&self) -> Result<()>;
    fn space(&self) -> Result<Space>;
    /// Leaves the database at rest, as dropping the engine does, and says if it could not. Later calls may fail.
    fn close(&self) -> Result<()> {
        Ok(())
    }
}

pub trait View {
    fn head(&mut self) -> Result<Head>;
    /// One entry for each key, in the same order.
    fn get(&mut self, keys: &[&[u8]]) -> Result<Vec<Option<Object>>>;
    /// In the order of the keys' bytes.
    fn scan(&mut self, span: &Span, detail: Detail, limit: Limit) -> Result<Page<Object>>;
    fn count(&mut self, span: &Span) -> Result<u64>;
    /// The events of the span's keys, in order, from `from` on.
    fn events(&mut self, from: Position, span: &Span, detail: Detail, limit: Limit) -> Result<Page<Event>>;
    /// [`Event::previous`] of each of these events, in the same order. Each must have one.
    fn previous(&mut self, events: &[Position]) -> Result<Vec<Object>>;
    fn lease(&mut self, id: LeaseId) -> Result<Option<Lease>>;
    /// Every lease that expires at or before this time, in the order of the IDs.
    fn leases(&mut self, expiring_by: i64) -> Result<Vec<Lease>>;
    /// The keys of the objects that have the lease, in order.
    fn leased(&mut self, id: LeaseId) -> Result<Vec<Vec<u8>>>;
}

pub trait Transaction: View {
    /// Writes all of the batch or none, and returns once it is durable. If any other batch has been committed since
    /// this transaction first read, the error is [`Error::Conflict`].
    fn commit(self: Box<Self>, batch: &Batch) -> Result<()>;
}
