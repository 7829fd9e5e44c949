//! Watches. The cache holds the latest events, and each watcher holds only its place: in the cache, or before it.

mod asked;
mod cache;
mod log;
mod stream;

pub(crate) use self::cache::Cache;
pub(crate) use self::log::follow;
pub(crate) use self::stream::{Settings, open};

/// An answer takes whole revisions until it has this many bytes.
const ANSWER_BYTES: usize = 256 << 10;
