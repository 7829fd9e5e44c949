//! Reads what is left of a damaged store, and changes none of its files.

use std::path::Path;
use std::time::Duration;

use rusqlite::Connection;
use yapi_engine::{Error, Lease, Object, Result, Revision};

use super::connection::attach;
use super::failure::Classify;
use super::folder::Folder;
use super::mark::Mark;
use super::session::{head, lease, object};
use super::{remains, seal};

pub(crate) struct Wreck {
    connection: Connection,
    /// The revision that is left.
    pub(crate) revision: Revision,
    /// The latest that the store is known to have had.
    pub(crate) reached: Revision,
}

impl Wreck {
    pub(crate) fn open(path: &Path) -> Result<Self> {
        let hopeless = |cause: &str| {
            Error::Failed(format!("nothing can be saved from {}: {cause}. Restore a backup", path.display()))
        };
        if !path.join("yapi.db").is_file() {
            return Err(hopeless("it has no yapi.db"));
        }
        let folder = Folder::open(path)?;
        if let Some(cause) = remains::lost_database(&folder) {
            return Err(hopeless(&cause));
        }
        let read = || {
            let connection = attach(&folder.database())?;
            connection.busy_timeout(Duration::ZERO)?;
            // The first keeps the log's index in memory. The second lets a file that was cut short be read.
            connection.execute_batch("PRAGMA locking_mode = EXCLUSIVE; PRAGMA writable_schema = ON")?;
            Ok((head(&connection)?, connection))
        };
        let (head, connection) = match read().classify() {
            Err(Error::Failed(cause)) => return Err(hopeless(&cause)),
            Err(Error::Unavailable(cause)) => {
                return Err(Error::Failed(format!("cannot read {}: {cause}. Stop every yapi on it", path.display())));
            }
            other => other?,
        };
        if head.loading {
            return Err(hopeless("it holds an unfinished restore or import"));
        }
        let noted = Mark::open(&folder.mark()).ok().flatten().and_then(|mark| mark.read().ok().flatten());
        let reached = noted.map_or(head.revision, |noted| noted.revision.max(head.revision));
        Ok(Self { connection, revision: head.revision, reached })
    }

    /// Hands over each object that is whole, and returns the keys of the others.
    pub(crate) fn objects<E: From<Error>>(
        &self,
        mut take: impl FnMut(Object) -> std::result::Result<(), E>,
    ) -> std::result::Result<Vec<Vec<u8>>, E> {
        let query = seal::payload_query(seal::has_columns(&self.connection).classify()?);
        let mut payloads = self.connection.prepare(query).classify()?;
        let mut objects = self.connection.prepare("SELECT * FROM objects").classify()?;
        let (mut rows, mut lost) = (objects.query([]).classify()?, Vec::new());
        while let Some(row) = rows.next().classify()? {
            let mut whole = || seal::open(object(row, 1)?, payloads.query([row.get::<_, i64>(1)?])?.next()?, 0);
            match whole() {
                Ok(object) => take(object)?,
                Err(_) => lost.push(row.get(0).classify()?),
            }
        }
        Ok(lost)
    }

    pub(crate) fn leases(&self) -> Result<Vec<Lease>> {
        let mut leases = self.connection.prepare("SELECT * FROM leases").classify()?;
        leases.query_map([], lease).and_then(Iterator::collect).classify()
    }
}
