//! Commits a batch, and finds out what became of one whose answer was lost.
//!
//! Each batch takes the next serial number, and stores its own random ID under it. A number is taken once, so a batch
//! in doubt is settled as soon as its number is taken, by whomever. If the number is still free, the batch may yet
//! land, and an empty batch claims the number first.

use std::hash::{BuildHasher, RandomState};

use yapi_engine::{Batch, Error, Result};

use crate::changes::{Changes, Ticket};
use crate::database::Database;
use crate::failure::Outcome;
use crate::snapshot::Snapshot;
use crate::statements::{BATCH, COMMIT};
use crate::transaction::Mode;

/// The ID of a claim. A batch's ID is odd.
const CLAIM: i64 = 0;

pub(crate) fn commit(snapshot: Snapshot<'_>, changes: &Changes<'_>) -> Result<()> {
    let (database, serial) = (snapshot.transaction.database, snapshot.last_batch + 1);
    // Its keys come from the system, so replicas that start together do not draw the same IDs.
    let id = RandomState::new().hash_one(serial).cast_signed() | 1;
    let failure = match send(snapshot, changes, id) {
        Ok(()) => return Ok(()),
        Err(failure) if !failure.may_land => return Err(failure.to_writer()),
        Err(failure) => failure,
    };
    let holder = database.retry(|| claim(database, serial));
    let cause = &failure.text;
    if let Ok(Some(holder)) = holder {
        tracing::warn!(cause, landed = holder == id, "settled a commit whose outcome was unknown");
    }
    match holder {
        Ok(Some(holder)) if holder == id => Ok(()),
        Ok(Some(CLAIM)) if !failure.is_passing() => Err(failure.into()),
        Ok(Some(_)) => Err(Error::Conflict),
        Ok(None) => Err(Error::Undetermined(format!("{cause}, and batch {serial} is no longer remembered"))),
        Err(later) => Err(Error::Undetermined(format!("{cause}, and then {}", later.text))),
    }
}

fn send(snapshot: Snapshot<'_>, changes: &Changes<'_>, id: i64) -> Outcome<()> {
    let ticket = Ticket { serial: snapshot.last_batch + 1, id };
    snapshot.transaction.commit(COMMIT, changes.parameters(Some(snapshot.head), ticket)?)
}

/// The ID that holds the serial number for good. None if it has been pruned, which says nothing about the batch.
fn claim(database: &Database, serial: i64) -> Outcome<Option<i64>> {
    let mut snapshot = Snapshot::begin(database, Mode::Write)?;
    if snapshot.last_batch + 1 == serial {
        let nothing = Batch::new(snapshot.head);
        return send(snapshot, &Changes::of(&nothing), CLAIM).map(|()| Some(CLAIM));
    }
    let row = snapshot.transaction.read(BATCH, vec![("$serial", serial.into())])?.rows.pop();
    row.map(|mut row| row.number("id")).transpose()
}
